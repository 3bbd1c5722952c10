"""Setting up the `Task`, and a smaller one for the search when there are many rows."""

import math

import numpy as np

from fastmom.jit import Array, routine
from fastmom.kernels.matrix import SPARSE
from fastmom.kernels.random import spread_sample
from fastmom.solvers.design import raw_design, rescaled, take_rows
from fastmom.solvers.options import Options
from fastmom.solvers.robust.model import Task
from fastmom.solvers.robust.screen import Screen
from fastmom.solvers.robust.ties import Ties
from fastmom.solvers.standardize import Response

# The best of d useless columns passes 2·log(d) + this in about 2% of problems.
THRESHOLD_MARGIN = 5.0
# The search only has to tell good rows from bad, and this many rows do that. They are copied if
# they are a small share of X, or small anyway.
MIN_SEARCH_ROWS, MAX_SEARCH_ROWS, ROWS_PER_COLUMN = 1024, 4096, 4
SEARCH_SHARE, SMALL_COPY = 16, 2**21
_EPSILON = float(np.finfo(np.float64).eps)


@routine
def new_task(screen: Screen, response: Response, ties: Ties, options: Options) -> Task:
    """A `penalty_factor` of 0 marks a column to keep."""
    d = len(screen.precision)
    keep, count = np.empty(len(options.penalty_factor), np.int64), 0
    for j in range(len(keep)):
        keep[count] = j
        count += options.penalty_factor[j] == 0.0
    return Task(
        screen.design,
        response.values,
        ties.informative,
        ties.step,
        ties.copies,
        screen.precision,
        keep[:count],
        options.fit_intercept,
        2.0 * math.log(d) + THRESHOLD_MARGIN,
        options.max_sparsity or d,
        float(np.finfo(screen.design.Z.values.dtype).eps),
        _EPSILON * abs(response.center / response.scale),
    )


@routine
def search_task(task: Task, rows: Array, seed: int) -> tuple[Task, Array]:
    """`task` and `rows`, cut down to a sample of rows if that pays."""
    Z = task.design.Z
    n, d = Z.n_rows, Z.n_cols
    m = min(max(MIN_SEARCH_ROWS, ROWS_PER_COLUMN * d), MAX_SEARCH_ROWS)
    if Z.layout == SPARSE or n < (2 if m * d <= SMALL_COPY else SEARCH_SHARE) * m:
        return task, rows
    sample, y, flags = np.empty(m, np.int64), np.empty(m), np.empty((2, m), np.bool_)
    spread_sample(np.full(1, seed, np.uint64), n, sample)
    for k, i in enumerate(sample):
        y[k], flags[0, k], flags[1, k] = task.y[i], task.informative[i], rows[i]
    source = take_rows((Z.values, Z.indices, Z.indptr, Z.layout, n, d), sample)
    design = raw_design(source, task.design.threads, task.design.stop)
    return Task(rescaled(design, Z.center, Z.inv_scale), y, flags[0], *task[3:]), flags[1]
