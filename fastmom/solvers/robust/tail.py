"""A long tail of the noise is data, not garbage.

Skew, uneven noise and curvature make a run of large residuals that joins the rest without a gap.
Cutting it off loses the signal in it. So the tail is fitted too, if that lowers the absolute
error: bad rows only raise it, unless they stand apart, and then they are not in the tail.
"""

import math

import numpy as np

from fastmom.jit import Array, kernel, routine
from fastmom.solvers.robust.descent import MAX_STEPS, Entrant, same_columns, trust
from fastmom.solvers.robust.model import Model, Task
from fastmom.solvers.robust.noise import sum_within
from fastmom.solvers.robust.stepwise import stepwise

GAP = 1.4  # the tail ends at a size beyond which no residual lies within this factor
MIN_SHARE = 0.02  # of the rows: a thinner tail changes little, and Gaussian noise has 0.3%
GAIN = 0.97  # the tail must cut the absolute error to this share
OPTIMISM = 0.5  # the core chose its own rows: its error looks lower, by this times the tail's share


@kernel
def _tail_end(residual: Array, rows: Array, limit: float) -> float:
    """Widen `limit` up to the first gap, or to where the rows get clearly denser again."""
    count = sum_within(residual, rows, rows, limit)[0]
    ring = count - sum_within(residual, rows, rows, limit / GAP)[0]
    while True:
        outer = sum_within(residual, rows, rows, GAP * limit)[0] - count
        if outer == 0.0 or outer > GAP * ring + 3.0 * math.sqrt(outer):
            return limit
        limit, count, ring = GAP * limit, count + outer, outer


@routine
def fit_tail(task: Task, core: Entrant, rows: Array) -> Entrant:
    """The least-squares fit to the rows of `core` and their tail; `core` if there is no tail."""
    model, weights = core.model, np.empty(len(rows))
    limit = _tail_end(model.residual, rows, core.limit)
    count = trust(model.residual, rows, limit, weights)
    if count - sum_within(model.residual, rows, rows, core.limit)[0] < MIN_SHARE * count:
        return core
    n_steps, steady = 0, False
    while not (steady or n_steps == MAX_STEPS or task.design.stop[0]):
        previous, model = model, stepwise(task, model, weights, True, weights[:0], 0)
        n_steps, steady = n_steps + 1, same_columns(previous, model)
    return Entrant(model, weights, limit, core.cost, n_steps)


@kernel
def _absolute_error(model: Model, rows: Array, fitted: Array) -> tuple[float, float]:
    """The error on `rows`, with those `fitted` counted as if left out, and the number of these."""
    inside, outside, count = 0.0, 0.0, 0.0
    for i in range(len(rows)):
        size = abs(model.residual[i]) if rows[i] else 0.0
        inside, outside = inside + fitted[i] * size, outside + (1.0 - fitted[i]) * size
        count += fitted[i]
    return inside / max(1.0 - model.n_free / count, 1e-9) + outside, count


@kernel
def tail_helps(core: Model, core_rows: Array, wide: Model, wide_rows: Array) -> bool:
    """Whether the fit to the tail as well has the lower absolute error. Rows are 0/1 weights."""
    core_error, n_core = _absolute_error(core, wide_rows, core_rows)
    wide_error, n_wide = _absolute_error(wide, wide_rows, wide_rows)
    return wide_error < core_error * (GAIN + OPTIMISM * (1.0 - n_core / n_wide))
