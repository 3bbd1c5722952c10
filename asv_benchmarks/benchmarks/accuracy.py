"""The accuracy of `fit`. `python -m asv_benchmarks.accuracy` prints the same figures as tables."""

import functools
import warnings
from collections.abc import Callable

import numpy as np
from scipy.stats import gmean
from sklearn.exceptions import ConvergenceWarning

import fastmom

from . import designs, families, real_data, scenarios, tables, weak_signals
from .smoke import few

SEEDS = few(range(1000, 1021))  # the design was settled on seeds below 300
SHARES = [0.1, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45]
FRACTIONS = {"as is": 0.0, "corrupted": 0.1}


def measure(make: Callable[[int], scenarios.Problem], seeds: range = SEEDS) -> np.ndarray:
    """For each seed, as three rows: error / oracle error, σ, and the share of good rows flagged."""
    figures = []
    for problem in map(make, seeds):
        fit = fastmom.fit(problem.X, problem.y)
        ratio = np.linalg.norm(fit.coef - problem.coef) / scenarios.oracle_error(problem)
        figures.append((ratio, fit.sigma, fit.outliers[~problem.bad].mean()))
    return np.transpose(figures)


def _summary(name: str, ratios: np.ndarray) -> dict[str, float]:
    medians = np.median(ratios, axis=1)
    return {
        f"{name}: geometric mean": gmean(medians),
        f"{name}: worst median": medians.max(),
        f"{name}: share of fits above 3": (ratios > 3).mean(),
    }


def grid(seeds: range = SEEDS) -> dict[str, float]:
    cells = scenarios.cells()
    figures = np.array([measure(functools.partial(scenarios.make, *c), seeds) for c in cells])
    kinds, sigma = np.array([cell[0] for cell in cells]), np.median(figures[:, 1], axis=1)
    return _summary("grid", figures[:, 0]) | {
        "grid: worst error of σ, Gaussian noise": abs(sigma - 1)[kinds != "student"].max(),
        "grid: rows flagged, worst clean cell": figures[kinds == "clean", 2].mean(axis=1).max(),
    }


def other_families(seeds: range = SEEDS) -> dict[str, float]:
    makers = [functools.partial(families.make, name) for name in families.FAMILIES]
    return _summary("families", np.array([measure(make, seeds)[0] for make in makers]))


def breakdown(kind: str, shape: tuple[int, int, int], share: float, seeds: range = SEEDS) -> float:
    return np.median(measure(functools.partial(scenarios.make, kind, *shape, share), seeds)[0])


def real_tables() -> dict[str, float]:
    figures = {}
    for name, fraction in FRACTIONS.items():
        ratios = tables.ratios(real_data.robust, fraction)
        figures[f"tables, {name}: median RMSE ratio"] = ratios.rmse.median()
        figures[f"tables, {name}: share over 1.25 in RMSE"] = (ratios.rmse > 1.25).mean()
        figures[f"tables, {name}: share over 1.25 in MAE"] = (ratios.mae > 1.25).mean()
        figures[f"tables, {name}: worst RMSE ratio"] = ratios.rmse.max()
    return figures


def steady_share() -> float:
    """Of the tables: where another seed moves the predictions by under 5% of y's deviation."""
    steady = []
    for X, y in tables.every_table():
        first, second = (fastmom.fit(X, y, random_state=seed).predict(X) for seed in (0, 1))
        steady.append(np.sqrt(np.mean((first - second) ** 2)) < 0.05 * y.std())
    return np.mean(steady)


def built_designs(seeds: range = SEEDS) -> dict[str, float]:
    figures = {}
    for name, fraction in FRACTIONS.items():
        shares = [
            np.mean([designs.misses(real_data.robust, design, fraction, seed) for seed in seeds])
            for design in designs.DESIGNS
        ]
        figures[f"designs, {name}: mean share of misses"] = np.mean(shares)
        figures[f"designs, {name}: worst share of misses"] = max(shares)
    return figures


def weak(seeds: range = SEEDS) -> dict[str, float]:
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        ratios = [
            weak_signals.risk_ratio(lambda X, y: fastmom.fit(X, y).coef, cell, seeds)
            for cell in few(weak_signals.CELLS)
        ]
    return {"weak signals: geometric mean": gmean(ratios), "weak signals: worst": max(ratios)}


def pure_noise(seeds: range) -> dict[str, float]:
    sizes = np.array(
        [
            len(fastmom.fit(rng.normal(size=(200, 500)), rng.normal(size=200)).support)
            for rng in map(np.random.default_rng, seeds)
        ]
    )
    return {"noise: share empty": (sizes == 0).mean(), "noise: share over 5": (sizes > 5).mean()}


class Accuracy:
    unit = "ratio"

    def setup_cache(self):
        seeds = SEEDS[:7]
        simulated = grid(seeds) | other_families(seeds) | built_designs(seeds) | weak(seeds[:1])
        return simulated | real_tables() | pure_noise(few(range(100)))

    def track_figure(self, figures, name):
        return float(figures[name])

    track_figure.params = [
        *(
            f"{name}: {figure}"
            for name in ("grid", "families")
            for figure in ("geometric mean", "worst median", "share of fits above 3")
        ),
        *(
            figure.format(name)
            for name in FRACTIONS
            for figure in (
                "tables, {}: median RMSE ratio",
                "tables, {}: share over 1.25 in RMSE",
                "tables, {}: share over 1.25 in MAE",
                "designs, {}: mean share of misses",
            )
        ),
        "weak signals: geometric mean",
        "noise: share empty",
    ]

    def track_45_percent_bad(self, figures, kind):
        return float(breakdown(kind, (500, 20, 5), 0.45))

    track_45_percent_bad.params = scenarios.KINDS[2:]
