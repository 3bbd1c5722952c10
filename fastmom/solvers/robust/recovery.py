"""Second chances: for rows that the starts never saw, and for columns that act on few rows."""

import math

import numpy as np

from fastmom.jit import Array, kernel, routine
from fastmom.kernels.linalg import axpy, dot
from fastmom.kernels.matrix import gather
from fastmom.kernels.selection import select
from fastmom.solvers.design import correlate
from fastmom.solvers.robust.descent import Entrant
from fastmom.solvers.robust.model import Model, Task, from_dense, to_dense
from fastmom.solvers.robust.noise import sum_within
from fastmom.solvers.robust.screen import LARGE, MAX_SIZE, REMOTE, SMALL, Screen
from fastmom.solvers.solution import OUTLIER_CUTOFF

# A response is extreme from two scales of y, and a fifth of what the row's size predicts.
EXTREME_RESPONSE, EXTREME_SHARE = 2.0, 0.2
MAX_VOUCHED_SIZE = 1e4  # a row a hundred times further out than most needs its own proof
MAX_RARE_COLUMNS = 64  # tried in one round


@kernel
def _extreme(response: float, size: float, limit: float) -> bool:
    return abs(response) > max(EXTREME_RESPONSE, limit, EXTREME_SHARE * math.sqrt(size))


@routine
def admit_rows(task: Task, winner: Entrant, screen: Screen, eligible: Array) -> tuple[Array, Array]:
    """The rows that may enter the refit, and weights of 1 on those that enter it first.

    A large row may miss by more, since the model's own error grows with it. A remote row would
    bend the fit to itself, so its small residual proves nothing; an extreme response that the
    model predicted does. If half of the remote rows give that proof, the rest need only fit.
    Small rows lie so close together that some fit by chance: they stand or fall as a group.
    """
    residual, limit, n = winner.model.residual, winner.limit, len(eligible)
    rows, weights = eligible.copy(), np.empty(n)
    n_remote, n_proved, n_small, small_loss = 0, 0, 0, 0.0
    for i in range(n):
        miss, kind = abs(residual[i]), screen.kind[i]
        weights[i] = miss <= limit
        if kind == SMALL:
            n_small += 1
            small_loss += (OUTLIER_CUTOFF * min(miss / limit, 1.0)) ** 2
        elif kind >= LARGE:
            slack = math.sqrt(1.0 + screen.size[i] * len(winner.model.columns) / n)
            weights[i] = miss <= limit * slack
            if kind == REMOTE:
                rows[i] &= weights[i] > 0.0 and miss <= max(limit, 0.5 * abs(task.y[i]))
                rows[i] &= screen.size[i] < MAX_SIZE
                n_remote += 1
                n_proved += rows[i] and _extreme(task.y[i], screen.size[i], limit)
    small_fit = small_loss <= n_small + OUTLIER_CUTOFF * math.sqrt(2.0 * n_small)  # a χ² test
    for i in range(n):
        if screen.kind[i] == REMOTE:
            vouched = 2 * n_proved >= n_remote and screen.size[i] <= MAX_VOUCHED_SIZE
            rows[i] &= vouched or _extreme(task.y[i], screen.size[i], limit)
        rows[i] &= screen.kind[i] != SMALL or small_fit
        weights[i] *= rows[i]
    return rows, weights


@kernel
def _capped_loss(residual: Array, rows: Array, limit: float) -> float:
    """Σ min(r², limit²) in units of σ², up to a constant."""
    count, squares = sum_within(residual, rows, rows, limit)
    return OUTLIER_CUTOFF**2 * (squares / limit**2 - count)


@kernel
def _median_slope(column: Array, residual: Array, rows: Array, scratch: Array) -> float:
    """The median of residual/column, over the rows where the column is large."""
    level, total = 0.0, 1e-300
    for i in range(len(rows)):
        size = abs(column[i]) if rows[i] else 0.0
        level, total = level + size * size, total + size
    count = 0
    for i in range(len(rows)):
        if rows[i] and abs(column[i]) > 0.49 * level / total:
            scratch[count], count = residual[i] / column[i], count + 1
    return select(scratch[:count], count // 2) if count else 0.0


@routine
def recover_rare_columns(task: Task, model: Model, limit: float, rows: Array) -> tuple[Model, bool]:
    """Add the columns that explain rows which were taken for outliers; says if there were any.

    Such a column, a rare dummy for one, is invisible on the trusted rows. Capped residuals still
    point to it. It must then pay for itself with more than any one row can give.
    """
    n, d = len(rows), len(task.precision)
    residual, scratch, total, count = model.residual.copy(), np.zeros(n), 0.0, 1e-300
    for i in range(n):
        if rows[i]:
            scratch[i] = min(max(residual[i], -limit), limit)
            total, count = total + scratch[i], count + 1.0
    for i in range(n if task.centered else 0):
        scratch[i] -= total / count * rows[i]
    score, unit = (
        correlate(task.design, scratch, False),
        1.0 / max(task.copies * dot(scratch, scratch), 1e-300),
    )
    coef, size, found = to_dense(model, d), len(model.columns), False
    for j in range(d):
        score[j] = score[j] ** 2 * task.precision[j] * unit
    for j in task.keep:  # one that the trusted rows leave open must only be of some use
        score[j] = score[j] if coef[j] else math.inf

    loss = _capped_loss(residual, rows, limit)
    for _ in range(MAX_RARE_COLUMNS):
        j = int(score.argmax())
        kept = score[j] == math.inf
        if task.design.stop[0] or not (
            kept or (score[j] > 0.5 * task.threshold and size < task.max_size)
        ):
            break
        score[j], column = 0.0, np.empty((1, n))
        gather(task.design.Z, np.arange(n), np.arange(j, j + 1), column)
        slope = _median_slope(column[0], residual, rows, scratch)
        trial = residual.copy()
        axpy(-slope, column[0], trial)
        trial_loss = _capped_loss(trial, rows, limit)
        price = 0.5 * OUTLIER_CUTOFF**2 if kept else task.threshold + OUTLIER_CUTOFF**2
        if trial_loss < loss - task.copies * price:
            size += coef[j] == 0.0
            residual, loss, coef[j], found = trial, trial_loss, coef[j] + slope, True
    return (from_dense(task, coef, model.intercept) if found else model), found
