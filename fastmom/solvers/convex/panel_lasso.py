"""The Lasso on a panel of columns: coordinate descent with Anderson extrapolation.

See Bertrand and Massias, "Anderson acceleration of coordinate descent".
"""

import math

import numpy as np

from fastmom.jit import Array, kernel, routine
from fastmom.jit.records import replaced
from fastmom.kernels.linalg import axpy, backward_solve, cholesky_append, copy, dot, forward_solve
from fastmom.kernels.steps import Block, descend_coordinates, weighted_squares
from fastmom.solvers.convex.duality import penalty_value, relative_gap
from fastmom.solvers.convex.subproblem import Subproblem, panel_residual, residual_gradient

MEMORY = 5  # sweeps between extrapolations


@kernel
def _extrapolate(iterates: Array, moves: Array, factor: Array, out: Array) -> None:
    """The affine combination of the iterates whose moves cancel best; no sign changes."""
    count = 0
    while count < MEMORY:  # newest first, until the moves are dependent
        for b in range(count + 1):
            factor[count, b] = dot(moves[count], moves[b])
        if not cholesky_append(factor, count):
            break
        count += 1
    shares = factor[MEMORY, :count]
    shares[:] = 1.0
    forward_solve(factor, shares)
    total = dot(shares, shares)
    backward_solve(factor, shares)
    out[:] = 0.0
    for a in range(count):
        axpy(shares[a] / total, iterates[a], out)
    for k in range(len(out)):
        out[k] = out[k] if out[k] * iterates[0, k] > 0.0 else 0.0


@kernel
def _objective(sub: Subproblem, level: float, coef: Array) -> float:
    rss = weighted_squares(sub.rows.weights, sub.rows.residual)
    return 0.5 * rss + penalty_value(sub.terms, level, coef)


@routine
def solve_panel_lasso(
    sub: Subproblem, level: float, coef: Array, tol: float, max_sweeps: int
) -> bool:
    """Lower the relative duality gap to `tol`, in place; returns whether that succeeded.

    The gap costs most of a sweep. It falls with the moves, which tell when it is worth a look.
    """
    m, terms, (_, weights, residual, spare) = len(coef), sub.terms, sub.rows
    iterates, moves = np.empty((MEMORY, m)), np.empty((MEMORY, m))
    factor, trial, gap_per_move = np.empty((MEMORY + 1, MEMORY)), np.empty(m), 0.0
    block = Block(sub.work.panel, weights, residual)
    norm = replaced(terms.penalty.norm, "weights", terms.penalty.factors)
    panel_residual(sub, coef)
    for sweep in range(max_sweeps):
        a = MEMORY - 1 - sweep % MEMORY
        copy(coef, moves[a])
        descend_coordinates(block, norm, level, coef, sub.means, sweep % MEMORY > 0)
        copy(coef, iterates[a])
        for k in range(m):
            moves[a, k] = (moves[a, k] - coef[k]) * terms.lengths[k]
        move = math.sqrt(dot(moves[a], moves[a]))
        if sweep and not gap_per_move * move > tol:
            gap = relative_gap(terms, level, coef, trial, residual_gradient(sub, trial), tol)[0]
            if gap <= tol:
                return True
            gap_per_move = gap / move
        if sub.active.stop[0]:
            break
        if a == 0:
            before = _objective(sub, level, coef)
            copy(residual, spare)
            _extrapolate(iterates, moves, factor, trial)
            panel_residual(sub, trial)
            if _objective(sub, level, trial) <= before:
                copy(trial, coef)
            else:
                copy(spare, residual)
    return False
