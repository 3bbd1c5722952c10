"""Weighted least squares on a pool of columns, in the form of Goodnight's sweep operator.

Sweeping a column puts it into the regression, and sweeping it again takes it out. The Gram matrix
is formed with a model's residual as the response, so each fit refines the rounding of the last.
"""

import math
from typing import NamedTuple

import numpy as np

from fastmom.jit import Array, kernel, linked, reducer, routine
from fastmom.kernels.gemm import TILE_ROWS, add_combinations, padded
from fastmom.kernels.linalg import axpy, copy, dot, total_of
from fastmom.kernels.matrix import precision_of
from fastmom.solvers.design import correlate, fit_and_leverage, gram
from fastmom.solvers.indices import count_nonzero, picked, support_of
from fastmom.solvers.least_squares import residual_of
from fastmom.solvers.robust.problem import Model, Problem
from fastmom.solvers.solution import ROUNDING
from fastmom.solvers.top_k import top_k

OUT, IN, KEPT = range(3)
# The rounding error of a Gram matrix after its sweeps, relative to its diagonal: about 10³ ε.
GRAM_ROUNDING = 2e-13
# Sweeps wait in batches: one for so many columns, within bounds. A larger batch makes the product
# faster, but each sweep must read all of it.
PENDING_STRIDE, MIN_PENDING, MAX_PENDING = 16, 12, 64


class Tableau(NamedTuple):
    """Row m of `table` is the response's, and row m + 1 keeps the weighted sums.

    Those two rows and `diagonal` are always current. The rest of the lower triangle is so only
    after `flush`, which applies the pending sweeps as one matrix product.
    """

    columns: Array  # the m columns of the pool, ascending
    table: Array
    diagonal: Array
    pending: Array  # the table lacks pending[0, r] ⊗ pending[1, r], for r < n_pending[0]
    n_pending: Array
    state: Array  # OUT, IN or KEPT, for each of them
    squares: Array  # their sums of squares, before any sweep
    start: Array  # the coefficients of the model that it was built from
    least_rss: float


@kernel
def flush(t: Tableau) -> None:
    m, factors, lines = len(t.state), t.pending[0, : t.n_pending[0]], t.pending[1]
    for first in range(0, m if len(factors) else 0, TILE_ROWS):
        end = min(first + TILE_ROWS, m)
        add_combinations(factors, first, lines, min(padded(end), m), t.table[first:end])
    t.n_pending[0] = 0


@linked
@reducer
def eliminate(t: Tableau, j: int, factor: float, scale: float) -> None:
    """Subtract factor·(row j)(row j)ᵀ from the other rows, and multiply row j by `scale`.

    The caller sets the diagonal at j.
    """
    if t.n_pending[0] == t.pending.shape[1]:
        flush(t)
    m, table, count, j = len(t.state), t.table, t.n_pending[0], max(j, 0)  # spares sign tests
    factors, lines, response = t.pending[0], t.pending[1], t.table[m]
    row, own, pull = lines[count], factors[count], response[j]
    copy(table[j], row[:j])
    for a in range(j + 1, m):
        row[a] = table[a, j]
    for r in range(count):
        axpy(factors[r, j], lines[r], row)
        factors[r, j] = lines[r, j] = 0.0
    row[j], line, diagonal = 0.0, table[j], t.diagonal
    for a in range(m):
        own[a] = -factor * row[a]
        response[a] += own[a] * pull
        diagonal[a] += own[a] * row[a]
    for a in range(j):
        line[a] = row[a] * scale
    for a in range(j + 1, m):
        table[a, j] = row[a] * scale
    response[m], response[j] = response[m] - factor * pull * pull, pull * scale
    t.n_pending[0] = count + 1


@kernel
def sweep(t: Tableau, j: int) -> None:
    """Put column j in if it is out, and out if it is in."""
    inverse = 1.0 / t.diagonal[j]
    eliminate(t, j, inverse, abs(inverse))
    t.diagonal[j], t.state[j] = -inverse, IN if t.state[j] == OUT else OUT


@kernel
def entry(t: Tableau, a: int, b: int) -> float:
    """Of the symmetric table, once it is flushed."""
    return t.diagonal[a] if a == b else t.table[max(a, b), min(a, b)]


@kernel
def can_enter(t: Tableau, j: int) -> bool:
    """Whether column j is out, and independent of those that are in."""
    return t.state[j] == OUT and t.diagonal[j] > GRAM_ROUNDING * t.squares[j]


@kernel
def count_in(t: Tableau) -> int:
    return count_nonzero(t.state)  # OUT is 0


@routine
def column_scores(problem: Problem, residual: Array, weights: Array) -> Array:
    """Each column's t² against `residual`, if it is independent of the model's columns."""
    pull = np.empty(len(weights))
    mean = dot(weights, residual) / (total_of(weights) or 1.0) if problem.centered else 0.0
    for i in range(len(pull)):
        pull[i] = weights[i] * (residual[i] - mean)
    scores, unit = correlate(problem.design, pull, False), 1.0 / (dot(pull, pull) or 1.0)
    for j in range(len(scores)):
        scores[j] = scores[j] ** 2 * problem.precision[j] * unit
    return scores


@routine
def best_columns(problem: Problem, model: Model, scores: Array, count: int) -> Array:
    """The model's columns, the kept ones, and the `count` others that score highest. Ascending."""
    forced = np.empty(len(model.columns) + len(problem.keep), np.int64)
    copy(model.columns, forced[: len(model.columns)])
    copy(problem.keep, forced[len(model.columns) :])
    # Copies of one column must neither flood the pool nor all miss it.
    return top_k(scores, count, forced, 1)


