"""A named estimator along a sequence of penalties, each fit starting from the one before."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from fastmom.api import validation
from fastmom.api.convex import recorded_weights
from fastmom.api.data import INTERRUPTIBLE_ENTRIES, Data, check_data, run
from fastmom.api.estimators import estimator_name
from fastmom.api.mom import fit_mom
from fastmom.api.mom_options import check_mom_options
from fastmom.api.options import check_options
from fastmom.api.result import check_status
from fastmom.jit import Array, frozen
from fastmom.solvers import status
from fastmom.solvers.convex.estimators import FORMS, TOL, convex_columns, stopping_rule
from fastmom.solvers.convex.problem import Problem, new_problem
from fastmom.solvers.convex.rounds import solve_path
from fastmom.solvers.convex.scaling import plain_response
from fastmom.solvers.design import Source, correlate, raw_design
from fastmom.solvers.options import Options
from fastmom.solvers.solution import OUTLIER_CUTOFF
from fastmom.solvers.standardize import Response, standardize_response
from fastmom.solvers.units import recorded_factors, standard_start

__all__ = ["Path", "path"]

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


def path(
    X: Any,
    y: Any,
    alphas: Any = None,
    *,
    estimator: str | Callable[..., Any] = "lasso",
    n_alphas: int = 100,
    min_ratio: float = 0.01,
    n_threads: int = 1,
    **keywords: Any,
) -> Path:
    """Fit a named `estimator` at each of `alphas`; other keywords go to the estimator.

    Without `alphas`, the penalty follows robust column scales, and `n_alphas` values fall
    geometrically from the least that gives no coefficients to `min_ratio` times that.
    """
    name, data = estimator_name(estimator), check_data(X, y)
    for keyword in ("alpha", "sparsity", "max_sparsity", "sigma"):
        if keywords.get(keyword) is not None:
            raise TypeError(f"path takes no argument {keyword!r}: alphas set the penalty")
    if name in FORMS:
        options, (root, ranked) = check_options(name, data.d, **keywords), FORMS[name]
    else:
        robust = check_mom_options(name, data.n, data.d, **keywords)
        options, root, ranked = (
            robust.common,
            robust.root,
            robust.ranked or len(robust.common.penalty_weights) > 0,
        )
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
            top, factors = run(_robust_top, data, n_threads, options, root, ranked)
            shares, keywords["penalty_factor"] = top * shares, factors
        result = _robust_path(name, data, shares, n_threads, keywords)
    else:
        long = len(shares) * data.d >= INTERRUPTIBLE_ENTRIES
        fields = run(_convex_path, data, n_threads, options, root, ranked, shares, long=long)
        weights = recorded_weights(options, data.n, data.d) if ranked else None
        result = Path(name, *fields, weights, data.names)
    check_status(status.OK if result.converged.all() else status.NOT_CONVERGED, "path")
    return result


def _standard_problem(
    source: Source, y: Array, threads: int | None, stop: Array, options: Options, ranked: bool
) -> tuple[Problem, Response]:
    columns = convex_columns(raw_design(source, threads, stop), options)
    response = plain_response(y, options.fit_intercept)
    check_status(columns.status or response.status, "path")
    return new_problem(columns.design, response, options, ranked), response


def _largest_alpha(problem: Problem, options: Options, root: bool) -> float:
    """The least α that leaves only the unpenalised columns; 1 if every α does."""
    n, terms = len(problem.y), problem.terms
    start = np.zeros(len(terms.factors))
    rss = solve_path(problem, np.full(1, np.inf), False, start, *stopping_rule(options)).rss[0]
    penalised = terms.factors > 0
    scores = abs(correlate(problem.design, problem.residual, False))[penalised]
    scores = scores / terms.factors[penalised]
    if len(terms.weights):  # the dual of the sorted-ℓ1 norm
        scores = np.sort(scores)[::-1].cumsum() / terms.weights[: len(scores)].cumsum()
    if not (rss and scores.any()):
        return 1.0
    return (1.0 + TOL) * scores.max() / (math.sqrt(n * rss) if root else n)  # clear of rounding


def _convex_path(
    source: Source,
    y: Array,
    threads: int | None,
    stop: Array,
    options: Options,
    root: bool,
    ranked: bool,
    shares: Array,
) -> tuple[Array, Array, Array, Array, Array, Array]:
    """The arrays of a `Path`. `shares` are the caller's α, or else shares of the largest."""
    problem, response = _standard_problem(source, y, threads, stop, options, ranked)
    Z, unit = problem.design.Z, 1.0 if root else response.scale
    alphas = shares
    if math.isnan(options.alpha):
        alphas = shares * (unit * _largest_alpha(problem, options, root))
    order, start = np.argsort(-alphas, kind="stable"), standard_start(Z, response, options)
    with np.errstate(over="ignore", invalid="ignore"):
        found = solve_path(problem, alphas[order] / unit, root, start, *stopping_rule(options))
        back = slice(None) if (np.diff(order) > 0).all() else np.argsort(order)
        coefs, sigmas = found.coefs[back], np.sqrt(found.rss[back] / len(y)) * response.scale
        intercepts = response.center - response.scale * (coefs @ problem.means)
        coefs *= Z.inv_scale
        coefs *= response.scale
        intercepts -= coefs @ Z.center
    check_status(status.OK if np.isfinite(intercepts).all() else status.OUT_OF_RANGE, "path")
    return alphas, coefs, intercepts, sigmas, found.converged[back], recorded_factors(Z, options)


def _robust_top(
    source: Source,
    y: Array,
    threads: int | None,
    stop: Array,
    options: Options,
    root: bool,
    ranked: bool,
) -> tuple[float, Array]:
    """The largest α and the factors for a MOM path, from a response with its outliers clipped."""
    robust = standardize_response(y, options.fit_intercept, options.seed)
    check_status(robust.status, "path")
    clipped = frozen(robust.values.clip(-OUTLIER_CUTOFF, OUTLIER_CUTOFF))
    problem, response = _standard_problem(source, clipped, threads, stop, options, ranked)
    unit = 1.0 if root else robust.scale * response.scale
    return unit * _largest_alpha(problem, options, root), recorded_factors(
        problem.design.Z, options
    )


def _robust_path(
    name: str, data: Data, alphas: Array, n_threads: Any, keywords: dict[str, Any]
) -> Path:
    start = keywords.pop("coef_init", None)
    coefs, scalars = np.empty((len(alphas), data.d)), np.empty((3, len(alphas)))
    for k in np.argsort(-alphas, kind="stable"):
        keywords.update(alpha=alphas[k], coef_init=start)
        options = check_mom_options(name, data.n, data.d, **keywords)
        fit = fit_mom(name, data, options, n_threads, warn=False)
        coefs[k] = start = fit.coef
        scalars[:, k] = fit.intercept, fit.sigma, fit.converged
    intercepts, sigmas, converged = scalars
    factors, weights = fit.penalty_factor, fit.penalty_weights
    return Path(
        name, alphas, coefs, intercepts, sigmas, converged > 0, factors, weights, data.names
    )
