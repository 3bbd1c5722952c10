"""Calibrate the MOM estimators, and compare their routes to an unknown sparsity.

Run `python -m asv_benchmarks.calibration.mom`, or name some of its `report_` parts. An error is the
ℓ2 error over that of `sqrt_lasso` told the sparsity and the clean rows, as a median over seeds.
Each line has the geometric mean and the worst of these over the cells, the worst relative error of
σ, and the mean time.
"""

import sys
import time
import warnings

import numpy as np

import fastmom
from asv_benchmarks.benchmarks import mom_problems, scenarios

CONTAMINATED = scenarios.KINDS[2:]
SHAPES = [(200, 500, 10), (1000, 500, 10), (500, 20, 5)]
SEEDS = 5


def with_noise(problem, noise):
    """The same problem with this noise level on its clean rows."""
    mean = problem.X @ problem.coef + problem.intercept
    return problem._replace(y=np.where(problem.bad, problem.y, mean + noise * (problem.y - mean)))


def against_clean_fit(kind, shape, fraction, noise, n_seeds, **keywords):
    """For each seed, the ratio of errors, the ratio of σ and the seconds taken; as three rows."""
    results = []
    for seed in range(n_seeds):
        X, y, coef, _, bad = with_noise(scenarios.make(kind, *shape, fraction, seed), noise)
        clean, start = fastmom.sqrt_lasso(X[~bad], y[~bad], sparsity=shape[2]), time.perf_counter()
        fit = fastmom.mom_sqrt_lasso(X, y, **keywords)
        seconds = time.perf_counter() - start
        errors = [np.linalg.norm(each.coef - coef) for each in (fit, clean)]
        results.append((errors[0] / errors[1], fit.sigma / clean.sigma, seconds))
    return np.transpose(results)


def report(label, keywords, shapes=SHAPES, kinds=scenarios.KINDS, fraction=0.1, noises=(1.0,)):
    """`keywords` maps (n, d, s) to those of the estimator."""
    errors, sigmas, seconds = np.transpose(
        [
            np.median(against_clean_fit(kind, shape, fraction, noise, SEEDS, **keywords(*shape)), 1)
            for shape in shapes
            for kind in kinds
            for noise in noises
            if kind != "student"  # its standard deviation is not what a median measures
        ]
    )
    print(
        f"{label:<34} error {np.exp(np.log(errors).mean()):.2f} (worst {errors.max():.2f}),"
        f" σ within {abs(sigmas - 1).max():.0%}, {1e3 * seconds.mean():.1f} ms"
    )


def report_noises():
    """On clean data, by n: the root mean square error of σ and of the largest null coefficient."""
    for name in mom_problems.NOISES:
        cells = []
        for n in (1000, 10_000, 100_000):
            fits = [fastmom.mom_sqrt_lasso(*mom_problems.odd_noise(name, n, k)) for k in range(10)]
            errors = np.array([(fit.sigma - 1, abs(fit.coef[3:]).max()) for fit in fits])
            cells.append("σ {:.1%}, null {:.3f}".format(*np.sqrt(np.mean(errors**2, axis=0))))
        print(f"{name:<24}", " | ".join(cells))


def report_batches():
    """`fit` with and without `blocks`: its error over the oracle's, and the batches it names."""
    for fault in ("none", "slope", "offset"):
        for wild_share in (0, 0.05):
            results = []
            for seed in range(100, 140):
                X, y, batch, *_ = problem = mom_problems.batches(fault, wild_share, seed)
                fits = fastmom.fit(X, y, blocks=batch), fastmom.fit(X, y)
                flags, errors = fits[0].block_outliers, map(problem.error, fits)
                results.append([*errors, problem.oracle_error(), flags[:8].sum(), flags[8:].sum()])
            ours, plain, oracle, first, others = np.mean(results, axis=0)
            print(
                f"{fault:<7}{wild_share:.0%} wild: error {ours / oracle:.2f},",
                f"or {plain / oracle:.2f} without blocks;",
                f"flags {first:.2f} of the first 8 and {others:.2f} of the others",
            )


def report_defaults():
    for fraction in (0.02, 0.1, 0.25):
        label, noises = f"defaults, {fraction:.0%} bad, σ 0.01 to 100", np.geomspace(0.01, 100, 5)
        report(label, lambda n, d, s: {"sparsity": s}, SHAPES[1:2], CONTAMINATED, fraction, noises)
    shapes = [*SHAPES, (1000, 500, 2), (1000, 500, 40)]
    report("unknown sparsity: Lepski's rule", lambda n, d, s: {}, shapes)
    report("unknown sparsity: SLOPE", lambda n, d, s: {"penalty_weights": "auto"}, shapes)


def report_constants():
    def vary(label, **keywords):
        def at(n, d, s):
            return {"sparsity": s} | {name: value(n, d) for name, value in keywords.items()}

        report(label, at)

    for size in (1, 2, 3, 5):
        vary(f"blocks of {size} rows", n_blocks=lambda n, d, size=size: n // size)
    for share in (0.3, 0.5, 0.75, 0.9):
        vary(
            f"window of {share:.0%}",
            window=lambda n, d, share=share: int(share * n / 3),
            n_blocks=lambda n, d: n // 3,
        )
    for ratio in (0.8, 1.0, 1.25):
        vary(f"{ratio} times the penalty", penalty_factor=lambda n, d, r=ratio: np.full(d, r))
    for tol in (1.0, 0.5, 0.3, 0.1):
        vary(f"tol {tol}", tol=lambda n, d, tol=tol: tol)
    for solver in ("cd", "admm", "ista", "fista", "subgradient"):
        vary(solver, solver=lambda n, d, solver=solver: solver)


if __name__ == "__main__":
    warnings.simplefilter("always")
    for part in sys.argv[1:] or ["defaults", "noises", "batches", "constants"]:
        globals()[f"report_{part}"]()
