"""The problem on a working set, held as a panel of columns, as a Gram matrix, or as both."""

import math
from typing import NamedTuple

import numpy as np

from fastmom.jit import Array, kernel, routine
from fastmom.kernels.gemm import add_products
from fastmom.kernels.linalg import axpy, copy, dot
from fastmom.kernels.pages import ask_for_huge_pages
from fastmom.kernels.panel import column_moments, dot_columns, gram_line, set_residual
from fastmom.solvers.convex.costs import SMALL_BUFFER, streams_gram
from fastmom.solvers.convex.duality import WORKING_ROUNDING, Terms
from fastmom.solvers.convex.gram_lasso import ActiveSet, active_set_in
from fastmom.solvers.convex.problem import Problem, Rows, weigh_residual
from fastmom.solvers.design import PANEL_ROWS, gram
from fastmom.solvers.penalty import restricted
from fastmom.solvers.working_set import WorkingSet, empty_panel, new_working_set

BLOCK = 64  # new columns whose products are formed together, from the second-level cache


class Subproblem(NamedTuple):
    """The members are in their order of entry, so that all that is known of them can be kept."""

    work: WorkingSet  # with an empty panel if the Gram matrix was streamed from X
    terms: Terms
    means: Array
    gram: Array  # centred, with room to grow; empty if there is none
    correlation: Array  # with y
    active: ActiveSet
    rows: Rows


@routine
def empty_subproblem(problem: Problem) -> Subproblem:
    none, whole, values = np.empty(0, np.int64), problem.terms, np.empty(0)
    work = WorkingSet(none, restricted(whole.penalty, none), empty_panel(0))
    terms = Terms(work.penalty, values, whole.y_length, WORKING_ROUNDING, values, values)
    active = active_set_in(np.empty((0, 0)), whole.penalty.norm.n_positive > 0, problem.design.stop)
    return Subproblem(work, terms, values, active.factor, values, active, problem.rows)


@routine
def _dense_products(sub: Subproblem, first: int, last: int, out: Array) -> None:
    """out[b, a − first] += the product of dense columns b and a, for first ≤ a < last and b ≤ a."""
    values, height, weights = sub.work.panel.values, sub.work.panel.shape[1], sub.rows.weights
    block = np.empty((last - first, 2 * PANEL_ROWS + 8))  # off a power of two, for the cache's sake
    for top in range(0, len(weights), 2 * PANEL_ROWS):
        some = weights[top : top + 2 * PANEL_ROWS]
        lines = values[top : top + last * height].reshape(last, height)  # each from row `top`
        for a in range(first, last):
            for i in range(len(some)):
                block[a - first, i] = some[i] * lines[a, i]
        add_products(lines, block, len(some), last, out)


@routine
def _extend_gram(sub: Subproblem, known: int) -> None:
    """Fill in a panel's Gram matrix and correlations, from column `known` on."""
    panel, means, m, n = sub.work.panel, sub.means, len(sub.means), len(sub.rows.y)
    zeros, sparse = sub.rows.scratch, len(panel.rows) > 0
    zeros[:] = 0.0
    for k in range(known, m):
        sub.correlation[k] = column_moments(panel, k, sub.rows.weights, sub.rows.y)[0]
    for first in range(known, m, BLOCK):
        last = min(first + BLOCK, m)
        products = np.zeros((last, last - first))
        if sub.active.stop[0]:
            return
        for a in range(first, last if sparse else 0):
            gram_line(panel, a, sub.rows.weights, zeros, sub.gram[a, : a + 1])
        if not sparse:
            _dense_products(sub, first, last, products)
        for b in range(last):
            for a in range(max(first, b), last):
                product = sub.gram[a, b] if sparse else products[b, a - first]
                sub.gram[a, b] = sub.gram[b, a] = product - n * means[a] * means[b]


