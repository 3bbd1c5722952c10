"""The few columns that a convex or a MOM solver works on, copied out of X."""

from typing import NamedTuple

import numpy as np

from fastmom.jit import Array, routine
from fastmom.kernels.linalg import copy
from fastmom.kernels.matrix import Matrix, count_stored, gather, gather_stored, is_sparse
from fastmom.kernels.pages import ask_for_huge_pages
from fastmom.kernels.panel import Panel
from fastmom.kernels.steps import CACHE_LINE, aligned
from fastmom.solvers.penalty import Penalty, restricted


class WorkingSet(NamedTuple):
    members: Array  # positions in the whole penalty
    penalty: Penalty  # on the members alone
    panel: Panel  # their columns of Z, then the intercept's


@routine
def empty_panel(room: int) -> Panel:
    """Not even an intercept, but space for `room` entries. Untouched pages cost nothing."""
    values = aligned(np.empty(room + CACHE_LINE))
    ask_for_huge_pages(values)
    return Panel(values, np.zeros(1, np.int64), np.empty(0, np.uint32), (0, 0))


@routine
def new_working_set(
    Z: Matrix, penalty: Penalty, members: Array, intercept: bool, old: Panel
) -> WorkingSet:
    """Gather the `members`. Those in `old` must come first, and its buffers are taken over.

    Blank rows make every dense column start on a cache line.
    """
    penalty, n, m, sparse = restricted(penalty, members), Z.n_rows, len(members), is_sparse(Z)
    columns, known = penalty.columns, max(old.shape[0] - 1, 0)
    height, starts = n if sparse else n + -n % (CACHE_LINE // 8), np.zeros(m + 2, np.int64)
    for k in range(m):
        starts[k + 1] = starts[k] + (count_stored(Z, columns[k]) if sparse else height)
    starts[-1] = starts[m] + (height if intercept or not sparse else 0)
    values, rows = old.values, old.rows
    if starts[-1] > len(values):
        values = empty_panel(starts[-1] + starts[known]).values
        copy(old.values, values[: starts[known]])
    if sparse and len(rows) < len(values):
        rows = np.empty(len(values), np.uint32)
        for e in range(starts[known]):
            rows[e] = old.rows[e]
    for k in range(known, m if sparse else 0):
        line = values[starts[k] : starts[k + 1]]
        if len(line) == n:
            gather(Z, np.arange(n), columns[k : k + 1], line.reshape(1, n))
        else:
            gather_stored(Z, columns[k], line, rows[starts[k] :])
    if not sparse:
        lines = values[starts[known] : starts[-1]].reshape(m + 1 - known, height)
        gather(Z, np.arange(n), columns[known:], lines)
        lines[:, n:] = 0.0
    values[starts[m] : starts[-1]][:n] = intercept
    return WorkingSet(members, penalty, Panel(values, starts, rows, (m + 1, height)))
