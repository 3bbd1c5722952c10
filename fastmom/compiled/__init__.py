"""Whole solvers for your own `@njit` functions and `prange` loops.

They take dense arrays and the keywords of their Python namesakes, and give the same numbers. They
are serial and never raise or warn: check the `status` of the `Solution` that they return.
"""

from fastmom.compiled.inputs import common_options, count, kept_factors, mom_options, run
from fastmom.jit import Array, routine
from fastmom.solvers.estimators import ConvexOptions, FitOptions
from fastmom.solvers.solution import Solution
from fastmom.solvers.status import (
    BAD_PARAMETER,
    BAD_SHAPE,
    NOT_CONVERGED,
    OK,
    OUT_OF_RANGE,
    TOO_LARGE,
    X_NOT_FINITE,
    Y_NOT_FINITE,
)
from fastmom.solvers.workspace import Workspace, workspace

__all__ = [
    "BAD_PARAMETER",
    "BAD_SHAPE",
    "NOT_CONVERGED",
    "OK",
    "OUT_OF_RANGE",
    "TOO_LARGE",
    "X_NOT_FINITE",
    "Y_NOT_FINITE",
    "Solution",
    "Workspace",
    "fit",
    "lasso",
    "mom_lasso",
    "mom_sqrt_lasso",
    "slope",
    "sqrt_lasso",
    "sqrt_slope",
    "workspace",
]


@routine
def fit(
    X: Array,
    y: Array,
    fit_intercept: bool = True,
    random_state: int = 0,
    keep: Array | None = None,
    max_sparsity: int | None = None,
    coef_init: Array | None = None,
    workspace: Workspace | None = None,
    sample_weight: Array | None = None,
    blocks: Array | None = None,
) -> Solution:
    """See `fastmom.fit`."""
    factors = kept_factors(keep, X.shape[-1], count(max_sparsity))
    options = common_options(
        fit_intercept,
        random_state,
        max_sparsity=max_sparsity,
        penalty_factor=factors,
        coef_init=coef_init,
    )
    return run(X, y, sample_weight, blocks, FitOptions(options), workspace)


@routine
def lasso(
    X: Array,
    y: Array,
    alpha: float | None = None,
    sparsity: int | None = None,
    max_sparsity: int | None = None,
    sigma: float | None = None,
    penalty_factor: Array | None = None,
    coef_init: Array | None = None,
    max_iter: int | None = None,
    tol: float | None = None,
    fit_intercept: bool = True,
    random_state: int = 0,
    workspace: Workspace | None = None,
    sample_weight: Array | None = None,
) -> Solution:
    """See `fastmom.lasso`."""
    common = common_options(
        fit_intercept,
        random_state,
        alpha=alpha,
        sparsity=sparsity,
        max_sparsity=max_sparsity,
        sigma=sigma,
        penalty_factor=penalty_factor,
        coef_init=coef_init,
        max_iter=max_iter,
        tol=tol,
    )
    options = ConvexOptions(common, False, False)
    return run(X, y, sample_weight, None, options, workspace)


@routine
def sqrt_lasso(
    X: Array,
    y: Array,
    alpha: float | None = None,
    sparsity: int | None = None,
    max_sparsity: int | None = None,
    penalty_factor: Array | None = None,
    coef_init: Array | None = None,
    max_iter: int | None = None,
    tol: float | None = None,
    fit_intercept: bool = True,
    random_state: int = 0,
    workspace: Workspace | None = None,
    sample_weight: Array | None = None,
) -> Solution:
    """See `fastmom.sqrt_lasso`."""
    common = common_options(
        fit_intercept,
        random_state,
        alpha=alpha,
        sparsity=sparsity,
        max_sparsity=max_sparsity,
        penalty_factor=penalty_factor,
        coef_init=coef_init,
        max_iter=max_iter,
        tol=tol,
    )
    options = ConvexOptions(common, True, False)
    return run(X, y, sample_weight, None, options, workspace)


