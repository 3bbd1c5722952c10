"""Means over contiguous blocks, and the quantiles of block scores."""

import math

from fastmom.jit import Array, holds, kernel, pool_of, require_floats, threaded
from fastmom.kernels.lanes import LANES, average_lanes
from fastmom.kernels.linalg import total_of
from fastmom.kernels.selection import select

# From this size a block's own sum hides the cost of starting and ending a vector loop.
_LONG_BLOCK = 256
_TASK = 2**16  # elements: tens of microseconds, well above the cost of handing out a task


@kernel
def block_start(n: int, n_blocks: int, block: int) -> int:
    """Where `block` starts. As in `np.array_split`, the first n mod n_blocks hold one more."""
    size = n // n_blocks
    return block * size + min(block, n - size * n_blocks)


@kernel
def _equal_means(x: Array, size: int, out: Array) -> None:
    """The means of the first `len(out)` blocks of `size`, which `x` must hold."""
    if size == 2:  # would leave three quarters of the lanes idle, and LLVM vectorises it as it is
        for k in range(len(out)):
            out[k] = (1.0 * x[2 * k] + x[2 * k + 1]) / 2
        return
    whole = 0
    if 0 < size < _LONG_BLOCK:
        spare = len(x) - size * len(out)  # `average_lanes` reads a little past its blocks
        whole = max(len(out) - (0 if spare >= LANES else (LANES - 1) // size + 1), 0) & -LANES
    for k in range(0, whole, LANES):
        average_lanes(x, k * size, size, out, k)
    for k in range(whole, len(out)):
        out[k] = total_of(x[k * size : (k + 1) * size]) / size


@kernel
def block_means(x: Array, out: Array) -> None:
    """The means of `len(out)` contiguous blocks of near-equal size; NaN for an empty block.

    Sums are kept in float64, so float64 blocks overflow when their sum passes 1.8e308.
    """
    require_floats(out)
    if len(out):
        size = len(x) // len(out)
        longer = len(x) - size * len(out)
        _equal_means(x, size + 1, out[:longer])
        _equal_means(x[longer * (size + 1) :], size, out[longer:])


@threaded
def _run_means(run: int, n_runs: int, x: Array, out: Array) -> None:
    n, n_blocks = len(x), len(out)
    first, end = block_start(n_blocks, n_runs, run), block_start(n_blocks, n_runs, run + 1)
    block_means(x[block_start(n, n_blocks, first) : block_start(n, n_blocks, end)], out[first:end])


@kernel
def threaded_block_means(threads: int | None, x: Array, out: Array) -> None:
    """`block_means` with `prange` over runs of blocks; see `jit.pool_of` for `threads`."""
    n_runs = min(len(out), len(x) // _TASK + 1)
    _run_means(pool_of(threads), n_runs, n_runs, x, out)


@kernel
def block_quantile(scores: Array, level: float) -> float:
    """The least score with a share `level` of all at or below it. Reorders `scores`."""
    if len(scores) == 0 or not 0.0 <= level <= 1.0:
        return math.nan
    # 0.28 × 25 rounds to just above 7; a few units in the last place undo that.
    return select(scores, max(math.ceil(level * len(scores) * (1.0 - 2.0**-51)) - 1, 0))


@kernel
def median_block(scores: Array, scratch: Array) -> int:
    """The first block whose score is the lower median. NaN counts as the largest score.

    `scratch` has the type of `scores`, or float64. Returns -1 if not, if it is too short, or if
    there are no scores.
    """
    n = len(scores)
    if n == 0 or len(scratch) < n or not holds(scratch, scores.dtype):
        return -1
    for k in range(n):
        scratch[k] = scores[k]
    middle = select(scratch[:n], (n - 1) // 2)
    for k in range(n):
        if scores[k] == middle or (math.isnan(middle) and math.isnan(scores[k])):
            return k
    return -1
