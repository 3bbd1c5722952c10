"""Sets of rows or columns, as loops: NumPy's own functions take far longer to compile."""

import numpy as np

from fastmom.jit import Array, kernel, routine
from fastmom.kernels.random import spread_sample


@kernel
def count_nonzero(values: Array) -> int:
    count = 0
    for j in range(len(values)):
        count += values[j] != 0
    return count


@routine
def support_of(values: Array) -> Array:
    """The ascending indices of the non-zeros."""
    support, count = np.empty(len(values), np.int64), 0
    for j in range(len(values)):
        support[count] = j
        count += values[j] != 0
    return support[:count]


@routine
def picked(values: Array, rows: Array) -> Array:
    """`values[rows]`; but an empty array, which stands for "not given", stays empty."""
    out = np.empty(len(rows) if len(values) else 0, values.dtype)
    for k in range(len(out)):
        out[k] = values[rows[k]]
    return out


@routine
def sample_of(n: int, size: int, seed: int) -> Array:
    """Up to `size` ascending random indices below n."""
    rows = np.empty(min(n, size), np.int64)
    spread_sample(np.full(1, seed, np.uint64), n, rows)
    return rows
