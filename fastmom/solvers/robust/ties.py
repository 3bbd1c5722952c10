"""Tied responses and copied rows, which would pass for evidence that they are not.

- A response that many rows share says nothing about the noise: it fits a constant exactly.
- A discrete response cannot resolve noise that is much finer than its steps.
- Copies of a row are one observation, however often they appear.
"""

import math
from typing import NamedTuple

import numpy as np

from fastmom.jit import Array, kernel, routine
from fastmom.kernels.random import scramble
from fastmom.solvers.design import Design, combine

# A tie this common is the majority of a half sample, which is all that a robust scale looks at.
MODE_SHARE = 0.25
MIN_OTHERS = 3  # fewer rows than this give neither a scale nor a step
# A value that this share of the rows takes is common.
STEP_SHARE = 0.05
# The response is continuous if nearly every distinct row has a response of its own.
CONTINUOUS_SHARE = 0.9
MIN_DISTINCT = 10
# A row with over this many times the usual number of copies, plus one, is a point mass.
# A bootstrap sample gives a row that many (nine) once in a million.
POINT_MASS_RATIO = 4.0
SAMPLE = 4096  # rows that are searched for a tie before all of them are


class Ties(NamedTuple):
    """What the ties mean for each row."""

    informative: Array  # rows that count towards the noise scale
    eligible: Array  # rows that may enter a fit
    copies: float  # how many copies a row has on average
    mode: float  # the commonest response
    mode_share: float
    step: float  # the least gap between common values; 0 unless y is discrete


@kernel
def _count(keys: Array, table: Array, counts: Array) -> int:
    """counts[i] = how often keys[i] occurs; returns the number of distinct keys."""
    table[:] = -1
    mask, distinct = np.uint64(len(table) - 1), 0
    for second_pass in (False, True):
        for i in range(len(keys)):
            slot = scramble(keys[i]) & mask
            while table[slot] >= 0 and keys[table[slot]] != keys[i]:
                slot = (slot + np.uint64(1)) & mask
            if second_pass:
                counts[i] = counts[table[slot]]
            elif table[slot] < 0:
                table[slot], counts[i], distinct = i, 1, distinct + 1
            else:
                counts[table[slot]] += 1
    return distinct


@routine
def _multiplicities(keys: Array) -> tuple[Array, int]:
    size = 2
    while size < 2 * len(keys):
        size *= 2
    counts = np.empty(len(keys), np.int32)
    return counts, _count(keys, np.empty(size, np.int32), counts)


@routine
def _row_keys(design: Design, keys: Array) -> None:
    """Mix a projection of each row into `keys`, rounded to float32 so that copies agree."""
    d, projection = design.Z.n_cols, np.empty(len(keys))
    direction, rounded = np.empty(d), np.empty(len(keys), np.float32)
    for j in range(d):
        direction[j] = scramble(np.uint64(j + 1)) / 2.0**64
    combine(design, np.arange(d), direction, False, projection)
    bits = rounded.view(np.uint32)
    for i in range(len(keys)):
        rounded[i] = projection[i]
        keys[i] = scramble(keys[i]) + bits[i]


@routine
def _step(y: Array, counts: Array) -> float:
    """The least gap between two common values, if most of y takes such values; else 0."""
    values, n_values, n_common, step = np.empty(int(1 / STEP_SHARE) + 1), 0, 0, math.inf
    for i in range(len(y)):
        if counts[i] >= max(MIN_OTHERS, STEP_SHARE * len(y)):
            n_common, nearest = n_common + 1, math.inf
            for value in values[:n_values]:
                nearest = min(nearest, abs(y[i] - value))
            if nearest > 0.0:
                values[n_values], n_values, step = y[i], n_values + 1, min(step, nearest)
    return step if 2 * n_common > len(y) and step < math.inf else 0.0


@routine
def find_ties(design: Design, y: Array) -> Ties:
    n = len(y)
    informative, eligible = np.ones(n, np.bool_), np.ones(n, np.bool_)
    counts, distinct, keys = np.empty(0, np.int32), 0, np.empty(0, np.uint64)
    for size in (min(n, SAMPLE), n):
        if size > len(keys):
            values = np.empty(size)
            for i in range(size):
                values[i] = y[i * n // size] + 0.0  # −0 and 0 are one key
            keys = values.view(np.uint64)
            counts, distinct = _multiplicities(keys)
        if distinct == size:
            return Ties(informative, eligible, 1.0, y[0], 1.0 / n, 0.0)
    mode = counts.argmax()
    share, step = counts[mode] / n, _step(y, counts)
    dominant = share >= MODE_SHARE and n - counts[mode] >= MIN_OTHERS
    for i in range(n):
        informative[i] = not (dominant and y[i] == y[mode])

    _row_keys(design, keys)
    counts, distinct_rows = _multiplicities(keys)
    if distinct < max(MIN_DISTINCT, CONTINUOUS_SHARE * distinct_rows):
        return Ties(informative, eligible, 1.0, y[mode], share, step)
    limit, kept, copies = POINT_MASS_RATIO * n / distinct_rows + 2.0, 0, 0.0
    for i in range(n):
        kept += counts[i] <= limit
    if 2 * kept <= n:  # the point masses are the data
        limit, kept = n, n
    for i in range(n):
        eligible[i] = counts[i] <= limit
        copies += counts[i] * eligible[i]
    return Ties(informative, eligible, copies / kept, y[mode], share, 0.0)
