"""`fit.mom`: the robust square-root Lasso, from the fit and on its columns. It changes nothing."""

import numpy as np

from fastmom.jit import Array, frozen, routine
from fastmom.jit.records import replaced
from fastmom.kernels.matrix import gather
from fastmom.solvers.design import combine
from fastmom.solvers.mom.game import Blocks
from fastmom.solvers.mom.panel import solve_panel
from fastmom.solvers.options import Options
from fastmom.solvers.robust.screen import SAMPLE, Screen, sample_of
from fastmom.solvers.solution import Solution
from fastmom.solvers.standardize import standardize_response
from fastmom.solvers.tuning import theory_penalty
from fastmom.solvers.units import Estimate, standard_start, to_solution

MAX_ITER, TOL = 16, 2.0  # in standard errors: well within what the penalty shifts it by


@routine
def mom_estimate(screen: Screen, y: Array, options: Options, fit: Solution) -> Solution:
    Z, centered = screen.design.Z, options.fit_intercept
    response, rows = (
        standardize_response(y, centered, options.seed),
        sample_of(len(y), 4 * SAMPLE, 0),
    )
    dense = standard_start(Z, response, replaced(options, "coef_init", frozen(fit.coef)))
    columns, m, intercept = np.empty(Z.n_cols, np.int64), 0, fit.intercept - response.center
    for j in range(Z.n_cols):
        columns[m], m, intercept = j, m + (dense[j] != 0.0), intercept + fit.coef[j] * Z.center[j]
    panel, part = np.ones((m + centered, len(rows))), np.empty(len(rows))
    gather(Z, rows, columns[:m], panel)
    eligible = np.empty(len(rows), np.bool_)
    for a, i in enumerate(rows):
        part[a], eligible[a] = response.values[i], screen.near[i]

    alpha = theory_penalty(len(rows), Z.n_cols, max(m, 1))
    coef, thresholds = np.full(len(panel), intercept / response.scale), np.full(m, alpha)
    for a, j in enumerate(columns[:m]):
        coef[a] = dense[j]
        thresholds[a] *= options.penalty_factor[j] if len(options.penalty_factor) else 1.0
    blocks = Blocks(max(fit.n_blocks * len(rows) // len(y), 1), 0, True, True, options.seed)
    sigma, stop = fit.score_scale / response.scale, screen.design.stop
    game = solve_panel(panel, part, thresholds, coef, sigma, eligible, blocks, MAX_ITER, TOL, stop)

    intercept, residual = coef[m] if centered else 0.0, np.empty(len(y))
    combine(screen.design, columns[:m], coef[:m], False, residual)
    for i in range(len(y)):
        residual[i] = response.values[i] - intercept - residual[i]
    for a, j in enumerate(columns[:m]):
        dense[j] = coef[a]
    estimate = Estimate(
        coef=dense,
        intercept=intercept,
        residual=residual,
        sigma=game.sigma,
        score_scale=max(game.sigma, sigma),
        alpha=alpha,
        n_blocks=blocks.n_blocks,
        sparsity=max(m, 1),
        n_iter=game.n_iter,
        converged=game.converged,
    )
    return to_solution(Z, response, options, True, estimate)
