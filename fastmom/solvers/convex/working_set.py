"""The columns that a round optimises over: how they are picked, and how they are held."""

import math
from typing import NamedTuple

import numpy as np

from fastmom.jit import Array, kernel, routine
from fastmom.kernels.linalg import add_products, axpy, copy, dot, total_of
from fastmom.kernels.matrix import SPARSE, Matrix, gather, stored_shift
from fastmom.kernels.selection import select
from fastmom.solvers.convex.costs import streams_gram
from fastmom.solvers.convex.duality import WORKING_ROUNDING, Terms
from fastmom.solvers.convex.gram_lasso import ActiveSet, new_active_set
from fastmom.solvers.convex.packed import Packed, column_axpy, column_dot, pack, packed_residual
from fastmom.solvers.convex.problem import Problem
from fastmom.solvers.design import PANEL_ROWS

BLOCK = 32  # columns whose products are formed between looks at `stop`


class WorkingSet(NamedTuple):
    """Columns in their order of entry, held as a centred Gram matrix, or packed, or both."""

    columns: Array
    terms: Terms
    gram: Array
    correlation: Array
    active: ActiveSet
    packed: Packed
    y: Array
    residual: Array


@routine
def empty_working_set(problem: Problem) -> WorkingSet:
    none, values = np.empty(0, np.int64), np.empty(0)
    packed = Packed(values, np.empty(0, np.uint32), np.empty(0, np.uint64), values)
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


@routine
def _streamed_products(Z: Matrix, y: Array, columns: Array, stop: Array, out: Array) -> None:
    """Products of the last `len(out)` columns with those up to themselves; then with y and ones."""
    height, m = min(PANEL_ROWS, Z.n_rows), len(columns)
    panel, rows = np.empty((m, height + 8)), np.empty(height, np.int64)
    for top in range(0, Z.n_rows, height):
        count = min(height, Z.n_rows - top)
        for i in range(count):
            rows[i] = top + i
        gather(Z, rows[:count], columns, panel)
        _panel_products(panel, y[top : top + count], stop, out)


@kernel
def _panel_products(panel: Array, y: Array, stop: Array, out: Array) -> None:
    m, first = len(panel), len(panel) - len(out)
    for a in range(first, m, BLOCK):
        if stop[0]:
            return
        add_products(panel[a : a + BLOCK], panel, len(y), a, out[a - first :])
    for a in range(first, m):
        out[a - first, m] += dot(y, panel[a])
        out[a - first, m + 1] += total_of(panel[a, : len(y)])


@kernel
def _sparse_products(packed: Packed, y: Array, stop: Array, dense: Array, out: Array) -> None:
    """As `_streamed_products`. `dense` is a column of zeros, and is left so."""
    m = len(packed.means)
    for k in range(m - len(out), m):
        line = out[k - m]
        line[m] = column_dot(packed, k, y)
        column_axpy(packed, k, 1.0, dense)
        for other in range(0 if stop[0] else k + 1):
            line[other] = column_dot(packed, other, dense)
        column_axpy(packed, k, -1.0, dense)


@kernel
def _extend_gram(
    old: WorkingSet, products: Array, sums: Array, n_rows: int, new: WorkingSet
) -> None:
    """Take over what `old` knows, and add the centred `products` of the new columns."""
    known, size, gram = len(old.gram), old.active.size[0], new.gram
    for a in range(known):
        copy(old.gram[a], gram[a, :known])
        new.correlation[a] = old.correlation[a]
    for a in range(size):
        copy(old.active.factor[a], new.active.factor[a, : a + 1])
        new.active.members[a] = old.active.members[a]
    new.active.size[0] = size
    for a in range(known, len(gram)):
        new.correlation[a] = products[a - known, len(gram)]
        copy(products[a - known], gram[a, : a + 1])
        axpy(-sums[a] / n_rows, sums, gram[a, : a + 1])
    for top in range(known, len(gram), 16):  # mirror in bands, for the cache's sake
        bottom = min(top + 16, len(gram))
        for b in range(bottom):
            for a in range(max(top, b + 1), bottom):
                gram[b, a] = gram[a, b]


@routine
def enlarged(problem: Problem, old: WorkingSet, count: int, as_gram: bool) -> WorkingSet:
    """`old` with the `count` outsiders that score highest. Records their means and lengths."""
    Z, stop, whole = problem.design.Z, problem.design.stop, problem.terms
    columns = _with_best_outsiders(old.columns, whole, count)
    n, m, known = Z.n_rows, len(columns), len(old.gram)
    streamed, side, rows = as_gram and streams_gram(Z, m), m if as_gram else 0, np.empty((6, m))
    packed = pack(Z, old.packed, columns[: 0 if streamed else m], problem.centered)
    terms = Terms(
        rows[0], whole.weights, rows[1], whole.y_length, WORKING_ROUNDING, rows[2], rows[3]
    )
    gram, active, sums = np.empty((side, side)), new_active_set(side, stop), rows[5]
    new = WorkingSet(columns, terms, gram, rows[4], active, packed, old.y, old.residual)
    products = np.zeros((m - known if as_gram else 0, m + 2))
    if streamed:
        _streamed_products(Z, problem.y, columns, stop, products)
    elif as_gram and Z.layout == SPARSE:
        _sparse_products(packed, problem.y, stop, np.zeros(n), products)
    elif as_gram and m:
        _panel_products(packed.values[: m * n].reshape(m, n), problem.y, stop, products)
    for k in range(m):
        j = columns[k]
        if k < len(old.columns):
            sums[k] = n * (problem.means[j] if streamed else packed.means[k])
            squares = old.terms.lengths[k] ** 2
        elif not streamed:
            line = packed.values[packed.starts[k] : packed.starts[k + 1]]
            sums[k] = n * packed.means[k]
            squares = dot(line, line) - sums[k] * packed.means[k]
            problem.means[j] = packed.means[k] + (stored_shift(Z, j) - Z.center[j]) * Z.inv_scale[j]
        else:
            sums[k] = products[k - known, m + 1] if problem.centered else 0.0
            squares, problem.means[j] = products[k - known, k] - sums[k] ** 2 / n, sums[k] / n
        whole.lengths[j] = math.sqrt(max(squares, 0.0))
        terms.factors[k], terms.lengths[k] = whole.factors[j], whole.lengths[j]
    if as_gram:
        _extend_gram(old, products, sums, n, new)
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
