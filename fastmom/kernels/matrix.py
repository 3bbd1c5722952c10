"""Passes over one tile of the standardised design Z = (X − center)·inv_scale.

Z is never formed. Only these kernels know how X is stored, and they work in float64 whatever its
type. They are internal: `solvers.design` cuts the tiles and passes matching lengths.
"""

from typing import NamedTuple

import numpy as np

from fastmom.jit import Array, Readers, frozen, kernel, raw_bytes, reducer
from fastmom.kernels.linalg import copy, total_of
from fastmom.kernels.random import GAMMA, scramble

BY_ROW, BY_COLUMN, SPARSE = range(3)
CACHED_ENTRIES = 2**17  # an X this small stays in the second-level cache


class Matrix(NamedTuple):
    """A borrowed X. Its layout and element type are values, so all share one compilation."""

    values: Array  # the raw bytes of each stored entry, which only the `READERS` can read
    indices: Array  # SPARSE (compressed columns, sorted): the row of each value, int32
    indptr: Array  # SPARSE: where each column starts, int64
    layout: int
    n_rows: int
    n_cols: int
    readers: int
    center: Array
    inv_scale: Array  # 0 switches a column off


NO_INDICES, NO_INDPTR = frozen(np.empty(0, np.int32)), frozen(np.empty(0, np.int64))
# Examples of the readers' arguments.
_OUT, _IN, _INDICES, _PANEL = np.empty(0), frozen(np.empty(0)), NO_INDPTR, np.empty((0, 0))
READERS = Readers(Matrix(raw_bytes(_IN), NO_INDICES, NO_INDPTR, 0, 0, 0, 0, _OUT, _OUT))
readers_of = READERS.table


@kernel
def precision_of(Z: Matrix) -> float:
    """The relative rounding of X. Of the types that are read in place, only float32 has 4 bytes."""
    return 2.0**-23 if Z.values.shape[1] == 4 else 2.0**-52


@READERS.add(0, _OUT)
@kernel
def read_stored(values: Array, Z: Matrix, first: int, out: Array) -> None:
    """The stored entries from `first` on, as they are."""
    copy(values[first:], out)


@kernel
def _first_entry(Z: Matrix, j: int, row: int) -> int:
    """Position of the first stored entry of sparse column j at or after `row`."""
    lo, hi = Z.indptr[j], Z.indptr[j + 1]
    if row >= Z.n_rows:
        return hi
    while row > 0 and lo < hi:
        middle = (lo + hi) // 2
        lo, hi = (middle + 1, hi) if Z.indices[middle] < row else (lo, middle)
    return lo


@kernel
def is_sparse(Z: Matrix) -> bool:
    return Z.layout == SPARSE


@kernel
def count_stored(Z: Matrix, j: int) -> int:
    """How many entries of column j of Z can differ from 0."""
    return Z.indptr[j + 1] - Z.indptr[j] if is_sparse(Z) and Z.center[j] == 0.0 else Z.n_rows


@kernel
def gather_stored(Z: Matrix, j: int, values: Array, rows: Array) -> None:
    """Those entries and their rows, if they are not the whole column."""
    read_stored(Z, Z.indptr[j], values)
    indices = Z.indices[Z.indptr[j] :]
    for e in range(len(values)):
        values[e], rows[e] = values[e] * Z.inv_scale[j], indices[e]


@kernel
def is_full(Z: Matrix, j: int) -> bool:
    """Whether every entry of column j is stored."""
    return Z.layout != SPARSE or Z.indptr[j + 1] - Z.indptr[j] == Z.n_rows


@kernel
def stored_shift(Z: Matrix, j: int) -> float:
    """What to subtract from the stored entries of column j; any rest of its centre is implicit.

    Only a full column can lie so far from 0 that an implicit centre would lose digits.
    """
    return Z.center[j] if is_full(Z, j) else 0.0


