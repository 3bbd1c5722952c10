"""Buffers in which a loop keeps the robust standardisation of its X from call to call."""

from typing import NamedTuple

import numpy as np

from fastmom.jit import Array, routine
from fastmom.kernels.linalg import copy
from fastmom.kernels.matrix import Matrix, read_stored
from fastmom.kernels.random import scramble
from fastmom.solvers import status
from fastmom.solvers.design import Design, rescaled
from fastmom.solvers.options import Options
from fastmom.solvers.standardize import LIMIT, Columns, standardize_columns


class Workspace(NamedTuple):
    center: Array
    inv_scale: Array
    row_size: Array
    key: Array  # one element: the fingerprint of what the other fields describe


@routine
def workspace(n_rows: int, n_cols: int) -> Workspace:
    """A workspace for problems of one shape, and for one thread at a time.

    A solver that is given the same X as last time skips its standardisation. It reads all of X to
    check that, so results never depend on the workspace, whatever happened to X in between.
    """
    return Workspace(np.zeros(n_cols), np.zeros(n_cols), np.zeros(n_rows), np.zeros(1, np.uint64))


@routine
def _fingerprint(Z: Matrix, options: Options) -> np.uint64:
    salt = scramble(
        scramble(np.uint64(options.seed)) + np.uint64(2 * Z.layout + options.fit_intercept)
    )
    total, chunk = np.uint64(0), np.empty(256)
    for first in range(0, len(Z.values), len(chunk)):
        part = chunk[: len(Z.values) - first]
        read_stored(Z, first, part)
        for k in range(len(part)):
            place = scramble(salt + np.uint64(first + k))
            total += scramble(np.float64(part[k]).view(np.uint64) ^ place)
    return total | np.uint64(1)


@routine
def cached_columns(design: Design, options: Options, memory: Workspace | None) -> Columns:
    """`standardize_columns`, through a workspace if there is one of the dense design's shape."""
    centered, seed, Z = options.fit_intercept, options.seed, design.Z
    if memory is None:
        return standardize_columns(design, centered, seed)
    if (len(memory.row_size), len(memory.center)) != (Z.n_rows, Z.n_cols):
        return standardize_columns(design, centered, seed)
    key = _fingerprint(Z, options)
    if key == memory.key[0]:
        return Columns(
            rescaled(design, memory.center, memory.inv_scale), memory.row_size, status.OK
        )
    columns = standardize_columns(design, centered, seed)
    if columns.row_size.max() < LIMIT * LIMIT:  # else X is not finite, or was copied and clipped
        copy(columns.design.Z.center, memory.center)
        copy(columns.design.Z.inv_scale, memory.inv_scale)
        copy(columns.row_size, memory.row_size)
        memory.key[0] = key
    return columns
