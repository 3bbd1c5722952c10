"""The noise level of a model, the rows that it trusts, and its cost in the tournament."""

import math

from fastmom.jit import Array, kernel, reducer
from fastmom.kernels.selection import select
from fastmom.solvers.solution import OUTLIER_CUTOFF
from fastmom.solvers.standardize import GAUSSIAN_MAD

# The variance of a standard Gaussian within ±OUTLIER_CUTOFF.
TRIMMED_VARIANCE = 1 - OUTLIER_CUTOFF * math.exp(-(OUTLIER_CUTOFF**2) / 2) / (
    math.sqrt(math.pi / 2) * math.erf(OUTLIER_CUTOFF / math.sqrt(2))
)
GAUSSIAN_ENTROPY = 0.5 * math.log(2 * math.pi * math.e)
# A bad row's response is taken as uniform over ±2 scales of y.
OUTLIER_ENTROPY = math.log(4.0)
MAX_WIDENINGS = 50


@kernel
def median_scale(residual: Array, rows: Array, informative: Array, k: int, scratch: Array) -> float:
    """σ from the median size of the residuals of `rows`, after a fit of k parameters."""
    count = 0
    for only_informative in (True, False):
        for i in range(len(residual) if count == 0 else 0):
            scratch[count] = abs(residual[i])
            count += rows[i] & (informative[i] | (not only_informative))
    if count == 0:
        return 0.0
    # A fit can zero k residuals, so the median is that of the others.
    return select(scratch[:count], min(count - 1, (count + k - 1) // 2)) / GAUSSIAN_MAD


@reducer
def sum_within(residual: Array, rows: Array, also: Array, limit: float) -> tuple[float, float]:
    """The count and the sum of squares of the residuals within `limit`, in both sets of rows."""
    count, squares = 0.0, 0.0
    for i in range(len(residual)):
        inside = (abs(residual[i]) <= limit) & rows[i] & also[i]
        count += 1.0 if inside else 0.0
        squares += residual[i] ** 2 if inside else 0.0
    return count, squares


@kernel
def trimmed_sigma(count: float, squares: float, k: int) -> float:
    """σ from the sum of squares of `count` trusted residuals, after a fit of k parameters."""
    return math.sqrt(squares / (max(count - k, 1.0) * TRIMMED_VARIANCE))


@kernel
def _predictive_sigma(count: float, squares: float, k: int) -> float:
    """σ widened as in a prediction interval: by Student's quantile and the fit's own error."""
    freedom = max(count - k, 1.0)
    widening = (1.0 + 2.5 / freedom + 8.0 / freedom**2) * math.sqrt(1.0 + k / max(count, 1.0))
    return widening * trimmed_sigma(count, squares, k)


@kernel
def trust_limit(
    residual: Array, rows: Array, informative: Array, k: int, floor: float, scratch: Array
) -> float:
    """The largest residual to trust: OUTLIER_CUTOFF times the σ of the residuals within it.

    Widening from the better half finds the narrowest such limit.
    """
    limit, n = 0.0, sum_within(residual, rows, rows, math.inf)[0]
    # If the informative rows would distrust half of the data, all count, and so do those left out.
    for counted, rank in ((informative, k), (rows, k + len(rows) - int(n))):
        limit = max(
            GAUSSIAN_MAD * median_scale(residual, rows, counted, rank, scratch), floor, limit
        )
        limit *= 1.0 + 1e-9  # the median row stays inside
        for _ in range(MAX_WIDENINGS):
            count, squares = sum_within(residual, rows, counted, limit)
            previous, limit = (
                limit,
                OUTLIER_CUTOFF * max(_predictive_sigma(count, squares, k), floor),
            )
            if limit <= previous:
                break
        if 2.0 * sum_within(residual, rows, rows, limit)[0] > len(rows):
            break
    return limit


@kernel
def mixture_cost(residual: Array, rows: Array, limit: float, k: int, rounding: float) -> float:
    """Minus the log-likelihood of `rows`: Gaussian within `limit`, uniform outside it."""
    n = sum_within(residual, rows, rows, math.inf)[0]
    count, squares = sum_within(residual, rows, rows, limit)
    bad_share = (n - count + 0.5) / (n + 1.0)
    return (
        max(count - k, 0.0) * math.log(max(trimmed_sigma(count, squares, k), rounding))
        + count * (GAUSSIAN_ENTROPY - math.log(1.0 - bad_share))
        + (n - count) * (OUTLIER_ENTROPY - math.log(bad_share))
    )
