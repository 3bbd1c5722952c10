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
from fastmom.api.result import check_converged, check_status
from fastmom.jit import Array, frozen
from fastmom.solvers import status
from fastmom.solvers.convex.duality import dual_norm
from fastmom.solvers.convex.estimators import TOL, penalty_size, stopping_rule
from fastmom.solvers.convex.problem import Problem, exact_gradient, new_problem, update_residual
from fastmom.solvers.convex.rounds import solve_path
from fastmom.solvers.convex.scaling import deviation_columns, plain_response
from fastmom.solvers.design import Design, Source, raw_design
from fastmom.solvers.mom.estimators import conclude
from fastmom.solvers.mom.planning import choose_plan
from fastmom.solvers.mom.problem import fit_weights
from fastmom.solvers.options import CONVEX, ESTIMATORS, MOM, Options
from fastmom.solvers.units import recorded_factors, standard_start

MAX_ALPHAS = 100_000
TOP_MARGIN = 4 / 3  # a window of the blocks has other correlations than all rows have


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
    column_scale: Array | None = None  # standard deviations; for MOM, without the gross rows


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
        long = options.ranked or len(shares) * len(data.source.values) >= INTERRUPTIBLE_ENTRIES
        result = run(_convex_path, data, n_threads, name, data, options, shares, long=long)
    check_converged(all(result.converged), "path")
    return result


def _column_scales(design: Design) -> Array:
    return 1.0 / np.where(design.Z.inv_scale, design.Z.inv_scale, 1.0)


def _largest_alpha(problem: Problem, options: Options) -> float:
    """The least α that leaves only the unpenalised columns; 1 if every α does."""
    n, (norm, columns, factors) = len(problem.rows.y), problem.terms.penalty
    coef, gradient = np.zeros((2, len(columns)))
    if not factors.all():
        found = solve_path(problem, np.full(1, np.inf), False, coef, *stopping_rule(options))
        coef = found.coefs[0, columns]
    rss = update_residual(problem, coef)
    exact_gradient(problem, gradient)
    sizes = gradient.clip(0) if options.positive else abs(gradient)
    scores = sizes / np.where(factors, factors, np.inf)
    if not (rss and (peak := scores.max())):
        return 1.0
    level = peak * dual_norm(norm, scores / peak, gradient, 0.0)[0]
    return (1.0 + TOL) * level / (math.sqrt(n * rss) if options.root else n)  # clear of rounding


def _convex_path(
    source: Source,
    y: Array,
    threads: int,
    stop: Array,
    name: str,
    data: Data,
    options: Options,
    alphas: Array,
) -> Path:
    """Without `alpha` in the options, `alphas` are shares of the largest."""
    centered, weights = options.fit_intercept, options.sample_weight
    design, _, code = deviation_columns(raw_design(source, threads, stop), centered, weights)
    response = plain_response(y, centered, weights)
    check_status(code or response.status)
    size = penalty_size(design, y, options) if options.ranked else len(y)
    problem, Z = new_problem(design, response, options, size), design.Z
    unit, scales = 1.0 if options.root else response.scale, _column_scales(design)
    if math.isnan(options.alpha):
        alphas = alphas * (unit * _largest_alpha(problem, options))
    order, start = np.argsort(-alphas, kind="stable"), standard_start(Z, response, options)
    back = slice(None) if (order[1:] > order[:-1]).all() else order.argsort()
    with np.errstate(over="ignore", invalid="ignore"):
        tol, max_iter = stopping_rule(options)
        found = solve_path(problem, alphas[order] / unit, options.root, start, tol, max_iter)
        coefs = found.coefs[back]
        coefs *= response.scale * Z.inv_scale
        intercepts = response.center - np.einsum("kj,j", coefs, Z.center + problem.means * scales)
    check_status(status.OK if np.isfinite(intercepts).all() else status.OUT_OF_RANGE)
    return Path(
        estimator=name,
        alphas=alphas,
        coefs=coefs,
        intercepts=intercepts,
        sigmas=np.sqrt(found.rss[back] / len(y)) * response.scale,
        converged=found.converged[back],
        penalty_factor=recorded_factors(Z, options),
        penalty_weights=recorded_weights(options, data) if options.ranked else None,
        feature_names=data.names,
        column_scale=scales,
    )


def _largest_robust_alpha(setting: Setting, options: Options) -> float:
    """That of least squares without the gross rows, and a margin."""
    (robust, start), size = setting, setting.problem(options).size
    options = options._replace(sample_weight=fit_weights(options, start.unfit))
    response = plain_response(frozen(robust.values), options.fit_intercept, options.sample_weight)
    top = TOP_MARGIN * _largest_alpha(new_problem(start.design, response, options, size), options)
    return top * (1.0 if options.root else robust.scale * response.scale)


def _robust_path(name: str, data: Data, setting: Setting, options: Options, alphas: Array) -> Path:
    """As `_convex_path`. The robust start's verdict on the rows holds at every penalty."""
    if math.isnan(options.alpha):
        alphas = alphas * _largest_robust_alpha(setting, options)
        options = setting.in_callers_units(options)
    response, problem = setting.response, setting.problem(options)
    plan, Z = choose_plan(problem, response, options), setting.start.design.Z
    coefs, scalars = np.empty((len(alphas), data.d)), np.empty((3, len(alphas)))
    order = np.argsort(-alphas, kind="stable")
    for k, outcome in zip(order, warm_path(problem, plan, alphas[order], response)):
        fit = conclude(Z, response, options, plan, outcome)
        check_status(fit.status)
        coefs[k], scalars[:, k] = fit.coef, (fit.intercept, fit.sigma, outcome.converged)
    return Path(
        estimator=name,
        alphas=alphas,
        coefs=coefs,
        intercepts=scalars[0],
        sigmas=scalars[1],
        converged=scalars[2] > 0,
        penalty_factor=fit.penalty_factor,
        penalty_weights=sorted_weights(problem, options),
        feature_names=data.names,
        column_scale=_column_scales(setting.start.design),
    )
