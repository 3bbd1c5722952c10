"""The noise level of the result, and the result in the caller's units."""

import math

import numpy as np

from fastmom.jit import Array, frozen, reducer, routine
from fastmom.jit.records import replaced
from fastmom.kernels.linalg import total_of
from fastmom.solvers import units
from fastmom.solvers.indices import count_nonzero
from fastmom.solvers.options import Options
from fastmom.solvers.robust.averaging import Average
from fastmom.solvers.robust.descent import Found
from fastmom.solvers.robust.problem import Model, Problem, dense_coef, noise_floor
from fastmom.solvers.robust.screen import median_size
from fastmom.solvers.solution import OUTLIER_CUTOFF, Solution
from fastmom.solvers.standardize import GAUSSIAN_MAD, Response
from fastmom.solvers.tuning import block_count

# The variance of a standard Gaussian within ±OUTLIER_CUTOFF.
TRIMMED_VARIANCE = 1 - OUTLIER_CUTOFF * math.exp(-(OUTLIER_CUTOFF**2) / 2) / (
    math.sqrt(math.pi / 2) * math.erf(OUTLIER_CUTOFF / math.sqrt(2))
)


@reducer
def _sum_within(residual: Array, weights: Array, limit: float) -> tuple[float, float]:
    """The weight and the weighted sum of squares of the residuals within `limit`."""
    count, squares = 0.0, 0.0
    for i in range(len(residual)):
        inside = residual[i] if abs(residual[i]) <= limit else 0.0
        count += weights[i] if abs(residual[i]) <= limit else 0.0
        squares += weights[i] * inside * inside
    return count, squares


@routine
def noise_level(problem: Problem, model: Model, weights: Array) -> tuple[float, float]:
    """σ, and the residual that scores 1: σ widened as in a prediction interval.

    σ is that of the residuals which score within OUTLIER_CUTOFF. Widening from their median finds
    the least such σ.
    """
    floor, k = noise_floor(problem, model), len(model.columns) + problem.centered
    scale = max(median_size(model.residual, problem.draws, weights) / GAUSSIAN_MAD, floor)
    while True:
        count, squares = _sum_within(model.residual, weights, OUTLIER_CUTOFF * scale)
        freedom = max(count - k, 1.0)
        sigma = math.sqrt(squares / (freedom * TRIMMED_VARIANCE))
        # Fisher's expansion of Student's quantile over the Gaussian's, at 3.
        widening = (1.0 + 2.5 / freedom + 8.0 / freedom**2) * math.sqrt(1.0 + k / max(count, 1.0))
        previous, scale = scale, max(widening * sigma, floor)
        if not scale > previous:
            return sigma, scale


@routine
def report(
    problem: Problem,
    response: Response,
    options: Options,
    estimate: Average,
    weights: Array,
    variances: Array,
    found: Found,
) -> Solution:
    """The solution, with the penalty at which `lasso` finds it on the rows that have `weights`.

    α is the residual's root mean square. No column's gradient passes that times its standard
    deviation, which is therefore the factor of those that are out.
    """
    Z, model, total = problem.design.Z, estimate.model, total_of(weights)
    alpha = math.sqrt(_sum_within(model.residual, weights, math.inf)[1] / total) + model.rounding
    factors = np.empty(Z.n_cols)
    for j in range(Z.n_cols):
        factors[j] = math.sqrt(variances[j]) or 1.0
    for k, j in enumerate(model.columns):
        factors[j] = estimate.thresholds[k] / (total * alpha)
    sigma, scale = noise_level(problem, model, weights)
    left_out = 1.0 - count_nonzero(weights) / Z.n_rows
    standard = units.Estimate(
        coef=dense_coef(model, Z.n_cols),
        intercept=model.intercept,
        residual=model.residual,
        sigma=sigma,
        score_scale=scale,
        alpha=alpha,
        n_blocks=block_count(Z.n_rows, Z.n_cols, max(len(model.columns), 1), left_out),
        sparsity=len(model.columns),
        n_iter=found.n_steps,
        converged=found.converged and estimate.converged,
    )
    options = replaced(options, "penalty_factor", frozen(factors))
    return units.to_solution(Z, response, options, False, standard)
