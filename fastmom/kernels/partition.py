"""One round of quickselect or quicksort, on the keys of `lanes.py`."""

import numpy as np

from fastmom.jit import Array, kernel
from fastmom.kernels.lanes import (
    LANES,
    SAMPLE,
    SHORT,
    STACK_LENGTH,
    copy_lanes,
    key_at,
    sort_sample,
    split_lanes,
    stack_buffer,
)

HALVE = -1
_HELD = STACK_LENGTH - LANES


@kernel
def choose_bound(x: Array, lo: int, hi: int, rank: int, floor: int, ceiling: int) -> int:
    """A key in [floor, ceiling) at which to split x[lo:hi], whose keys are in [floor, ceiling].

    It is the key of the given rank in a sample of `SAMPLE` elements, or a median of three in a
    short range. Ties go left until they become the ceiling, and then right, where they end up
    alone. With `rank` equal to `HALVE`, it is the midpoint: no input can take more such rounds
    than a key has bits.
    """
    if rank == HALVE:
        return (floor >> 1) + (ceiling >> 1)
    if hi - lo <= 2 * SHORT:  # a sample would cost as much as the round that it might save
        a, b, c = key_at(x, lo + LANES), key_at(x, (lo + hi) >> 1), key_at(x, hi - LANES)
        return min(max(min(a, b), min(max(a, b), c)), ceiling - 1)
    sample = stack_buffer(x)
    for j in range(SAMPLE):
        # Uneven offsets within the stretches, in 256ths, keep clear of periods in the data.
        place = 256 * j + (157 * j * j + 128) % 256
        sample[j] = x[np.uint64(lo + place * (hi - lo) // (256 * SAMPLE))]
    sort_sample(sample, 0, SAMPLE)
    return min(key_at(sample, rank), ceiling - 1)


@kernel
def partition(x: Array, lo: int, hi: int, bound: int) -> int:
    """Move the keys up to `bound` to the front of x[lo:hi], and return where they end.

    The range holds at least one vector. Its head is set aside, which opens gaps to write into at
    both ends. Reading next to the narrower gap leaves room in the wider one for all that is read.
    """
    held, ragged = stack_buffer(x), (hi - lo) & (LANES - 1)
    whole = min(hi - lo - ragged, _HELD)
    for at in range(0, whole, LANES):
        copy_lanes(x, lo + at, held, at)
    last = whole + ragged - LANES
    copy_lanes(x, lo + last, held, last)
    first, end = lo + whole + ragged, hi  # not yet read
    while first < end:
        size, forward = min(end - first, _HELD // 2), first - lo <= hi - end
        at, step = (first, LANES) if forward else (end - LANES, -LANES)
        first, end = first + size * forward, end - size * (not forward)
        for _ in range(size // LANES):
            low = split_lanes(x, at, 0, bound, x, lo, hi)
            lo, hi, at = lo + low, hi - LANES + low, at + step
    low = split_lanes(held, last, LANES - ragged, bound, x, lo, hi)
    lo, hi = lo + low, hi - ragged + low
    for at in range(0, whole, LANES):
        low = split_lanes(held, at, 0, bound, x, lo, hi)
        lo, hi = lo + low, hi - LANES + low
    return lo
