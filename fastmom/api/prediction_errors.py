"""The distribution of a fit's errors on new rows, as a small table of quantiles."""

import functools

import numpy as np

from fastmom.jit import Array

# Evenly spaced in log-odds, so many place any level within 0.01 points on a million rows.
MAX_QUANTILES = 256
# A row that was left out counts for prediction intervals up to this score, since on real tables
# most such rows are the noise's own tail. Without them 88% of the corrupted tables reach 84%
# coverage; with a limit of 5, 8 or 12, about 90%, 94% or 95%; the last covers 2 points over.
PLAUSIBLE_SCORE = 8.0


@functools.lru_cache(maxsize=1)  # a loop of small fits asks for much the same each time
def _probabilities(n: int) -> Array:
    """A new error falls below the k-th smallest of n with probability k/(n + 1)."""
    if n <= MAX_QUANTILES:
        return np.arange(1, n + 1) / (n + 1)
    return 1 / (1 + np.geomspace(n, 1 / n, MAX_QUANTILES))


def quantile_table(errors: Array, weights: Array | None = None) -> Array:
    """Probabilities and the errors at them, as two rows. Weights must be positive."""
    n = len(errors)
    if weights is None:
        errors = np.sort(errors)
        if n <= MAX_QUANTILES:
            return np.array((_probabilities(n), errors))
        below = np.arange(1, n + 1) / (n + 1)
    else:
        order = errors.argsort()
        errors, shares = errors[order], weights[order] / weights.max()
        shares /= shares.sum()
        n = round(1 / (shares @ shares))  # Kish's effective number of rows
        below = (n * (shares.cumsum() - shares / 2) + 0.5) / (n + 1)
    return np.array((_probabilities(n), np.interp(_probabilities(n), below, errors)))


def error_bounds(table: Array, level: float) -> Array:
    """Bounds with equal tails; infinite where the errors were too few to show such a tail."""
    tail = (1 - level) / 2
    if tail < table[0, 0] and not np.isclose(tail, table[0, 0], atol=0):
        return np.array([-np.inf, np.inf])
    return np.interp([tail, 1 - tail], table[0], table[1])
