"""The robust square-root Lasso on a few columns, from a warm start. It compiles one step rule."""

import math
from typing import NamedTuple

import numpy as np

from fastmom.jit import Array, routine
from fastmom.kernels.linalg import axpy, copy
from fastmom.kernels.norms import L1, Norm
from fastmom.solvers.mom.game import ASCENT, DESCENT, Blocks, new_game
from fastmom.solvers.mom.loop import play, review, round_length
from fastmom.solvers.mom.losses import Loss
from fastmom.solvers.mom.rules import Sweep


class PanelFit(NamedTuple):
    sigma: float
    residual: Array
    depth: Array  # per row, the share of the iterations that stepped on it
    n_iter: int
    converged: bool


@routine
def solve_panel(
    panel: Array,
    y: Array,
    thresholds: Array,
    coef: Array,
    sigma: float,
    eligible: Array,
    blocks: Blocks,
    max_iter: int,
    tol: float,
    stop: Array,
) -> PanelFit:
    """Improve `coef` in place, under the penalty Σ thresholdsⱼ·|coefⱼ| beside ‖r‖/√n.

    `panel[j]` is a standardised column. Those past `len(thresholds)` are not penalised, so an
    intercept is a last row of ones. `sigma` is a guess or infinity, blocks hold only `eligible`
    rows, and `tol` is in standard errors. With the m `columns` of a design, on all its rows:

        panel = np.ones((m + 1, n))
        gather(design.Z, np.arange(n), columns, panel)
        blocks = Blocks(n_blocks, 0, True, True, seed)  # 0 is the default window
        fit = solve_panel(panel, y, np.full(m, alpha), coef, sigma, eligible, blocks, 8, 1.0, stop)
        intercept = coef[m]
    """
    residual, rows, coefs = np.empty(len(y)), np.empty(len(y), np.int64), np.empty((2, len(coef)))
    n_rows, loss = 0, Loss(True, 1.0, math.inf)
    for i in range(len(y)):
        residual[i], rows[n_rows] = y[i], i
        n_rows += eligible[i]
    for j in range(len(coef)):
        axpy(-coef[j], panel[j], residual)
        coefs[DESCENT, j] = coefs[ASCENT, j] = coef[j]
    game = new_game(blocks, rows[: max(n_rows, 1)], residual, sigma, residual[:0])
    rule = Sweep(panel, coefs, Norm(L1, thresholds, rows[:0], 0, residual[:0]))
    n_iter, converged = 0, False
    while n_iter < max_iter and not (converged or stop[0]):
        length = round_length(game, n_iter, max_iter)
        play(game, loss, rule, None, stop, length)
        n_iter += length
        converged = review(game, coefs[DESCENT], 0.0) < tol
    copy(coefs[DESCENT], coef)
    for i in range(len(y)):
        game.depth[i] /= max(n_iter, 1)
    sigma = math.sqrt(game.variance[DESCENT])
    return PanelFit(sigma, game.residual[DESCENT], game.depth, n_iter, converged)
