"""The work behind `path`: compiled steps, strung together in Python since each runs once.

The public functions here have the form that `data.run` calls.
"""

import math

import numpy as np

from fastmom.api.result import check_status
from fastmom.jit import Array, frozen
from fastmom.solvers import status
from fastmom.solvers.convex.estimators import (
    TOL,
    convex_columns,
    penalty_size,
    stopping_rule,
    unchecked_columns,
)
from fastmom.solvers.convex.problem import Problem, correlations, new_problem, update_residual
from fastmom.solvers.convex.rounds import solve_path
from fastmom.solvers.convex.scaling import deviation_columns, plain_response
from fastmom.solvers.design import Source, raw_design
from fastmom.solvers.options import Options
from fastmom.solvers.solution import OUTLIER_CUTOFF
from fastmom.solvers.standardize import Columns, Response, standardize_columns, standardize_response
from fastmom.solvers.units import recorded_factors, standard_start

# Bad rows, a share q of all, lower the correlations by up to 1 − q: this makes up for a quarter.
TOP_MARGIN = 4 / 3

# Alphas, coefficients, intercepts, sigmas, convergence flags and penalty factors.
PathArrays = tuple[Array, Array, Array, Array, Array, Array]


def _problem(
    columns: Columns, y: Array, options: Options, ranked: bool
) -> tuple[Problem, Response]:
    response = plain_response(y, options.fit_intercept, options.sample_weight)
    check_status(columns.status or response.status, "path")
    size = penalty_size(columns.design, y, options, True) if ranked else len(y)
    return new_problem(columns.design, response, options, ranked, size), response


def _largest_alpha(problem: Problem, options: Options, root: bool) -> float:
    """The least α that leaves only the unpenalised columns; 1 if every α does."""
    n, terms = len(problem.y), problem.terms
    coef, penalised = np.zeros(len(terms.factors)), terms.factors > 0
    if not penalised.all():
        solve_path(problem, np.full(1, np.inf), False, coef, *stopping_rule(options))
    rss = update_residual(problem, coef)
    scores = abs(correlations(problem))[penalised]
    scores = scores / terms.factors[penalised]
    if len(terms.weights):  # the dual of the sorted-ℓ1 norm
        scores = np.sort(scores)[::-1].cumsum() / terms.weights[: len(scores)].cumsum()
    if not (rss and scores.any()):
        return 1.0
    return (1.0 + TOL) * scores.max() / (math.sqrt(n * rss) if root else n)  # clear of rounding


def _solve(
    columns: Columns, y: Array, options: Options, root: bool, ranked: bool, alphas: Array
) -> PathArrays | None:
    """None if the solver met an entry of X that is out of range."""
    problem, response = _problem(columns, y, options, ranked)
    Z, unit = problem.design.Z, 1.0 if root else response.scale
    if math.isnan(options.alpha):
        alphas = alphas * (unit * _largest_alpha(problem, options, root))
    order, start = np.argsort(-alphas, kind="stable"), standard_start(Z, response, options)
    back = slice(None) if (order[1:] > order[:-1]).all() else order.argsort()
    with np.errstate(over="ignore", invalid="ignore"):
        found = solve_path(problem, alphas[order] / unit, root, start, *stopping_rule(options))
        if math.isnan(found.rss[-1]):
            return None
        coefs, sigmas = found.coefs[back], np.sqrt(found.rss[back] / len(y)) * response.scale
        coefs *= response.scale * Z.inv_scale
        means = Z.center + problem.means / np.where(Z.inv_scale, Z.inv_scale, 1.0)
        intercepts = response.center - np.einsum("kj,j->k", coefs, means)
    check_status(status.OK if np.isfinite(intercepts).all() else status.OUT_OF_RANGE, "path")
    return alphas, coefs, intercepts, sigmas, found.converged[back], recorded_factors(Z, options)


def convex_path(
    source: Source,
    y: Array,
    threads: int | None,
    stop: Array,
    options: Options,
    form: tuple[bool, bool],
    alphas: Array,
) -> PathArrays:
    """Without `options.alpha`, `alphas` are shares of the largest. `form` is (root, ranked)."""
    design = raw_design(source, threads, stop)
    columns, usable = unchecked_columns(design, y, options)
    arrays = (
        _solve(columns, y, options, *form, alphas)
        if usable and not math.isnan(options.alpha)
        else None
    )
    arrays = arrays or _solve(convex_columns(design, options), y, options, *form, alphas)
    if arrays is None:
        raise ValueError(status.MESSAGES[status.X_NOT_FINITE])
    return arrays


def robust_top(
    source: Source,
    y: Array,
    threads: int | None,
    stop: Array,
    options: Options,
    form: tuple[bool, bool],
) -> tuple[float, Array]:
    """The largest α and the factors for a MOM path, from a response with its outliers put at 0."""
    (root, ranked), robust = form, standardize_response(y, options.fit_intercept, options.seed)
    check_status(robust.status, "path")
    tame = frozen(robust.values * (abs(robust.values) <= OUTLIER_CUTOFF))
    columns = standardize_columns(
        raw_design(source, threads, stop), options.fit_intercept, options.seed
    )
    problem, response = _problem(columns, tame, options, ranked)
    top = _largest_alpha(problem, options, root) * (1.0 if root else robust.scale * response.scale)
    return TOP_MARGIN * top, recorded_factors(columns.design.Z, options)


def column_scales(
    source: Source, y: Array, threads: int | None, stop: Array, options: Options, robust: bool
) -> Array:
    """The scales that a default penalty would follow."""
    design, centered = raw_design(source, threads, stop), options.fit_intercept
    if robust:
        columns = standardize_columns(design, centered, options.seed)
    else:
        columns = deviation_columns(design, centered, options.sample_weight)
    return 1.0 / np.where(columns.design.Z.inv_scale, columns.design.Z.inv_scale, 1.0)
