"""The columns that a round optimises over: how they are picked, and how they are held."""

import math
from typing import NamedTuple

import numpy as np

from fastmom.jit import Array, kernel, routine
from fastmom.kernels.linalg import add_products, axpy, copy, dot
from fastmom.kernels.matrix import SPARSE, Matrix, gather, stored_shift
from fastmom.kernels.selection import select
from fastmom.solvers.convex.costs import streams_gram
from fastmom.solvers.convex.duality import WORKING_ROUNDING, Terms
from fastmom.solvers.convex.gram_lasso import ActiveSet, active_set_in, new_active_set
from fastmom.solvers.convex.packed import (
    Packed,
    centered_squares,
    column_axpy,
    column_dot,
    pack,
    packed_residual,
)
from fastmom.solvers.convex.problem import Problem
from fastmom.solvers.convex.row_scale import intercept_dot, scale_rows
from fastmom.solvers.design import PANEL_ROWS

BLOCK = 32  # columns whose products are formed between looks at `stop`


class WorkingSet(NamedTuple):
    """Columns in their order of entry, held as a centred Gram matrix, or packed, or both."""

    columns: Array
    terms: Terms
    gram: Array  # with room to grow; empty if there is none
    correlation: Array
    active: ActiveSet
    packed: Packed
    y: Array
    residual: Array


@routine
def empty_working_set(problem: Problem) -> WorkingSet:
    none, values = np.empty(0, np.int64), np.empty(0)
    packed = Packed(
        values, np.empty(0, np.uint32), np.empty(0, np.uint64), values, problem.row_scale
    )
    gram, active = np.empty((0, 0)), new_active_set(0, problem.design.stop)
    terms = Terms(values, values, values, 0.0, 0.0, values, values)
    return WorkingSet(none, terms, gram, values, active, packed, problem.y, problem.residual)


@routine
def _with_best_outsiders(columns: Array, terms: Terms, count: int) -> Array:
    """`columns`, then `count` more with the highest scores. Members must score −inf."""
    scores, size = terms.scores, len(columns)
    out = np.empty(size + count, np.int64)
    for k in range(size):
        out[k] = columns[k]
    if count == 0:
        return out
    copy(scores, terms.scratch)
    bar, ties = select(terms.scratch, len(scores) - count), count
    for score in scores:
        ties -= score > bar
    for j in range(len(scores)):
        if size < len(out) and (scores[j] > bar or (scores[j] == bar and ties > 0)):
            ties -= scores[j] == bar
            out[size] = j
            size += 1
    return out[:size]


@kernel
def _add_panel(
    panel: Array, y: Array, row_scale: Array, first: int, working: WorkingSet, sums: Array
) -> None:
    """Add some rows' share to the lower triangle, correlations and sums of columns `first` on."""
    for a in range(first, len(panel), BLOCK):
        if working.active.stop[0]:
            return
        add_products(panel[a : a + BLOCK], panel, len(y), a, working.gram[a:])
    for a in range(first, len(panel)):
        working.correlation[a] += dot(y, panel[a])
        sums[a] += intercept_dot(row_scale, panel[a, : len(y)])


@routine
def _add_streamed(Z: Matrix, first: int, working: WorkingSet, sums: Array) -> None:
    """As `_add_panel`, for all rows of X, a few at a time."""
    height = min(2 * PANEL_ROWS, Z.n_rows)
    panel, rows = np.empty((len(sums), height + 8)), np.empty(height, np.int64)
    for top in range(0, Z.n_rows, height):
        count = 0 if working.active.stop[0] else min(height, Z.n_rows - top)
        for i in range(count):
            rows[i] = top + i
        gather(Z, rows[:count], working.columns, panel)
        row_scale = working.packed.row_scale[top : top + count]
        for k in range(len(panel) if len(row_scale) else 0):
            scale_rows(row_scale, panel[k])
        _add_panel(panel, working.y[top : top + count], row_scale, first, working, sums)


@routine
def _add_sparse(first: int, working: WorkingSet, sums: Array) -> None:
    """As `_add_panel`, for all rows of packed sparse columns."""
    packed, dense = working.packed, np.zeros(len(working.y))
    for k in range(first, len(sums)):
        working.correlation[k] = column_dot(packed, k, working.y)
        sums[k] = len(dense) * packed.means[k]
        column_axpy(packed, k, 1.0, dense)
        for other in range(0 if working.active.stop[0] else k + 1):
            working.gram[k, other] = column_dot(packed, other, dense)
        column_axpy(packed, k, -1.0, dense)


