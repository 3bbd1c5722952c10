"""The keywords of the named estimators, as one type that compiled code can take."""

import math
from typing import NamedTuple

import numpy as np

from fastmom.jit import Array, frozen, kernel
from fastmom.solvers import status

NO_VALUES, NO_LABELS = frozen(np.empty(0)), frozen(np.empty(0, np.int64))


class Options(NamedTuple):
    """In the caller's units. NaN, 0 and an empty array stand for "not given".

    Arrays are contiguous and read-only, so that every `Options` has the same compiled type.
    """

    fit_intercept: bool = True
    seed: int = 0
    alpha: float = math.nan
    sparsity: int = 0
    max_sparsity: int = 0
    sigma: float = math.nan
    penalty_factor: Array = NO_VALUES
    penalty_weights: Array = NO_VALUES
    coef_init: Array = NO_VALUES
    max_iter: int = 0
    tol: float = math.nan
    # By row. A solver gets positive weights of any scale: `weights.py` removes the other rows.
    sample_weight: Array = NO_VALUES
    blocks: Array = NO_LABELS


@kernel
def _all_within(values: Array, length: int, low: float) -> bool:
    """Whether `values` is empty, or has `length` finite entries of at least `low`."""
    valid = len(values) == 0 or len(values) == length
    for value in values:
        valid &= math.isfinite(value) and value >= low
    return valid


@kernel
def options_status(options: Options, n_cols: int) -> int:
    """OK, or BAD_PARAMETER. Compiled callers have no other check between them and the solvers."""
    weights = options.penalty_weights
    valid = (
        _all_within(options.penalty_factor, n_cols, 0.0)
        and _all_within(weights, n_cols, 0.0)
        and _all_within(options.coef_init, n_cols, -math.inf)
        and 0 <= options.sparsity <= n_cols
        and min(options.seed, options.max_sparsity, options.max_iter) >= 0
        and (options.sparsity == 0 or math.isnan(options.alpha))
    )
    for value in (options.alpha, options.sigma, options.tol):
        valid &= not (value < 0.0 or value == math.inf)
    for j in range(1, len(weights)):
        valid &= weights[j] <= weights[j - 1]
    return status.OK if valid else status.BAD_PARAMETER


@kernel
def penalty_given(options: Options) -> bool:
    """Whether the caller set the penalty. If so it applies in the caller's units."""
    return not math.isnan(options.alpha) or len(options.penalty_weights) > 0
