"""Proximal operators of the penalties, in place."""

import math

import numpy as np

from fastmom.jit import Array, holds, kernel, require_floats
from fastmom.kernels.isotonic import pool_violators, screen
from fastmom.kernels.sorting import MAX_ARGSORT, argsort, sort

# The sorted-ℓ1 prox needs a contiguous float64 scratch of this many times the vector's length.
SORTED_L1_SCRATCH = 4
_TINY = 2.0**-1022  # the smallest normal float


@kernel
def shrink(value: float, threshold: float) -> float:
    """sign(value)·max(|value| − threshold, 0)."""
    return value - min(max(value, -threshold), threshold)


@kernel
def soft_threshold(v: Array, threshold: float) -> None:
    """v ← the prox of threshold·‖·‖₁ at v."""
    require_floats(v)
    for i in range(len(v)):
        v[i] = shrink(v[i], threshold)


@kernel
def group_soft_threshold(v: Array, threshold: float) -> None:
    """v ← the prox of threshold·‖·‖₂ at v, for the entries of one group."""
    require_floats(v)
    peak, squares = _TINY, 0.0
    for i in range(len(v)):
        peak = max(peak, abs(v[i]))
    unit = 1.0 / peak  # keeps the squares in range
    for i in range(len(v)):
        squares += (v[i] * unit) ** 2
    norm = peak * math.sqrt(squares)
    factor = 1.0 - threshold / norm if norm > threshold else 0.0
    for i in range(len(v)):
        v[i] = v[i] * factor + 0.0  # no negative zero


@kernel
def sorted_l1_norm(v: Array, weights: Array, scratch: Array) -> float:
    """Σ weightsⱼ·|v|₍ⱼ₎, largest first.

    NaN if `weights` or `scratch` is shorter than `v`, or if `scratch` cannot hold its values.
    """
    fits = holds(scratch, v.dtype) and holds(scratch, np.float32)  # for the signs too
    if not fits or min(len(weights), len(scratch)) < len(v):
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
def sorted_l1_fits(n: int, weights: Array, scratch: Array) -> bool:
    """Whether `prox_sorted_l1` takes these for a vector of length n."""
    roomy = holds(scratch, np.float64) and len(scratch) >= SORTED_L1_SCRATCH * n
    return roomy and n <= min(len(weights), MAX_ARGSORT)


@kernel
def prox_sorted_l1(v: Array, weights: Array, scale: float, scratch: Array) -> int:
    """v ← argmin ½‖x − v‖² + scale·Σ weightsⱼ·|x|₍ⱼ₎, for non-increasing weights ≥ 0.

    Returns the number of non-zeros; or -1, with `v` untouched, if `weights` is shorter than `v`,
    or the contiguous `scratch` is not float64 or is shorter than `SORTED_L1_SCRATCH * len(v)`.
    Only entries that may survive are sorted. A NaN in `v` stays where it is.
    """
    require_floats(v)
    n = len(v)
    if not sorted_l1_fits(n, weights, scratch):
        return -1
    indices = scratch[2 * n : 4 * n].view(np.int64)
    m = screen(v, weights, scale, scratch[:n], indices[:n], indices[n:])
    sizes, levels, where, order = scratch[:m], scratch[m : 2 * m], indices[:m], indices[n : n + m]
    argsort(sizes, order)
    for j in range(m):
        levels[j] = sizes[np.uint64(order[m - 1 - j])]
    pool_violators(levels, weights, scale, sizes)
    count = 0
    for j in range(m):
        sizes[np.uint64(order[m - 1 - j])] = levels[j]
        count += levels[j] > 0.0
    for k in range(m):
        sizes[k] = math.copysign(sizes[k], v[np.uint64(where[k])]) + 0.0  # no negative zero
    for i in range(n):
        v[i] = v[i] if math.isnan(v[i]) else 0.0
    for k in range(m):
        v[min(np.uint64(where[k]), np.uint64(n - 1))] = sizes[k]  # even if v overlaps scratch
    return count


@kernel
def is_valid_input(v: Array, weights: Array) -> bool:
    """Whether `v` is finite and `weights` as long, finite, non-negative and non-increasing."""
    if len(v) != len(weights) or len(v) == 0:
        return False
    faults, later = 0, weights[1:]
    for i in range(len(v)):
        faults += not abs(v[i]) < math.inf
    for j in range(len(later)):
        faults += not later[j] <= weights[j]
    return faults == 0 and weights[-1] >= 0 and weights[0] < math.inf