@routine
def _extend_gram(problem: Problem, working: WorkingSet, first: int) -> None:
    """Fill in the Gram matrix, the correlations and the means from column `first` on."""
    Z, gram, columns, packed = problem.design.Z, working.gram, working.columns, working.packed
    n, m, sums = Z.n_rows, len(columns), np.zeros(len(columns))
    for a in range(first, m):
        gram[a, :m] = 0.0
    if len(packed.means) == 0:
        _add_streamed(Z, first, working, sums)
    elif Z.layout == SPARSE:
        _add_sparse(first, working, sums)
    else:
        _add_panel(
            packed.values[: m * n].reshape(m, n), problem.y, problem.row_scale, first, working, sums
        )
    for a in range(m if problem.centered else 0):
        if a < first:
            sums[a] = n * (packed.means[a] if len(packed.means) else problem.means[columns[a]])
            continue
        axpy(-sums[a] / n, sums, gram[a, : a + 1])
        if len(packed.means) == 0:
            problem.means[columns[a]] = sums[a] / n
    for top in range(first, m, BLOCK):  # mirror in bands, for the cache's sake
        bottom = min(top + BLOCK, m)
        for b in range(bottom):
            for a in range(max(top, b + 1), bottom):
                gram[b, a] = gram[a, b]


@routine
def _gram_with_room(old: WorkingSet, m: int, n_cols: int) -> tuple[Array, ActiveSet]:
    """The old Gram matrix and its factor, moved if they have no room for m columns."""
    if 0 < m <= len(old.gram):
        return old.gram, old.active
    side = min(2 * m, n_cols) | 8 if m else 0  # off a power of two, for the cache's sake
    # As one block they are the largest, which stops malloc from returning their pages every call.
    both = np.empty((2, side, side))
    gram, active = both[0], active_set_in(both[1], old.active.stop)
    known = len(old.columns) if m and len(old.gram) else 0
    for a in range(known):
        copy(old.gram[a], gram[a, :known])
    active.size[0] = old.active.size[0] if known else 0
    for a in range(active.size[0]):
        copy(old.active.factor[a], active.factor[a, : a + 1])
        active.members[a] = old.active.members[a]
    return gram, active


@routine
def enlarged(problem: Problem, old: WorkingSet, count: int, as_gram: bool) -> WorkingSet:
    """`old` with the `count` outsiders that score highest. Records their means and lengths."""
    Z, whole = problem.design.Z, problem.terms
    columns = _with_best_outsiders(old.columns, whole, count)
    m, streamed = len(columns), as_gram and streams_gram(Z, len(columns))
    packed = pack(Z, old.packed, columns[: 0 if streamed else m], problem.centered)
    gram, active = _gram_with_room(old, m if as_gram else 0, Z.n_cols)
    rows = np.zeros((5, m))
    terms = Terms(
        rows[0], whole.weights, rows[1], whole.y_length, WORKING_ROUNDING, rows[2], rows[3]
    )
    new = WorkingSet(columns, terms, gram, rows[4], active, packed, old.y, old.residual)
    if len(gram):
        known = len(old.columns) if len(old.gram) else 0
        copy(old.correlation, new.correlation[:known])
        _extend_gram(problem, new, known)
    for k in range(len(old.columns), m):
        j = columns[k]
        squares = gram[k, k] if len(gram) else centered_squares(packed, k, Z.n_rows)
        whole.lengths[j] = math.sqrt(abs(squares))
        if not streamed:
            problem.means[j] = packed.means[k] + (stored_shift(Z, j) - Z.center[j]) * Z.inv_scale[j]
    for k in range(m):
        terms.factors[k], terms.lengths[k] = whole.factors[columns[k]], whole.lengths[columns[k]]
    return new


@kernel
def loss_gradient(working: WorkingSet, coef: Array, gradient: Array) -> float:
    """Set `gradient` to the columns' products with the residual, and return its sum of squares."""
    if len(working.gram) == 0:
        packed_residual(working.packed, working.y, coef, working.residual)
        for k in range(len(coef)):
            gradient[k] = column_dot(working.packed, k, working.residual)
        return dot(working.residual, working.residual)
    copy(working.correlation, gradient)
    for k in range(len(coef)):
        if coef[k] != 0.0:
            axpy(-coef[k], working.gram[k], gradient)
    explained = dot(coef, working.correlation) + dot(coef, gradient)
    return max(working.terms.y_length**2 - explained, 0.0)
