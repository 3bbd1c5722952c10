"""Scores of blocks of rows, and the window of blocks whose scores are central."""

import math

import numpy as np
from numba import prange

from fastmom.jit import Array, kernel, signed, threaded
from fastmom.kernels.lanes import SHORT
from fastmom.kernels.selection import select


@threaded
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
    n_rows, n_blocks = min(len(residual), len(rival)), min(len(losses), len(scores))
    size = len(order) // max(n_blocks, 1)
    extra, last = len(order) - size * n_blocks, np.uint64(n_rows - 1)
    for block in prange(n_blocks * (n_rows > 0)):
        k = signed(block)
        start, count = k * size + min(k, extra), size + (k < extra)
        own, other = 0.0, 0.0
        for position in range(start, start + count):
            i = min(np.uint64(order[np.uint64(position)]), last)
            own += residual[i] * residual[i]
            other += rival[i] * rival[i]
        losses[block], scores[block] = own / count, (own - handicap * other) / count


@kernel
def central_range(scores: Array, window: int, scratch: Array) -> tuple[float, float]:
    """The least and the greatest of the `window` central scores; NaN if there are not that many.

    With a window of 1 both are the lower median. `scratch` must be as long as `scores`.
    """
    n = len(scores)
    if not 1 <= window <= n <= len(scratch):
        return math.nan, math.nan
    for k in range(n):
        scratch[k] = scores[k]
    first = (n - window) // 2
    low = select(scratch[:n], first)
    if n <= SHORT or window == 1:  # `select` has sorted so few
        return low, scratch[first + window - 1]
    return low, select(scratch[first + 1 : n], window - 2)


@kernel
def mark_blocks(order: Array, scores: Array, low: float, high: float, marks: Array) -> int:
    """marks[i] = whether row i's block scores within [low, high]. Returns the number marked.

    The blocks are those of `score_blocks`.
    """
    size = len(order) // max(len(scores), 1)
    extra, last = len(order) - size * len(scores), np.uint64(len(marks) - 1)
    start = marked = 0
    for k in range(len(scores) if len(marks) else 0):
        inside, count = (low <= scores[k]) & (scores[k] <= high), size + (k < extra)
        for position in range(start, start + count):
            marks[min(np.uint64(order[np.uint64(position)]), last)] = inside
        start, marked = start + count, marked + count * inside
    return marked
