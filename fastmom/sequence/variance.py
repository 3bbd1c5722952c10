"""The noise level. The `*_sigma` functions take a validated vector and return σ, not σ²."""

import math
from collections.abc import Callable
from statistics import NormalDist
from typing import Any

import numpy as np

from fastmom import kernels
from fastmom.api import validation
from fastmom.jit import Array

_CHI2_MEDIAN = NormalDist().inv_cdf(0.75) ** 2
# The largest size at which Proposition 3 allows 5% of non-zeros (it asks for s < n_blocks/4).
# Larger blocks are less biased by heavy tails, and more by the signal.
_BLOCK_SIZE = 4
# A statistic of squares that nears an end of float64 is recomputed in these units, where it cannot.
_SAFE_RANGE, _RESCALE = 2.0**960, 2.0**600


def median_variance(y: Any) -> float:
    """σ² as the median of y² over the median of χ²₁: equation (5), for Gaussian noise.

    The relative error is of order max(1/√d, s/d), and s may approach d/2. For other noise the
    result is off by a constant factor.
    """
    return _square(median_sigma(validation.observations(y, "y")))


def trimmed_variance(y: Any, sparsity: int) -> float:
    """σ² as the sum of all but the `sparsity` largest y², over d: equation (8), unchanged.

    It is consistent for any noise as s/d → 0, and errs low: by a share of order (s/d)·log(ed/s)
    for sub-Gaussian noise, and (s/d)^(1 − 2/a) for polynomial tails of index a > 4.
    """
    y = validation.observations(y, "y")
    kept = len(y) - validation.integer(sparsity, "sparsity", 0, len(y) - 1)

    def trimmed_mean(squares: Array) -> float:
        kernels.select(squares, kept - 1)
        return squares[:kept].sum() / len(y)

    return _square(_root_of(trimmed_mean, y))


def mom_variance(y: Any, n_blocks: int | None = None) -> float:
    """σ² as the median of the means of y² over contiguous blocks: Proposition 3.

    The paper's statistic is right only up to a constant. Here it is divided by the median of
    χ²ₖ/k, for blocks of k, so that it is consistent for Gaussian noise. Blocks hold 4 entries by
    default, and over half of them must be free of signal.
    """
    y = validation.observations(y, "y")
    if n_blocks is not None:
        n_blocks = validation.integer(n_blocks, "n_blocks", 1, len(y))
    return _square(mom_sigma(y, n_blocks))


def median_sigma(y: Array) -> float:
    return _root_of(lambda squares: kernels.median(squares) / _CHI2_MEDIAN, y)


def mom_sigma(y: Array, n_blocks: int | None = None) -> float:
    from scipy.special import gammaincinv  # slow to import

    # Three blocks are the fewest that outvote one.
    means = np.empty(n_blocks or max(len(y) // _BLOCK_SIZE, min(len(y), 3)))
    shape = len(y) / len(means) / 2
    gaussian_median = float(gammaincinv(shape, 0.5)) / shape

    def median_of_means(squares: Array) -> float:
        kernels.block_means(squares, means)
        return kernels.median(means) / gaussian_median

    return _root_of(median_of_means, y)


def check_range(estimate: float, name: str) -> float:
    if not math.isfinite(estimate):
        raise ValueError(f"y is so large that {name} overflows float64; rescale it")
    return float(estimate)


def _square(sigma: float) -> float:
    return check_range(sigma * sigma, "its noise variance")


def _root_of(statistic: Callable[[Array], float], y: Array) -> float:
    """√statistic(y²) at any scale of y, for a statistic that scales with its argument."""
    with np.errstate(over="ignore", under="ignore"):
        value = statistic(np.square(y))
        if 1 / _SAFE_RANGE < value < _SAFE_RANGE:
            return math.sqrt(value)
        unit = _RESCALE if value > 1 else 1 / _RESCALE
        return check_range(math.sqrt(statistic(np.square(y / unit))) * unit, "its noise level")
