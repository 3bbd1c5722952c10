"""Medians and block means along the middle axis of a C-ordered (outer, length, inner) array.

A line is the `length` values at one outer and one inner index. These are internal: callers pass
the flat array, and buffers of the stated sizes.
"""

import math

import numpy as np

from fastmom.jit import Array, kernel
from fastmom.kernels.blocks import block_means, block_start
from fastmom.kernels.linalg import axpy, copy
from fastmom.kernels.selection import median, midpoint

NETWORK_LENGTH = 48  # up to here, comparing many lines at once beats selecting in each
TILE = 64  # lines compared at once: a tile of the longest stays in the first-level cache
BAND = 16  # strided lines copied at once, so that each cache line is read once
PADDING = 16  # between those copies, so that a length of 2ᵏ does not put them in one cache set


@kernel
def _order_pair(a: Array, b: Array) -> None:
    """a, b ← their minimum and maximum. A NaN in either ends up in `b`."""
    for t in range(TILE):
        p, q = a[t], b[t]
        swap = (q < p) | math.isnan(p)
        a[t], b[t] = q if swap else p, p if swap else q


@kernel
def _sort_tile(tile: Array, length: int) -> None:
    """Sort each column of a flat (length, TILE) tile by Batcher's odd-even merges."""
    run = 1
    while run < length:
        gap = run
        while gap:
            for start in range(gap & (run - 1), length - gap, 2 * gap):
                for i in range(start, min(start + gap, length - gap)):
                    if i ^ (i + gap) < 2 * run:
                        _order_pair(tile[i * TILE :], tile[(i + gap) * TILE :])
            gap >>= 1
        run *= 2


@kernel
def _fill_tile(x: Array, length: int, inner: int, first: int, count: int, tile: Array) -> None:
    """Copy `count` lines, from line `first`, into the columns of a flat (length, TILE) tile."""
    if inner == 1:
        for j in range(length):
            source, row = x[first * length + j :], tile[j * TILE :]
            for t in range(count):
                row[t] = source[np.uint64(t * length)]
        return
    outer, i = divmod(first, inner)
    done = 0
    while done < count:
        run, start = min(count - done, inner - i), outer * length * inner + i
        for j in range(length):
            for t in range(run):
                tile[np.uint64(j * TILE + done + t)] = x[np.uint64(start + j * inner + t)]
        outer, i, done = outer + 1, 0, done + run


@kernel
def short_medians(x: Array, length: int, inner: int, tile: Array, out: Array) -> None:
    """The medians of short lines, `TILE` at a time. `tile` holds `length * TILE` values."""
    lower, upper = tile[(length - 1) // 2 * TILE :], tile[length // 2 * TILE :]
    last = tile[(length - 1) * TILE :]
    for first in range(0, len(out), TILE):
        medians = out[first : first + TILE]
        _fill_tile(x, length, inner, first, len(medians), tile)
        _sort_tile(tile, length)
        for t in range(len(medians)):
            middle = midpoint(lower[t], upper[t])
            medians[t] = math.nan if math.isnan(last[t]) else middle


@kernel
def long_medians(x: Array, length: int, inner: int, lines: Array, out: Array) -> None:
    """The medians of long lines, by selection, in `min(inner, BAND)` rows of `lines`."""
    pitch = len(lines) // min(inner, BAND)
    for outer in range(len(out) // inner):
        for first in range(0, inner, BAND):
            band, source = min(BAND, inner - first), x[outer * length * inner + first :]
            if inner == 1:
                copy(source, lines[:length])
            else:
                for j in range(length):
                    for t in range(band):
                        lines[np.uint64(t * pitch + j)] = source[np.uint64(j * inner + t)]
            for t in range(band):
                out[outer * inner + first + t] = median(lines[t * pitch : t * pitch + length])


@kernel
def line_block_means(x: Array, length: int, inner: int, n_blocks: int, out: Array) -> None:
    """Block means of each line, into a flat (outer, n_blocks, inner) `out` of float64 zeros."""
    for outer in range(len(x) // (length * inner)):
        source, means = x[outer * length * inner :], out[outer * n_blocks * inner :]
        if inner == 1:
            block_means(source[:length], means[:n_blocks])
            continue
        for k in range(n_blocks):
            first, end = block_start(length, n_blocks, k), block_start(length, n_blocks, k + 1)
            row = means[k * inner : (k + 1) * inner]
            for j in range(first, end):
                axpy(1.0, source[j * inner :], row)
            for t in range(inner):
                row[t] /= end - first
