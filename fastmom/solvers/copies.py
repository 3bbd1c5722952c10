"""Exact copies of a row, and the sample size that a table with copies and weights is worth.

Whole weights act like repeated rows, and only the ratios of weights matter. So repeating every row
must not raise the n from which a penalty is picked: copies are one observation with a weight.
The exception is a discrete table, whose rows coincide by chance.
"""

import math

import numpy as np

from fastmom.jit import SERIAL, Array, kernel, routine
from fastmom.kernels.linalg import dot, total_of
from fastmom.kernels.matrix import hash_rows
from fastmom.kernels.random import scramble
from fastmom.kernels.sorting import argsort
from fastmom.solvers.design import Design, Source, raw_design
from fastmom.solvers.status import MAX_SIDE
from fastmom.solvers.weights import relative_weights

FIRST_COLUMNS = 8  # one cache line of a row; one continuous column among them ends the search
# A row with over this many times the mean number of copies, plus two, is a placeholder. A bootstrap
# sample gives a row that many (nine) once in a million.
PLACEHOLDER_RATIO = 4.0
MIN_DISTINCT = 10  # fewer rows than this, each repeated, are a table of cell means
# Under skewed weights Kish's size can fall to a handful, at which not even a strong effect is
# significant, although all the light rows show it too.
LEAST_SIZE = 30
WHOLE = 1e-6  # a ratio this near to a whole number is one, up to rounding


@routine
def _first_equal(keys: Array) -> Array:
    """For each key the index of its first occurrence; empty if all differ."""
    size, first, tied = 2, np.empty(len(keys), np.int64), False
    while size < 2 * len(keys):
        size *= 2
    table, mask = np.full(size, -1, np.int32), np.uint64(size - 1)
    for i in range(len(keys)):
        slot = keys[i] & mask
        while table[slot] >= 0 and keys[table[slot]] != keys[i]:
            slot = (slot + np.uint64(1)) & mask
        if table[slot] < 0:
            table[slot] = i
        first[i] = table[slot]
        tied |= first[i] != i
    return first if tied else first[:0]


@routine
def first_copies(design: Design, y: Array) -> Array:
    """For each row, the index of the first with the same x and y; empty if all rows differ.

    Rows are compared by 64-bit hashes of their stored values. X is read only if y has ties.
    """
    keys, d, left = np.empty(len(y), np.uint64), design.Z.n_cols, 0
    for i in range(len(y)):
        keys[i] = scramble(np.float64(y[i] + 0.0).view(np.uint64))  # −0 and 0 are one key
    first = _first_equal(keys)
    while len(first) and left < d:
        right = d if left else min(FIRST_COLUMNS, d)
        hash_rows(design.Z, left, right, keys)
        first, left = _first_equal(keys), right
    return first


@routine
def _same_x(design: Design) -> Array:
    """`first_copies`, whatever y is."""
    return first_copies(design, np.zeros(design.Z.n_rows))


@kernel
def _common_unit(weights: Array) -> float:
    """The largest weight of which all are whole multiples, by Euclid's algorithm; else 0."""
    least, total = math.inf, 0.0
    for weight in weights:
        least, total = min(least, weight or math.inf), total + weight
    unit = least
    for weight in weights:
        dividend, divisor = weight, unit
        while divisor * MAX_SIDE > total:
            rest = abs(dividend - np.rint(dividend / divisor) * divisor)
            if rest <= WHOLE * divisor:
                break
            dividend, divisor = divisor, rest
        else:
            return 0.0
        unit = least / np.rint(least / divisor)
    return unit


@routine
def _cells(same_x: Array, y: Array, merged: Array) -> Array:
    """Flags of the distinct rows, those with a `merged` weight, that chance would repeat.

    Such a row's x also occurs with the next value that y takes, above or below. Where many rows
    are like that and y has few values, the whole table is discrete.
    """
    n, cells = len(y), np.zeros(len(y), np.bool_)
    if len(same_x) == 0:
        return cells
    order, latest, levels = np.empty(n, np.int64), np.full(n, -1), np.zeros(n, np.int64)
    argsort(y, order)
    n_levels, n_distinct, n_cells, value = 0, 0, 0, math.nan
    for i in order:
        if merged[i]:
            n_levels, n_distinct, value = n_levels + (y[i] != value), n_distinct + 1, y[i]
            below, latest[same_x[i]], levels[i] = latest[same_x[i]], i, n_levels
            if below >= 0 and levels[below] == n_levels - 1:
                n_cells += 2 - cells[below]
                cells[i] = cells[below] = True
    if 4 * n_cells >= n_distinct >= 2 * n_levels:
        cells[:] = True
    return cells


