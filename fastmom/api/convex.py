"""The convex estimators. They are not robust: each solves the least-squares problem it names."""

from typing import Any

import numpy as np

from fastmom.api.data import Data, check_data, run
from fastmom.api.options import options_for
from fastmom.api.result import Fit, check_converged, check_status, to_fit
from fastmom.api.row_weights import restore_rows
from fastmom.jit import Array
from fastmom.solvers.convex.estimators import run_convex
from fastmom.solvers.options import Options
from fastmom.solvers.status import OK
from fastmom.solvers.tuning import slope_weights

# SLOPE and groups can be slow near an exact fit, so they count as long from this many entries.
LONG_SLOPE_ENTRIES = 2**12


def recorded_weights(options: Options, data: Data) -> Array:
    """The weights that a sorted-ℓ1 fit used."""
    if len(options.penalty_weights):
        return np.array(options.penalty_weights)
    return slope_weights(data.effective_size(), data.d, options.sparsity)


def _fit(
    estimator: str, X: Any, y: Any, n_threads: Any, sample_weight: Any, **keywords: Any
) -> Fit:
    data = check_data(X, y, sample_weight)
    options = options_for(estimator, data, **keywords)
    long = options.max_iter > 0 or (
        (options.ranked or len(options.groups) > 0)
        and len(data.source.values) >= LONG_SLOPE_ENTRIES
    )
    solution = run(run_convex, data, n_threads, options, long=long)
    check_status(solution.status, data)
    check_converged(solution.status == OK, estimator, stacklevel=4)
    weights = recorded_weights(options, data) if options.ranked else None
    return restore_rows(to_fit(estimator, solution, data.names, penalty_weights=weights), data)


def lasso(
    X: Any,
    y: Any,
    alpha: float | None = None,
    *,
    sparsity: int | None = None,
    max_sparsity: int | None = None,
    sigma: float | None = None,
    penalty_factor: Any = None,
    groups: Any = None,
    positive: bool = False,
    coef_init: Any = None,
    max_iter: int | None = None,
    tol: float | None = None,
    fit_intercept: bool = True,
    random_state: Any = 0,
    n_threads: int = 1,
    sample_weight: Any = None,
) -> Fit:
    """Minimise ‖r‖²/(2n) + α·Σ penalty_factorⱼ·|βⱼ|, with r = y − Xβ − intercept.

    Without `alpha`, the penalty follows the columns' standard deviations and is set by the theory,
    from the noise level `sigma` and the `sparsity`. The first is otherwise estimated by the
    square-root Lasso, and the second chosen by Lepski's rule, up to `max_sparsity`.

    `groups` has a label for each column, or lists of indices, for the norm Σ √size·‖β_group‖₂.
    `positive` keeps every coefficient non-negative.

    With `sample_weight`, ‖r‖²/n is the weighted mean of the squared residuals.

    It stops at a relative duality gap of `tol` (1e-6), or after `max_iter` (100) passes over X.
    """
    return _fit("lasso", **locals())


def sqrt_lasso(
    X: Any,
    y: Any,
    alpha: float | None = None,
    *,
    sparsity: int | None = None,
    max_sparsity: int | None = None,
    penalty_factor: Any = None,
    groups: Any = None,
    positive: bool = False,
    coef_init: Any = None,
    max_iter: int | None = None,
    tol: float | None = None,
    fit_intercept: bool = True,
    random_state: Any = 0,
    n_threads: int = 1,
    sample_weight: Any = None,
) -> Fit:
    """Minimise ‖r‖/√n + α·Σ penalty_factorⱼ·|βⱼ|, whose best α does not depend on the noise level.

    The fit's `sigma` is ‖r‖/√n. The arguments are those of `lasso`.
    """
    return _fit("sqrt_lasso", **locals())


def slope(
    X: Any,
    y: Any,
    penalty_weights: Any = None,
    *,
    alpha: float | None = None,
    sparsity: int | None = None,
    sigma: float | None = None,
    penalty_factor: Any = None,
    coef_init: Any = None,
    max_iter: int | None = None,
    tol: float | None = None,
    fit_intercept: bool = True,
    random_state: Any = 0,
    n_threads: int = 1,
    sample_weight: Any = None,
) -> Fit:
    """Minimise ‖r‖²/(2n) + α·Σ wⱼ·|penalty_factor·β|₍ⱼ₎, with the largest magnitude first.

    `penalty_weights` w must be non-negative and non-increasing, and α is 1 unless given. Without
    either, the penalty is that of `sqrt_slope` times the noise level `sigma`, which `sqrt_slope`
    estimates if need be. The other arguments are those of `lasso`.
    """
    return _fit("slope", **locals())


def sqrt_slope(
    X: Any,
    y: Any,
    penalty_weights: Any = None,
    *,
    alpha: float | None = None,
    sparsity: int | None = None,
    penalty_factor: Any = None,
    coef_init: Any = None,
    max_iter: int | None = None,
    tol: float | None = None,
    fit_intercept: bool = True,
    random_state: Any = 0,
    n_threads: int = 1,
    sample_weight: Any = None,
) -> Fit:
    """Minimise ‖r‖/√n + α·Σ wⱼ·|penalty_factor·β|₍ⱼ₎, which adapts to noise level and sparsity.

    The default weights are proportional to √(log(2d/j)/n) and `sigma` is ‖r‖/√n: Proposition 4
    and Theorem 8 of Collier, Comminges and Tsybakov. With `sparsity`, the weights stop falling at
    that rank. The other arguments are those of `slope`.
    """
    return _fit("sqrt_slope", **locals())
