"""The robust square-root Lasso, at the sparsity and outlier share that the tournament found."""

import numpy as np

from fastmom.jit import Array, borrowed, routine
from fastmom.kernels.matrix import gather
from fastmom.kernels.random import spread_sample
from fastmom.solvers.mom.game import Blocks
from fastmom.solvers.mom.panel import solve_panel
from fastmom.solvers.mom.planning import block_count
from fastmom.solvers.robust.descent import Entrant, trust
from fastmom.solvers.robust.model import Task, to_dense
from fastmom.solvers.robust.stepwise import candidates
from fastmom.solvers.solution import OUTLIER_CUTOFF
from fastmom.solvers.tuning import theory_penalty
from fastmom.solvers.units import Estimate

MAX_ROWS = 4096  # more would sharpen an estimate that the refit replaces
RIVALS = 3  # columns beside the winner's, and one more for every two of those
MAX_ITER, TOL = 16, 2.0  # in standard errors: well within what the penalty shifts it by


@routine
def mom_estimate(task: Task, winner: Entrant, rows: Array, seed: int) -> Estimate:
    """Solve the minmax problem from the winner, on its columns and their closest rivals."""
    task, n, d, start = borrowed(task), len(rows), len(task.precision), winner.model
    weights = np.zeros(n)
    bad_share = 1.0 - trust(start.residual, rows, winner.limit, weights) / n
    sparsity = max(len(start.columns), 1)
    columns = candidates(task, start, weights, weights[:0], RIVALS + sparsity // 2)
    sample, m = np.empty(min(n, MAX_ROWS), np.int64), len(columns)
    spread_sample(np.full(1, seed, np.uint64), n, sample)
    panel, y = np.ones((m + task.centered, len(sample))), np.empty(len(sample))
    gather(task.design.Z, sample, columns, panel)
    eligible = np.empty(len(sample), np.bool_)
    for i in range(len(sample)):
        y[i], eligible[i] = task.y[sample[i]], rows[sample[i]]

    alpha = theory_penalty(len(sample), d, sparsity)
    dense, coef, thresholds = to_dense(start, d), np.full(len(panel), start.intercept), np.empty(m)
    for a in range(m):
        coef[a], thresholds[a] = dense[columns[a]], alpha
        for j in task.keep:
            thresholds[a] *= j != columns[a]
    blocks = Blocks(block_count(len(sample), d, sparsity, bad_share), 0, True, True, seed)
    sigma, stop = winner.limit / OUTLIER_CUTOFF, task.design.stop
    fit = solve_panel(panel, y, thresholds, coef, sigma, eligible, blocks, MAX_ITER, TOL, stop)

    for a in range(m):
        dense[columns[a]] = coef[a]
    intercept = coef[m] if task.centered else 0.0
    scale = max(fit.sigma, start.floor)
    return Estimate(
        dense,
        intercept,
        fit.residual,
        fit.sigma,
        scale,
        alpha,
        blocks.n_blocks,
        sparsity,
        fit.n_iter,
        fit.converged,
    )