@routine
def slope(
    X: Array,
    y: Array,
    penalty_weights: Array | None = None,
    alpha: float | None = None,
    sparsity: int | None = None,
    sigma: float | None = None,
    penalty_factor: Array | None = None,
    coef_init: Array | None = None,
    max_iter: int | None = None,
    tol: float | None = None,
    fit_intercept: bool = True,
    random_state: int = 0,
    workspace: Workspace | None = None,
    sample_weight: Array | None = None,
) -> Solution:
    """See `fastmom.slope`."""
    common = common_options(
        fit_intercept,
        random_state,
        alpha=alpha,
        sparsity=sparsity,
        sigma=sigma,
        penalty_factor=penalty_factor,
        penalty_weights=penalty_weights,
        coef_init=coef_init,
        max_iter=max_iter,
        tol=tol,
    )
    options = ConvexOptions(common, False, True)
    return run(X, y, sample_weight, None, options, workspace)


@routine
def sqrt_slope(
    X: Array,
    y: Array,
    penalty_weights: Array | None = None,
    alpha: float | None = None,
    sparsity: int | None = None,
    penalty_factor: Array | None = None,
    coef_init: Array | None = None,
    max_iter: int | None = None,
    tol: float | None = None,
    fit_intercept: bool = True,
    random_state: int = 0,
    workspace: Workspace | None = None,
    sample_weight: Array | None = None,
) -> Solution:
    """See `fastmom.sqrt_slope`."""
    common = common_options(
        fit_intercept,
        random_state,
        alpha=alpha,
        sparsity=sparsity,
        penalty_factor=penalty_factor,
        penalty_weights=penalty_weights,
        coef_init=coef_init,
        max_iter=max_iter,
        tol=tol,
    )
    options = ConvexOptions(common, True, True)
    return run(X, y, sample_weight, None, options, workspace)


@routine
def mom_lasso(
    X: Array,
    y: Array,
    alpha: float | None = None,
    n_blocks: int | None = None,
    solver: str | None = None,
    sigma: float | None = None,
    sparsity: int | None = None,
    max_sparsity: int | None = None,
    max_outlier_fraction: float | None = None,
    window: int | None = None,
    shuffle: bool = True,
    average: bool = True,
    penalty_weights: Array | None = None,
    groups: Array | None = None,
    positive: bool = False,
    penalty_factor: Array | None = None,
    coef_init: Array | None = None,
    max_iter: int | None = None,
    tol: float | None = None,
    fit_intercept: bool = True,
    random_state: int = 0,
    workspace: Workspace | None = None,
    sample_weight: Array | None = None,
    blocks: Array | None = None,
) -> Solution:
    """See `fastmom.mom_lasso`."""
    common = common_options(
        fit_intercept,
        random_state,
        alpha=alpha,
        sparsity=sparsity,
        max_sparsity=max_sparsity,
        sigma=sigma,
        penalty_factor=penalty_factor,
        penalty_weights=penalty_weights,
        coef_init=coef_init,
        max_iter=max_iter,
        tol=tol,
    )
    options = mom_options(
        common,
        False,
        n_blocks,
        max_outlier_fraction,
        None,
        solver,
        window,
        shuffle,
        average,
        positive,
        groups,
    )
    return run(X, y, sample_weight, blocks, options, workspace)


@routine
def mom_sqrt_lasso(
    X: Array,
    y: Array,
    alpha: float | None = None,
    n_blocks: int | None = None,
    sigma_max: float | None = None,
    solver: str | None = None,
    sparsity: int | None = None,
    max_sparsity: int | None = None,
    max_outlier_fraction: float | None = None,
    window: int | None = None,
    shuffle: bool = True,
    average: bool = True,
    penalty_weights: Array | None = None,
    groups: Array | None = None,
    positive: bool = False,
    penalty_factor: Array | None = None,
    coef_init: Array | None = None,
    max_iter: int | None = None,
    tol: float | None = None,
    fit_intercept: bool = True,
    random_state: int = 0,
    workspace: Workspace | None = None,
    sample_weight: Array | None = None,
    blocks: Array | None = None,
) -> Solution:
    """See `fastmom.mom_sqrt_lasso`."""
    common = common_options(
        fit_intercept,
        random_state,
        alpha=alpha,
        sparsity=sparsity,
        max_sparsity=max_sparsity,
        penalty_factor=penalty_factor,
        penalty_weights=penalty_weights,
        coef_init=coef_init,
        max_iter=max_iter,
        tol=tol,
    )
    options = mom_options(
        common,
        True,
        n_blocks,
        max_outlier_fraction,
        sigma_max,
        solver,
        window,
        shuffle,
        average,
        positive,
        groups,
    )
    return run(X, y, sample_weight, blocks, options, workspace)
