"""The gradient on every column, with as few passes over X as can be had."""

from typing import NamedTuple

import numpy as np

from fastmom.jit import Array, kernel, routine
from fastmom.kernels.linalg import copy
from fastmom.solvers.convex.packed import packed_residual
from fastmom.solvers.convex.problem import Problem, correlations, update_residual
from fastmom.solvers.convex.working_set import WorkingSet, loss_gradient

# A point is on a line if it is this near, relative to its distance along it. Gradients then err
# by about as much of their change, far below any tolerance on the gap.
ON_LINE = 1e-10
MAX_REACH = 100.0  # along the line, in units of its two points' distance; rounding grows with it


class Passes(NamedTuple):
    """The last two passes over X: their coefficients and gradients, in alternate rows."""

    coefs: Array
    gradients: Array
    made: Array  # one element: how many there have been


@routine
def no_passes(n_cols: int) -> Passes:
    return Passes(np.empty((2, n_cols)), np.empty((2, n_cols)), np.zeros(1, np.int64))


@kernel
def _extrapolate(passes: Passes, working: WorkingSet, coef: Array, gradient: Array) -> bool:
    """Set `gradient` if `coef` is on the line through the last two passes: it is affine in `coef`.

    A path is a straight line for as long as its support and signs hold.
    """
    first, second, lengths = passes.coefs[0], passes.coefs[1], working.terms.lengths
    along = span = miss = distance = 0.0
    for k, j in enumerate(working.columns):
        step = lengths[k] * (second[j] - first[j])
        along, span = along + step * lengths[k] * (coef[j] - first[j]), span + step * step
    reach = along / span
    for k, j in enumerate(working.columns):
        miss += lengths[k] * abs(coef[j] - first[j] - reach * (second[j] - first[j]))
        distance += lengths[k] * abs(coef[j] - passes.coefs[1 - passes.made[0] % 2, j])
    if not (miss < ON_LINE * distance and abs(reach) < MAX_REACH):
        return False
    start, end = passes.gradients[0], passes.gradients[1]
    for j in range(len(gradient)):
        gradient[j] = start[j] + reach * (end[j] - start[j])
    return True


@routine
def update_gradient(
    problem: Problem, working: WorkingSet, passes: Passes, coef: Array, gradient: Array
) -> bool:
    """Set `gradient` to Zᵀr; returns whether that took a pass, which also sets the residual.

    A working set with no Gram matrix must have set the residual already.
    """
    columns, has_gram = working.columns, len(working.gram) > 0
    local, buffer = np.empty(len(columns)), np.empty(len(columns))
    for k in range(len(columns)):
        local[k] = coef[columns[k]]
    if has_gram and len(columns) == len(coef):
        loss_gradient(working, local, buffer)
        for k in range(len(columns)):
            gradient[columns[k]] = buffer[k]
        return False
    if has_gram and passes.made[0] >= 2 and _extrapolate(passes, working, coef, gradient):
        return False
    if has_gram and len(working.packed.means):
        packed_residual(working.packed, problem.y, local, problem.residual)
    elif has_gram:
        update_residual(problem, coef)
    copy(correlations(problem), gradient)
    copy(coef, passes.coefs[passes.made[0] % 2])
    copy(gradient, passes.gradients[passes.made[0] % 2])
    passes.made[0] += 1
    return True
