"""Proximal operators of the penalties, in place."""

import math

import numpy as np

from fastmom.jit import Array, kernel
from fastmom.kernels.sorting import argsort, sort

# The sorted-ℓ1 prox needs a contiguous float64 scratch of this many times the vector's length.
SORTED_L1_SCRATCH = 4


@kernel
def shrink(value: float, threshold: float) -> float:
    """sign(value)·max(|value| − threshold, 0)."""
    return value - min(max(value, -threshold), threshold)


@kernel
def soft_threshold(v: Array, threshold: float) -> None:
    """v ← the prox of threshold·‖·‖₁ at v."""
    for i in range(len(v)):
        v[i] = shrink(v[i], threshold)


@kernel
def group_soft_threshold(v: Array, threshold: float) -> None:
    """v ← the prox of threshold·‖·‖₂ at v, for the entries of one group."""
    squares = 0.0
    for i in range(len(v)):
        squares += v[i] * v[i]
    norm = math.sqrt(squares)
    factor = 1.0 - threshold / norm if norm > threshold else 0.0
    for i in range(len(v)):
        v[i] *= factor


@kernel
def sorted_l1_norm(v: Array, weights: Array, scratch: Array) -> float:
    """Σ weightsⱼ·|v|₍ⱼ₎, largest first. NaN if `weights` or `scratch` is shorter than `v`."""
    if min(len(weights), len(scratch)) < len(v):
        return math.nan
    count = 0
    for i in range(len(v)):
        scratch[count] = -abs(v[i])
        count += v[i] != 0
    sort(scratch[:count])
    total = 0.0
    for j in range(count):
        total -= weights[j] * scratch[j]
    return total


@kernel
def prox_sorted_l1(v: Array, weights: Array, scale: float, scratch: Array) -> int:
    """v ← argmin ½‖x − v‖² + scale·Σ weightsⱼ·|x|₍ⱼ₎, for non-increasing weights ≥ 0.

    Returns the number of non-zeros; or -1, with `v` untouched, if `weights` is shorter than `v`
    or the float64 `scratch` is shorter than `SORTED_L1_SCRATCH * len(v)`.
    """
    n = len(v)
    if len(weights) < n or len(scratch) < SORTED_L1_SCRATCH * n:
        return -1
    sums, sizes, order = scratch[:n], scratch[n : 2 * n], scratch[2 * n : 3 * n].view(np.int64)
    for i in range(n):
        sums[i] = -abs(v[i])
    argsort(sums, order)
    top = 0
    for j in range(n):
        total, size = abs(v[order[j]]) - scale * weights[j], 1.0
        while top and sums[top - 1] * size <= total * sizes[top - 1]:
            top -= 1
            total, size = total + sums[top], size + sizes[top]
        sums[top], sizes[top] = total, size
        top += 1
    j = count = 0
    for pool in range(top):
        level = sums[pool] / sizes[pool]
        for _ in range(int(sizes[pool])):
            v[order[j]] = math.copysign(level, v[order[j]]) if level > 0 else 0.0
            count += level > 0
            j += 1
    return count
