"""Remote rows that the other rows cannot vouch for, but do not contradict.

On a skewed design, such as a dilution series, the remote rows hold most of the information. A
model of the others extrapolates too poorly to predict them, so they are tried as a group.
"""

import numpy as np

from fastmom.jit import Array, routine
from fastmom.solvers.robust.descent import Entrant
from fastmom.solvers.robust.model import Task
from fastmom.solvers.robust.screen import MAX_SIZE, REMOTE, Screen
from fastmom.solvers.robust.stepwise import stepwise
from fastmom.solvers.solution import OUTLIER_CUTOFF

ROWS_PER_COLUMN = 3  # that the group needs, for itself and for each column that it brings in
MISFIT = 1.25  # the most that its mean squared residual may be, in σ², apart from chance


@routine
def join_remote_rows(
    task: Task, core: Entrant, screen: Screen, eligible: Array, rows: Array
) -> Entrant:
    """`core`, or the fit to its rows and the remote ones, which are then added to `rows`.

    The joint fit must explain the remote rows, and cost the others no more than chance would.
    """
    n, weights, n_new = len(rows), core.weights.copy(), 0
    for i in range(n):
        if screen.kind[i] == REMOTE and eligible[i] and not rows[i] and screen.size[i] < MAX_SIZE:
            weights[i], n_new = 1.0, n_new + 1
    if n_new < ROWS_PER_COLUMN:
        return core
    joint, unit = (
        stepwise(task, core.model, weights, True, np.empty(0), 0),
        OUTLIER_CUTOFF / core.limit,
    )
    harm, explained, misfit = 0.0, 0.0, 0.0
    for i in range(n):
        square = (unit * joint.residual[i]) ** 2
        if core.weights[i]:
            harm += square - (unit * core.model.residual[i]) ** 2
        elif weights[i]:
            explained += (unit * (task.y[i] - joint.intercept)) ** 2 - square
            misfit += min(square, OUTLIER_CUTOFF**2)
    gained = max(len(joint.columns) - len(core.model.columns), 0)
    if not (
        n_new >= ROWS_PER_COLUMN * gained
        and misfit < MISFIT * n_new + OUTLIER_CUTOFF * (2.0 * task.copies * n_new) ** 0.5
        and harm < task.copies * (len(joint.columns) + OUTLIER_CUTOFF**2)
        and explained > task.copies * (task.threshold + OUTLIER_CUTOFF**2)
    ):
        return core
    for i in range(n):
        rows[i] |= weights[i] > 0.0
    return Entrant(joint, weights, core.limit, core.cost, core.n_steps + 1)
