"""The work behind `path`: compiled steps, strung together in Python since each runs once.

The public functions here have the form that `data.run` calls.
"""

import math

import numpy as np

from fastmom.api.mom_driver import Setting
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
from fastmom.solvers.design import Design, Source, raw_design
from fastmom.solvers.mom.problem import fit_weights
from fastmom.solvers.options import Options
from fastmom.solvers.standardize import Columns, Response
from fastmom.solvers.units import recorded_factors, standard_start

# A window of the blocks has other correlations than all rows have.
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
    threads: int,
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


def robust_top(setting: Setting, options: Options) -> float:
    """The largest α of a MOM path: that of least squares without the gross rows, and a margin."""
    robust, start = setting
    size = setting.problem(options).size
    options = options._replace(sample_weight=fit_weights(options, start.unfit))
    response = plain_response(frozen(robust.values), options.fit_intercept, options.sample_weight)
    problem = new_problem(start.design, response, options, options.ranked, size)
    top = TOP_MARGIN * _largest_alpha(problem, options, options.root)
    return top * (1.0 if options.root else robust.scale * response.scale)


def column_scales(source: Source, y: Array, threads: int, stop: Array, options: Options) -> Array:
    """The scales that a default penalty would follow."""
    design = raw_design(source, threads, stop)
    return scales_of(deviation_columns(design, options.fit_intercept, options.sample_weight).design)


def scales_of(design: Design) -> Array:
    return 1.0 / np.where(design.Z.inv_scale, design.Z.inv_scale, 1.0)
