"""What the caller leaves open: the block count, the penalty, the bound on σ and the sparsity.

Equation numbers refer to Finocchio, Derumigny and Proksch. The constants that they leave open are
measured by `asv_benchmarks/calibration/mom.py`.
"""

import math

import numpy as np

from fastmom.jit import kernel, routine
from fastmom.kernels.linalg import copy
from fastmom.solvers.mom.game import DESCENT, Blocks, draw_and_score, new_game, update_variance
from fastmom.solvers.mom.losses import Loss
from fastmom.solvers.mom.options import MomOptions, is_ranked
from fastmom.solvers.mom.penalty import sparsities
from fastmom.solvers.mom.problem import Plan, Problem, admitted_rows
from fastmom.solvers.mom.rounds import solve
from fastmom.solvers.mom.start import find_start
from fastmom.solvers.options import penalty_given
from fastmom.solvers.standardize import Response
from fastmom.solvers.tuning import complexity, lepski_choice, theory_penalty
from fastmom.solvers.units import standard_alpha

MIN_ROBUST_BLOCKS = 3  # the median of fewer withstands no bad block
OUTLIER_FRACTION = 0.1  # what the default block count allows for
BLOCKS_PER_OUTLIER = 10 / 3  # so that about a quarter of the blocks are spoilt
SIGMA_MAX_MARGIN = 2.0  # so that the error of its estimate never makes σ₊ bind
# In standard errors. Random blocks move the estimate by about one; a single block is exact.
TOL, EXACT_TOL = 0.3, 1e-7
MAX_ITER = 20_000


@kernel
def block_count(n_rows: int, n_cols: int, sparsity: int, outlier_fraction: float) -> int:
    """K of (4.1), or enough blocks to keep most of them clean, whichever is more."""
    fraction = OUTLIER_FRACTION if math.isnan(outlier_fraction) else outlier_fraction
    wanted = max(complexity(n_cols, sparsity), BLOCKS_PER_OUTLIER * fraction * n_rows)
    return min(max(math.ceil(wanted), MIN_ROBUST_BLOCKS), n_rows)


@routine
def _sigma_bound(problem: Problem, blocks: Blocks) -> float:
    """The MOM standard deviation of the centred y (Corollary 4.6), with a margin."""
    n = len(problem.y)
    game = new_game(blocks, np.arange(n), problem.y, math.inf, problem.sample_weight)
    draw_and_score(game, problem.design.threads, DESCENT, 0.0)
    update_variance(game, DESCENT)
    return SIGMA_MAX_MARGIN * math.sqrt(game.variance[DESCENT])


@routine
def plan_for(
    problem: Problem, response: Response, options: MomOptions, sparsity: int, noise: float
) -> Plan:
    """The plan at a sparsity. A squared loss whose `noise` is NaN gets its square-root twin's."""
    n, d, common = len(problem.y), len(problem.start), options.common
    count = options.n_blocks or block_count(n, d, sparsity, options.max_outlier_fraction)
    blocks = Blocks(count, options.window, options.shuffle, options.average, common.seed)
    root, alpha = options.root, standard_alpha(response, common, options.root)
    if not penalty_given(common):
        root = root or math.isnan(noise)
        alpha = 1.0 if is_ranked(options) else theory_penalty(problem.size, d, sparsity)
        alpha *= 1.0 if root else noise
    sigma_max = options.sigma_max / response.scale
    if math.isnan(sigma_max):
        sigma_max = _sigma_bound(problem, blocks) if root else math.inf
    tol = (TOL if count > 1 else EXACT_TOL) if math.isnan(common.tol) else common.tol
    loss, rows = Loss(root, alpha, sigma_max), admitted_rows(problem, count)
    return Plan(blocks, loss, options.solver, rows, sparsity, common.max_iter or MAX_ITER, tol)


@routine
def choose_plan(problem: Problem, response: Response, options: MomOptions) -> Plan:
    """Settle the start, the sparsity by Lepski's rule, and a squared loss's σ by its twin."""
    n, d, common = len(problem.y), len(problem.start), options.common
    if len(common.coef_init) == 0 and (options.n_blocks or n) >= MIN_ROBUST_BLOCKS:
        find_start(problem, common.seed)
    given, noise = penalty_given(common), common.sigma / response.scale
    known = max(common.sparsity, 1) if given or is_ranked(options) else common.sparsity
    grid, best = sparsities(problem.size, d, known, common.max_sparsity), 0
    needs_noise = not (options.root or given) and math.isnan(noise)
    if len(grid) > 1 or needs_noise:
        coefs, sigmas = np.empty((len(grid), d)), np.empty(len(grid))
        for k in range(len(grid)):
            fit = solve(problem, plan_for(problem, response, options, grid[k], noise))
            copy(fit.coef, coefs[k])
            sigmas[k] = fit.noise
        best = lepski_choice(grid, coefs, sigmas, problem.size)
        noise = sigmas[best] if needs_noise else noise
    return plan_for(problem, response, options, grid[best], noise)
