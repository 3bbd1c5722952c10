"""Sorting without allocation. NaN comes last, and −0.0 before 0.0."""

import numpy as np

from fastmom.jit import Array, holds, kernel, linked
from fastmom.kernels.lanes import SAMPLE, SHORT, highest_key, key_at, sort_short, stack_buffer
from fastmom.kernels.partition import HALVE, choose_bound, partition

# Sampled pivots read each element about log₂(n/SHORT) times, which is far fewer than this.
SAMPLED_PASSES = 64
MAX_ARGSORT = 2**31  # two indices' worth of bits must fit in an int64
_INT64 = np.zeros(1, np.int64)


@linked
@kernel
def sort(x: Array) -> None:
    """Sort `x` ascending, in place: quicksort, with the fallback of `select` against bad pivots."""
    waiting, top = stack_buffer(_INT64), 0  # the longer parts: at most log₂ n, in four slots each
    lo, hi, floor, ceiling = 0, len(x), ~highest_key(x), highest_key(x)
    budget = SAMPLED_PASSES * len(x)
    while True:
        while hi - lo > SHORT and floor < ceiling:
            budget -= hi - lo
            bound = choose_bound(x, lo, hi, SAMPLE // 2 if budget > 0 else HALVE, floor, ceiling)
            cut = partition(x, lo, hi, bound)
            left, right = (lo, cut, floor, bound), (cut, hi, bound + 1, ceiling)
            shorter, longer = (left, right) if cut - lo < hi - cut else (right, left)
            waiting[top], waiting[top + 1], waiting[top + 2], waiting[top + 3] = longer
            (lo, hi, floor, ceiling), top = shorter, top + 4
        if hi - lo > 1 and floor < ceiling:
            sort_short(x, lo, hi - lo)
        if top == 0:
            return
        top -= 4
        lo, hi, floor, ceiling = waiting[top], waiting[top + 1], waiting[top + 2], waiting[top + 3]


@kernel
def argsort(x: Array, order: Array) -> bool:
    """Fill the start of the int64 `order` with the indices that sort `x`; ties keep their order.

    Returns False, and does nothing, for another type, too short an `order`, or past `MAX_ARGSORT`.
    An index takes the place of its key's low bits, so that one plain sort moves both. The rare
    runs that agree in all other bits are then sorted by the low ones.
    """
    n, bits = len(x), 0
    if len(order) < n or n > MAX_ARGSORT or not holds(order, np.int64):
        return False
    while 1 << bits < n:
        bits += 1
    low, widen = (1 << bits) - 1, 64 - 8 * x.itemsize
    for i in range(n):
        order[i] = (key_at(x, i) << widen) & ~low | i
    sort(order[:n])
    start = 0
    for end in range(1, n + 1):
        if end < n and order[np.uint64(end)] >> bits == order[np.uint64(start)] >> bits:
            continue
        if end - start > 1:
            run = order[start:end]
            for k in range(len(run)):
                i = min(run[k] & low, n - 1)  # in range even if `order` overlaps `x`
                run[k] = ((key_at(x, i) << widen) & low) << bits | i
            sort(run)
        start = end
    for i in range(n):
        order[i] &= low
    return True
