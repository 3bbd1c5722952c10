"""Robust centres and scales, which make every choice of the library independent of units."""

import math
from typing import NamedTuple

import numpy as np

from fastmom.jit import Array, frozen, kernel, linked, raw_bytes, reducer, routine
from fastmom.jit.records import replaced
from fastmom.kernels.matrix import (
    Matrix,
    clip_stored,
    count_stored,
    gather,
    gather_stored,
    is_sparse,
    read_stored,
    readers_of,
)
from fastmom.kernels.selection import largest, select
from fastmom.kernels.sorting import sort
from fastmom.solvers import status
from fastmom.solvers.design import Design, combine, rescaled
from fastmom.solvers.indices import picked, sample_of

# Standardised values are clipped here: still outliers, but their squares can be summed.
LIMIT = 1e60
GAUSSIAN_MAD = 0.6745  # the median of |N(0, 1)|
# In median deviations: four standard deviations of a Gaussian, which lose 0.1% of its variance.
REACH = 4 / GAUSSIAN_MAD
# A scale from 256 rows is within 5% of the column's; larger samples are taken where they are cheap.
MIN_SAMPLE, MAX_SAMPLE, SAMPLE_SHARE = 256, 2048, 16
MIN_VALUES = 16  # fewer give no scale worth having
COLUMN_BATCH = 16  # two cache lines of a row-major X


class Columns(NamedTuple):
    """A standardised design. It depends on X and the seed alone, so responses can share it."""

    design: Design
    row_size: Array  # Σⱼ Z²ᵢⱼ, but with the ones of a rare dummy counted as ordinary values
    status: int


class Response(NamedTuple):
    """A standardised response: y = center + scale·values."""

    values: Array
    center: float
    scale: float
    status: int


@reducer
def _moments(x: Array, center: float, reach: float, unit: float) -> tuple[float, float, float]:
    """The count, sum and sum of squares of the deviations within `reach`, in `unit`s."""
    kept, total, squares = 0.0, 0.0, 0.0
    for i in range(len(x)):
        near = abs(x[i] - center) <= reach
        deviation = (x[i] - center) / unit if near else 0.0
        kept, total, squares = kept + near, total + deviation, squares + deviation * deviation
    return kept, total, squares


