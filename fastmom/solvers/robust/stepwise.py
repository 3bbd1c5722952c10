"""One step of weighted least squares that also drops and adds columns."""

import math
from typing import NamedTuple

import numpy as np

from fastmom.jit import Array, kernel, linked, routine
from fastmom.kernels.linalg import axpy
from fastmom.solvers.robust.problem import Model, Problem
from fastmom.solvers.robust.tableau import (
    IN,
    OUT,
    Tableau,
    best_columns,
    can_enter,
    column_scores,
    count_in,
    fitted_model,
    new_tableau,
    sweep,
)

# A step has so many candidates, and one more for every two columns of the model. Past twice as
# many, each must be promising: its t² is above PROMISING if it is independent of the model.
POOL, PROMISING = 10, 4.0
MAX_SHARE = 0.8  # of the rows, that the columns of a model may number


class Selection(NamedTuple):
    """How a step picks its columns."""

    price: float  # the share of its cost that a column must repay
    everything: bool  # whether it starts with all columns in, and not only the model's
    n_trials: int  # it ends by adding this many that do not repay it yet,
    score_offsets: Array  # those with the highest sum of t² and this; empty without trials


class _Test(NamedTuple):
    """The terms of the likelihood-ratio test of a column."""

    freedom: float  # observations, less one for an intercept
    most_rss: float  # a sum of squares above this is due to outliers
    n_cols: int
    price: float


@kernel
def _gain(t: Tableau, test: _Test, size: int, j: int) -> float:
    """The nats saved by having column j in; `size` counts the columns with it."""
    m = len(t.state)
    explained, rss = t.table[m, j] ** 2 / abs(t.diagonal[j]), t.table[m, m]
    rss = min(max(rss - explained if t.state[j] == OUT else rss, t.least_rss), test.most_rss)
    cost = math.log(math.e * test.n_cols / size) + 1.0  # to name it; and its own error's nat
    return 0.5 * max(test.freedom - size, 1.0) * math.log1p(explained / rss) - test.price * cost


@kernel
def _extreme(t: Tableau, entering: bool, unit: float, score_offsets: Array) -> int:
    """The column that explains most if it enters, or least of those that can leave; or −1."""
    m, best, highest = len(t.state), -1, -math.inf
    for j in range(m):
        if can_enter(t, j) if entering else t.state[j] == IN:
            score = t.table[m, j] ** 2 / t.diagonal[j]  # negative for a column that is in
            score += unit * score_offsets[t.columns[j]] if len(score_offsets) else 0.0
            if score - 1e-6 * abs(score) > highest:  # of two copies, the first
                best, highest = j, score
    return best


@kernel
def _select(t: Tableau, test: _Test, how: Selection, max_size: int, stop: Array) -> int:
    """Drop or add one column at a time while that gains, then add the trials; returns the size."""
    m, size, none = len(t.state), count_in(t), how.score_offsets[:0]
    for _ in range(4 * m):  # each flip gains, so only rounding could lead in a circle
        j = _extreme(t, False, 0.0, none)
        if j < 0 or (size <= max_size and _gain(t, test, size, j) >= 0.0):
            j = _extreme(t, True, 0.0, none)
            if j < 0 or size >= max_size or _gain(t, test, size + 1, j) <= 1e-6 or stop[0]:
                break
        sweep(t, j)
        size += -1 if t.state[j] == OUT else 1
    for _ in range(min(how.n_trials, max_size - size)):
        j = _extreme(t, True, t.table[m, m] / (test.freedom - size), how.score_offsets)
        if j >= 0:
            sweep(t, j)
            size += 1
    return size


@linked
@routine
def stepwise(
    problem: Problem, model: Model, weights: Array, count: float, most_rss: float, how: Selection
) -> Model:
    """Refit `model` under row `weights`, which stand for `count` observations."""
    d, k = len(problem.precision), len(model.columns)
    if how.everything or d <= k + 2 * (POOL + min(k // 2, POOL)):  # cheaper than a pass to choose
        columns = np.arange(d)
    else:
        scores = column_scores(problem, model.residual, weights)
        axpy(1.0, how.score_offsets, scores[: len(how.score_offsets)])
        n_promising = 0
        for score in scores:
            n_promising += score > PROMISING * how.price
        columns = best_columns(problem, model, scores, POOL + min(k // 2, POOL + n_promising))
    t, m = new_tableau(problem, model, weights, columns, how.everything), len(columns)
    test = _Test(count - problem.centered, most_rss, d, how.price)
    # Cheap columns would run on to an exact fit, from which no descent returns.
    share = MAX_SHARE if how.everything or how.price == 1.0 else MAX_SHARE / 2
    max_size = min(problem.max_size, int(share * test.freedom + 1e-6))
    size, coef = _select(t, test, how, max_size, problem.design.stop), np.empty(m)
    for j in range(m):
        coef[j] = t.table[m, j] if t.state[j] != OUT else 0.0
    noise = min(max(t.table[m, m], t.least_rss), most_rss) / max(test.freedom - size, 1.0)
    return fitted_model(problem, model, t, coef, weights, noise)
