"""Screening: what can be learnt about the rows from X alone.

Choosing rows by X never biases a regression, so a start may leave out as many as it likes.
"""

from typing import NamedTuple

import numpy as np

from fastmom.jit import Array, kernel, routine
from fastmom.kernels.linalg import DEPENDENT
from fastmom.solvers.design import Design, correlate
from fastmom.solvers.standardize import GAUSSIAN_MAD, Columns, summarize

# Cut-offs on the cube root of a row's size, which is close to Gaussian (Wilson and Hilferty).
TYPICAL_CUTOFF = 2.5  # leaves 1% of Gaussian rows out of the starts
REMOTE_CUTOFF = 3.5
# To be remote a row must also outweigh four ordinary rows, and a single value five deviations out.
REMOTE_RATIO, REMOTE_SIZE = 4.0, 25.0
MAX_SIZE = 1e12  # a larger row enters no fit: a Gram matrix would keep no digit of the others
SAMPLE = 1024  # rows that set the cut-offs
SMALL, TYPICAL, LARGE, REMOTE = range(4)


class Screen(NamedTuple):
    """A screened design. It depends on X and the seed alone, so responses can share it."""

    design: Design
    kind: Array  # of each row: SMALL, TYPICAL, LARGE or REMOTE. The starts use only typical rows
    size: Array  # of each row, over the median size
    precision: Array  # 1/variance of each column of Z without the remote rows; 0 if constant
    status: int


@kernel
def _classify(row_size: Array, roots: Array, scratch: Array, kind: Array, size: Array) -> None:
    n = len(row_size)
    for i in range(len(roots)):
        roots[i] = row_size[i * n // len(roots)] ** (1 / 3)
    center, _, step = summarize(roots, 0, True, scratch)
    # Bad rows inflate the step least. The margin covers rounding, where all rows have one size.
    spread = max(step / GAUSSIAN_MAD, 1e-6 * center)
    low, high = (center - TYPICAL_CUTOFF * spread) ** 3, (center + TYPICAL_CUTOFF * spread) ** 3
    remote = max((center + REMOTE_CUTOFF * spread) ** 3, REMOTE_RATIO * center**3, REMOTE_SIZE)
    for i in range(n):
        kind[i] = REMOTE if row_size[i] > remote else (row_size[i] >= low) + (row_size[i] > high)
        size[i] = row_size[i] / max(center**3, 1.0)


@routine
def screen_rows(columns: Columns, centered: bool) -> Screen:
    """Sort the rows by their size, and measure the columns without the remote ones."""
    design, n = columns.design, len(columns.row_size)
    kind, size, weights = np.empty(n, np.int8), np.empty(n), np.empty(n)
    _classify(columns.row_size, np.empty(min(n, SAMPLE)), weights, kind, size)
    count = 0.0
    for i in range(n):
        weights[i] = kind[i] != REMOTE
        count += weights[i]
    sums, precision = correlate(design, weights, False), correlate(design, weights, True)
    for j in range(len(precision)):
        squares = precision[j] - (sums[j] ** 2 / count if centered else 0.0)
        precision[j] = count / squares if squares > DEPENDENT * precision[j] else 0.0
    return Screen(design, kind, size, precision, columns.status)
