"""Centres and scales for a least-squares loss. Nothing is clipped.

They serve the arithmetic and change no result, except that a penalty which the library picks is
in the units of `deviation_columns`.
"""

import math

import numpy as np

from fastmom.jit import Array, routine
from fastmom.kernels.linalg import dot, total_of
from fastmom.kernels.matrix import gather, is_full
from fastmom.solvers import status
from fastmom.solvers.design import Design, correlate, rescaled
from fastmom.solvers.standardize import Columns, Response
from fastmom.solvers.weights import relative_weights

# A sum of squares outside this range may have overflowed or lost digits. The column is then
# measured again, in units of 1/RESCALE or RESCALE, where any finite float64 can be squared.
SAFE_SQUARES, RESCALE = 1e280, 2.0**600
# A scale from three rows may be this much too small. Products of four entries then stay in range.
MAX_MISS = 1e30


@routine
def sampled_design(design: Design, centered: bool, rows: Array) -> tuple[Design, bool]:
    """Centre and scale a raw design on up to three rows; and whether they showed every scale.

    A column whose scale they do not show gets an `inv_scale` of 0.
    """
    d = design.Z.n_cols
    center, inv_scale, columns, count = np.zeros(d), np.zeros(d), np.empty(d, np.int64), 0
    for j in range(d):  # a sparse column's typical entry is 0
        columns[count] = j
        count += is_full(design.Z, j)
    sample, shown = np.empty((count, len(rows))), 0
    gather(design.Z, rows, columns[:count], sample)
    for k in range(count):
        a, b, c = sample[k, 0], sample[k, len(rows) // 2], sample[k, -1]
        middle = max(min(a, b), min(max(a, b), c)) if centered else 0.0
        inverse = 1.0 / (abs(a - middle) + abs(b - middle) + abs(c - middle))
        usable = 0.0 < inverse < math.inf
        center[columns[k]], inv_scale[columns[k]] = middle, inverse if usable else 0.0
        shown += usable
    return rescaled(design, center, inv_scale), shown == d


@routine
def _measured(design: Design, center: Array, weights: Array) -> Columns:
    """A raw design at a weighted mean square of 1 about `center`; `weights` have mean 1."""
    n, d = design.Z.n_rows, design.Z.n_cols
    inv_scale, safe, finite = np.ones(d), True, True
    design = rescaled(design, center, inv_scale)
    squares = correlate(design, weights, True)
    for j in range(d):
        if not 1.0 / SAFE_SQUARES < squares[j] < SAFE_SQUARES:
            safe, inv_scale[j] = False, RESCALE if squares[j] < 1.0 else 1.0 / RESCALE
    if not safe:
        squares = correlate(design, weights, True)
    for j in range(d):
        inverse = inv_scale[j] * math.sqrt(n / squares[j])
        inv_scale[j] = inverse if inverse < math.inf else 0.0
        finite &= squares[j] < math.inf
    return Columns(design, weights[:0], status.OK if finite else status.X_NOT_FINITE)


@routine
def plain_columns(design: Design, centered: bool) -> Columns:
    """Check a `sampled_design`, and scale to mean square 1 the columns that it does not serve."""
    n = design.Z.n_rows
    sampled = sampled_design(design, centered, np.arange(min(n, 3)))[0].Z
    columns = _measured(design, sampled.center, np.ones(n))
    inv_scale = columns.design.Z.inv_scale
    for j in range(len(inv_scale)):
        if 0.0 < sampled.inv_scale[j] < MAX_MISS * inv_scale[j]:
            inv_scale[j] = sampled.inv_scale[j]
    return columns


@routine
def deviation_columns(design: Design, centered: bool, sample_weight: Array) -> Columns:
    """Columns of weighted standard deviation 1; of mean square 1 unless `centered`.

    The centre is the heaviest row, within √n deviations of the mean: few digits cancel.
    """
    n = design.Z.n_rows
    weights = relative_weights(sample_weight) if len(sample_weight) else np.ones(n)
    center = sampled_design(design, centered, np.full(1, weights.argmax()))[0].Z.center
    columns = _measured(design, center, weights)
    if centered:
        sums, inv_scale = correlate(columns.design, weights, False), columns.design.Z.inv_scale
        for j in range(len(sums)):
            variance = 1.0 - (sums[j] / n) ** 2
            inv_scale[j] /= math.sqrt(variance) if variance > 0.0 else 1.0
    return columns


@routine
def plain_response(y: Array, centered: bool, sample_weight: Array) -> Response:
    """Scale `y` to a size near 1, with a weighted mean of 0 if `centered`, and check it."""
    n, weights, values = len(y), relative_weights(sample_weight), np.empty(len(y))
    center = y[weights.argmax() if len(weights) else 0] if centered else 0.0
    for i in range(n):  # small enough that their sum cannot overflow
        values[i] = abs(0.5 * y[i] - 0.5 * center) * (1.0 / n)
    scale = (dot(weights, values) if len(weights) else total_of(values)) or 1.0
    for i in range(n):
        values[i] = (0.5 * y[i] - 0.5 * center) / scale * 2.0
    mean = (dot(weights, values) if len(weights) else total_of(values)) / n if centered else 0.0
    for i in range(n):
        values[i] -= mean
    code = status.OK if scale < math.inf else status.Y_NOT_FINITE
    return Response(values, center + mean * scale, scale, code)
