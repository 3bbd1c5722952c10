# mypy: disable-error-code="empty-body"
"""The signatures of the compiled estimators, from which `solver` writes their bodies."""

from fastmom.compiled.keywords import solver
from fastmom.jit import Array
from fastmom.solvers.solution import Solution
from fastmom.solvers.workspace import Workspace


@solver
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


@solver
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
    groups: Array | None = None,
    positive: bool = False,
) -> Solution:
    """See `fastmom.lasso`."""


@solver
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
    groups: Array | None = None,
    positive: bool = False,
) -> Solution:
    """See `fastmom.sqrt_lasso`."""


@solver
def slope(
    X: Array,
    y: Array,
    penalty_weights: Array | str | None = None,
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


@solver
def sqrt_slope(
    X: Array,
    y: Array,
    penalty_weights: Array | str | None = None,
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


@solver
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
    penalty_weights: Array | str | None = None,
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


@solver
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
    penalty_weights: Array | str | None = None,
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
