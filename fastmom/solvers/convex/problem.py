"""Penalised least squares on the whole design, in standardised units."""

import math
from typing import NamedTuple

import numpy as np

from fastmom.jit import Array, routine
from fastmom.kernels.linalg import copy, dot
from fastmom.solvers.convex.duality import WHOLE_ROUNDING, Terms
from fastmom.solvers.convex.row_scale import add_intercept, scale_rows
from fastmom.solvers.design import Design, combine, correlate
from fastmom.solvers.options import Options
from fastmom.solvers.standardize import Response
from fastmom.solvers.tuning import slope_weights
from fastmom.solvers.units import standard_factors
from fastmom.solvers.weights import relative_weights


class Problem(NamedTuple):
    """The intercept is implicit: y is centred, and a column once it joins the working set.

    `y` and `residual` include the `row_scale`, and `design` does not.
    """

    design: Design
    y: Array
    row_scale: Array
    centered: bool
    terms: Terms
    means: Array  # of the columns that have joined
    residual: Array


@routine
def new_problem(
    design: Design, response: Response, options: Options, ranked: bool, size: int
) -> Problem:
    """The problem whose penalty at α = 1 is the one that `options` describes.

    `size` is the effective sample size, for the theory's sorted-ℓ1 weights.
    """
    n, d, y = design.Z.n_rows, design.Z.n_cols, response.values
    row_scale = relative_weights(options.sample_weight)
    for i in range(len(row_scale)):
        row_scale[i] = math.sqrt(row_scale[i])
    y = y.copy() if len(row_scale) else y
    scale_rows(row_scale, y)
    factors, weights = standard_factors(design.Z, options), np.empty(0)
    if ranked:
        given = options.penalty_weights
        weights = np.empty(d) if len(given) else slope_weights(size, d, options.sparsity)
        copy(given, weights[: len(given)])
        top = weights[0]
        for j in range(d):
            factors[j], weights[j] = factors[j] * top, weights[j] / top if top else 1.0
        if weights[-1] == 1.0:  # equal weights make the ℓ1 norm
            weights = weights[:0]
    lengths = np.full(d, math.sqrt(n))  # near enough, until a column joins the working set
    terms = Terms(
        factors, weights, lengths, math.sqrt(dot(y, y)), WHOLE_ROUNDING, np.empty(d), np.empty(d)
    )
    return Problem(design, y, row_scale, options.fit_intercept, terms, np.zeros(d), np.empty(n))


@routine
def update_residual(problem: Problem, coef: Array) -> float:
    """Set `problem.residual` for `coef`, and return its sum of squares."""
    support, values, count = np.empty(len(coef), np.int64), problem.terms.scratch, 0
    for j in range(len(coef)):
        support[count], values[count] = j, coef[j]
        count += coef[j] != 0.0
    residual, y, offset = problem.residual, problem.y, dot(coef, problem.means)
    combine(problem.design, support[:count], values[:count], False, residual)
    scale_rows(problem.row_scale, residual)
    add_intercept(problem.row_scale, -offset, residual)
    for i in range(len(residual)):
        residual[i] = y[i] - residual[i]
    return dot(residual, residual)


@routine
def correlations(problem: Problem) -> Array:
    """Each column's weighted product with `problem.residual`."""
    weighted = problem.residual.copy() if len(problem.row_scale) else problem.residual
    scale_rows(problem.row_scale, weighted)
    return correlate(problem.design, weighted, False)
