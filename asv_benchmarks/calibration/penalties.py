"""Calibrate the constants of `fastmom.solvers.tuning` on the grid's clean problems.

Run `python -m asv_benchmarks.calibration.penalties`. Each figure is a fit's ℓ2 error over that of
the Lasso at its best penalty (median over seeds). A constant should sit near the least geometric
mean, on the side of more shrinkage, where the support is sparser.
"""

import numpy as np

import fastmom
from asv_benchmarks.benchmarks import scenarios
from fastmom.solvers import tuning

SHAPES = [*scenarios.SHAPES, (500, 2000, 2), (500, 1000, 30), (2000, 500, 100), (200, 4, 3)]
CONSTANTS = [0.5, 0.6, 0.7, 0.8, 0.9, 1.0, 1.2]
LEPSKI_CONSTANTS = [0.02, 0.05, 0.1, 0.15, 0.25, 0.5, 1.0]
SEEDS = 10


def penalty_errors(problem, sparsity):
    X, y = problem.X, problem.y
    unit = np.sqrt(tuning.complexity(X.shape[1], sparsity) / sparsity / len(y))
    return [fastmom.sqrt_lasso(X, y, constant * unit).coef - problem.coef for constant in CONSTANTS]


def slope_errors(problem, sparsity):
    X, y = problem.X, problem.y
    unit = np.sqrt(np.log(2 * X.shape[1] / np.arange(1, X.shape[1] + 1)) / len(y))
    return [fastmom.sqrt_slope(X, y, constant * unit).coef - problem.coef for constant in CONSTANTS]


def lepski_fits(problem):
    """The fit that the rule picks, for each value of C₁ = C₂ = C₃."""
    n, d = problem.X.shape
    grid = tuning.sparsity_grid(n, d, 0, 0)
    fits = [fastmom.sqrt_lasso(problem.X, problem.y, sparsity=int(s)) for s in grid]
    coefs = np.array([fit.coef * fit.penalty_factor for fit in fits])
    sigmas = np.array([fit.sigma for fit in fits])
    for constant in LEPSKI_CONSTANTS:
        # Stretching every difference between the fits is the same as shrinking the constant.
        stretch = tuning.LEPSKI_CONSTANT / constant
        spread = sigmas[-1] + stretch * (sigmas - sigmas[-1])
        yield fits[tuning.lepski_choice(grid, stretch * coefs, spread, n)]


def lepski_errors(problem, sparsity):
    return [fit.coef - problem.coef for fit in lepski_fits(problem)]


def report(title, constants, errors):
    print(f"\n{title:<18}" + "".join(f"{constant:>7}" for constant in constants))
    table = []
    for shape in SHAPES:
        ratios = []
        for seed in range(SEEDS):
            problem = scenarios.make("clean", *shape, 0.0, seed)
            path = fastmom.path(problem.X, problem.y, n_alphas=40, min_ratio=0.003)
            best = np.linalg.norm(path.coefs - problem.coef, axis=1).min()
            ratios.append(np.linalg.norm(errors(problem, shape[2]), axis=1) / best)
        table.append(np.median(ratios, axis=0))
        print(f"{shape!s:<18}" + "".join(f"{ratio:7.2f}" for ratio in table[-1]))
    print(f"{'geometric mean':<18}" + "".join(f"{x:7.2f}" for x in np.exp(np.log(table).mean(0))))


if __name__ == "__main__":
    report("PENALTY_CONSTANT", CONSTANTS, penalty_errors)
    report("SLOPE_CONSTANT", CONSTANTS, slope_errors)
    report("LEPSKI_CONSTANT", LEPSKI_CONSTANTS, lepski_errors)
