"""The one validator of `Options`. Python raises its message; compiled callers get a status."""

import math

from fastmom.jit import Array, kernel, routine
from fastmom.solvers.indices import count_nonzero
from fastmom.solvers.options import MOM, ROBUST, SOLVERS, Options
from fastmom.solvers.tuning import MIN_BLOCKS

_UNKNOWN_SOLVER = f"solver must be one of {', '.join(SOLVERS)}"
_FEW_BLOCKS = (
    f"blocks must name at least {MIN_BLOCKS} blocks, so that the good ones can outvote a bad one, "
    "got {n_labels}"
)


@kernel
def _outside(values: Array, n_cols: int, low: float) -> bool:
    """Whether `values` was given, but not as a finite entry of at least `low` for each column."""
    valid = len(values) == 0 or len(values) == n_cols
    for value in values:
        valid &= low <= value < math.inf and value > -math.inf
    return not valid


@kernel
def _is_bad_level(value: float) -> bool:
    return value < 0.0 or value == math.inf


@routine
def find_fault(options: Options, n_rows: int, n_cols: int, n_labels: int) -> str:
    """The first rule that `options` breaks, as a template over the other arguments; or "".

    `n_labels` counts the caller's own blocks. A value that cannot be converted arrives negative.
    """
    weights, fraction = options.penalty_weights, options.max_outlier_fraction
    n_unpenalised = len(options.penalty_factor) - count_nonzero(options.penalty_factor)

    if options.seed < 0:
        return "random_state must be at least 0"
    if _is_bad_level(options.alpha):
        return "alpha must be at least 0 and finite"
    if _is_bad_level(options.sigma):
        return "sigma must be at least 0 and finite"
    if _is_bad_level(options.sigma_max):
        return "sigma_max must be at least 0 and finite"
    if _is_bad_level(options.tol):
        return "tol must be at least 0 and finite"
    if fraction < 0.0 or fraction >= 0.5:
        return "max_outlier_fraction must be at least 0 and below 0.5"
    if not 0 <= options.sparsity <= n_cols:
        return "sparsity must be at most {n_cols} and at least 1"
    if not 0 <= options.n_blocks <= n_rows:
        return "n_blocks must be at most {n_rows} and at least 1"
    if not 0 <= options.window <= n_rows:
        return "window must be at most {n_rows} and at least 1"
    if options.max_sparsity < 0:
        return "max_sparsity must be at least 1"
    if options.max_iter < 0:
        return "max_iter must be at least 1"
    if not 0 <= options.solver < len(SOLVERS):
        return _UNKNOWN_SOLVER

    if _outside(options.coef_init, n_cols, -math.inf):
        return "coef_init must be finite, with length {n_cols}"
    if _outside(options.penalty_factor, n_cols, 0.0):
        return "penalty_factor must not be negative, and have {n_cols} finite entries"
    if _outside(weights, n_cols, 0.0):
        return "penalty_weights must not be negative, and have {n_cols} finite entries"
    for j in range(1, len(weights)):
        if weights[j] > weights[j - 1]:
            return "penalty_weights must be non-increasing"
    if _outside(options.groups, n_cols, 0.0):
        return "groups must have a label for each of {n_cols} columns"

    if options.sparsity and not math.isnan(options.alpha):
        return "give alpha or sparsity, not both: sparsity sets the penalty"
    if options.sparsity and len(weights) and options.family != MOM:
        return "give penalty_weights or sparsity, not both: sparsity sets the weights"
    if len(options.groups) and options.ranked:
        return "give groups or penalty_weights, not both: each picks a norm"
    if options.family == ROBUST and 0 < options.max_sparsity < n_unpenalised:
        return "max_sparsity must be at least the number of columns in keep"
    if options.n_blocks and not math.isnan(fraction):
        return "give n_blocks or max_outlier_fraction, not both: the second sets the first"
    if 0 < options.n_blocks < options.window:
        return "window must be at most n_blocks"

    if n_labels:
        if n_labels < MIN_BLOCKS:
            return _FEW_BLOCKS
        if options.n_blocks:
            return "give blocks or n_blocks, not both: each sets the number of blocks"
        if not math.isnan(fraction):
            return "give blocks or max_outlier_fraction, not both: each sets the number of blocks"
        if options.window > n_labels:
            return "window must be at most the number of blocks"
    return ""
