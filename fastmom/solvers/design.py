"""Whole passes over the design matrix, cut into tiles that threads can share.

The tiles depend on the shape alone and partial sums are added in order, so the thread count
never changes a bit.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import prange

from fastmom.jit import Array, frozen, kernel, routine, signed, threaded
from fastmom.kernels.linalg import add_products, axpy
from fastmom.kernels.matrix import (
    BY_COLUMN,
    BY_ROW,
    SPARSE,
    Matrix,
    combine_tile,
    correlate_tile,
    gather,
)
from fastmom.kernels.products import add_lines

MAX_BANDS = 16  # bounds the memory of partial sums
BAND_ROWS = 4096  # rows that make a task worth handing to a thread
STRIP_COLUMNS = 4096  # long enough to stream, while its sums stay in the second-level cache
PANEL_ROWS = 256  # rows gathered at a time for a Gram matrix


# The first six fields of a `Matrix`. A plain tuple is the cheapest thing to pass from Python.
Source = tuple[Array, Array, Array, int, int, int]


class Design(NamedTuple):
    """The design matrix, with the means to work on it."""

    Z: Matrix
    threads: int | None  # see `jit.threaded`
    stop: Array  # long loops give up once stop[0] is set


@routine
def dense_source(values: Array, by_row: bool, n_rows: int, n_cols: int) -> Source:
    """Borrow a flat dense array."""
    indices, indptr = frozen(np.empty(0, np.int32)), frozen(np.empty(0, np.int64))
    return frozen(values), indices, indptr, BY_ROW if by_row else BY_COLUMN, n_rows, n_cols


@routine
def raw_design(source: Source, threads: int | None, stop: Array) -> Design:
    """X as it is: centres 0, scales 1."""
    values, indices, indptr, layout, n, d = source
    Z = Matrix(values, indices, indptr, layout, n, d, np.zeros(d), np.ones(d))
    return Design(Z, threads, stop)


@routine
def source_of(Z: Matrix) -> Source:
    return Z.values, Z.indices, Z.indptr, Z.layout, Z.n_rows, Z.n_cols


@routine
def rescaled(design: Design, center: Array, inv_scale: Array) -> Design:
    """The same X under another standardisation."""
    Z = design.Z
    Z = Matrix(Z.values, Z.indices, Z.indptr, Z.layout, Z.n_rows, Z.n_cols, center, inv_scale)
    return Design(Z, design.threads, design.stop)


@kernel
def _n_bands(Z: Matrix) -> int:
    """Bands of rows to cut into. A sparse column is not cut: finding the cuts costs too much."""
    return 1 if len(Z.indptr) else max(1, min(MAX_BANDS, Z.n_rows // BAND_ROWS))


@threaded
def _correlate_tiles(
    threads: int | None, Z: Matrix, v: Array, squared: bool, partial: Array
) -> None:
    bands, strips = len(partial), (Z.n_cols + STRIP_COLUMNS - 1) // STRIP_COLUMNS
    for task in prange(bands * strips):
        band, left = signed(task) // strips, signed(task) % strips * STRIP_COLUMNS
        top, bottom = band * Z.n_rows // bands, (band + 1) * Z.n_rows // bands
        out = partial[band, left : left + STRIP_COLUMNS]
        correlate_tile(Z, v[top:bottom], top, left, squared, out)


@routine
def correlate(design: Design, v: Array, squared: bool) -> Array:
    """Zᵀv; with `squared`, the sums of squares of the columns under the row weights v."""
    partial = np.empty((_n_bands(design.Z), design.Z.n_cols))
    _correlate_tiles(design.threads, design.Z, v, squared, partial)
    for band in range(1, len(partial)):
        axpy(1.0, partial[band], partial[0])
    return partial[0]


@threaded
def _combine_tiles(
    threads: int | None, Z: Matrix, columns: Array, coef: Array, squared: bool, out: Array
) -> None:
    height = Z.n_rows if len(Z.indptr) else BAND_ROWS
    for band in prange((Z.n_rows + height - 1) // height):
        top = signed(band) * height
        combine_tile(Z, columns, coef, top, squared, out[top : top + height])


@kernel
def combine(design: Design, columns: Array, coef: Array, squared: bool, out: Array) -> None:
    """out = Z[:, columns] @ coef, for ascending `columns`; with `squared`, of Z squared."""
    _combine_tiles(design.threads, design.Z, columns, coef, squared, out)


@threaded
def _gram_bands(
    threads: int | None,
    Z: Matrix,
    columns: Array,
    y: Array,
    weights: Array,
    stop: Array,
    rows: Array,
    panels: Array,
    partial: Array,
) -> None:
    for band in prange(len(partial)):
        top = signed(band) * Z.n_rows // len(partial)
        bottom = (signed(band) + 1) * Z.n_rows // len(partial)
        _gram_band(
            Z, columns, y, weights, stop, top, bottom, rows[band], panels[band], partial[band]
        )


@kernel
def _gram_band(
    Z: Matrix,
    columns: Array,
    y: Array,
    weights: Array,
    stop: Array,
    top: int,
    bottom: int,
    rows: Array,
    panel: Array,
    out: Array,
) -> None:
    m, i = len(columns), top
    root = panel[m + 1]
    while i < bottom and not stop[0]:
        count, weighted = 0, False
        while i < bottom and count < len(rows):
            rows[count], root[count] = i, weights[i]
            weighted |= (weights[i] != 0.0) & (weights[i] != 1.0)
            count += weights[i] != 0.0
            i += 1
        gather(Z, rows[:count], columns, panel)
        for r in range(count):
            panel[m, r] = y[rows[r]]
        if weighted:
            for r in range(count):
                root[r] = math.sqrt(root[r])
            for k in range(m + 1):
                line = panel[k]
                for r in range(count):
                    line[r] *= root[r]
        add_products(panel, panel, count, 0, out)


@routine
def _panels(Z: Matrix, m: int) -> tuple[Array, Array]:
    """For each band of rows, room for some row indices, and for m + 2 columns on those rows."""
    bands = max(1, min(MAX_BANDS, Z.n_rows // max(BAND_ROWS, 16 * m)))
    height = min(PANEL_ROWS, Z.n_rows) + 8  # off a power of two, for the cache's sake
    return np.empty((bands, height), np.int64), np.empty((bands, m + 2, height))


@routine
def gram(design: Design, columns: Array, y: Array, weights: Array, centered: bool) -> Array:
    """Weighted cross products of the m `columns`, then y, then a column of ones.

    With `centered`, the first m + 1 variables lose their weighted means. The last row and column
    keep the weighted sums. X is streamed, so the memory does not grow with the rows.
    """
    m = len(columns)
    rows, panels = _panels(design.Z, m)
    partial = np.zeros((len(panels), m + 2, m + 2))
    _gram_bands(design.threads, design.Z, columns, y, weights, design.stop, rows, panels, partial)
    out = partial[0]
    for band in range(1, len(partial)):
        for a in range(m + 2):
            axpy(1.0, partial[band, a], out[a])
    sums = out[m + 1]
    for a in range(m + 2):
        if centered and a <= m and sums[m + 1] > 0.0:
            axpy(-sums[a] / sums[m + 1], sums, out[a, : a + 1])
        for b in range(a):
            out[b, a] = out[a, b]
    return out


@threaded
def _leverage_bands(
    threads: int | None,
    Z: Matrix,
    columns: Array,
    coef: Array,
    means: Array,
    form: Array,
    rows: Array,
    panels: Array,
    lines: Array,
    out: Array,
) -> None:
    for band in prange(len(panels)):
        top = signed(band) * Z.n_rows // len(panels)
        bottom = (signed(band) + 1) * Z.n_rows // len(panels)
        for first in range(top, bottom, rows.shape[1]):
            last = min(first + rows.shape[1], bottom)
            for i in range(first, last):
                rows[band, i - first] = i
            gather(Z, rows[band, : last - first], columns, panels[band])
            fitted, leverage = out[0, first:last], out[1, first:last]
            _panel_leverage(panels[band], lines[band], coef, means, form, fitted, leverage)


@kernel
def _panel_leverage(
    panel: Array,
    flat: Array,
    coef: Array,
    means: Array,
    form: Array,
    fitted: Array,
    leverage: Array,
) -> None:
    height, k = len(fitted), len(coef)
    product = panel[k, :height]
    for a in range(k):
        line = panel[a, :height]
        axpy(coef[a], line, fitted)
        for i in range(height):
            line[i] -= means[a]
            product[i] = 0.5 * form[a, a] * line[i]
        add_lines(flat, panel.shape[1], form[a, :a], product)
        for i in range(height):
            leverage[i] += 2.0 * product[i] * line[i]


@routine
def fit_and_leverage(
    design: Design, columns: Array, coef: Array, means: Array, form: Array
) -> tuple[Array, Array]:
    """z·coef and (z − means)ᵀ·form·(z − means) for each row z of Z[:, columns].

    Only the lower triangle of the symmetric `form` is read.
    """
    (rows, panels), out = _panels(design.Z, len(columns)), np.zeros((2, design.Z.n_rows))
    lines = panels.reshape(len(panels), -1)
    _leverage_bands(design.threads, design.Z, columns, coef, means, form, rows, panels, lines, out)
    return out[0], out[1]


@routine
def _take_sparse_rows(source: Source, rows: Array) -> Source:
    values, indices, indptr, _, n, d = source
    place, starts, count = np.full(n, -1, np.int32), np.zeros(d + 1, np.int64), 0
    for k in range(len(rows)):
        place[rows[k]] = k
    out, where = np.empty(len(values), values.dtype), np.empty(len(values), np.int32)
    for j in range(d):
        for e in range(indptr[j], indptr[j + 1]):
            out[count], where[count] = values[e], place[indices[e]]
            count += where[count] >= 0
        starts[j + 1] = count
    return frozen(out[:count]), frozen(where[:count]), frozen(starts), SPARSE, len(rows), d


@routine
def take_rows(source: Source, rows: Array) -> Source:
    """A copy of some rows: row-major, or sparse if X is, and then `rows` must strictly ascend."""
    values, _, _, layout, n, d = source
    if layout == SPARSE:
        return _take_sparse_rows(source, rows)
    row_step, column_step = (d, 1) if layout == BY_ROW else (1, n)
    out = np.empty(len(rows) * d, values.dtype)
    for k in range(len(rows)):
        row, line = values[rows[k] * row_step :], out[k * d :]
        for j in range(d):
            line[j] = row[j * column_step]
    return dense_source(out, True, len(rows), d)
