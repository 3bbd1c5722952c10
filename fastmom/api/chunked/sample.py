"""The first pass: it checks every chunk, and draws a sample from all of them.

Each row gets a random priority, and the first in line make the sample. So the sample of two sets of
rows comes from their samples, and no size need be known beforehand.
"""

import dataclasses
import functools
from typing import NamedTuple

import numpy as np

from fastmom.api import validation
from fastmom.api.chunked.chunks import Chunk, Chunks
from fastmom.api.labels import encode
from fastmom.jit import Array
from fastmom.solvers.robust.screen import SAMPLE
from fastmom.solvers.standardize import MIN_VALUES

# The sample has this many entries (16 MB). Its rows are at least those of the largest search, and
# at most enough for σ to 0.6%, which the passes then refine.
ENTRIES, MIN_ROWS, MAX_ROWS = 2**21, 4 * SAMPLE, 16 * SAMPLE
RARE_ROWS = 2 * MIN_VALUES  # that differ from its median, are added for a column that has fewer


class Sample(NamedTuple):
    """Rows of positive weight. They are random, but for those added for rare columns."""

    rows: Chunk
    ratio: float  # of all such rows to the random ones
    complete: bool  # whether they are all; then they have their own order and weights
    largest_weight: float  # among all rows
    unit_weight: float  # the observations that it stands for


@dataclasses.dataclass(frozen=True)
class _Queue:
    """Rows by ascending priority, which is the log of a uniform number over the weight."""

    rows: Chunk
    priority: Array

    def __add__(self, other: "_Queue") -> "_Queue":
        rows = Chunk._make(map(np.concatenate, zip(self.rows, other.rows)))
        return _first_in_line(rows, np.concatenate([self.priority, other.priority]))


def _sample_size(n_cols: int) -> int:
    return min(max(ENTRIES // n_cols, MIN_ROWS), MAX_ROWS)


def _first_in_line(chunk: Chunk, priority: Array) -> _Queue:
    X, size = chunk.X, _sample_size(chunk.X.shape[1])
    last = min(size, len(X) - 1)  # one more than the sample, whose priority weighs it
    first = np.flatnonzero(priority <= np.partition(priority, last)[last])
    first = first[priority[first].argsort(kind="stable")]
    head = chunk.take(first)
    center = np.median(head.X[: 2 * RARE_ROWS + 1], axis=0)
    rare = np.flatnonzero(np.count_nonzero(center != head.X, axis=0) < RARE_ROWS)
    rows, columns = np.nonzero(X[:, rare] != center[rare])
    order = np.lexsort((priority[rows], columns))
    rank = np.arange(len(order)) - columns[order].searchsorted(columns[order])
    quota = min(RARE_ROWS, size // max(len(rare), 1) + 1)  # so the sample at most about doubles
    if len(more := np.setdiff1d(rows[order][rank < quota], first)):
        first = np.append(first, more)
        head = chunk.take(first)
    return _Queue(head, priority[first])


def _survey(names: tuple[str, ...] | None, seed: int, chunk: Chunk) -> tuple[_Queue, list[Array]]:
    k, rows = np.divmod(chunk.place, 2**32)
    validation.check_finite(chunk.X, "X", names, rows)
    validation.check_finite(chunk.y, "y", None, rows)
    encode(chunk.labels, "blocks")
    uniform = np.random.default_rng([seed, k[0]]).random(len(rows))
    shares = chunk.weights / (largest := chunk.weights.max())  # their squares must not overflow
    queue = _first_in_line(chunk, np.log1p(-uniform) - np.log(chunk.weights))
    return queue, [np.array([largest, shares.sum(), np.square(shares).sum(), len(rows)])]


def draw_sample(chunks: Chunks, seed: int) -> Sample:
    """Duffield, Lund and Thorup's priority sample, under whose weights sums are unbiased."""
    found = chunks.sum(functools.partial(_survey, chunks.names, seed))
    if found is None:
        cause = "sample_weight is zero for every row" if sum(chunks.sizes) else "X is empty"
        raise ValueError(f"{cause}: there are no rows to fit")
    (queue, weights), size = found, _sample_size(chunks.d)
    largest, totals, squares, counts = np.transpose(weights)
    scale, n, rows = largest / largest.max(), int(counts.sum()), queue.rows
    if n <= size:
        rows = rows.take(rows.place.argsort())
    else:
        logs = np.maximum(np.log(rows.weights), -queue.priority[size])
        rows = rows._replace(weights=largest.max() * np.exp(logs - logs.max()))
    unit = (scale * totals).sum() / (scale**2 * squares).sum()
    return Sample(rows, n / size, n <= size, largest.max(), unit)
