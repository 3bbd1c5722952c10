"""From the refit to the result, in the caller's units."""

import math
from typing import NamedTuple

import numpy as np

from fastmom.jit import Array, frozen, routine
from fastmom.solvers.options import Options
from fastmom.solvers.robust.model import Task, to_dense
from fastmom.solvers.robust.refit import Refit
from fastmom.solvers.robust.ties import Ties
from fastmom.solvers.solution import OUTLIER_CUTOFF, Solution
from fastmom.solvers.standardize import Response
from fastmom.solvers.units import Estimate, to_solution

# If no column explains anything and this share of y is one value, y is that constant.
CONSTANT_SHARE = 0.75


class RobustFit(NamedTuple):
    solution: Solution
    mom: Solution  # the raw MOM estimate
    trusted: Array  # flags of the rows that the refit used


@routine
def _with_factors(options: Options, factors: Array) -> Options:
    """Options under which the library picks the penalty, with these factors."""
    nan, none = math.nan, factors[:0]
    return Options(
        options.fit_intercept,
        options.seed,
        nan,
        0,
        0,
        nan,
        factors,
        none,
        none,
        0,
        nan,
        options.sample_weight,
        options.blocks,
    )


@routine
def report(
    task: Task,
    response: Response,
    options: Options,
    ties: Ties,
    mom: Estimate,
    final: Refit,
    n_steps: int,
) -> RobustFit:
    Z, model, n = task.design.Z, final.shrunk.model, len(task.y)
    intercept, residual, sigma, limit = model.intercept, model.residual, final.sigma, final.limit
    constant = len(model.columns) == 0 and ties.mode_share >= CONSTANT_SHARE
    if constant and (task.centered or ties.mode == 0.0):
        intercept, residual, sigma, limit = ties.mode, task.y, 0.0, OUTLIER_CUTOFF * model.rounding
    trusted, count = np.empty(n, np.bool_), 0
    for i in range(n):
        trusted[i] = final.trusted[i] and (sigma > 0.0 or abs(residual[i]) <= limit)
        count += trusted[i]
    estimate = Estimate(
        to_dense(model, Z.n_cols),
        intercept,
        residual,
        sigma,
        limit / OUTLIER_CUTOFF,
        final.shrunk.level / max(count, 1),
        mom.n_blocks,
        len(model.columns),
        n_steps + final.n_steps,
        final.shrunk.converged,
    )
    penalized = _with_factors(options, frozen(final.shrunk.factor))
    solution = to_solution(Z, response, penalized, False, estimate)
    return RobustFit(solution, to_solution(Z, response, options, True, mom), trusted)
