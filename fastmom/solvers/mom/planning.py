"""What the caller leaves open: the penalty, the bound on σ and the sparsity.

Equation numbers refer to Finocchio, Derumigny and Proksch. The constants that they leave open are
measured by `asv_benchmarks/calibration/mom.py`.
"""

import math

import numpy as np

from fastmom.jit import Array, routine
from fastmom.jit.records import replaced
from fastmom.kernels.linalg import copy
from fastmom.kernels.norms import L1
from fastmom.solvers.mom.blocking import chosen_count, deal_rows, thinned_count
from fastmom.solvers.mom.game import (
    DESCENT,
    Blocks,
    Rows,
    draw_and_score,
    new_game,
    update_variance,
)
from fastmom.solvers.mom.losses import Loss
from fastmom.solvers.mom.penalty import sparsities
from fastmom.solvers.mom.problem import Plan, Problem, pilot_problem
from fastmom.solvers.mom.rounds import solve
from fastmom.solvers.mom.rules import CD, FISTA
from fastmom.solvers.options import Options, penalty_given
from fastmom.solvers.standardize import Response
from fastmom.solvers.tuning import block_count, lepski_choice, theory_penalty
from fastmom.solvers.units import standard_alpha

SIGMA_MAX_MARGIN = 2.0  # so that the error of its estimate never makes σ₊ bind
# In standard errors. Random blocks move the estimate by about one; a single block is exact.
TOL, EXACT_TOL = 0.5, 1e-7
ROUGH_TOL = 1.0  # for fits that are only compared: Lepski's rule allows several
MAX_ITER = 20_000


@routine
def _sigma_bound(problem: Problem, blocks: Blocks, rows: Rows) -> float:
    """The MOM standard deviation of the centred y (Corollary 4.6), with a margin."""
    game = new_game(blocks, rows, problem.y.copy())
    draw_and_score(game, problem.design.threads, DESCENT, 0.0)
    update_variance(game, DESCENT)
    return SIGMA_MAX_MARGIN * math.sqrt(game.variance[DESCENT])


@routine
def plan_for(
    problem: Problem,
    response: Response,
    options: Options,
    fitted: Array,
    count: int,
    sparsity: int,
    noise: float,
) -> Plan:
    """The plan for `count` blocks of the `fitted` rows, at a sparsity.

    A squared loss whose `noise` is NaN gets the plan of its square-root twin.
    """
    rows = deal_rows(problem, fitted, count, options.shuffle)
    blocks = Blocks(count, options.window, options.shuffle, options.average, options.seed)
    root, alpha = options.root, standard_alpha(response, options, options.root)
    if not penalty_given(options):
        root = root or math.isnan(noise)
        theory = theory_penalty(problem.size, len(problem.start), sparsity)
        alpha = (1.0 if options.ranked else theory) * (1.0 if root else noise)
    sigma_max = options.sigma_max / response.scale
    if math.isnan(sigma_max):
        sigma_max = _sigma_bound(problem, blocks, rows) if root else math.inf
    tol = (TOL if count > 1 else EXACT_TOL) if math.isnan(options.tol) else options.tol
    loss, max_iter = Loss(root, alpha, sigma_max), options.max_iter or MAX_ITER
    # Coordinate descent can stall on a norm that is not separable.
    solver = FISTA if options.solver == CD and problem.penalty.norm.kind != L1 else options.solver
    return Plan(blocks, rows, loss, solver, sparsity, max_iter, tol)


@routine
def choose_plan(problem: Problem, response: Response, options: Options) -> Plan:
    """Settle the sparsity by Lepski's rule, and a squared loss's σ by its twin."""
    n, d = len(problem.y), len(problem.start)
    given, noise = penalty_given(options), options.sigma / response.scale
    known = max(options.sparsity, 1) if given or options.ranked else options.sparsity
    pilot = problem if known else pilot_problem(problem, options.seed)
    grid, best = sparsities(pilot.size, d, known, options.max_sparsity), 0
    needs_noise = not (options.root or given) and math.isnan(noise)
    if len(grid) > 1 or needs_noise:
        coefs, sigmas, m = np.empty((len(grid), d)), np.empty(len(grid)), len(pilot.y)
        for k, sparsity in enumerate(grid):
            least = block_count(m, d, sparsity, 0.0)
            count = thinned_count(chosen_count(problem, options, sparsity), m, n, least)
            plan = plan_for(pilot, response, options, np.arange(m), count, sparsity, noise)
            fit = solve(pilot, replaced(plan, "tol", max(plan.tol, ROUGH_TOL * (count > 1))))
            pilot, sigmas[k] = replaced(pilot, "start", fit.coef), fit.noise
            copy(fit.coef, coefs[k])
        best = lepski_choice(grid, coefs, sigmas, pilot.size)
        noise = sigmas[best] if needs_noise else noise
    count = chosen_count(problem, options, grid[best])
    return plan_for(problem, response, options, np.arange(n), count, grid[best], noise)
