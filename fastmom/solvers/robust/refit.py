"""The refit on trusted rows: least squares on the strong columns, shrinkage on the weak."""

from typing import NamedTuple

import numpy as np

from fastmom.jit import Array, borrowed, routine
from fastmom.kernels.linalg import total_of
from fastmom.solvers.robust.descent import SLIGHT_SHARE, Entrant, settle
from fastmom.solvers.robust.model import Task
from fastmom.solvers.robust.noise import sum_within, trimmed_sigma, trust_limit
from fastmom.solvers.robust.recovery import admit_rows, recover_rare_columns
from fastmom.solvers.robust.remote import join_remote_rows
from fastmom.solvers.robust.screen import REMOTE, Screen
from fastmom.solvers.robust.shrink import Shrunk, shrink
from fastmom.solvers.robust.tail import fit_tail, tail_helps
from fastmom.solvers.robust.ties import Ties
from fastmom.solvers.robust.unmask import unmask

MAX_RECOVERIES = 16


class Refit(NamedTuple):
    shrunk: Shrunk
    trusted: Array  # weights of 1 on the rows that it was fitted to
    sigma: float
    limit: float  # the largest residual that is no outlier
    n_steps: int


@routine
def refit(task: Task, winner: Entrant, screen: Screen, ties: Ties) -> Refit:
    task, n = borrowed(task), len(task.y)
    rows, weights = admit_rows(task, winner, screen, ties.eligible)
    near = ties.eligible.copy()
    for i in range(n):
        near[i] &= screen.kind[i] != REMOTE
    model, n_steps = winner.model, 0
    grow = total_of(weights) > total_of(winner.weights) + SLIGHT_SHARE * n
    for _ in range(MAX_RECOVERIES):
        settled = settle(task, model, rows, weights, grow)
        model, found = recover_rare_columns(task, settled.model, settled.limit, near)
        n_steps, weights, grow = n_steps + settled.n_steps, weights[:0], True
        if not found:
            break
    settled = join_remote_rows(task, settled, screen, ties.eligible, rows)
    shrunk = shrink(task, settled.model, settled.weights)
    shrunk, weights = unmask(task, shrunk, settled.weights, rows)
    tail = fit_tail(task, settled, rows)
    if tail.limit > settled.limit:
        wide, n_steps = shrink(task, tail.model, tail.weights), n_steps + tail.n_steps
        # Of a count it is the mean that people want, and the tail is part of that.
        if task.step > 0.0 or tail_helps(shrunk.model, weights, wide.model, tail.weights):
            shrunk, weights = wide, tail.weights
    model = shrunk.model
    k = model.n_free
    limit = trust_limit(model.residual, rows, task.informative, k, model.floor, np.empty(n))
    count, squares = sum_within(model.residual, rows, rows, limit)
    return Refit(shrunk, weights, trimmed_sigma(count, squares, k), limit, n_steps)
