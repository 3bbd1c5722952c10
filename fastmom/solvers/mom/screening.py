"""Rows that steps avoid because of their x alone. Choosing rows by x biases no regression.

A far-out row is so stiff that a step on it pins the fit, whatever its residual. And the game is
not convex: a tight group of bad rows, once fitted, has central scores and stays fitted. So the
opening rounds leave out every unusual row. By the time these come back, the bad ones are wild.
"""

import math

import numpy as np

from fastmom.jit import Array, kernel, routine
from fastmom.kernels.selection import select
from fastmom.solvers.mom.game import wild_factor

USUAL_DEVIATIONS = 4.5  # median deviations: three standard deviations of a Gaussian
USUAL_RATIO = 2.0  # a size within this factor of the median is usual even if most are equal


@kernel
def admit_rows(row_size: Array, n_cols: int, n_blocks: int, eligible: Array) -> None:
    """All rows but those too large for any clean block. Under three blocks nothing is robust."""
    limit = wild_factor(len(row_size), n_blocks) * n_cols if n_blocks > 2 else math.inf
    for i in range(len(eligible)):
        eligible[i] = row_size[i] <= limit


@routine
def opening_rows(row_size: Array, n_cols: int, n_blocks: int) -> Array:
    """Flags for the admitted rows whose size is also neither unusually large nor small."""
    n = len(row_size)
    eligible, logs, scratch = np.empty(n, np.bool_), np.empty(n), np.empty(n)
    admit_rows(row_size, n_cols, n_blocks, eligible)
    if n_blocks <= 2:
        return eligible
    for i in range(n):
        logs[i] = scratch[i] = math.log(1.0 + row_size[i])
    center = select(scratch, n // 2)
    for i in range(n):
        logs[i] = scratch[i] = abs(logs[i] - center)
    reach = max(USUAL_DEVIATIONS * select(scratch, n // 2), math.log(USUAL_RATIO))
    for i in range(n):
        eligible[i] &= logs[i] <= reach
    return eligible
