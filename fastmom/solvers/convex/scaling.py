"""Centres and scales for a least-squares loss. They serve the arithmetic and change no result.

Unlike the robust ones they clip nothing and cost a single pass.
"""

import math

import numpy as np

from fastmom.jit import Array, routine
from fastmom.kernels.linalg import total_of
from fastmom.kernels.matrix import gather, is_full
from fastmom.solvers import status
from fastmom.solvers.design import Design, correlate, rescaled
from fastmom.solvers.standardize import Columns, Response

# A sum of squares outside this range may have overflowed or lost digits. The column is then
# measured again, in units of 1/RESCALE or RESCALE, where any finite float64 can be squared.
SAFE_SQUARES, RESCALE = 1e280, 2.0**600


@routine
def plain_columns(design: Design, centered: bool) -> Columns:
    """Shift each column of a raw design by a typical entry, and scale it to mean square 1."""
    n, d = design.Z.n_rows, design.Z.n_cols
    center, inv_scale, ones = np.zeros(d), np.ones(d), np.ones(n)
    rows, columns, count = np.arange(min(n, 3)), np.empty(d, np.int64), 0
    for j in range(d if centered else 0):  # a sparse column's typical entry is 0
        columns[count] = j
        count += is_full(design.Z, j)
    sample = np.empty((count, len(rows)))
    gather(design.Z, rows, columns[:count], sample)
    for k in range(count):
        a, b, c = sample[k, 0], sample[k, len(rows) // 2], sample[k, -1]
        center[columns[k]] = max(min(a, b), min(max(a, b), c))
    design = rescaled(design, center, inv_scale)
    squares, safe, finite = correlate(design, ones, True), True, True
    for j in range(d):
        if not 1.0 / SAFE_SQUARES < squares[j] < SAFE_SQUARES:
            inv_scale[j], safe = RESCALE if squares[j] < 1.0 else 1.0 / RESCALE, False
    if not safe:
        squares = correlate(design, ones, True)
    for j in range(d):
        inverse = inv_scale[j] * math.sqrt(n / squares[j])
        inv_scale[j] = inverse if inverse < math.inf else 0.0
        finite &= squares[j] < math.inf
    return Columns(design, ones[:0], status.OK if finite else status.X_NOT_FINITE)


@routine
def plain_response(y: Array, centered: bool) -> Response:
    """Scale `y` to a size near 1, with mean 0 if `centered`, and check it."""
    n, center, values = len(y), y[0] if centered else 0.0, np.empty(len(y))
    for i in range(n):  # small enough that their sum cannot overflow
        values[i] = abs(0.5 * y[i] - 0.5 * center) * (1.0 / n)
    scale = total_of(values) or 1.0
    for i in range(n):
        values[i] = (0.5 * y[i] - 0.5 * center) / scale * 2.0
    mean = total_of(values) / n if centered else 0.0
    for i in range(n):
        values[i] -= mean
    code = status.OK if scale < math.inf else status.Y_NOT_FINITE
    return Response(values, center + mean * scale, scale, code)
