"""Bad rows that only a dense model reveals.

With many effects and few rows, no column is significant alone, so the starts leave most of the
signal in their residuals and bad rows hide among those. The Lasso's residuals show them.
"""

import numpy as np

from fastmom.jit import Array, kernel, routine
from fastmom.solvers.robust.descent import bisquare, trust
from fastmom.solvers.robust.model import Model, Task
from fastmom.solvers.robust.noise import median_scale, mixture_cost, trust_limit
from fastmom.solvers.robust.shrink import Shrunk, shrink
from fastmom.solvers.robust.stepwise import stepwise

DENSE_SHARE = 1 / 16  # columns per row from which the starts may have missed the signal
MAX_ROUNDS = 8
REACH = 2.5  # of the weights, in noise scales: between those of the gentle and the tight starts
PROGRESS = 0.98  # reweighting goes on while it cuts the noise scale to this share
# The fall in cost that it must bring, per row and in all. Leaving out a tail of good rows, or
# overfitting a few, gains less.
GAIN_PER_ROW, GAIN = 0.1, 10.0


@routine
def _reweighted(task: Task, model: Model, weights: Array) -> Shrunk:
    return shrink(task, stepwise(task, model, weights, True, weights[:0], 0), weights)


@kernel
def _cost(task: Task, model: Model, rows: Array, scratch: Array) -> tuple[float, float]:
    """The model's cost and its trust limit."""
    k = model.n_free
    limit = trust_limit(model.residual, rows, task.informative, k, model.floor, scratch)
    return mixture_cost(model.residual, rows, limit, k, model.rounding), limit


@routine
def unmask(task: Task, shrunk: Shrunk, weights: Array, rows: Array) -> tuple[Shrunk, Array]:
    """`shrunk` and its 0/1 `weights`, or a clearly better pair that a reweighted Lasso leads to."""
    model, n = shrunk.model, len(rows)
    if model.n_free < DENSE_SHARE * n or not shrunk.weak_effects:
        return shrunk, weights
    new, scale = np.empty(n), np.inf
    for _ in range(MAX_ROUNDS):
        k, previous = model.n_free, scale
        scale = max(median_scale(model.residual, rows, task.informative, k, new), model.floor)
        if scale > PROGRESS * previous or task.design.stop[0]:
            break
        bisquare(model.residual, rows, REACH * scale, new)
        model = _reweighted(task, model, new).model
    old_cost = _cost(task, shrunk.model, rows, new)[0]
    trust(model.residual, rows, _cost(task, model, rows, new)[1], new)
    rival = _reweighted(task, model, new)
    if (
        _cost(task, rival.model, rows, np.empty(n))[0]
        < old_cost - task.copies * GAIN - GAIN_PER_ROW * n
    ):
        return rival, new
    return shrunk, weights