@kernel
def _next_used(v: Array, i: int, end: int) -> tuple[float, int]:
    """The first non-zero of v[i:end] and its index; or 0 and the last index."""
    while i < end:
        if v[i] != 0.0:
            return v[i], i
        i += 1
    return 0.0, end - 1


@READERS.add(_IN, 0, 0, _OUT, _OUT)
@reducer
def correlate_tile(
    values: Array, Z: Matrix, v: Array, top: int, left: int, sums: Array, squares: Array
) -> None:
    """sums[j] = Σᵢ v[i]·Z[top + i, left + j]; `squares`, unless it is empty, with Z squared.

    Dense lines from distant places are read at once: one stream does not use the memory's speed.
    """
    if Z.layout == BY_ROW:
        _correlate_rows(values[top * Z.n_cols + left :], Z, v, left, sums, squares)
    elif Z.layout == BY_COLUMN:
        n, half = Z.n_rows, (len(sums) + 1) // 2
        for j in range(half):
            k = min(j + half, len(sums) - 1)
            x, w = values[(left + j) * n + top :], values[(left + k) * n + top :]
            c, s, b, t = (
                Z.center[left + j],
                Z.inv_scale[left + j],
                Z.center[left + k],
                Z.inv_scale[left + k],
            )
            first = second = 0.0
            for i in range(len(v)):
                first, second = first + v[i] * ((x[i] - c) * s), second + v[i] * ((w[i] - b) * t)
            sums[j], sums[k], first, second = first, second, 0.0, 0.0
            if len(squares):
                for i in range(len(v)):
                    p, q = (x[i] - c) * s, (w[i] - b) * t
                    first, second = first + v[i] * p * p, second + v[i] * q * q
                squares[j], squares[k] = first, second
    else:
        v_sum = total_of(v)
        for j in range(len(sums)):
            k, first, second = left + j, 0.0, 0.0
            shift, scale = stored_shift(Z, k), Z.inv_scale[k]
            for e in range(_first_entry(Z, k, top), _first_entry(Z, k, top + len(v))):
                p = (values[np.uint64(e)] - shift) * scale
                term = v[np.uint64(Z.indices[np.uint64(e)] - top)] * p
                first, second = first + term, second + term * p
            zero = (shift - Z.center[k]) * scale
            sums[j] = first + v_sum * zero
            if len(squares):
                squares[j] = second + zero * (first + sums[j])


@reducer
def _correlate_rows(
    tile: Array, Z: Matrix, v: Array, left: int, sums: Array, squares: Array
) -> None:
    d, height, quarter = Z.n_cols, len(v), (len(v) + 3) // 4
    center, inv_scale = Z.center[left:], Z.inv_scale[left:]
    e0, e1, e2 = quarter, min(2 * quarter, height), min(3 * quarter, height)
    i0, i1, i2, i3 = -1, e0 - 1, e1 - 1, e2 - 1
    sums[:], squares[:] = 0.0, 0.0
    while True:
        (a0, i0), (a1, i1) = _next_used(v, i0 + 1, e0), _next_used(v, i1 + 1, e1)
        (a2, i2), (a3, i3) = _next_used(v, i2 + 1, e2), _next_used(v, i3 + 1, height)
        if not (a0 or a1 or a2 or a3):
            break
        x0, x1, x2, x3 = tile[i0 * d :], tile[i1 * d :], tile[i2 * d :], tile[i3 * d :]
        for j in range(len(sums)):
            c, s = center[j], inv_scale[j]
            p, q, r, t = (x0[j] - c) * s, (x1[j] - c) * s, (x2[j] - c) * s, (x3[j] - c) * s
            sums[j] += a0 * p + a1 * q + a2 * r + a3 * t
        for j in range(len(squares)):
            c, s = center[j], inv_scale[j]
            p, q, r, t = (x0[j] - c) * s, (x1[j] - c) * s, (x2[j] - c) * s, (x3[j] - c) * s
            squares[j] += a0 * p * p + a1 * q * q + a2 * r * r + a3 * t * t


