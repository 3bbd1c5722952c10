"""Whole passes over the design matrix, cut into tiles that threads can share.

The tiles depend on the shape alone and partial sums are added in order, so the thread count
never changes a bit.
"""

import math
from typing import NamedTuple

import numpy as np

from fastmom.jit import SERIAL, Array, frozen, kernel, linked, raw_bytes, reducer, routine, threaded
from fastmom.jit.records import replaced
from fastmom.kernels.gemm import TILE_ROWS, add_combinations, add_products, padded
from fastmom.kernels.linalg import axpy
from fastmom.kernels.matrix import (
    BY_COLUMN,
    BY_ROW,
    NO_INDICES,
    NO_INDPTR,
    SPARSE,
    Matrix,
    combine_tile,
    copy_entries,
    correlate_tile,
    gather,
    readers_of,
)
from fastmom.solvers.sparse_products import (
    add_sparse_gram,
    compressed_rows,
    is_thin,
    sparse_leverage,
)

MAX_BANDS = 16  # bounds the memory of partial sums
BAND_ROWS = 4096  # rows that make a task worth handing to a thread
STRIP_COLUMNS = 4096  # long enough to stream, while its sums stay in the second-level cache
PANEL_ROWS = 256  # rows gathered at a time for a Gram matrix
CACHED_PANEL = 2**15  # entries: half of a small second-level cache


class Source(NamedTuple):
    """X as it is stored: the first fields of a `Matrix`. It holds an address, so never send one."""

    values: Array
    indices: Array
    indptr: Array
    layout: int
    n_rows: int
    n_cols: int
    readers: int


class Design(NamedTuple):
    """The design matrix, with the means to work on it."""

    Z: Matrix
    threads: int  # a pool; see `jit.threaded`
    stop: Array  # long loops give up once stop[0] is set


@routine
def dense_source(values: Array, by_row: bool, n_rows: int, n_cols: int) -> Source:
    """Borrow a flat dense array."""
    layout, readers = BY_ROW if by_row else BY_COLUMN, readers_of(frozen(values))
    return Source(raw_bytes(values), NO_INDICES, NO_INDPTR, layout, n_rows, n_cols, readers)


@routine
def raw_design(source: Source, threads: int, stop: Array) -> Design:
    """X as it is: centres 0, scales 1."""
    values, indices, indptr, layout, n, d, readers = source
    Z = Matrix(values, indices, indptr, layout, n, d, readers, np.zeros(d), np.ones(d))
    return Design(Z, threads, stop)


@routine
def source_of(Z: Matrix) -> Source:
    return Source(Z.values, Z.indices, Z.indptr, Z.layout, Z.n_rows, Z.n_cols, Z.readers)


@routine
def rescaled(design: Design, center: Array, inv_scale: Array) -> Design:
    """The same X under another standardisation."""
    Z = replaced(replaced(design.Z, "center", center), "inv_scale", inv_scale)
    return Design(Z, design.threads, design.stop)


