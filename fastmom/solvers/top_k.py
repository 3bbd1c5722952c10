"""The choice of the columns that a solver works on."""

import math

import numpy as np

from fastmom.jit import Array, routine
from fastmom.kernels.selection import select


@routine
def top_k(scores: Array, count: int, forced: Array, max_ties: int) -> Array:
    """The `forced` columns and the `count` others that score highest, in ascending order.

    Of those that tie at the cutoff, it takes the first `max_ties`, so the total can differ from
    `count`. A score of −inf or NaN is never enough.
    """
    is_forced, candidates, size = np.zeros(len(scores), np.bool_), np.empty(len(scores)), 0
    for j in forced:
        is_forced[j] = True
    for j in range(len(scores)):
        candidates[size] = scores[j]
        size += scores[j] > -math.inf and not is_forced[j]
    cutoff = select(candidates[:size], size - count) if 0 < count < size else -math.inf
    columns, size = np.empty(len(scores), np.int64), 0
    for j in range(len(scores)):
        tied = scores[j] == cutoff and cutoff > -math.inf and max_ties > 0 and not is_forced[j]
        columns[size], max_ties = j, max_ties - tied
        size += is_forced[j] or (count > 0 and (tied or scores[j] > cutoff))
    return columns[:size]
