"""Order statistics by selection, in place. NaN counts as larger than infinity."""

import math

import numpy as np

from fastmom.jit import Array, kernel, linked
from fastmom.kernels.lanes import SAMPLE, SHORT, highest_key, key_at, sort_short, value_of
from fastmom.kernels.partition import HALVE, choose_bound, partition
from fastmom.kernels.random import scramble

# Sampled pivots read each element about twice; four times that marks an adversary.
SAMPLED_PASSES = 8


@linked
@kernel
def select(x: Array, k: int) -> float:
    """Return the k-th smallest element, and move it to x[k] with none larger before it and none
    smaller after it. Returns NaN, and leaves `x` alone, unless 0 ≤ k < len(x).

    Introselect: if sampled pivots use up their budget, each further round halves the range of
    keys, which ends within one pass per bit. So the work is linear in len(x) for any input.
    """
    if not 0 <= k < len(x):
        return math.nan
    lo, hi, budget = 0, len(x), SAMPLED_PASSES * len(x)
    floor, ceiling = ~highest_key(x), highest_key(x)  # of the keys in x[lo:hi]
    while hi - lo > SHORT and floor < ceiling:
        budget -= hi - lo
        # Aim a little past k, towards the middle, so that k falls in the shorter part.
        rank = int(1.5 + (SAMPLE - 3) * (k - lo) / (hi - lo)) if budget > 0 else HALVE
        bound = choose_bound(x, lo, hi, rank, floor, ceiling)
        cut = partition(x, lo, hi, bound)
        if k < cut:
            hi, ceiling = cut, bound
        else:
            lo, floor = cut, bound + 1
    if floor < ceiling:
        sort_short(x, lo, hi - lo)
    return x[k]


@kernel
def weighted_select(x: Array, weights: Array, target: float, scratch: Array) -> float:
    """The least element with a weight of `target` at or below it, or else the largest.

    `scratch` has two rows as long as `x`, which must not be empty. Internal: nothing is checked.
    """
    values, masses, count = scratch[0], scratch[1], len(x)
    for i in range(count):
        values[i], masses[i] = x[i] if x[i] < math.inf else math.inf, weights[i]
    while True:
        pivot, below, equal = values[scramble(np.uint64(count)) % np.uint64(count)], 0.0, 0.0
        for i in range(count):
            below += masses[i] if values[i] < pivot else 0.0
            equal += masses[i] if values[i] == pivot else 0.0
        if below < target <= below + equal:
            return pivot
        side, kept = -1.0 if target <= below else 1.0, 0
        target -= below + equal if side > 0.0 else 0.0
        for i in range(count):
            values[kept], masses[kept] = values[i], masses[i]
            kept += side * values[i] > side * pivot
        if kept == 0:
            return pivot
        count = kept


@kernel
def largest(x: Array) -> float:
    """The largest element of a non-empty `x`. Unlike a maximum of floats, this vectorises."""
    top = ~highest_key(x)
    for i in range(len(x)):
        top = max(top, key_at(x, i))
    return value_of(x, top)


@kernel
def midpoint(a: float, b: float) -> float:
    """(a + b)/2, which neither overflows nor loses the smallest numbers."""
    mean = (1.0 * a + b) * 0.5
    return mean if abs(mean) < math.inf else 0.5 * a + 0.5 * b


@kernel
def median(x: Array) -> float:
    """The median of `x`, which is reordered. NaN if `x` is empty or holds a NaN."""
    half = len(x) // 2
    upper = select(x, half)
    if len(x) == 0 or math.isnan(largest(x[half:])):
        return math.nan
    return upper if len(x) % 2 else midpoint(largest(x[:half]), upper)
