"""Simulations that judge `infer`. The oracle is least squares told the support and the clean rows.

Run `python -m asv_benchmarks.benchmarks.coverage` for the tables of docs/inference.md.
"""

import itertools
from typing import NamedTuple

import numpy as np
from scipy import signal, stats

import fastmom

SHAPES = [(150, 10), (200, 500), (5000, 50)]
KINDS = ["independent", "correlated", "factor", "uneven", "t3", "wild y", "wild x", "all"]
GENOTYPES = ["independent", "linked"]


class Problem(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    coef: np.ndarray
    clean: np.ndarray


def chain(rng: np.random.Generator, n: int, d: int, correlation: float) -> np.ndarray:
    """Gaussian AR(1) columns of unit variance."""
    steps = rng.standard_normal((n, d))
    steps[:, 1:] *= np.sqrt(1 - correlation**2)
    return signal.lfilter([1], [1, -correlation], steps)


def regression(kind: str, n: int, d: int, seed: int) -> Problem:
    """Three effects of 1, each with a weak one on its right and a null one on its left.

    A weak effect is three standard errors of an independent column, so it is often not selected.
    """
    rng = np.random.default_rng([seed, n, d])
    X = chain(rng, n, d, 0.7 if kind in ("correlated", "all") else 0.0)
    if kind in ("factor", "many weak"):
        X = (X + rng.standard_normal((n, 1))) / np.sqrt(2)
    coef = np.zeros(d)
    coef[1:9:3], coef[2:9:3] = rng.choice([-1, 1], (2, 3)) * [[1], [3 / np.sqrt(n)]]
    if kind == "many weak":
        coef[9:29] = 2 / np.sqrt(n)
    noise = rng.standard_t(3, n) / np.sqrt(3) if kind in ("t3", "all") else rng.standard_normal(n)
    if kind in ("uneven", "all"):
        noise *= np.sqrt((1 + X[:, 0] ** 2 + X[:, 1] ** 2 + X[:, 2] ** 2) / 4)
    y = 2 + X @ coef + noise
    bad = np.arange(n // 10 if kind in ("wild y", "wild x", "all") else 0)
    wild_y, wild_x = np.split(bad, [{"wild y": n, "wild x": 0}.get(kind, n // 20)])
    y[wild_y] += 20
    X[wild_x] += 10 * rng.standard_normal((len(wild_x), d))
    return Problem(X, y, coef, np.arange(n) >= len(bad))


def genotypes(kind: str, seed: int, n: int = 500, d: int = 2000, n_effects: int = 20) -> Problem:
    """Counts of an allele on two chromosomes, with effects of three to six standard errors."""
    rng = np.random.default_rng([seed, n, d])
    cut = stats.norm.ppf(rng.uniform(0.05, 0.5, d))
    X = sum(1.0 * (chain(rng, n, d, 0.95 if kind == "linked" else 0.0) < cut) for _ in range(2))
    coef, causal = np.zeros(d), rng.choice(d, n_effects, replace=False)
    sizes = rng.choice([-1, 1], n_effects) * rng.uniform(3, 6, n_effects)
    coef[causal] = sizes / np.sqrt(n * X[:, causal].var(axis=0))
    return Problem(X, X @ coef + rng.standard_normal(n), coef, np.ones(n, bool))


def noisy_group(share: float, ratio: float, seed: int, n: int = 1000) -> Problem:
    """Column 0 marks a group with an effect of 5, and Gaussian noise `ratio` times as large."""
    rng = np.random.default_rng([seed, n])
    X = np.column_stack([rng.random(n) < share, rng.standard_normal((n, 3))])
    coef, noise = np.array([5.0, 1, 0, 0]), np.where(X[:, 0], ratio, 1) * rng.standard_normal(n)
    return Problem(X, X @ coef + noise, coef, np.ones(n, bool))


def wild_cells(correlation: float, size: float, seed: int) -> tuple[np.ndarray, ...]:
    """X, y, and the column (−1 for y) that is off by `size` s.d. in each of the first 40 rows."""
    rng = np.random.default_rng(seed)
    X = chain(rng, 400, 20, correlation)
    table = np.column_stack([X, X[:, :5] @ [1, 1, 2, 1, 1.5] + rng.standard_normal(400)])
    cells = rng.integers(-1, 5, 40)
    table[np.arange(40), cells] += size * rng.choice([-1, 1], 40) * table.std(axis=0)[cells]
    return table[:, :-1], table[:, -1], cells


def oracle(problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    """The widths of its 95% intervals and its p-values, on the support."""
    X, y = problem.X[problem.clean][:, problem.coef != 0], problem.y[problem.clean]
    X, y, dof = X - X.mean(axis=0), y - y.mean(), len(y) - X.shape[1] - 1
    coef, [rss], *_ = np.linalg.lstsq(X, y)
    error = np.sqrt(np.diag(np.linalg.inv(X.T @ X)) * rss / dof)
    return 2 * stats.t.ppf(0.975, dof) * error, 2 * stats.t.sf(abs(coef) / error, dof)


def coverage(kind: str, n: int, d: int, seeds: range) -> dict[str, float]:
    """How often 95% intervals hold each sort of effect, and their mean width over the oracle's."""
    held, widths = [], []
    for seed in seeds:
        problem = regression(kind, n, d, seed)
        found, coef = fastmom.infer(problem.X, problem.y, np.arange(9)), problem.coef[:9]
        held.append((found.low <= coef) & (coef <= found.high))
        widths.append((found.high - found.low)[coef != 0] / oracle(problem)[0][:6])
    null, strong, weak = np.reshape(held, (-1, 3)).mean(axis=0)
    return {"strong": strong, "weak": weak, "null": null, "width": np.mean(widths)}


def group_coverage(share: float, ratio: float, seeds: range) -> float:
    """How often the 95% interval holds the effect of a noisy group."""
    found = [fastmom.infer(*noisy_group(share, ratio, seed)[:2], 0) for seed in seeds]
    return float(np.mean([one.low < 5 < one.high for one in found]))


def discoveries(kind: str, seeds: range, **shape: int) -> dict[str, float]:
    """The false discovery rate and the power at q ≤ 0.1.

    The oracle makes the same correction for all the columns, with uniform p-values off the support.
    """
    figures = []
    for seed in seeds:
        problem = genotypes(kind, seed, **shape)
        found, causal = fastmom.infer(problem.X, problem.y).q_value <= 0.1, problem.coef != 0
        p_value = np.random.default_rng(seed).random(len(causal))
        p_value[causal] = oracle(problem)[1]
        ideal = stats.false_discovery_control(p_value) <= 0.1
        false_share = (found & ~causal).sum() / max(found.sum(), 1)
        figures.append((false_share, found[causal].mean(), ideal[causal].mean()))
    return dict(zip(("false discovery rate", "power", "oracle's power"), np.mean(figures, axis=0)))


def prediction(kind: str, n: int, d: int, seeds: range) -> float:
    """How often 90% prediction intervals hold the clean rows of another sample."""
    held = []
    for seed in seeds:
        X, y, _, clean = regression(kind, 2 * n, d, seed)
        low, high = fastmom.fit(X[::2], y[::2]).predict_interval(X[1::2])
        held.append(((low <= y[1::2]) & (y[1::2] <= high))[clean[1::2]].mean())
    return float(np.mean(held))


def cells_named(correlation: float, size: float, seeds: range) -> float:
    """How often `diagnose` names the wild cell, among all the rows that have one."""
    named = []
    for seed in seeds:
        X, y, cells = wild_cells(correlation, size, seed)
        cause = fastmom.diagnose(fastmom.fit(X, y), X, y).cause[: len(cells)]
        named.append(cause == [f"x{j}" if j >= 0 else "y" for j in cells])
    return float(np.mean(named))


def show(label: object, figures: dict[str, float]) -> None:
    print(label, *(f"{name} {value:.3f}" for name, value in figures.items()), sep=" | ", flush=True)


if __name__ == "__main__":
    for shape, kind in itertools.product(SHAPES, KINDS):
        show((*shape, kind), coverage(kind, *shape, range(1000, 1400)))
    show("many weak", coverage("many weak", 200, 500, range(1000, 1400)))
    for share, ratio in itertools.product([0.1, 0.03, 0.01], [5, 20]):
        show((share, ratio), {"group": group_coverage(share, ratio, range(1000, 1400))})
    for kind in GENOTYPES:
        show(kind, discoveries(kind, range(1000, 1060)))
    for d in 125, 250:
        show(d, discoveries("independent", range(1000, 1012), d=d))
    for correlation in 0.0, 0.7, 0.9:
        show(correlation, {"cells named": cells_named(correlation, 8.0, range(1000, 1050))})