@routine
def _gram_with_room(old: Subproblem, m: int, n_cols: int) -> tuple[Array, ActiveSet]:
    """The old Gram matrix and its factor, moved if they have no room for m columns."""
    if 0 < m <= len(old.gram):
        return old.gram, old.active
    side = min(2 * m, n_cols) | 8 if m else 0  # off a power of two, for the cache's sake
    both = np.empty((2, side, side))
    ask_for_huge_pages(both)
    table, active = both[0], active_set_in(both[1], old.active.positive, old.active.stop)
    known = len(old.means) if m and len(old.gram) else 0
    for a in range(known):
        copy(old.gram[a], table[a, :known])
    active.size[0] = old.active.size[0] if known else 0
    for a in range(active.size[0]):
        copy(old.active.factor[a], active.factor[a, : a + 1])
        active.members[a] = old.active.members[a]
    return table, active


@routine
def enlarged(problem: Problem, old: Subproblem, added: Array, as_gram: bool) -> Subproblem:
    """`old` with the positions `added`. The problem records their means and lengths."""
    Z, whole, rows, panel = problem.design.Z, problem.terms, problem.rows, old.work.panel
    members = np.concatenate((old.work.members, added))
    n, m = Z.n_rows, len(members)
    streamed = as_gram and streams_gram(Z, len(old.means) if len(old.gram) else 0, m)
    if streamed:
        work = WorkingSet(members, restricted(whole.penalty, members), empty_panel(0))
    else:
        if panel.shape[0] == 0:  # so that growth seldom moves it
            panel = empty_panel(min(len(Z.values) // 4, SMALL_BUFFER))
        work = new_working_set(Z, whole.penalty, members, False, panel)
    table, active = _gram_with_room(old, m if as_gram else 0, Z.n_cols)
    means, correlation, lengths, columns = (
        np.zeros(m),
        np.empty(m),
        np.empty(m),
        work.penalty.columns,
    )
    terms = Terms(work.penalty, lengths, whole.y_length, WORKING_ROUNDING, np.empty(m), np.empty(m))
    new = Subproblem(work, terms, means, table, correlation, active, rows)
    if streamed:
        products = gram(problem.design, columns, rows.y, rows.weights, problem.centered)
        for k in range(m):
            copy(products[k], table[k, :m])
            correlation[k], means[k] = products[m, k], problem.centered * products[m + 1, k] / n
            lengths[k] = math.sqrt(abs(table[k, k]))
    else:
        known, ones = len(old.means), rows.scratch
        ones[:] = 1.0
        copy(old.means, means[:known])
        copy(old.terms.lengths, lengths[:known])
        for k in range(known, m):
            total, squares = column_moments(work.panel, k, rows.weights, ones)
            means[k] = total / n if problem.centered else 0.0
            lengths[k] = math.sqrt(abs(squares - n * means[k] ** 2))
    if as_gram and not streamed:
        known = len(old.means) if len(old.gram) else 0
        copy(old.correlation, correlation[:known])
        _extend_gram(new, known)
    for k in range(m):
        problem.means[columns[k]], whole.lengths[members[k]] = means[k], lengths[k]
    return new


@kernel
def panel_residual(sub: Subproblem, coef: Array) -> None:
    set_residual(sub.work.panel, coef, -dot(coef, sub.means), sub.rows.y, sub.rows.residual)


@kernel
def residual_gradient(sub: Subproblem, gradient: Array) -> float:
    """`loss_gradient` on a panel, at the residual as it stands."""
    weigh_residual(sub.rows)
    dot_columns(sub.work.panel, sub.rows.scratch, gradient)
    return dot(sub.rows.scratch, sub.rows.residual)


@kernel
def loss_gradient(sub: Subproblem, coef: Array, gradient: Array) -> float:
    """Set `gradient` to the columns' products with the residual, and return its sum of squares."""
    if len(sub.gram) == 0:
        panel_residual(sub, coef)
        return residual_gradient(sub, gradient)
    copy(sub.correlation, gradient)
    for k in range(len(coef)):
        if coef[k] != 0.0:
            axpy(-coef[k], sub.gram[k], gradient)
    return max(sub.terms.y_length**2 - dot(coef, sub.correlation) - dot(coef, gradient), 0.0)
