"""A named estimator along a sequence of penalties, each fit starting from the one before."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from fastmom.api import validation
from fastmom.api.convex import recorded_weights
from fastmom.api.data import INTERRUPTIBLE_ENTRIES, Data, check_data, run
from fastmom.api.estimators import estimator_name
from fastmom.api.mom import fit_mom
from fastmom.api.mom_options import mom_options_for
from fastmom.api.options import check_options
from fastmom.api.path_steps import column_scales, convex_path, robust_top
from fastmom.api.result import check_status
from fastmom.jit import Array
from fastmom.solvers import status
from fastmom.solvers.convex.estimators import FORMS
from fastmom.solvers.options import penalty_given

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
    column_scale: Array | None = None  # standard deviations; robust ones for a MOM estimator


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
    name, data = estimator_name(estimator), check_data(X, y, sample_weight)
    for keyword in ("alpha", "sparsity", "max_sparsity", "sigma"):
        if keywords.get(keyword) is not None:
            raise TypeError(f"path takes no argument {keyword!r}: alphas set the penalty")
    if name in FORMS:
        options, form = data.attach(check_options(name, data.d, **keywords)), FORMS[name]
    else:
        robust = mom_options_for(name, data, **keywords)
        options = robust.common
        form = robust.root, robust.ranked or len(options.penalty_weights) > 0
    n_alphas = validation.integer(n_alphas, "n_alphas", 1, MAX_ALPHAS)
    min_ratio = validation.number(min_ratio, "min_ratio", 0.0, 1.0, above=True)
    if alphas is None:
        shares = np.geomspace(1.0, min_ratio, n_alphas)
    else:
        shares, options = validation.vector(alphas, "alphas").copy(), options._replace(alpha=1.0)
        if shares.min() < 0:
            raise ValueError(f"alphas must not be negative, got {shares.min()}")
    if name not in FORMS:
        keywords["random_state"] = options.seed
        if alphas is None:
            top, factors = run(robust_top, data, n_threads, options, form)
            shares, keywords["penalty_factor"] = top * shares, factors
        result = _robust_path(name, data, shares, n_threads, keywords)
    else:
        long = form[1] or len(shares) * len(data.source[0]) >= INTERRUPTIBLE_ENTRIES
        fields = run(convex_path, data, n_threads, options, form, shares, long=long)
        weights = recorded_weights(options, data) if form[1] else None
        result = Path(name, *fields, weights, data.names)
    check_status(status.OK if result.converged.all() else status.NOT_CONVERGED, "path")
    scale = result.penalty_factor  # the library's own penalty follows the scales
    if penalty_given(options) or len(options.penalty_factor):
        scale = run(column_scales, data, n_threads, options, name not in FORMS)
    return dataclasses.replace(result, column_scale=scale)


def _robust_path(
    name: str, data: Data, alphas: Array, n_threads: Any, keywords: dict[str, Any]
) -> Path:
    start = keywords.pop("coef_init", None)
    coefs, scalars = np.empty((len(alphas), data.d)), np.empty((3, len(alphas)))
    for k in np.argsort(-alphas, kind="stable"):
        keywords.update(alpha=alphas[k], coef_init=start)
        options = mom_options_for(name, data, **keywords)
        fit = fit_mom(name, data, options, n_threads, warn=False)
        coefs[k] = start = fit.coef
        scalars[:, k] = fit.intercept, fit.sigma, fit.converged
    intercepts, sigmas, converged = scalars
    factors, weights = fit.penalty_factor, fit.penalty_weights
    return Path(
        name, alphas, coefs, intercepts, sigmas, converged > 0, factors, weights, data.names
    )
