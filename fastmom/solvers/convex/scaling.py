"""Centres and scales for a least-squares loss.

The plain ones serve the arithmetic and change no result: they clip nothing, and cost at most a
pass. `penalty_columns` are the units of a penalty that the library picks.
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
# A robust scale is from a sample, and so within about this factor of a Gaussian column's own.
SCALE_SLACK = 1.1


@routine
def sampled_design(design: Design, centered: bool) -> tuple[Design, bool]:
    """Centre and scale a raw design on its first three rows; and whether they showed every scale.

    A column whose scale they do not show gets an `inv_scale` of 0.
    """
    n, d = design.Z.n_rows, design.Z.n_cols
    center, inv_scale, columns, count = np.zeros(d), np.zeros(d), np.empty(d, np.int64), 0
    for j in range(d):  # a sparse column's typical entry is 0
        columns[count] = j
        count += is_full(design.Z, j)
    sample, shown = np.empty((count, min(n, 3))), 0
    gather(design.Z, np.arange(min(n, 3)), columns[:count], sample)
    for k in range(count):
        a, b, c = sample[k, 0], sample[k, min(n, 3) // 2], sample[k, -1]
        middle = max(min(a, b), min(max(a, b), c)) if centered else 0.0
        inverse = 1.0 / (abs(a - middle) + abs(b - middle) + abs(c - middle))
        usable = 0.0 < inverse < math.inf
        center[columns[k]], inv_scale[columns[k]] = middle, inverse if usable else 0.0
        shown += usable
    return rescaled(design, center, inv_scale), shown == d


@routine
def plain_columns(design: Design, centered: bool) -> Columns:
    """Check a `sampled_design`, and scale to mean square 1 the columns that it does not serve."""
    design, _ = sampled_design(design, centered)
    n, d, inv_scale = design.Z.n_rows, design.Z.n_cols, design.Z.inv_scale
    ones, unknown = np.ones(n), np.empty(d, np.bool_)
    for j in range(d):
        unknown[j], inv_scale[j] = inv_scale[j] == 0.0, inv_scale[j] or 1.0
    squares, safe, finite = correlate(design, ones, True), True, True
    for j in range(d):
        if not 1.0 / SAFE_SQUARES < squares[j] < SAFE_SQUARES:
            inv_scale[j] = RESCALE if squares[j] < 1.0 else 1.0 / RESCALE
            safe, unknown[j] = False, True
    if not safe:
        squares = correlate(design, ones, True)
    for j in range(d):
        inverse = inv_scale[j] * (math.sqrt(n / squares[j]) if unknown[j] else 1.0)
        inv_scale[j] = inverse if inverse < math.inf else 0.0
        finite &= squares[j] < math.inf
    return Columns(design, ones[:0], status.OK if finite else status.X_NOT_FINITE)


@routine
def penalty_columns(robust: Columns) -> Columns:
    """Robust scales, raised towards the root mean square where a column has heavy tails.

    Least squares feels the whole column: under a smaller scale, noise alone would select it.
    """
    Z = robust.design.Z
    inv_scale = correlate(robust.design, np.ones(Z.n_rows), True)
    for j in range(Z.n_cols):
        inv_scale[j] = Z.inv_scale[j] / max(math.sqrt(inv_scale[j] / Z.n_rows) / SCALE_SLACK, 1.0)
    return Columns(rescaled(robust.design, Z.center, inv_scale), robust.row_size, robust.status)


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
