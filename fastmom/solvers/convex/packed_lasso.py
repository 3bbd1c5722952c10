"""The Lasso on packed columns: coordinate descent with Anderson extrapolation.

See Bertrand and Massias, "Anderson acceleration of coordinate descent".
"""

import numpy as np

from fastmom.jit import Array, kernel, routine
from fastmom.kernels.linalg import axpy, backward_solve, cholesky_append, copy, dot, forward_solve
from fastmom.kernels.prox import shrink
from fastmom.solvers.convex.duality import penalty, relative_gap
from fastmom.solvers.convex.packed import column_axpy, column_dot, packed_residual
from fastmom.solvers.convex.row_scale import add_intercept
from fastmom.solvers.convex.working_set import WorkingSet, loss_gradient

MEMORY = 5  # sweeps between extrapolations


@kernel
def _sweep(working: WorkingSet, level: float, coef: Array, everywhere: bool) -> None:
    """One pass over the columns, or only the support. The intercept's moves are summed up."""
    packed, residual, terms, offset = working.packed, working.residual, working.terms, 0.0
    for k in range(len(coef)):
        curvature, old = terms.lengths[k] ** 2, coef[k]
        if old == 0.0 and not everywhere:
            continue
        slope = column_dot(packed, k, residual) + offset * len(residual) * packed.means[k]
        new = shrink(slope + curvature * old, level * terms.factors[k])
        coef[k] = new / curvature if new != 0.0 and curvature > 0.0 else 0.0
        if coef[k] != old:
            column_axpy(packed, k, old - coef[k], residual)
            offset += (coef[k] - old) * packed.means[k]
    add_intercept(packed.row_scale, offset, residual)


@kernel
def _extrapolate(iterates: Array, moves: Array, factor: Array, out: Array) -> None:
    """The affine combination of the iterates whose moves cancel best; zeros stay zero."""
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


@routine
def solve_packed_lasso(
    working: WorkingSet, level: float, coef: Array, tol: float, max_sweeps: int
) -> bool:
    """Lower the relative duality gap to `tol`, in place; returns whether that succeeded."""
    m, terms, residual = len(coef), working.terms, working.residual
    iterates, moves = np.empty((MEMORY, m)), np.empty((MEMORY, m))
    factor, trial, gradient = np.empty((MEMORY + 1, MEMORY)), np.empty(m), np.empty(m)
    packed_residual(working.packed, working.y, coef, residual)
    for _ in range(0, max_sweeps, MEMORY):
        for a in range(MEMORY - 1, -1, -1):
            copy(coef, moves[a])
            _sweep(working, level, coef, a == MEMORY - 1)
            copy(coef, iterates[a])
            axpy(-1.0, coef, moves[a])
        objective = 0.5 * dot(residual, residual) + level * penalty(terms, coef)
        _extrapolate(iterates, moves, factor, trial)
        rss = loss_gradient(working, trial, gradient)
        if 0.5 * rss + level * penalty(terms, trial) <= objective:
            copy(trial, coef)
        else:
            rss = loss_gradient(working, coef, gradient)
        if relative_gap(terms, level, coef, gradient, rss, tol)[0] <= tol:
            return True
        if working.active.stop[0]:
            break
    return False
