"""The starts and moves of the search. Each proposes a basin; only the criterion accepts one.

docs/method.md measures what is lost without each.
"""

import math

import numpy as np

from fastmom.jit import Array, kernel, routine
from fastmom.kernels.linalg import dot, total_of
from fastmom.kernels.selection import select
from fastmom.kernels.sorting import sort
from fastmom.solvers.design import combine, correlate
from fastmom.solvers.robust.descent import Proposal
from fastmom.solvers.robust.problem import Model, Problem, dense_coef
from fastmom.solvers.robust.stepwise import POOL, Selection
from fastmom.solvers.robust.tableau import given_model
from fastmom.solvers.solution import OUTLIER_CUTOFF

(
    PLAIN,  # from no columns at all
    GIVEN,  # from the caller's coefficients
    HUBER,  # a convex loss, under which a column enters together with the rows that it explains
    ALL_COLUMNS,  # that, from every column at once: some effects show only together
    LOW_SIDE,  # one half of the rows along the design's leading direction,
    HIGH_SIDE,  # and the other: bad rows that pull together lie together
    DENSEST,  # the half of the residuals that lie closest together
    ALL_ROWS,  # Huber's loss with the remote rows too
    CHEAP_COLUMNS,  # a lower price, for many effects that hide one another
    RANDOM_COLUMNS,  # a restart with columns on trial, for few rows and many columns
    N_PROPOSALS,
) = range(11)
NARROW_REACH = 2.25  # of bisquare weights, in noise scales
HALF_REACH = 1.547  # with which a bisquare scale withstands half of the rows
CHEAP_PRICE = 0.4
TRIALS = 8  # columns on trial in a restart, and its steps without progress


@kernel
def _normalize(v: Array, rows: Array) -> None:
    """Give `v` mean 0 and norm 1 on `rows`, and zero it elsewhere."""
    mean = dot(rows, v) / (total_of(rows) or 1.0)
    for i in range(len(v)):
        v[i] = (v[i] - mean) * rows[i]
    unit = 1.0 / math.sqrt(dot(v, v) or 1.0)
    for i in range(len(v)):
        v[i] *= unit


@routine
def _capped_response(problem: Problem, rows: Array, power: int) -> Array:
    v, marginal = np.empty(len(rows)), problem.marginal
    for i in range(len(rows)):
        z = (problem.y[i] - marginal.center) / marginal.scale
        v[i] = min(max(z, -OUTLIER_CUTOFF), OUTLIER_CUTOFF) ** power
    _normalize(v, rows)
    return v


@routine
def leading_position(problem: Problem, rows: Array) -> Array:
    """Where each row lies along the design's leading direction, by two power steps from y."""
    position, d = _capped_response(problem, rows, 1), len(problem.precision)
    for _ in range(2):
        direction = correlate(problem.design, position, False)
        for j in range(d):
            direction[j] *= problem.precision[j]
        combine(problem.design, np.arange(d), direction, False, position)
        _normalize(position, rows)
    return position


@routine
def _size_scores(problem: Problem, rows: Array) -> Array:
    """Half the t² of each column's square against the response's.

    It reveals a column that some rows follow and others oppose, whose plain correlation cancels.
    """
    scores = correlate(problem.design, _capped_response(problem, rows, 2), True)
    for j in range(len(scores)):  # a Gaussian's square has variance 2
        scores[j] = 0.5 * max(scores[j] * problem.precision[j], 0.0) ** 2 / 2
    return scores


@routine
def _side(position: Array, sign: float, rows: Array) -> Array:
    middle, side = select(position.copy(), len(rows) // 2), rows.copy()
    for i in range(len(rows)):
        side[i] *= sign * (position[i] - middle) >= -1e-6 * abs(middle)  # ties stay together
    return side


@routine
def _densest(problem: Problem, model: Model) -> Model:
    """`model`, with its intercept moved to the shortest interval that holds half of the rows."""
    values, half, first = np.empty(len(problem.draws)), len(problem.draws) // 2, 0
    for a, i in enumerate(problem.draws):
        values[a] = model.residual[i]
    sort(values)
    for a in range(len(values) - half):
        if values[a + half] - values[a] < (values[first + half] - values[first]) * (1.0 - 1e-6):
            first = a
    shift = problem.centered * (values[first] + values[first + half]) / 2
    return given_model(problem, dense_coef(model, len(problem.precision)), model.intercept + shift)


@routine
def propose(
    problem: Problem, kind: int, turn: int, model: Model, near: Array, position: Array, doubt: bool
) -> Proposal:
    """The proposal of this `kind` from `model`. `near` weighs the rows that are not remote.

    Restarts take three losses in `turn`.
    Under a model in `doubt` the weights are too rough to test columns by, so ALL_COLUMNS drops
    none until the descent. Nor does it where they are so few that this costs nothing.
    """
    rows, reach, price, n_trials, score_offsets = near, OUTLIER_CUTOFF, 1.0, 0, np.empty(0)
    if kind in (HUBER, ALL_COLUMNS, ALL_ROWS):
        rows, reach = problem.weights if kind == ALL_ROWS else near, math.inf
        untested = kind == ALL_COLUMNS and (doubt or len(problem.precision) <= POOL)
        price = 0.0 if untested else 1.0
    elif kind in (LOW_SIDE, HIGH_SIDE):
        rows = _side(position, -1.0 if kind == LOW_SIDE else 1.0, near)
    elif kind == DENSEST:
        model, reach = _densest(problem, model), NARROW_REACH
    elif kind == CHEAP_COLUMNS:
        price = CHEAP_PRICE
    elif kind == RANDOM_COLUMNS:
        reach, n_trials, score_offsets = NARROW_REACH, TRIALS, _size_scores(problem, near)
        if turn % 2:  # a narrow loss is blind to a minority's effect
            reach = math.inf
        elif turn % 4 == 2 and problem.marginal.second.share:  # the median lies between the modes
            model, reach = _densest(problem, model), HALF_REACH
    selection = Selection(price, kind == ALL_COLUMNS, n_trials, score_offsets)
    return Proposal(model, rows, reach, selection, max(n_trials, 1))
