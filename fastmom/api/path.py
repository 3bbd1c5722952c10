"""A named estimator along a sequence of penalties, each fit starting from the one before."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from fastmom.api import validation
from fastmom.api.convex import recorded_weights
from fastmom.api.data import INTERRUPTIBLE_ENTRIES, Data, check_data, run
from fastmom.api.estimators import estimator_name, passed_options
from fastmom.api.mom_driver import Setting, drive, sorted_weights, warm_path
from fastmom.api.path_steps import column_scales, convex_path, robust_top, scales_of
from fastmom.api.result import check_status
from fastmom.jit import Array
from fastmom.solvers import status
from fastmom.solvers.mom.estimators import conclude
from fastmom.solvers.mom.planning import choose_plan
from fastmom.solvers.options import CONVEX, ESTIMATORS, MOM, Options, penalty_given

MAX_ALPHAS = 100_000


@dataclasses.dataclass(frozen=True, eq=False)
class Path:
    """Fits by penalty, in the caller's units. Entry k is the fit at `alphas[k]`."""

    estimator: str
    alphas: Array
    coefs: Array  # a row for each penalty
    intercepts: Array
    sigmas: Array
    converged: Array
    penalty_factor: Array  # with an α, and any weights, it reproduces that fit
    penalty_weights: Array | None
    feature_names: tuple[str, ...] | None
    column_scale: Array | None = (
        None  # standard deviations; for a MOM estimator, without gross rows
    )


def path(
    X: Any,
    y: Any,
    alphas: Any = None,
    *,
    estimator: str | Callable[..., Any] = "lasso",
    n_alphas: int = 100,
    min_ratio: float = 0.01,
    n_threads: int = 1,
    sample_weight: Any = None,
    **keywords: Any,
) -> Path:
    """Fit a named `estimator` at each of `alphas`; other keywords go to the estimator.

    Without `alphas`, the penalty follows the columns' scales, and `n_alphas` values fall
    geometrically from the least that gives no coefficients to `min_ratio` times that.
    """
    name = estimator_name(estimator, (CONVEX, MOM))
    robust = ESTIMATORS[name].family == MOM
    data = check_data(X, y, sample_weight, keywords.pop("blocks", None) if robust else None)
    for keyword in ("alpha", "sparsity", "max_sparsity", "sigma"):
        if keywords.get(keyword) is not None:
            raise TypeError(f"path takes no argument {keyword!r}: alphas set the penalty")
    options = passed_options(name, data, **keywords)
    n_alphas = validation.integer(n_alphas, "n_alphas", 1, MAX_ALPHAS)
    min_ratio = validation.number(min_ratio, "min_ratio", 0.0, 1.0, above=True)
    if alphas is None:
        shares = np.geomspace(1.0, min_ratio, n_alphas)
    else:
        shares, options = validation.vector(alphas, "alphas").copy(), options._replace(alpha=1.0)
        if shares.min() < 0:
            raise ValueError(f"alphas must not be negative, got {shares.min()}")
    if robust:
        job = functools.partial(_robust_path, name, data, options=options, alphas=shares)
        result = drive(job, data, n_threads, options)
    else:
        form = options.root, options.ranked
        long = options.ranked or len(shares) * len(data.source.values) >= INTERRUPTIBLE_ENTRIES
        fields = run(convex_path, data, n_threads, options, form, shares, long=long)
        weights = recorded_weights(options, data) if options.ranked else None
        scale = fields[-1]  # the library's own penalty follows the scales
        if penalty_given(options) or len(options.penalty_factor):
            scale = run(column_scales, data, n_threads, options)
        result = Path(name, *fields, weights, data.names, scale)
    check_status(status.OK if result.converged.all() else status.NOT_CONVERGED, "path")
    return result


def _robust_path(name: str, data: Data, setting: Setting, options: Options, alphas: Array) -> Path:
    """Without `alpha` in the options, `alphas` are shares of the largest.

    The robust start's verdict on the rows holds at every penalty.
    """
    if math.isnan(options.alpha):
        alphas = alphas * robust_top(setting, options)
        options = setting.in_callers_units(options)
    response, problem = setting.response, setting.problem(options)
    plan, Z = choose_plan(problem, response, options), setting.start.design.Z
    coefs, scalars = np.empty((len(alphas), data.d)), np.empty((3, len(alphas)))
    order = np.argsort(-alphas, kind="stable")
    for k, outcome in zip(order, warm_path(problem, plan, alphas[order], response)):
        fit = conclude(Z, response, options, plan, outcome)
        check_status(status.OK if fit.status == status.NOT_CONVERGED else fit.status, "path")
        coefs[k], scalars[:, k] = fit.coef, (fit.intercept, fit.sigma, outcome.converged)
    intercepts, sigmas, converged = scalars
    factors, weights = fit.penalty_factor, sorted_weights(problem, options)
    return Path(
        name,
        alphas,
        coefs,
        intercepts,
        sigmas,
        converged > 0,
        factors,
        weights,
        data.names,
        scales_of(setting.start.design),
    )
