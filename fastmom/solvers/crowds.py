"""Crowds: groups of rows that are near-copies in X.

A crowd acts as one point of great weight, which a model can fit at little cost to the other rows.
No criterion on residuals can tell that from a good fit, so the starts leave crowds out.
"""

import numpy as np

from fastmom.jit import Array, borrowed, reducer, routine
from fastmom.kernels.linalg import dot
from fastmom.kernels.random import scramble
from fastmom.solvers.design import Design, combine

# Distances are measured on a sketch: up to SKETCHED columns, summed with random signs into a few.
DIMENSIONS, SKETCHED = 8, 256
PROBES = 48  # rows tried as a centre: they miss a crowd of 8% one time in fifty
RADIUS = 0.1  # squared, over the mean squared distance of a row from the centre
MIN_ROWS, MIN_SHARE = 5, 0.02
# A crowd stands apart: a wider ball takes in few more rows. A smooth density, even along a line,
# would give √SURROUNDINGS times as many.
SURROUNDINGS, ISOLATION = 2.25, 1.25


@routine
def _sketch(design: Design, precision: Array) -> Array:
    n, d = design.Z.n_rows, design.Z.n_cols
    width = min(d, SKETCHED)
    sketch = np.empty((min(d, DIMENSIONS), n))
    for line in range(len(sketch)):
        columns = np.arange(line, width, len(sketch))
        signs = np.empty(len(columns))
        for k in range(len(columns)):
            j = columns[k] = columns[k] * d // width
            sign = 1.0 if scramble(np.uint64(j)) % np.uint64(2) else -1.0
            signs[k] = sign * precision[j] ** 0.5
        combine(design, columns, signs, False, sketch[line])
    return sketch


@reducer
def _count_near(sketch: Array, center: Array, rows: Array, radius: float, distance: Array) -> int:
    """Fill in each squared `distance` from `center`, and count the `rows` within `radius`."""
    distance[:] = 0.0
    for k in range(len(sketch)):
        line, origin = sketch[k], center[k]
        for i in range(len(rows)):
            distance[i] += (line[i] - origin) ** 2
    count = 0
    for i in range(len(rows)):
        count += rows[i] & (distance[i] <= radius)
    return count


@routine
def without_crowds(design: Design, precision: Array, rows: Array) -> Array:
    """`rows` less the crowds among them, as long as over half of all rows remain.

    `precision` is one over the variance of each standardised column.
    """
    n, sketch = len(rows), _sketch(borrowed(design), precision)
    radius = RADIUS * min(len(precision), SKETCHED)
    rest, distance, center = rows.copy(), np.empty(n), np.zeros(len(sketch))
    n_left = _count_near(sketch, center, rest, np.inf, distance)
    least = max(MIN_ROWS, MIN_SHARE * n)
    for probe in range(0, n, max(MIN_ROWS // 2 + 1, n // PROBES)):
        for k in range(len(sketch)):
            center[k] = sketch[k, probe]
        if not rest[probe] or _count_near(sketch, center, rest, 2.0 * radius, distance) < least:
            continue
        for i in range(n):
            distance[i] = rest[i] & (distance[i] <= 2.0 * radius)
        for k in range(len(sketch)):
            center[k] = dot(distance, sketch[k]) / dot(distance, distance)
        inner = _count_near(sketch, center, rest, radius, distance)
        outer = _count_near(sketch, center, rest, SURROUNDINGS * radius, distance)
        if least <= inner and outer <= ISOLATION * inner and 2 * (n_left - outer) > n:
            n_left -= outer
            for i in range(n):
                rest[i] &= distance[i] > SURROUNDINGS * radius
    return rest
