"""`mom_lasso` and `mom_sqrt_lasso`, from standardised columns to the caller's units.

Every caller takes the same steps: `start_for`, `new_problem`, a plan, `solve` and `conclude`.
"""

from fastmom.jit import Array, linked, routine
from fastmom.kernels.matrix import Matrix
from fastmom.solvers.mom.planning import choose_plan
from fastmom.solvers.mom.problem import Plan, Start, new_problem
from fastmom.solvers.mom.rounds import Outcome, solve
from fastmom.solvers.mom.start import blank_start, find_start
from fastmom.solvers.options import Options, penalty_given
from fastmom.solvers.solution import Solution, failure
from fastmom.solvers.standardize import Columns, Response, standardize_response
from fastmom.solvers.tuning import MIN_BLOCKS
from fastmom.solvers.units import Estimate, to_solution


@routine
def start_for(columns: Columns, response: Response, options: Options) -> Start:
    """The robust start, unless the blocks are too few for it to matter."""
    if (options.n_blocks or len(response.values)) < MIN_BLOCKS:
        return blank_start(columns.design, response.values, options)
    return find_start(columns, response, options)


@routine
def conclude(Z: Matrix, response: Response, options: Options, plan: Plan, fit: Outcome) -> Solution:
    loss = plan.loss
    estimate = Estimate(
        coef=fit.coef,
        intercept=fit.intercept,
        residual=fit.residual,
        sigma=min(fit.noise, loss.sigma_max),
        score_scale=fit.noise,
        alpha=loss.alpha,
        n_blocks=plan.blocks.n_blocks,
        sparsity=options.sparsity if penalty_given(options) or options.ranked else plan.sparsity,
        n_iter=fit.n_iter,
        converged=fit.converged,
    )
    return to_solution(Z, response, options, loss.root, estimate)


@linked
@routine
def solve_mom(columns: Columns, y: Array, options: Options) -> Solution:
    """All the steps, for batches and compiled callers. `y` is read-only float64."""
    Z = columns.design.Z
    response = standardize_response(y, options.fit_intercept, options.seed)
    code = columns.status or response.status
    if code:
        return failure(Z.n_rows, Z.n_cols, code)
    start = start_for(columns, response, options)
    problem = new_problem(start, response, options)
    plan = choose_plan(problem, response, options)
    return conclude(start.design.Z, response, options, plan, solve(problem, plan))
