"""Means over contiguous blocks, and the quantiles of block scores."""

import math

from fastmom.jit import Array, kernel, reducer
from fastmom.kernels.selection import select


@kernel
def block_start(n: int, n_blocks: int, block: int) -> int:
    """Where `block` starts. As in `np.array_split`, the first n mod n_blocks hold one more."""
    size = n // n_blocks
    return block * size + min(block, n - size * n_blocks)


@reducer
def block_means(x: Array, out: Array) -> None:
    """The means of `len(out)` contiguous blocks of near-equal size; NaN for an empty block."""
    for k in range(len(out)):
        block = x[block_start(len(x), len(out), k) : block_start(len(x), len(out), k + 1)]
        total = 0.0
        for i in range(len(block)):
            total += block[i]
        out[k] = total / len(block)


@kernel
def block_quantile(scores: Array, level: float) -> float:
    """The least score with a share `level` of all at or below it. Reorders `scores`."""
    if len(scores) == 0 or not 0.0 <= level <= 1.0:
        return math.nan
    return select(scores, max(math.ceil(level * len(scores)) - 1, 0))


@kernel
def median_block(scores: Array, scratch: Array) -> int:
    """The first block whose score is the (lower) median; -1 if none, or `scratch` is too short."""
    n = len(scores)
    if n == 0 or len(scratch) < n:
        return -1
    for k in range(n):
        scratch[k] = scores[k]
    middle = select(scratch[:n], (n - 1) // 2)
    for k in range(n):
        if scores[k] == middle:
            return k
    return -1
