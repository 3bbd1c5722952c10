"""Scores of blocks of rows, and the window of blocks whose scores are central."""

import math
from typing import Any

import numpy as np

from fastmom.jit import SERIAL, Array, holds, inlined, kernel, pool_of, require_floats, threaded
from fastmom.kernels.lanes import SHORT
from fastmom.kernels.selection import select

_EQUAL = np.empty(0, np.int64)  # no `starts`
_RUNS = 256  # of blocks, for the threads to share


@inlined
def _stretch(starts: Array, size: int, extra: int, k: int) -> tuple[int, int]:
    """Where block k starts and ends among the rows: by `starts`, or else `extra` have one more."""
    if len(starts):
        return starts[k], starts[k + 1]
    return k * size + min(k, extra), (k + 1) * size + min(k + 1, extra)


@threaded
def _score_run(
    run: int,
    n_runs: int,
    order: Array,
    starts: Array,
    weights: Array,
    residual: Array,
    rival: Array,
    handicap: float,
    losses: Array,
    scores: Array,
    masses: Array,
) -> None:
    n_rows, n_blocks = min(len(residual), len(rival)), min(len(losses), len(scores))
    size = len(order) // max(n_blocks, 1)
    extra, last = len(order) - size * n_blocks, np.uint64(n_rows - 1)
    for block in range(run * n_blocks // n_runs, (run + 1) * n_blocks // n_runs * (n_rows > 0)):
        start, end = _stretch(starts, size, extra, block)
        own, other, mass = 0.0, 0.0, 0.0
        for position in range(start, end):
            i = min(np.uint64(order[np.uint64(position)]), last)
            weight = weights[i] if len(weights) else 1.0
            own += weight * residual[i] * residual[i]
            other += weight * rival[i] * rival[i]
            mass += weight
        losses[block], scores[block] = own / mass, (own - handicap * other) / mass
        if len(weights):
            masses[block] = mass


@inlined
def score_stretches(pool: int, *arguments: Any) -> None:
    """`score_blocks`, with `starts` and row `weights` unless they are empty. They are not checked.

    With weights the means are weighted, and `masses` gets each block's total.
    """
    n_runs = 1 if pool == SERIAL else _RUNS
    _score_run(pool, n_runs, n_runs, *arguments)


@kernel
def score_blocks(
    threads: int | None,
    order: Array,
    residual: Array,
    rival: Array,
    handicap: float,
    losses: Array,
    scores: Array,
) -> None:
    """losses[k] = mean of residual², and scores[k] = losses[k] − handicap·mean of rival².

    Block k holds the rows in the k-th of `len(scores)` near-equal stretches of `order`; an index
    out of range counts as the last row. `threads` is None for the serial version, or an integer
    for the one that shares the blocks among Numba's threads.
    """
    require_floats(losses)
    require_floats(scores)
    none, pool = losses[:0], pool_of(threads)
    score_stretches(pool, order, _EQUAL, none, residual, rival, handicap, losses, scores, none)


@kernel
def central_range(scores: Array, window: int, scratch: Array) -> tuple[float, float]:
    """The least and the greatest of the `window` central scores; NaN if there are not that many.

    With a window of 1 both are the lower median. `scratch` must be able to hold `scores`.
    """
    n = len(scores)
    if not 1 <= window <= n <= len(scratch) or not holds(scratch, scores.dtype):
        return math.nan, math.nan
    for k in range(n):
        scratch[k] = scores[k]
    first = (n - window) // 2
    low = select(scratch[:n], first)
    if n <= SHORT or window == 1:  # `select` has sorted so few
        return low, scratch[first + window - 1]
    return low, select(scratch[first + 1 : n], window - 2)


@kernel
def mark_stretches(
    order: Array, starts: Array, scores: Array, low: float, high: float, marks: Array
) -> int:
    """`mark_blocks`, for the blocks of `score_stretches`."""
    size = len(order) // max(len(scores), 1)
    extra, last, marked = len(order) - size * len(scores), np.uint64(len(marks) - 1), 0
    for k in range(len(scores) if len(marks) else 0):
        inside = (low <= scores[k]) & (scores[k] <= high)
        start, end = _stretch(starts, size, extra, k)
        for position in range(start, end):
            marks[min(np.uint64(order[np.uint64(position)]), last)] = inside
        marked += (end - start) * inside
    return marked


@kernel
def mark_blocks(order: Array, scores: Array, low: float, high: float, marks: Array) -> int:
    """marks[i] = whether row i's block scores within [low, high]. Returns the number marked.

    The blocks are those of `score_blocks`.
    """
    return mark_stretches(order, _EQUAL, scores, low, high, marks)