@kernel
def _concentration(x: Array, scratch: Array) -> float:
    """The shortest span of half of the distinct values of `x` (reordered), over that of a quarter.

    It is about 2 for any usual law, and has no bound where values pile up along a tiny tail.
    """
    sort(x)
    m = 0
    for value in x:
        if m == 0 or value != scratch[m - 1]:
            scratch[m], m = value, m + 1
    half = quarter = math.inf
    for i in range(m - m // 4 if m >= MIN_VALUES else 0):
        quarter = min(quarter, scratch[i + m // 4] - scratch[i])
        half = min(half, scratch[i + m // 2] - scratch[i]) if i + m // 2 < m else half
    return half / quarter if m >= MIN_VALUES else 0.0


@linked
@kernel
def summarize(x: Array, n_zeros: int, centered: bool, scratch: Array) -> tuple[float, float, float]:
    """Centre, scale and step of `x` (reordered), with `n_zeros` more zeros; under half, or none.

    The centre is the median. The step is the median of the non-zero deviations from it, so a
    dummy has one although its MAD is 0. The scale is the standard deviation within REACH steps.
    In a bump or a decay the median deviation lies in a tail that is all but 0. The reach then
    grows with the tail's steepness, so that it takes in the values that matter.
    """
    center = select(x, len(x) // 2) if centered and n_zeros == 0 else 0.0
    count = 0
    for value in x:
        scratch[count] = abs(value - center)
        count += value != center
    if count == 0:
        return center, 0.0, 0.0
    step = select(scratch[:count], (count - 1) // 2)
    reach = REACH * step
    if largest(scratch[:count]) > REACH * reach:
        reach *= max(_concentration(x, scratch) / 4.0, 1.0) ** 4
        for value in x:
            step = max(step, abs(value - center) / REACH if abs(value - center) <= reach else 0.0)
    kept, total, squares = _moments(x, center, reach, step)
    kept += n_zeros
    mean = total / kept if centered else 0.0
    return center, step * math.sqrt(squares / kept - mean * mean), step


@routine
def _sample_rows(n: int, seed: int) -> Array:
    return sample_of(n, max(MIN_SAMPLE, min(MAX_SAMPLE, n // SAMPLE_SHARE)), seed)


@routine
def _thin_column(X: Matrix, j: int, center: float, out: Array) -> tuple[int, int]:
    """Fill `out` with the first non-zero deviations of column j; count them, and the rows read."""
    count = 0
    if is_sparse(X) and center == 0.0:
        values, where = np.empty(count_stored(X, j)), np.empty(count_stored(X, j), np.uint32)
        gather_stored(X, j, values, where)
        for e in range(len(values)):
            out[count] = values[e]
            count += out[count] != 0.0
            if count == len(out):
                return count, where[e] + 1
        return count, X.n_rows
    line, column = np.empty((1, MAX_SAMPLE)), np.full(1, j)
    for top in range(0, X.n_rows, MAX_SAMPLE):
        rows = np.arange(top, min(top + MAX_SAMPLE, X.n_rows))
        gather(X, rows, column, line)
        for i in range(len(rows)):
            out[count] = line[0, i] - center
            count += out[count] != 0.0
            if count == len(out):
                return count, top + i + 1
    return count, X.n_rows


@routine
def summarize_columns(design: Design, centered: bool, seed: int) -> Array:
    """Centre, scale and step of each column of an unstandardised design, as three rows.

    They do not depend on the layout. Where the sample shows too few values off the centre, the
    column itself is searched for them.
    """
    X = design.Z
    rows, out = _sample_rows(X.n_rows, seed), np.zeros((3, X.n_cols))
    panel, scratch = np.empty((COLUMN_BATCH, len(rows))), np.empty(len(rows))
    columns, sampled = np.arange(X.n_cols), len(rows) < X.n_rows
    for j in range(X.n_cols):
        if design.stop[0]:
            break
        line, center, shown = panel[j % COLUMN_BATCH], 0.0, 0
        stored = count_stored(X, j)
        if stored * len(rows) > 2 * X.n_rows or not sampled:  # else it would show next to none
            if is_sparse(X) or j % COLUMN_BATCH == 0:
                batch = 1 if is_sparse(X) else COLUMN_BATCH
                gather(X, rows, columns[j : j + batch], panel[j % COLUMN_BATCH :])
            center, out[1, j], out[2, j] = summarize(line, 0, centered, scratch)
            for value in line:
                shown += value != center
        if sampled and shown < MIN_VALUES:
            count, n_read = _thin_column(X, j, center, line[:MIN_SAMPLE])
            n_zeros = max(n_read - count, count, 1)
            _, out[1, j], out[2, j] = summarize(line[:count], n_zeros, centered, scratch)
        out[0, j] = center
    return out


@routine
def _clipped(design: Design) -> tuple[Design, bool]:
    """A copy with standardised values within LIMIT, and whether X was finite."""
    Z, chunk = design.Z, np.empty(MAX_SAMPLE)
    for first in range(0, len(Z.values), MAX_SAMPLE):
        read_stored(Z, first, chunk[: len(Z.values) - first])
        for value in chunk[: len(Z.values) - first]:
            if not math.isfinite(value):
                return design, False
    values = np.empty(len(Z.values))
    read_stored(Z, 0, values)
    clip_stored(Z, LIMIT, values)
    Z = replaced(replaced(Z, "values", raw_bytes(values)), "readers", readers_of(frozen(values)))
    return replaced(design, "Z", Z), True


@kernel
def _reciprocal(scale: float) -> float:
    """1/scale, or 0 to switch off a column that is constant or out of range."""
    return 1.0 / scale if 1.0 / scale < math.inf else 0.0


@linked
@routine
def standardize_columns(design: Design, centered: bool, seed: int) -> Columns:
    """Standardise a raw design from a sample of its rows, and check it in one full pass."""
    return standardize_by(design, summarize_columns(design, centered, seed))


@routine
def standardize_by(design: Design, summary: Array) -> Columns:
    """Standardise a raw design by the `summary` of any rows, and check it."""
    n, d, summary = design.Z.n_rows, design.Z.n_cols, summary.copy()
    center, inv_scale, size_factor = summary[0], summary[1], summary[2]
    for j in range(d):
        scale, step = inv_scale[j], size_factor[j]
        inv_scale[j] = _reciprocal(scale)
        size_factor[j] = (scale / step if step > scale else 1) ** 2
    design, row_size = rescaled(design, center, inv_scale), np.empty(n)
    combine(design, np.arange(d), size_factor, True, row_size)
    tame, finite = True, True
    for i in range(n):
        if not row_size[i] < LIMIT * LIMIT:
            tame, row_size[i] = False, LIMIT * LIMIT
    if not tame:
        design, finite = _clipped(design)
    return Columns(design, row_size, status.OK if finite else status.X_NOT_FINITE)


@linked
@routine
def standardize_response(y: Array, centered: bool, seed: int) -> Response:
    """Standardise a read-only float64 `y` like a column, and check it."""
    sample, values = picked(y, _sample_rows(len(y), seed)), np.empty(len(y))
    center, scale, _ = summarize(sample, 0, centered, values)
    finite, widest = True, 0.0
    for value in y:
        finite &= math.isfinite(value)
        widest = max(widest, abs(0.5 * value - 0.5 * center))
    if not 0.0 < scale < math.inf:
        scale = widest if widest > 0.0 else 1.0
    for i in range(len(y)):
        values[i] = min(max((y[i] - center) / scale, -LIMIT), LIMIT)
    return Response(values, center, scale, status.OK if finite else status.Y_NOT_FINITE)
