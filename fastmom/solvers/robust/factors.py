"""The reference level of a factor, which has no dummy of its own.

One column would fit any other level that stands apart. This one takes all the dummies at once, so
the search cannot reach it, and leaves out its rows. The coding should not matter.
"""

import math

import numpy as np

from fastmom.jit import Array, frozen, routine
from fastmom.jit.records import replaced
from fastmom.kernels.linalg import total_of
from fastmom.kernels.selection import select
from fastmom.solvers.design import Design, column_sums, combine, rescaled
from fastmom.solvers.indices import count_nonzero, picked, support_of
from fastmom.solvers.robust.criterion import Candidate
from fastmom.solvers.robust.problem import Problem
from fastmom.solvers.solution import OUTLIER_CUTOFF

EXACT = 0.25  # a count of rows this near to a whole number is one


@routine
def _lost_level(design: Design, used: Array) -> tuple[Array, Array]:
    """Adjacent dummies that cover each `used` row once, and flags of the rows that they miss.

    There are no dummies unless they miss two rows or more.
    """
    n, d, weights = len(used), design.Z.n_cols, np.empty(len(used))
    for i in range(n):
        weights[i] = used[i] > 0.0
    count, missed, first, total = total_of(weights), np.zeros(n, np.bool_), 0, 0.0
    if count > n - 2 or count_nonzero(design.Z.center) > d - 2:  # a dummy's median is mostly 0
        return np.arange(0), missed
    raw = rescaled(design, np.zeros(d), np.ones(d))
    sums, covered = column_sums(raw, frozen(weights), True), np.empty(n)
    for j in range(d):
        is_dummy = 0.0 < sums[j] == sums[d + j] < count
        first, total = (first, total + sums[j]) if is_dummy else (j + 1, 0.0)
        while total > count + EXACT:
            first, total = first + 1, total - sums[first]
        if total > count - EXACT:
            dummies, exact = np.arange(j + 1)[first:], True
            combine(raw, dummies, np.ones(len(dummies)), False, covered)
            for i in range(n):
                missed[i], exact = (
                    covered[i] == 0.0,
                    exact and (covered[i] == 1.0 or not used[i]),
                )
            if exact and count_nonzero(missed) >= 2:
                return dummies, missed
    return np.arange(0), missed


@routine
def restore_levels(problem: Problem, best: Candidate, weights: Array, used: Array) -> Problem:
    """Give `used` the rows of a lost level if most agree, and keep the factor's dummies."""
    residual, reach = best.model.residual, OUTLIER_CUTOFF * math.sqrt(2.0 * best.noise.variance)
    while problem.centered:
        dummies, missed = _lost_level(problem.design, used)
        if len(dummies) == 0:
            break
        rows, kept = support_of(missed), np.zeros(len(problem.precision), np.bool_)
        shift = select(picked(residual, rows), len(rows) // 2)
        for i in rows:
            missed[i] = abs(residual[i] - shift) <= reach and problem.weights[i] > 0.0
        for j in dummies:
            kept[j] = True
        for j in problem.keep:
            kept[j] = True
        n_agreeing, size = count_nonzero(missed), count_nonzero(kept)
        for j in best.model.columns:
            size += not kept[j]
        if 2 * n_agreeing <= len(rows) or size > problem.max_size:
            break
        for i in support_of(missed):
            used[i] = weights[i]
        problem = replaced(problem, "keep", support_of(kept))
    return problem
