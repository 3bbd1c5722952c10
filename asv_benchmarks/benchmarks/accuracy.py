"""The accuracy of `fit`. `python -m asv_benchmarks.accuracy` prints the same figures as tables."""

import functools
from collections.abc import Callable

import numpy as np

import fastmom

from . import families, real_data, scenarios

# The design was settled on seeds below 100.
SEEDS = range(1000, 1021)
SHARES = [0.1, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45]


def measure(make: Callable[[int], scenarios.Problem], seeds: range = SEEDS) -> np.ndarray:
    """The median error / oracle error, the median σ, and the share of good rows flagged."""
    figures = []
    for problem in map(make, seeds):
        fit = fastmom.fit(problem.X, problem.y)
        ratio = np.linalg.norm(fit.coef - problem.coef) / scenarios.oracle_error(problem)
        figures.append((ratio, fit.sigma, fit.outliers[~problem.bad].mean()))
    return np.r_[np.median(figures, axis=0)[:2], np.mean(figures, axis=0)[2]]


def grid(seeds: range = SEEDS) -> dict[str, float]:
    cells = scenarios.cells()
    ratio, sigma, flagged = np.transpose(
        [measure(functools.partial(scenarios.make, *cell), seeds) for cell in cells]
    )
    kinds = np.array([cell[0] for cell in cells])
    return {
        "error ratio, geometric mean": geometric_mean(ratio),
        "error ratio, worst cell": ratio.max(),
        "sigma error, median cell": np.median(abs(sigma - 1)),
        "sigma error, worst Gaussian cell": abs(sigma - 1)[kinds != "student"].max(),
        "rows flagged, worst clean cell": flagged[kinds == "clean"].max(),
    }


def family(name: str, seeds: range = SEEDS) -> float:
    return measure(functools.partial(families.make, name), seeds)[0]


def breakdown(kind: str, shape: tuple[int, int, int], share: float, seeds: range = SEEDS) -> float:
    return measure(functools.partial(scenarios.make, kind, *shape, share), seeds)[0]


def real(name: str) -> tuple[float, float]:
    """Held-out error over LassoCV's: as the data are, and with 10% of the rows corrupted."""
    data = real_data.load(name)
    reference = real_data.held_out_error(real_data.lasso_cv, data, 0.0)
    return tuple(real_data.held_out_error(real_data.robust, data, f) / reference for f in (0, 0.1))


def geometric_mean(values) -> float:
    return float(np.exp(np.log(values).mean()))


class Accuracy:
    unit = "ratio"

    def setup_cache(self):
        others = [family(name) for name in families.FAMILIES]
        as_is, corrupted = np.transpose([real(name) for name in real_data.NAMES])
        return grid() | {
            "other families, geometric mean": geometric_mean(others),
            "other families, worst": max(others),
            "real data, geometric mean": geometric_mean(as_is),
            "real data, worst": as_is.max(),
            "corrupted real data, geometric mean": geometric_mean(corrupted),
            "corrupted real data, worst": corrupted.max(),
        }

    def track_figure(self, figures, name):
        return float(figures[name])

    track_figure.params = [
        "error ratio, geometric mean",
        "error ratio, worst cell",
        "sigma error, median cell",
        "sigma error, worst Gaussian cell",
        "rows flagged, worst clean cell",
        "other families, geometric mean",
        "other families, worst",
        "real data, geometric mean",
        "real data, worst",
        "corrupted real data, geometric mean",
        "corrupted real data, worst",
    ]

    def track_45_percent_bad(self, figures, kind):
        return float(breakdown(kind, (500, 20, 5), 0.45))

    track_45_percent_bad.params = scenarios.KINDS[2:]