@routine
def effective_size(design: Design, y: Array, weights: Array) -> int:
    """Kish's (Σw)²/Σw² over the independent observations. `weights` may be empty.

    The copies of a row are one observation. But a cell of a discrete table holds one for each
    common unit of its weight; or, if the weights have no such unit, one for each of its rows.
    The heaviest observation is left out if that gives more: an intercept absorbs its noise.
    """
    n, first = len(y), first_copies(design, y)
    if len(first) == 0:
        largest, n_zero, n_largest = weights.max() if len(weights) else 1.0, 0, 0
        for weight in weights:
            n_zero, n_largest = n_zero + (weight == 0.0), n_largest + (weight == largest)
        if n_zero + n_largest == len(weights):
            return n - n_zero
    shift = -math.frexp(weights.max())[1] if len(weights) else 0  # a power of 2 rounds nothing
    merged, squares = np.zeros(n), np.zeros(n)
    for i in range(n):
        weight = math.ldexp(weights[i], shift) if len(weights) else 1.0
        merged[first[i] if len(first) else i] += weight
        squares[first[i] if len(first) else i] += weight * weight
    unit = _common_unit(merged)
    cells = _cells(_same_x(design), y, merged) if unit or len(first) else np.zeros(n, np.bool_)
    heaviest, total, spread = 0.0, 0.0, 0.0  # the sums leave out the heaviest
    for i in range(n):
        weight = merged[i]
        if not cells[i] and weight > heaviest:
            weight, heaviest = heaviest, weight
        total += weight
        spread += (weight * unit or squares[i]) if cells[i] else weight * weight
    size = max((total + heaviest) ** 2 / (spread + heaviest**2), total**2 / spread if spread else 0)
    return int(size + WHOLE * math.sqrt(size))


@routine
def _placeholders(same_x: Array, copies: Array, n_distinct: int) -> Array:
    """Flags of the rows with far more `copies` than most, whose x is that of no ordinary row."""
    n, limit = len(copies), PLACEHOLDER_RATIO * len(copies) / n_distinct + 2.0
    flags, shared = np.empty(n, np.bool_), np.zeros(n, np.bool_)
    for i in range(n):
        shared[same_x[i]] |= 0 < copies[i] <= limit
    for i in range(n):
        flags[i] = copies[i] > limit and not shared[same_x[i]]
    return flags


@routine
def observations(design: Design, y: Array, weights: Array) -> tuple[Array, Array, Array, Array]:
    """The table with its copies merged into weights, for an estimator that judges single rows.

    Returns the rows that remain, each row's place among them, whether it was counted, and their
    weights, which add up to the number of observations. The first three are empty if all remain.
    A placeholder counts once. The cells of a discrete table stay as they are, and so does a table
    with about as many distinct rows as coefficients, which is a noiseless factor.
    """
    n, d, first = len(y), design.Z.n_cols, first_copies(design, y)
    own, none = relative_weights(weights) if len(weights) else np.ones(n), first[:0]
    copies, n_distinct = np.zeros(n if len(first) else 0), 0
    for i in first:
        copies[i], n_distinct = copies[i] + 1.0, n_distinct + (copies[i] == 0.0)
    if len(first) == 0 or d <= n_distinct < max(d + 2, MIN_DISTINCT):
        return (
            none,
            none,
            np.empty(0, np.bool_),
            _in_observations(own, _kish_size(own, n_distinct or n)),
        )
    same_x = _same_x(design)
    cells, placeholder = _cells(same_x, y, copies), _placeholders(same_x, copies, n_distinct)
    rows, place, counted = np.empty(n, np.int64), np.empty(n, np.int64), np.empty(n, np.bool_)
    merged, m = np.zeros(n), 0
    for i in range(n):
        if first[i] == i or cells[first[i]]:
            rows[m], place[i], m = i, m, m + 1
        else:
            place[i] = place[first[i]]
        counted[i] = rows[place[i]] == i or not placeholder[first[i]]
        merged[place[i]] += own[i] * counted[i]
    merged, rows = merged[:m], rows[: m if m < n else 0]
    size = _kish_size(merged, n_distinct)
    if m > n_distinct:  # all of its cells may have been repeated alike
        size = max(size / _common_unit(copies), min(size, n_distinct))
    return rows, place, counted, _in_observations(merged, size)


@kernel
def _kish_size(weights: Array, n_distinct: int) -> float:
    return max(total_of(weights) ** 2 / dot(weights, weights), float(min(n_distinct, LEAST_SIZE)))


@routine
def _in_observations(weights: Array, size: float) -> Array:
    unit = size / total_of(weights)
    for i in range(len(weights)):
        weights[i] *= unit
    return weights


@routine
def effective_size_of(source: Source, y: Array, weights: Array) -> int:
    """The way in from Python."""
    return effective_size(raw_design(source, SERIAL, np.zeros(1, np.bool_)), y, weights)