@kernel
def _enter_all(t: Tableau, wanted: Array, state: int, stop: Array) -> None:
    for j in range(len(wanted)):
        if wanted[j] == state and can_enter(t, j) and not stop[0]:
            sweep(t, j)
            t.state[j] = state


@linked
@routine
def new_tableau(
    problem: Problem, model: Model, weights: Array, columns: Array, everything: bool
) -> Tableau:
    """The pool `columns`, with the kept ones and the model's in, or with `everything` in."""
    m, stop, keep = len(columns), problem.design.stop, problem.keep
    table = gram(problem.design, columns, model.residual, weights, problem.centered)
    total, wanted = table[m + 1, m + 1] or 1.0, np.full(m, IN if everything else OUT)
    diagonal, squares, start, n_old, n_kept = np.empty(m), np.empty(m), np.zeros(m), 0, 0
    for a, j in enumerate(columns):
        diagonal[a], squares[a] = table[a, a], table[a, a] + table[m + 1, a] ** 2 / total
        if n_old < len(model.columns) and model.columns[n_old] == j:
            wanted[a], start[a], n_old = IN, model.coef[n_old], n_old + 1
        if n_kept < len(keep) and keep[n_kept] == j:
            wanted[a], n_kept = KEPT, n_kept + 1
    least_rss = max(total * model.rounding**2, GRAM_ROUNDING * table[m, m])
    batch = min(max(m // PENDING_STRIDE, MIN_PENDING), MAX_PENDING)
    pending, count = np.zeros((2, batch, padded(m))), np.zeros(1, np.int64)
    t = Tableau(
        columns, table, diagonal, pending, count, np.full(m, OUT), squares, start, least_rss
    )
    _enter_all(t, wanted, KEPT, stop)
    _enter_all(t, wanted, IN, stop)
    for j in range(m):  # add the model back to the response
        if t.state[j] != OUT:
            table[m, j] += start[j]
        elif start[j]:
            flush(t)
            for a in range(m):
                table[m, a] += start[j] * entry(t, j, a) * (t.state[a] != OUT)
    return t


@kernel
def rounding_of(problem: Problem, columns: Array, coef: Array) -> float:
    """The error that the precision of X and y leaves in a residual."""
    Z, rounding = problem.design.Z, ROUNDING + problem.y_rounding
    for k, j in enumerate(columns):
        magnitude = 1.0 + abs(Z.center[j] * Z.inv_scale[j])
        rounding += precision_of(Z) * magnitude * abs(coef[k])
    return rounding


@kernel
def naming_cost(problem: Problem, size: int) -> float:
    """The nats that it takes to say how many columns a model has, and which."""
    d, k = len(problem.precision) - len(problem.keep), max(size - len(problem.keep), 0)
    choices = math.lgamma(d + 1) - math.lgamma(k + 1) - math.lgamma(d - k + 1)
    return choices + math.log(k + 1)


@routine
def given_model(problem: Problem, coef: Array, intercept: float) -> Model:
    """The model with one coefficient, mostly zero, for each column, as if it were known."""
    columns, residual = support_of(coef), residual_of(problem.design, problem.y, coef, intercept)
    values, variance = picked(coef, columns), np.zeros(len(residual))
    rounding = rounding_of(problem, columns, values)
    return Model(columns, values, intercept, residual, residual, variance, 0.0, rounding)


@linked
@routine
def fitted_model(
    problem: Problem, old: Model, t: Tableau, coef: Array, weights: Array, noise: float
) -> Model:
    """The model with a `coef` for each column of the pool, and the leverage of those that are in.

    `t` was built from `old` under `weights`, and `noise` is the variance at a weight of 1.
    """
    m, sums = len(coef), t.table[len(coef) + 1]
    total, members, k, shift = sums[m + 1] or 1.0, np.empty(m, np.int64), 0, sums[m]
    for a in range(m):
        shift += (t.start[a] - coef[a]) * sums[a]
        members[k] = a
        k += coef[a] != 0.0 or t.state[a] != OUT
    columns, values, means = np.empty(k, np.int64), np.empty(k), np.empty(k)
    inverse, length = np.zeros((k, k)), naming_cost(problem, k)
    flush(t)
    for b, a in enumerate(members[:k]):
        columns[b], values[b], means[b] = t.columns[a], coef[a], problem.centered * sums[a] / total
        for c in range(b + 1 if t.state[a] != OUT else 0):
            inverse[c, b] = -entry(t, a, members[c]) * (t.state[members[c]] != OUT)
        if t.state[a] != OUT:  # its coefficient, to within its error; else kept ones overfit freely
            length += 0.5 * math.log1p(coef[a] ** 2 / (-t.diagonal[a] * noise))
    intercept = old.intercept + shift / total if problem.centered else 0.0
    residual, variance = fit_and_leverage(problem.design, columns, values, means, inverse)
    held_out, least = np.empty(len(weights)), problem.centered / total
    for i in range(len(weights)):
        residual[i] = problem.y[i] - intercept - residual[i]
        leverage = max(variance[i], 0.0) + least
        stretch = 1.0 / max(1.0 - weights[i] * leverage, 1e-8)
        held_out[i], variance[i] = residual[i] * stretch, noise * leverage * stretch
    for i in problem.singled_out:
        held_out[i], variance[i] = residual[i], 0.0
    rounding = rounding_of(problem, columns, values)
    return Model(columns, values, intercept, residual, held_out, variance, length, rounding)
