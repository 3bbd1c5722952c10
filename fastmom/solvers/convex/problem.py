"""Penalised least squares on the whole design, in standardised units."""

import math
from typing import NamedTuple

import numpy as np

from fastmom.jit import Array, kernel, routine
from fastmom.jit.records import replaced
from fastmom.kernels.norms import L1, SORTED_L1
from fastmom.kernels.steps import weighted_squares
from fastmom.solvers.convex.duality import WHOLE_ROUNDING, Terms
from fastmom.solvers.design import Design, combine, correlate
from fastmom.solvers.options import Options
from fastmom.solvers.penalty import new_penalty
from fastmom.solvers.standardize import Response
from fastmom.solvers.tuning import slope_weights
from fastmom.solvers.units import standard_factors
from fastmom.solvers.weights import relative_weights


class Rows(NamedTuple):
    """Every sum over the rows, ‖·‖ included, is under the `weights`, which have mean 1."""

    y: Array
    weights: Array
    residual: Array
    scratch: Array


class Problem(NamedTuple):
    """The intercept is implicit: y is centred, and a column once it joins the working set.

    Coefficients and gradients go by position in the penalty.
    """

    design: Design
    centered: bool
    rows: Rows
    terms: Terms
    means: Array  # by column, of those that have joined


@routine
def new_problem(design: Design, response: Response, options: Options, size: int) -> Problem:
    """The problem whose penalty at α = 1 is the one that `options` describes.

    `size` is the effective sample size, for the theory's sorted-ℓ1 weights.
    """
    n, d, y = design.Z.n_rows, design.Z.n_cols, response.values
    by_theory = options.ranked and len(options.penalty_weights) == 0
    theory = slope_weights(size, d, options.sparsity) if by_theory else np.empty(0)
    penalty = new_penalty(standard_factors(design.Z, options), theory, options)
    if penalty.norm.kind == SORTED_L1 and penalty.norm.weights[-1] == 1.0:  # all are equal
        penalty = replaced(penalty, "norm", replaced(penalty.norm, "kind", L1))
    weights = relative_weights(options.sample_weight) if len(options.sample_weight) else np.ones(n)
    lengths = np.full(d, math.sqrt(n))  # near enough, until a column joins the working set
    y_length = math.sqrt(weighted_squares(weights, y))
    terms = Terms(penalty, lengths, y_length, WHOLE_ROUNDING, np.empty(d), np.empty(d))
    rows = Rows(y, weights, np.empty(n), np.empty(n))
    return Problem(design, options.fit_intercept, rows, terms, np.zeros(d))


@routine
def update_residual(problem: Problem, coef: Array) -> float:
    """Set the residual for `coef` from X itself, and return its sum of squares."""
    values, support, count, offset = problem.terms.scratch, np.empty(len(coef), np.int64), 0, 0.0
    for p, j in enumerate(problem.terms.penalty.columns):
        values[j] = coef[p]
    for j, value in enumerate(values):
        if value != 0.0:
            support[count], values[count], count = j, value, count + 1
            offset += value * problem.means[j]
    y, weights, residual, _ = problem.rows
    combine(problem.design, support[:count], values[:count], False, residual)
    for i in range(len(residual)):
        residual[i] = y[i] + offset - residual[i]
    return weighted_squares(weights, residual)


@kernel
def weigh_residual(rows: Rows) -> None:
    """scratch = weights·residual."""
    for i in range(len(rows.y)):
        rows.scratch[i] = rows.weights[i] * rows.residual[i]


@routine
def exact_gradient(problem: Problem, gradient: Array) -> None:
    """Each column's product with the residual, by a pass over X."""
    weigh_residual(problem.rows)
    products = correlate(problem.design, problem.rows.scratch, False)
    for p, j in enumerate(problem.terms.penalty.columns):
        gradient[p] = products[j]