@kernel
def _n_bands(Z: Matrix) -> int:
    """Bands of rows to cut into. A sparse column is not cut: finding the cuts costs too much."""
    return 1 if len(Z.indptr) else max(1, min(MAX_BANDS, Z.n_rows // BAND_ROWS))


@threaded
def _correlate_tile(task: int, Z: Matrix, v: Array, partial: Array) -> None:
    band, left = task % len(partial), task // len(partial) * STRIP_COLUMNS
    top, bottom = band * Z.n_rows // len(partial), (band + 1) * Z.n_rows // len(partial)
    right = min(left + STRIP_COLUMNS, Z.n_cols)
    sums, squares = partial[band, left:right], partial[band, Z.n_cols + left : Z.n_cols + right]
    correlate_tile(Z, v[top:bottom], top, left, sums, squares)


@linked
@routine
def column_sums(design: Design, v: Array, squared: bool) -> Array:
    """Zᵀv for a read-only v. With `squared`, the same for Z squared follows it."""
    Z, partial = design.Z, np.empty((_n_bands(design.Z), (1 + squared) * design.Z.n_cols))
    _correlate_tile(design.threads, len(partial) * -(-Z.n_cols // STRIP_COLUMNS), Z, v, partial)
    for band in range(1, len(partial)):
        axpy(1.0, partial[band], partial[0])
    return partial[0]


@routine
def correlate(design: Design, v: Array, squared: bool) -> Array:
    """Zᵀv; with `squared`, the sums of squares of the columns under the row weights v."""
    return column_sums(design, frozen(v), squared)[-design.Z.n_cols :]


@threaded
def _combine_band(
    band: int, height: int, Z: Matrix, columns: Array, coef: Array, squared: bool, out: Array
) -> None:
    combine_tile(Z, columns, coef, band * height, squared, out[band * height :][:height])


@linked
@kernel
def combine(design: Design, columns: Array, coef: Array, squared: bool, out: Array) -> None:
    """out = Z[:, columns] @ coef, for ascending `columns`; with `squared`, of Z squared."""
    Z, columns, coef = design.Z, frozen(columns), frozen(coef)
    height = Z.n_rows if len(Z.indptr) else BAND_ROWS
    _combine_band(design.threads, -(-Z.n_rows // height), height, Z, columns, coef, squared, out)


@threaded
def _gram_band(
    band: int,
    design: Design,
    columns: Array,
    y: Array,
    weights: Array,
    indices: Array,
    panels: Array,
    partial: Array,
) -> None:
    Z, stop, rows, panel, out = (
        design.Z,
        design.stop,
        indices[band],
        panels[band, : len(columns) + 2],
        partial[band],
    )
    top, bottom = band * Z.n_rows // len(partial), (band + 1) * Z.n_rows // len(partial)
    m, i = len(columns), top
    root = panel[m + 1]
    while i < bottom and not stop[0]:
        count, weighted = 0, False
        while i < bottom and count < PANEL_ROWS:
            weight = weights[i]
            rows[count], root[count] = i, weight
            weighted |= (weight != 0.0) & (weight != 1.0)
            count, i = count + (weight != 0.0), i + 1
        gather(Z, rows[:count], columns, panel)
        for r in range(count):
            panel[m, r] = y[rows[r]]
        for r in range(count if weighted else 0):
            root[r] = math.sqrt(root[r])
        for k in range(m + 1 if weighted else 0):
            line = panel[k]
            for r in range(count):
                line[r] *= root[r]
        for k in range(m + 2):  # whole vectors leave the products no remainder to take singly
            for r in range(count, padded(count)):
                panel[k, r] = 0.0
        add_products(panel, panel, padded(count), 0, out)


@routine
def _panels(Z: Matrix, m: int) -> tuple[Array, Array]:
    """For each band of rows, room for some row indices, and for m columns and a few more."""
    bands = max(1, min(MAX_BANDS, Z.n_rows // max(BAND_ROWS, 16 * m)))
    height = padded(min(PANEL_ROWS, Z.n_rows)) + 8  # off a power of two, for the cache's sake
    return np.empty((bands, height), np.int64), np.empty((bands, m + TILE_ROWS, height))


@linked
@routine
def gram(design: Design, columns: Array, y: Array, weights: Array, centered: bool) -> Array:
    """Weighted cross products of the m `columns`, then y, then a column of ones.

    With `centered`, the first m + 1 variables lose their weighted means. The last row and column
    keep the weighted sums. X is streamed, so the memory does not grow with the rows.
    """
    m = len(columns)
    if is_thin(design.Z, columns):
        partial = np.zeros((1, m + 2, m + 2))
        add_sparse_gram(compressed_rows(design.Z, columns), y, weights, partial[0])
    else:
        rows, panels = _panels(design.Z, m)
        partial = np.zeros((len(panels), m + 2, m + 2))
        y, weights = frozen(y), frozen(weights)
        _gram_band(design.threads, len(panels), design, columns, y, weights, rows, panels, partial)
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
def _leverage_band(
    band: int,
    Z: Matrix,
    columns: Array,
    coef: Array,
    means: Array,
    tiles: Array,
    rows: Array,
    panels: Array,
    out: Array,
) -> None:
    top, bottom = band * Z.n_rows // len(panels), (band + 1) * Z.n_rows // len(panels)
    height = min(padded(max(CACHED_PANEL // (len(columns) + 1), 1)), PANEL_ROWS)
    for first in range(top, bottom, height):
        last = min(first + height, bottom)
        for i in range(last - first):
            rows[band, i] = first + i
        gather(Z, rows[band, : last - first], columns, panels[band])
        _panel_leverage(panels[band], coef, means, tiles, out[0, first:last], out[1, first:last])


@reducer
def _panel_leverage(
    panel: Array, coef: Array, means: Array, tiles: Array, fitted: Array, leverage: Array
) -> None:
    height, k = len(fitted), len(coef)
    for a in range(k):
        line, factor, mean = panel[a], coef[a], means[a]
        for i in range(height):
            fitted[i] += factor * line[i]
            line[i] -= mean
        line[height : padded(height)] = 0.0
    for first in range(0, k, TILE_ROWS):
        products, factors = panel[k : k + min(TILE_ROWS, k - first)], tiles[first // TILE_ROWS]
        for a in range(len(products)):  # count the diagonal once, though all is doubled below
            line, product, half = panel[first + a], products[a], 0.5 * factors[first + a, a]
            for i in range(padded(height)):
                product[i] = -half * line[i]
        add_combinations(factors[: first + len(products)], 0, panel, padded(height), products)
        for a in range(len(products)):
            line, product = panel[first + a], products[a]
            for i in range(height):
                leverage[i] += 2.0 * product[i] * line[i]


@linked
@routine
def fit_and_leverage(
    design: Design, columns: Array, coef: Array, means: Array, form: Array
) -> tuple[Array, Array]:
    """z·coef and (z − means)ᵀ·form·(z − means) for each row z of Z[:, columns].

    `form` holds the upper triangle of a symmetric matrix, and zeros below it.
    """
    Z, out = design.Z, np.zeros((2, design.Z.n_rows))
    if is_thin(Z, columns):
        combine(design, columns, coef, False, out[0])
        sparse_leverage(compressed_rows(Z, columns), means, form, out[1])
    else:
        k = len(columns)
        (rows, panels), tiles = _panels(Z, k), np.empty((-(-k // TILE_ROWS), k, TILE_ROWS))
        for a in range(k):  # in the order of their use, since every panel reads them all
            for b in range(a // TILE_ROWS * TILE_ROWS, k):
                tiles[b // TILE_ROWS, a, b % TILE_ROWS] = form[a, b]
        _leverage_band(design.threads, len(rows), Z, columns, coef, means, tiles, rows, panels, out)
    return out[0], out[1]


@routine
def _entries_in(Z: Matrix, rows: Array) -> tuple[Array, Array, Array]:
    """Of a sparse X: its stored entries in `rows`, and their `indices` and `indptr` there."""
    place, starts, count = np.full(Z.n_rows, -1, np.int32), np.zeros(Z.n_cols + 1, np.int64), 0
    for k in range(len(rows)):
        place[rows[k]] = k
    entries, where = np.empty(len(Z.values), np.int64), np.empty(len(Z.values), np.int32)
    for j in range(Z.n_cols):
        for e in range(Z.indptr[j], Z.indptr[j + 1]):
            entries[count], where[count] = e, place[Z.indices[e]]
            count += where[count] >= 0
        starts[j + 1] = count
    return frozen(entries[:count]), frozen(where[:count]), frozen(starts)


@linked
@routine
def take_rows(source: Source, rows: Array) -> Source:
    """A copy of some rows: row-major, or sparse if X is, and then `rows` must strictly ascend."""
    Z, n, d = raw_design(source, SERIAL, np.zeros(1, np.bool_)).Z, len(rows), source.n_cols
    picks, indices, indptr, layout, count = frozen(rows), Z.indices, Z.indptr, BY_ROW, n * d
    if Z.layout == SPARSE:
        picks, indices, indptr = _entries_in(Z, picks)
        layout, count = SPARSE, len(picks)
    out = np.empty((count, Z.values.shape[1]), np.uint8)
    copy_entries(Z, picks, out)
    return Source(frozen(out), indices, indptr, layout, n, d, Z.readers)
