"""Between the caller's units, which `Options` and `Solution` use, and the solvers' own.

A solver sees Z and `response.values`, and its penalty is alpha·‖factors·coef‖. `root` marks a
square-root loss, whose α does not scale with y.
"""

import math
from typing import NamedTuple

import numpy as np

from fastmom.jit import Array, kernel, routine
from fastmom.kernels.matrix import Matrix
from fastmom.solvers import status
from fastmom.solvers.options import Options, penalty_given
from fastmom.solvers.solution import LARGEST_SCORE, OUTLIER_CUTOFF, ROUNDING, Solution, failure
from fastmom.solvers.standardize import Response


class Estimate(NamedTuple):
    """A fit in standardised units."""

    coef: Array
    intercept: float
    residual: Array
    sigma: float
    score_scale: float  # the residual that scores 1
    alpha: float
    n_blocks: int
    sparsity: int
    n_iter: int
    converged: bool


@kernel
def standard_alpha(response: Response, options: Options, root: bool) -> float:
    """The caller's α; 1 stands in beside `penalty_weights`. NaN if the library is to pick it."""
    alpha = 1.0 if math.isnan(options.alpha) and penalty_given(options) else options.alpha
    return alpha if root else alpha / response.scale


@routine
def standard_factors(Z: Matrix, options: Options) -> Array:
    """The penalty's factor for each column of Z. It is 0 only where the caller said so."""
    given = penalty_given(options)
    factors = options.penalty_factor.copy() if len(options.penalty_factor) else np.ones(Z.n_cols)
    for j in range(Z.n_cols):
        if given and Z.inv_scale[j] > 0.0:
            factors[j] *= Z.inv_scale[j]
    return factors


@routine
def recorded_factors(Z: Matrix, options: Options) -> Array:
    """The penalty's factor for each column of X."""
    given = penalty_given(options)
    factors = options.penalty_factor.copy() if len(options.penalty_factor) else np.ones(Z.n_cols)
    for j in range(Z.n_cols):
        if not given and Z.inv_scale[j] > 0.0:
            factors[j] /= Z.inv_scale[j]
    return factors


@routine
def standard_start(Z: Matrix, response: Response, options: Options) -> Array:
    """`coef_init`, or zeros."""
    coef = np.zeros(Z.n_cols)
    for j in range(len(options.coef_init)):
        if Z.inv_scale[j] > 0.0:
            coef[j] = options.coef_init[j] / (response.scale * Z.inv_scale[j])
    return coef


@routine
def to_caller_units(
    Z: Matrix, response: Response, coef: Array, intercept: float
) -> tuple[Array, float, int]:
    """Coefficients and intercept for X and y from those for Z and `response`, and a status."""
    out, shift = np.zeros(len(coef)), 0.0
    for j in range(len(coef)):
        if coef[j] != 0.0:
            out[j] = coef[j] * (response.scale * Z.inv_scale[j])
            shift += out[j] * Z.center[j]
    intercept = response.center + response.scale * intercept - shift
    return out, intercept, status.OK if math.isfinite(intercept) else status.OUT_OF_RANGE


@routine
def to_solution(
    Z: Matrix, response: Response, options: Options, root: bool, estimate: Estimate
) -> Solution:
    """Score the rows and convert to the caller's units.

    The recorded `alpha` and `penalty_factor` give the same problem when they are passed back.
    """
    coef, intercept, code = to_caller_units(Z, response, estimate.coef, estimate.intercept)
    if code != status.OK:
        return failure(Z.n_rows, Z.n_cols, code)
    scale = max(estimate.score_scale, ROUNDING)
    score, outliers = np.empty(Z.n_rows), np.empty(Z.n_rows, np.bool_)
    for i in range(Z.n_rows):
        score[i] = min(abs(estimate.residual[i]) / scale, LARGEST_SCORE)
        outliers[i] = score[i] > OUTLIER_CUTOFF
    alpha = estimate.alpha if root else estimate.alpha * response.scale
    if penalty_given(options):  # as it came, without the rounding of a round trip
        alpha = standard_alpha(response, options, True)
    return Solution(
        coef=coef,
        intercept=intercept,
        sigma=estimate.sigma * response.scale,
        outliers=outliers,
        outlier_score=score,
        score_scale=scale * response.scale,
        alpha=alpha,
        penalty_factor=recorded_factors(Z, options),
        n_blocks=estimate.n_blocks,
        sparsity=estimate.sparsity,
        n_iter=estimate.n_iter,
        status=status.OK if estimate.converged else status.NOT_CONVERGED,
    )
