"""The minmax median-of-means estimators."""

from typing import Any

from fastmom.api.data import check_data
from fastmom.api.mom_driver import drive, fit_setting
from fastmom.api.options import options_for
from fastmom.api.result import Fit, check_converged
from fastmom.api.row_weights import restore_rows


def _fit(
    estimator: str, X: Any, y: Any, n_threads: Any, sample_weight: Any, blocks: Any, **keywords: Any
) -> Fit:
    data = check_data(X, y, sample_weight, blocks)
    options = options_for(estimator, data, **keywords)
    fit = drive(
        lambda setting: fit_setting(estimator, data, setting, options), data, n_threads, options
    )
    check_converged(fit.converged, estimator, stacklevel=4)
    return restore_rows(fit, data)


def mom_sqrt_lasso(
    X: Any,
    y: Any,
    alpha: float | None = None,
    n_blocks: int | None = None,
    sigma_max: float | None = None,
    solver: str = "cd",
    *,
    sparsity: int | None = None,
    max_sparsity: int | None = None,
    max_outlier_fraction: float | None = None,
    window: int | None = None,
    shuffle: bool = True,
    average: bool = True,
    penalty_factor: Any = None,
    penalty_weights: Any = None,
    groups: Any = None,
    positive: bool = False,
    coef_init: Any = None,
    max_iter: int | None = None,
    tol: float | None = None,
    fit_intercept: bool = True,
    random_state: Any = 0,
    n_threads: int = 1,
    sample_weight: Any = None,
    blocks: Any = None,
) -> Fit:
    """The robust square-root Lasso of Finocchio, Derumigny and Proksch, jointly in β and σ.

    With `n_blocks=1` it is `sqrt_lasso` at the same `alpha`.

    Args:
        alpha: The penalty, in the caller's units. Without it the penalty follows the columns'
            scales, and is set from `sparsity`, or by Lepski's rule up to `max_sparsity`.
        n_blocks: By default the theory's s·log(ed/s), or as many as it takes to withstand the
            gross rows that the robust start finds, whichever is more.
        max_outlier_fraction: The share of bad rows to allow for, in place of that count.
        blocks: A label for each row (site, sensor, day), to play on those blocks instead.
        sigma_max: An upper bound on σ. By default twice the MOM standard deviation of y.
        solver: "cd", "admm", "ista", "fista" or "subgradient".
        window: How many central blocks a step uses; 1 is the median block. By default 75%.
        shuffle: Whether to draw new blocks for each step, or keep them fixed and contiguous.
        average: Whether steps follow a running mean of the windows. Without it they follow the
            latest alone, as in the textbook, and random blocks never let the fit converge.
        penalty_factor: A multiplier for each column's coefficient; 0 leaves it unpenalised.
        penalty_weights: Non-increasing weights of a sorted-ℓ1 norm, or "auto" for the theory's.
        groups: A label for each column, or lists of indices, for the norm Σ √size·‖β_group‖₂.
        positive: Whether to keep every coefficient non-negative.
        tol: It stops once a round of iterations moves the fit by less than this many standard
            errors: 0.5, or 1e-7 with one block. It gives up after `max_iter` (20,000).
        sample_weight: Weights for the rows, in the block means and in the blocks' quantiles.
    """
    return _fit("mom_sqrt_lasso", **locals())


def mom_lasso(
    X: Any,
    y: Any,
    alpha: float | None = None,
    n_blocks: int | None = None,
    solver: str = "cd",
    *,
    sigma: float | None = None,
    sparsity: int | None = None,
    max_sparsity: int | None = None,
    max_outlier_fraction: float | None = None,
    window: int | None = None,
    shuffle: bool = True,
    average: bool = True,
    penalty_factor: Any = None,
    penalty_weights: Any = None,
    groups: Any = None,
    positive: bool = False,
    coef_init: Any = None,
    max_iter: int | None = None,
    tol: float | None = None,
    fit_intercept: bool = True,
    random_state: Any = 0,
    n_threads: int = 1,
    sample_weight: Any = None,
    blocks: Any = None,
) -> Fit:
    """The minmax MOM Lasso of Lecué and Lerasle. With `n_blocks=1` it is `lasso` at the same α.

    Without `alpha` the penalty needs the noise level `sigma`, which `mom_sqrt_lasso` otherwise
    estimates. See there for the other arguments.
    """
    return _fit("mom_lasso", **locals())