@kernel
def _combine_scattered(
    values: Array, Z: Matrix, columns: Array, coef: Array, top: int, quad: float, out: Array
) -> None:
    """`combine_tile` on a few columns of a row-major X. Vector gathers would be slower."""
    d, last, lin = Z.n_cols, len(out) - 1, 1.0 - quad
    quarter = (len(out) + 3) // 4
    for i in range(quarter):
        i1, i2, i3 = min(i + quarter, last), min(i + 2 * quarter, last), min(i + 3 * quarter, last)
        x0, x1 = values[(top + i) * d :], values[(top + i1) * d :]
        x2, x3 = values[(top + i2) * d :], values[(top + i3) * d :]
        s0 = s1 = s2 = s3 = 0.0
        for k in range(len(columns)):
            j = np.uint64(columns[k])
            c, s, a, b = Z.center[j], Z.inv_scale[j], coef[k] * lin, coef[k] * quad
            p, q, r, t = (x0[j] - c) * s, (x1[j] - c) * s, (x2[j] - c) * s, (x3[j] - c) * s
            s0, s1 = s0 + p * (a + b * p), s1 + q * (a + b * q)
            s2, s3 = s2 + r * (a + b * r), s3 + t * (a + b * t)
        out[i], out[i1], out[i2], out[i3] = s0, s1, s2, s3


@READERS.add(_INDICES, _IN, 0, False, _OUT)
@reducer
def combine_tile(
    values: Array, Z: Matrix, columns: Array, coef: Array, top: int, squared: bool, out: Array
) -> None:
    """out[i] = Σₖ coef[k]·Z[top + i, columns[k]], or with Z squared; `columns` ascend."""
    n, d, height = Z.n_rows, Z.n_cols, len(out)
    center, inv_scale, quad = Z.center, Z.inv_scale, 1.0 * squared
    lin = 1.0 - quad
    if Z.layout == BY_ROW and len(columns) < d:
        _combine_scattered(values, Z, columns, coef, top, quad, out)
    elif Z.layout == BY_ROW:
        half = (height + 1) // 2
        for i in range(half):
            k = min(i + half, height - 1)
            x, w = values[(top + i) * d :], values[(top + k) * d :]
            first = second = 0.0
            for j in range(d):
                p, q = (x[j] - center[j]) * inv_scale[j], (w[j] - center[j]) * inv_scale[j]
                first += coef[j] * p * (lin + quad * p)
                second += coef[j] * q * (lin + quad * q)
            out[i], out[k] = first, second
    else:
        base = 0.0
        out[:] = 0.0
        for k in range(len(columns)):
            j, a, b = columns[k], coef[k] * lin, coef[k] * quad
            shift, s = stored_shift(Z, j), inv_scale[j]
            if Z.layout == BY_COLUMN:
                x = values[j * n + top :]
                for i in range(height):
                    p = (x[i] - shift) * s
                    out[i] += p * (a + b * p)
                continue
            zero = (shift - center[j]) * s
            base += zero * (a + b * zero)
            for e in range(_first_entry(Z, j, top), _first_entry(Z, j, top + height)):
                p = (values[np.uint64(e)] - shift) * s
                out[np.uint64(Z.indices[np.uint64(e)] - top)] += p * (a + b * (p + 2.0 * zero))
        for i in range(height if base else 0):
            out[i] += base


