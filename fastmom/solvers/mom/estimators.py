"""`mom_lasso` and `mom_sqrt_lasso`, from a design and `MomOptions` to the caller's units."""

import math

import numpy as np

from fastmom.jit import Array, routine
from fastmom.solvers import status
from fastmom.solvers.design import Source, raw_design
from fastmom.solvers.mom.options import MomOptions, is_ranked, mom_options_status
from fastmom.solvers.mom.planning import choose_plan
from fastmom.solvers.mom.problem import new_problem
from fastmom.solvers.mom.rounds import solve
from fastmom.solvers.options import penalty_given
from fastmom.solvers.solution import Solution, failure
from fastmom.solvers.standardize import Columns, standardize_columns, standardize_response
from fastmom.solvers.units import Estimate, to_solution


@routine
def solve_mom(columns: Columns, y: Array, options: MomOptions) -> tuple[Solution, Array, float]:
    """The solution, each row's depth, and the σ₊ used (infinite for the MOM Lasso).

    `columns` is `standardize_columns(design, common.fit_intercept, common.seed)`, and `y` is
    read-only float64.
    """
    Z, common = columns.design.Z, options.common
    n, d = Z.n_rows, Z.n_cols
    code = columns.status or mom_options_status(options, n, d)
    if code or len(y) != n:
        return failure(n, d, code or status.BAD_SHAPE), np.full(n, math.nan), math.nan
    response = standardize_response(y, common.fit_intercept, common.seed)
    if response.status:
        return failure(n, d, response.status), np.full(n, math.nan), math.nan
    problem = new_problem(columns, response, options)
    plan = choose_plan(problem, response, options)
    fit, loss = solve(problem, plan), plan.loss
    estimate = Estimate(
        fit.coef,
        fit.intercept,
        fit.residual,
        min(fit.noise, loss.sigma_max),
        fit.noise,
        loss.alpha,
        plan.blocks.n_blocks,
        common.sparsity if penalty_given(common) or is_ranked(options) else plan.sparsity,
        fit.n_iter,
        fit.converged,
    )
    solution = to_solution(Z, response, common, loss.root, estimate)
    return solution, fit.depth, loss.sigma_max * response.scale


@routine
def run_mom(
    source: Source, y: Array, threads: int | None, stop: Array, options: MomOptions
) -> tuple[Solution, Array, float]:
    """The way in from Python."""
    design, common = raw_design(source, threads, stop), options.common
    return solve_mom(standardize_columns(design, common.fit_intercept, common.seed), y, options)
