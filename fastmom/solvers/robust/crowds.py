"""Crowds: groups of rows that are near-copies in X.

A crowd acts as one point of great weight, which a model can fit at little cost to the other rows.
No criterion on residuals can tell that from a good fit, so the starts leave crowds out.
"""

import numpy as np

from fastmom.jit import Array, kernel, routine
from fastmom.kernels.random import scramble
from fastmom.solvers.design import combine
from fastmom.solvers.robust.model import Task

# Distances are measured on a sketch: up to SKETCHED columns, summed with random signs into a few.
DIMENSIONS, SKETCHED = 8, 256
PROBES = 48  # rows tried as a centre: they miss a crowd of 8% one time in fifty
RADIUS = 0.1  # squared, over the mean squared distance of two rows
MIN_ROWS, MIN_SHARE = 5, 0.04
# A crowd stands apart: a wider ball takes in few more rows. A smooth density, even along a line,
# would give √SURROUNDINGS times as many.
SURROUNDINGS, ISOLATION = 2.25, 1.25


@routine
def _sketch(task: Task) -> Array:
    n, d = len(task.y), len(task.precision)
    width = min(d, SKETCHED)
    sketch = np.empty((min(d, DIMENSIONS), n))
    for line in range(len(sketch)):
        columns = np.arange(line, width, len(sketch))
        signs = np.empty(len(columns))
        for k in range(len(columns)):
            j = columns[k] = columns[k] * d // width
            signs[k] = task.precision[j] ** 0.5 * (
                1 if scramble(np.uint64(j)) % np.uint64(2) else -1
            )
        combine(task.design, columns, signs, False, sketch[line])
    return sketch


@kernel
def _distances(sketch: Array, probe: int, out: Array) -> None:
    out[:] = 0.0
    for k in range(len(sketch)):
        line, center = sketch[k], sketch[k, probe]
        for i in range(len(out)):
            out[i] += (line[i] - center) ** 2


@routine
def without_crowds(task: Task, rows: Array) -> Array:
    """`rows` less the crowds among them, as long as over half of all rows remain."""
    n, sketch = len(rows), _sketch(task)
    radius = RADIUS * 2.0 * min(len(task.precision), SKETCHED)
    rest, distance, n_left = rows.copy(), np.empty(n), 0
    for i in range(n):
        n_left += rows[i]
    for k in range(min(n, PROBES)):
        probe = k * n // min(n, PROBES)
        if not rest[probe]:
            continue
        _distances(sketch, probe, distance)
        inner = outer = 0
        for i in range(n):
            inner += rest[i] & (distance[i] <= radius)
            outer += rest[i] & (distance[i] <= SURROUNDINGS * radius)
        crowd = inner >= max(MIN_ROWS, MIN_SHARE * n) and outer <= ISOLATION * inner
        if crowd and 2 * (n_left - inner) > n:
            n_left -= inner
            for i in range(n):
                rest[i] &= distance[i] > radius
    return rest