@READERS.add(_INDICES, _INDICES, _PANEL)
@kernel
def gather(values: Array, Z: Matrix, rows: Array, columns: Array, out: Array) -> None:
    """out[k, i] = Z[rows[i], columns[k]], for strictly ascending `rows`."""
    height = len(rows)
    if Z.layout == SPARSE:
        for k in range(len(columns) if height else 0):
            j, line, i = columns[k], out[k], 0
            line[:height] = -Z.center[j] * Z.inv_scale[j]
            for e in range(_first_entry(Z, j, rows[0]), _first_entry(Z, j, rows[-1] + 1)):
                while rows[i] < Z.indices[e]:
                    i += 1
                if rows[i] == Z.indices[e]:
                    line[i] = (values[e] - Z.center[j]) * Z.inv_scale[j]
        return
    if Z.layout == BY_COLUMN:
        stretch = height > 0 and rows[-1] - rows[0] == height - 1
        for k in range(len(columns)):
            j, line = columns[k], out[k]
            x, c, s = (
                values[j * Z.n_rows + (rows[0] if stretch else 0) :],
                Z.center[j],
                Z.inv_scale[j],
            )
            for i in range(height if stretch else 0):
                line[i] = (x[i] - c) * s
            for i in range(0 if stretch else height):
                line[i] = (x[np.uint64(rows[i])] - c) * s
        return
    d, last, quarter = Z.n_cols, max(height - 1, 0), (height + 3) // 4
    for i in range(quarter):  # four streams, as in `correlate_tile`; the last may repeat a row
        i1, i2, i3 = min(i + quarter, last), min(i + 2 * quarter, last), min(i + 3 * quarter, last)
        x0, x1 = values[rows[i] * d :], values[rows[i1] * d :]
        x2, x3 = values[rows[i2] * d :], values[rows[i3] * d :]
        for k in range(len(columns)):
            j, line = np.uint64(columns[k]), out[k]
            c, s = Z.center[j], Z.inv_scale[j]
            p, q, r, t = (x0[j] - c) * s, (x1[j] - c) * s, (x2[j] - c) * s, (x3[j] - c) * s
            line[i], line[i1], line[i2], line[i3] = p, q, r, t


@kernel
def _entry_hash(value: float, j: int) -> np.uint64:
    bits = np.float64(value).view(np.uint64)
    return scramble(bits + np.uint64(j + 1) * GAMMA) if value != 0.0 else np.uint64(0)


@READERS.add(0, 0, np.empty(0, np.uint64))
@kernel
def hash_rows(values: Array, Z: Matrix, left: int, right: int, keys: Array) -> None:
    """Add to each row's key a hash of its X[:, left:right], which the layout does not change."""
    n, d = Z.n_rows, Z.n_cols
    for i in range(n if Z.layout == BY_ROW else 0):
        x, key = values[i * d + left :], keys[i]
        for k in range(right - left):
            key += _entry_hash(x[k], left + k)
        keys[i] = key
    for j in range(left, left if Z.layout == BY_ROW else right):
        if Z.layout == SPARSE:
            for e in range(Z.indptr[j], Z.indptr[j + 1]):
                keys[Z.indices[e]] += _entry_hash(values[e], j)
        else:
            x = values[j * n :]
            for i in range(n):
                keys[i] += _entry_hash(x[i], j)


@READERS.add(_INDICES, np.empty((0, 0), np.uint8))
@kernel
def copy_entries(values: Array, Z: Matrix, picks: Array, out: Array) -> None:
    """Into raw bytes: the rows `picks` of a dense X, or the stored entries `picks` of a sparse."""
    width = 1 if Z.layout == SPARSE else Z.n_cols
    row_step, column_step = (width, 1) if Z.layout == BY_ROW else (1, Z.n_rows)
    for k in range(len(picks)):
        row, line = values[picks[k] * row_step :], out[k * width :]
        for j in range(width):
            line[j] = row[np.uint64(j * column_step)]


@kernel
def clip_stored(Z: Matrix, limit: float, values: Array) -> None:
    """Clip a copy of the stored entries to where their standardised values are within `limit`."""
    j = 0
    for e in range(len(values)):
        if Z.layout == SPARSE:
            while e >= Z.indptr[j + 1]:
                j += 1
        else:
            j = e % Z.n_cols if Z.layout == BY_ROW else e // Z.n_rows
        reach = limit / Z.inv_scale[j] if Z.inv_scale[j] > 0.0 else 0.0
        values[e] = min(max(values[e], Z.center[j] - reach), Z.center[j] + reach)
