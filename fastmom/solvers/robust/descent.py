"""Reweighted descent to a model that agrees with the rows it trusts."""

import math
from typing import NamedTuple

import numpy as np

from fastmom.jit import Array, kernel, routine
from fastmom.solvers.robust.model import Model, Task
from fastmom.solvers.robust.noise import median_scale, mixture_cost, sum_within, trust_limit
from fastmom.solvers.robust.stepwise import stepwise

# Where the bisquare weights of an exploring descent reach zero, in noise scales. The gentle ones
# are 89% efficient. The tight ones are the S-estimator's, which breaks down at one half.
GENTLE, TIGHT = 3.75, 1.55
LOSS_CUTOFF = 2.0  # where the loss that measures progress is capped, in noise scales
PROBATION_PRICE = 0.5  # of the threshold: what a column costs in that loss
MAX_STEPS = 40  # a support can grow by half in each
# Trust has settled when it changes for under this share of the rows.
SETTLED_SHARE = 1e-3
COST_TIE = 1e-3  # costs this close are equal, so rounding never picks a winner


class Entrant(NamedTuple):
    """A settled model, with its standing in the tournament."""

    model: Model
    weights: Array  # 1 on the rows that it was fitted to
    limit: float  # the largest residual that it trusts
    cost: float
    n_steps: int


@kernel
def _bisquare(residual: Array, rows: Array, reach: float, weights: Array) -> None:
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


@routine
def explore(
    task: Task, model: Model, rows: Array, reach: float, bonus: Array, patience: int, seed: int
) -> tuple[Model, int]:
    """Search on `rows` until `patience` steps bring no gain; returns the best and the steps."""
    weights, count = np.empty(len(rows)), sum_within(model.residual, rows, rows, math.inf)[0]
    best, lowest, idle, n_steps = model, math.inf, 0, 0
    while n_steps < MAX_STEPS + patience and not task.design.stop[0]:
        k = len(model.columns)
        scale = median_scale(model.residual, rows, task.informative, k + task.centered, weights)
        scale = max(scale, model.floor)
        inside, squares = sum_within(model.residual, rows, rows, LOSS_CUTOFF * scale)
        squares = max(
            squares + (count - inside) * (LOSS_CUTOFF * scale) ** 2, count * model.rounding**2
        )
        loss, idle = count * math.log(squares) + PROBATION_PRICE * task.threshold * k, idle + 1
        if loss < lowest - 1.0:
            best, lowest, idle = model, loss, 0
        if idle >= patience:
            break
        _bisquare(model.residual, rows, reach * scale, weights)
        model, n_steps = stepwise(task, model, weights, bonus, seed + n_steps), n_steps + 1
    return best, n_steps


@routine
def settle(task: Task, model: Model, rows: Array) -> Entrant:
    """Alternate between trusting the `rows` that fit, and least squares on those."""
    n = len(rows)
    weights, scratch, no_bonus = np.zeros(n), np.empty(n), np.empty(0)
    steady, n_steps = False, 0
    while True:
        k = len(model.columns) + task.centered
        limit = trust_limit(model.residual, rows, task.informative, k, model.floor, scratch)
        trust(model.residual, rows, limit, scratch)
        changes = 0
        for i in range(n):
            changes += scratch[i] != weights[i]
        if (steady and changes <= SETTLED_SHARE * n) or n_steps == MAX_STEPS or task.design.stop[0]:
            break
        previous, weights, scratch = model, scratch, weights
        model, n_steps = stepwise(task, model, weights, no_bonus, 0), n_steps + 1
        steady = same_columns(previous, model)
    size = len(model.columns)
    cost = mixture_cost(model.residual, rows, limit, k, model.rounding)
    cost += size * (1.0 + math.log(len(task.precision) / max(size, 1)))  # to name the columns
    return Entrant(model, weights, limit, cost, n_steps)
