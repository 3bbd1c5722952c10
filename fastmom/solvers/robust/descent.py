"""Reweighted descent to a model that agrees with the rows it trusts."""

import math
from typing import NamedTuple

import numpy as np

from fastmom.jit import Array, kernel, reducer, routine
from fastmom.solvers.robust.model import Model, Task
from fastmom.solvers.robust.noise import median_scale, mixture_cost, sum_within, trust_limit
from fastmom.solvers.robust.stepwise import stepwise
from fastmom.solvers.solution import OUTLIER_CUTOFF

# Where the bisquare weights of an exploring descent reach zero, in noise scales. The gentle ones
# are 89% efficient. The tight ones are the S-estimator's, which breaks down at one half.
GENTLE, TIGHT = 3.75, 1.55
LOSS_CUTOFF = 2.0  # where the loss that measures progress is capped, in noise scales
PROBATION_PRICE = 0.5  # of the threshold: what a column costs in that loss
MAX_STEPS = 40  # a support can grow by half in each
# Trust has settled when it changes for under this share of the rows.
SETTLED_SHARE = 1e-3
SLIGHT_SHARE = 0.03  # a change of this many rows moves a t by about 0.2: no new column shows
BASIN = 0.55  # in noise scales: a descent that comes this close to a settled model would end on it
MAX_LEAP = 1e6  # a step that cuts residuals by more keeps their rounding, which the next removes
COST_TIE = 1e-3  # costs this close are equal, so rounding never picks a winner


class Start(NamedTuple):
    """Where and how a descent explores."""

    model: Model
    rows: Array
    reach: float  # GENTLE or TIGHT
    bonus: Array  # see `stepwise`
    patience: int  # it ends after this many steps without a gain
    confirms: bool  # it starts at the known model, and first only tests if that holds on `rows`
    seed: int


class Entrant(NamedTuple):
    """A settled model, with its standing in the tournament."""

    model: Model
    weights: Array  # 1 on the rows that it was fitted to
    limit: float  # the largest residual that it trusts
    cost: float
    n_steps: int


@kernel
def bisquare(residual: Array, rows: Array, reach: float, weights: Array) -> None:
    for i in range(len(weights)):
        weights[i] = max(1.0 - (residual[i] / reach) ** 2, 0.0) ** 2 if rows[i] else 0.0


@kernel
def trust(residual: Array, rows: Array, limit: float, weights: Array) -> int:
    """Set `weights` to 1 on the `rows` within `limit`, else 0; returns how many are 1."""
    count = 0
    for i in range(len(weights)):
        inside = rows[i] & (abs(residual[i]) <= limit)
        weights[i], count = 1.0 if inside else 0.0, count + inside
    return count


@kernel
def same_columns(first: Model, second: Model) -> bool:
    a, b = first.columns, second.columns
    same = len(a) == len(b)
    for k in range(len(a) if same else 0):
        same &= a[k] == b[k]
    return same


@reducer
def same_basin(model: Model, known: Entrant) -> bool:
    """Whether `model` predicts the rows that `known` trusts as it does, well within the noise."""
    squares, count = 0.0, 0.0
    for i in range(len(known.weights)):
        change = model.residual[i] - known.model.residual[i] if known.weights[i] else 0.0
        squares, count = squares + change * change, count + known.weights[i]
    return squares < count * (BASIN * known.limit / OUTLIER_CUTOFF) ** 2


@kernel
def _loss(model: Model, rows: Array, scale: float, threshold: float) -> float:
    count = sum_within(model.residual, rows, rows, math.inf)[0]
    inside, squares = sum_within(model.residual, rows, rows, LOSS_CUTOFF * scale)
    squares += (count - inside) * (LOSS_CUTOFF * scale) ** 2
    squares = max(squares, count * model.rounding**2)
    return count * math.log(squares) + PROBATION_PRICE * threshold * len(model.columns)


@routine
def explore(task: Task, start: Start, known: Entrant) -> tuple[Model, int, bool]:
    """Search from `start`: returns the best model, the steps, and whether it merely met `known`."""
    model, rows, weights = start.model, start.rows, np.empty(len(start.rows))
    best, lowest, idle, n_steps = model, math.inf, 0, 0
    while n_steps < MAX_STEPS + start.patience and not task.design.stop[0]:
        scale = median_scale(model.residual, rows, task.informative, model.n_free, weights)
        scale = max(scale, model.floor)
        loss, idle = _loss(model, rows, scale, task.copies * task.threshold), idle + 1
        if loss < lowest - 1.0 or (start.confirms and n_steps == 1):
            best, lowest, idle = model, loss, 0
        if idle >= start.patience:
            break
        bisquare(model.residual, rows, start.reach * scale, weights)
        grow = n_steps > 0 or not start.confirms
        model = stepwise(task, model, weights, grow, start.bonus, start.seed + n_steps)
        n_steps += 1
        if same_basin(model, known):
            return model, n_steps, True
    return best, n_steps, False


@routine
def settle(task: Task, model: Model, rows: Array, first: Array, grow: bool) -> Entrant:
    """Alternate between least squares on the trusted rows, and trusting the `rows` that fit.

    `first`, unless it is empty, holds the weights of the first step; it is overwritten. `grow`
    says whether that step looks for more columns; later ones do if much has changed.
    """
    n, k = len(rows), model.n_free
    weights, scratch, limit, n_steps = first, np.empty(n), 0.0, 0
    if len(first) == 0:
        weights = np.empty(n)
        limit = trust_limit(model.residual, rows, task.informative, k, model.floor, scratch)
        trust(model.residual, rows, limit, weights)
    while True:
        previous, model = model, stepwise(task, model, weights, grow, weights[:0], 0)
        k, n_steps, changes = model.n_free, n_steps + 1, 0
        limit = trust_limit(model.residual, rows, task.informative, k, model.floor, scratch)
        trust(model.residual, rows, limit, scratch)
        blurred = False
        for i in range(n):
            changes += scratch[i] != weights[i]
            blurred |= weights[i] * abs(previous.residual[i]) > MAX_LEAP * limit
        grow = blurred or changes > SLIGHT_SHARE * n or not same_columns(previous, model)
        steady = not grow and changes <= SETTLED_SHARE * n
        if steady or n_steps == MAX_STEPS or task.design.stop[0]:
            break
        weights, scratch = scratch, weights
    size = len(model.columns)
    cost = mixture_cost(model.residual, rows, limit, k, model.rounding) / task.copies
    cost += size * (1.0 + math.log(len(task.precision) / max(size, 1)))  # to name the columns
    return Entrant(model, weights, limit, cost, n_steps)
