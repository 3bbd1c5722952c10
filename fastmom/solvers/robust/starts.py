"""Starts that fail in different ways, and the tournament between them.

Bad rows can only mislead a descent if they act together, and then they lie together. So the
starts see different parts of the design: one of them sees few of those rows.
"""

import math

import numpy as np

from fastmom.jit import Array, borrowed, kernel, routine
from fastmom.kernels.linalg import dot
from fastmom.kernels.selection import select
from fastmom.solvers.design import combine, correlate
from fastmom.solvers.robust.descent import COST_TIE, GENTLE, TIGHT, Entrant, Start, explore, settle
from fastmom.solvers.robust.model import Model, Task, new_model
from fastmom.solvers.solution import OUTLIER_CUTOFF

(
    EVERYWHERE,
    LOW_SIDE,  # the rows on one side along the design's leading direction,
    HIGH_SIDE,  # and on the other
    CENTER,  # the rows near the origin in the columns of the best model so far
    CORE,  # that model again, on the densest half of its residuals
    FULL,  # every column at once, if they are few: some effects show only together
) = range(6)  # further starts are like the first, with other random numbers
# A partial start sees half of the rows, or up to 80% where finding columns needs more: this many
# rows for each unit of the threshold.
MAX_SHARE, ROWS_PER_THRESHOLD = 0.8, 6.0
POWER_ITERATIONS = 2
MAX_FULL = 128  # columns; the full start costs their cube
BONUS_WEIGHT = 0.7  # of a bonus, beside an ordinary t²
RESPONSE_CAP = 2.5  # in scales of y: beyond it a response has no more say in a start
# With few rows and many columns, all of a signal can hide below the threshold. The search then
# goes on for about EFFORT·log(d)/n steps, unless the fit leaves under UNEXPLAINED of y's variance.
EFFORT, MAX_EFFORT, UNEXPLAINED = 6000.0, 420.0, 0.6
CONVINCING = 0.25  # of UNEXPLAINED: later starts only test a model that leaves less
STEPS_PER_PATIENCE = 45.0


@kernel
def _center(v: Array, rows: Array) -> None:
    """Give `v` mean 0 and norm 1 on `rows`, and zero it elsewhere."""
    total, count = 0.0, 1e-300
    for i in range(len(v)):
        total, count = total + (v[i] if rows[i] else 0.0), count + rows[i]
    for i in range(len(v)):
        v[i] = v[i] - total / count if rows[i] else 0.0
    unit = 1.0 / math.sqrt(max(dot(v, v), 1e-300))
    for i in range(len(v)):
        v[i] *= unit


@routine
def _views(task: Task, rows: Array) -> tuple[Array, Array]:
    """Each row's position along the leading direction of the design, and each column's bonus.

    The bonus is the t² of a column's square against the size of the response. It reveals a column
    that some rows follow and others oppose, whose plain correlation cancels.
    """
    n, d = len(rows), len(task.precision)
    position, size = np.empty(n), np.empty(n)
    for i in range(n):
        position[i] = min(max(task.y[i], -RESPONSE_CAP), RESPONSE_CAP)
        size[i] = position[i] ** 2
    for _ in range(POWER_ITERATIONS):
        _center(position, rows)
        direction = correlate(task.design, position, False)
        for j in range(d):
            direction[j] *= task.precision[j]
        combine(task.design, np.arange(d), direction, False, position)
    _center(size, rows)
    bonus = correlate(task.design, size, True)
    for j in range(d):  # a Gaussian's square has variance 2
        bonus[j] = BONUS_WEIGHT * max(bonus[j] * task.precision[j], 0.0) ** 2 / 2
    return position, bonus


@routine
def _quantile(values: Array, sign: float, rows: Array, share: float) -> float:
    """The quantile of sign·values over `rows`."""
    scratch, count = np.zeros(len(rows)), 0
    for i in range(len(rows)):
        scratch[count] = sign * values[i]
        count += rows[i]
    return select(scratch[: max(count, 1)], int(share * count))


@routine
def _lowest(values: Array, sign: float, rows: Array, threshold: float) -> Array:
    """The part of `rows` with the lowest sign·values."""
    share = min(max(0.5, ROWS_PER_THRESHOLD * threshold / len(rows)), MAX_SHARE)
    part, cutoff = rows.copy(), _quantile(values, sign, rows, share)
    for i in range(len(rows)):
        part[i] &= sign * values[i] <= cutoff + 1e-6 * abs(cutoff)  # ties stay together
    return part


@routine
def _densest(task: Task, model: Model, rows: Array) -> Model:
    """`model`, moved to the quartile of its residuals that has half of them nearest."""
    distance, shift, least = np.empty(len(rows)), 0.0, math.inf
    for quartile in range(1, 4 if task.centered else 1):
        center = _quantile(model.residual, 1.0, rows, quartile / 4)
        for i in range(len(rows)):
            distance[i] = abs(model.residual[i] - center)
        radius = _quantile(distance, 1.0, rows, 0.5)
        if radius < least * (1.0 - 1e-6):
            shift, least = center, radius
    return new_model(task, model.columns, model.coef, model.strength, model.intercept + shift)


@routine
def tournament(task: Task, rows: Array, empty: Model, given: Model, seed: int) -> Entrant:
    """The cheapest model that any start leads to. `given` is the caller's start, or `empty`."""
    task, n, d = borrowed(task), len(rows), len(task.precision)
    effort = min(MAX_EFFORT, EFFORT * math.log(d) / n * min(1.0, d / n))
    patience = 1 + int(effort / STEPS_PER_PATIENCE)
    position, bonus = _views(task, rows)
    nobody = Entrant(empty, bonus[:0], math.inf, math.inf, 0)
    best, n_steps, kind = nobody, 0, EVERYWHERE
    while not task.design.stop[0]:
        unexplained = min(1.0, (best.limit / OUTLIER_CUTOFF) ** 2 / UNEXPLAINED)
        convinced = unexplained < CONVINCING
        kind += kind == FULL and (convinced or d > min(MAX_FULL, n / (2 * task.copies)))
        if kind > FULL and n_steps >= effort * unexplained:
            break
        confirms = convinced and kind <= CORE
        part, origin, reach = rows, best.model if confirms else empty, GENTLE
        if kind == EVERYWHERE:
            origin = given
        elif kind <= CENTER:
            if kind == CENTER:
                combine(task.design, best.model.columns, np.ones(d), True, position)
            part = _lowest(position, -1.0 if kind == HIGH_SIDE else 1.0, rows, task.threshold)
        elif kind == CORE:
            origin, reach = _densest(task, best.model, rows), TIGHT
        elif kind == FULL:
            origin = new_model(task, np.arange(d), np.zeros(d), np.zeros(d), best.model.intercept)
        plain = confirms or (kind == EVERYWHERE and patience == 1)  # no signal is hiding
        start = Start(
            origin, part, reach, bonus[:0] if plain else bonus, patience, confirms, seed + n_steps
        )
        model, explored, met = explore(task, start, best if convinced else nobody)
        n_steps, kind = n_steps + max(explored, 1), kind + 1
        if not met:
            entrant = settle(task, model, rows, bonus[:0], True)
            n_steps += entrant.n_steps
            best = entrant if entrant.cost < best.cost - COST_TIE else best
    return Entrant(best.model, best.weights, best.limit, best.cost, n_steps)
