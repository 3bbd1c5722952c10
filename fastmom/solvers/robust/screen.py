"""What X alone says about the rows. It leaves none out.

Each kind of row has its own share of bad rows in the criterion, so an unusual x counts against a
row only where such rows do fit badly. A crowd of near-copies is also one point in effect, which a
model could fit at little cost to the other rows, so in the criterion it weighs as a few rows.
"""

from typing import NamedTuple

import numpy as np

from fastmom.jit import Array, frozen, kernel, linked, reducer, routine
from fastmom.jit.records import replaced
from fastmom.kernels.linalg import DEPENDENT, total_of
from fastmom.kernels.matrix import Matrix, gather
from fastmom.kernels.selection import select
from fastmom.solvers.design import Design, column_sums, combine, rescaled
from fastmom.solvers.indices import sample_of
from fastmom.solvers.solution import OUTLIER_CUTOFF
from fastmom.solvers.standardize import LIMIT, MIN_SAMPLE, Columns

ORDINARY, LARGE, CROWDED, OUTLYING, N_KINDS = range(5)  # outlying is remote, in many columns
LARGE_SIZE, REMOTE_SIZE = 2.0, 8.0  # squared distances from the centre, over the median row's
OUTLYING_SHARE = 0.2  # of the columns
SAMPLE = 1024  # rows that stand for all wherever a median is wanted, and in the search
PROBES = 48  # rows tried as the centre of a crowd: they miss one of 8% once in fifty times
PROBE_STRIDE = 64  # with more rows a smaller crowd matters, and one probe for so many costs little
RADIUS = 0.4  # of a crowd: the mean squared difference from its centre, in variances
CROWD_WEIGHT = 3.0  # the most that a crowd weighs, in sparse neighbourhoods of that radius


class Reference(NamedTuple):
    """What the screen learns from all rows together, before it classifies each."""

    usual: float  # the median row's size
    wild_cells: bool
    precision: Array  # in which distances are measured
    centers: Array  # the row at the centre of each crowd


class Screen(NamedTuple):
    """A screened design. It depends on X and the seed alone, so responses can share it."""

    design: Design
    kind: Array  # of each row: ORDINARY, LARGE, CROWDED or OUTLYING
    near: Array  # flags of the rows that are not remote
    discount: Array  # of its weight: below 1 in a crowd or very far out, and 0 if X was clipped
    precision: Array  # 1/variance of each column of Z, without the remote rows
    status: int
    reference: Reference


@routine
def median_size(values: Array, rows: Array, weights: Array) -> float:
    """The median of |values| over those of `rows` that have a weight; 0 if there is none."""
    sizes, count = np.zeros(len(rows) + 1), 0
    for i in rows:
        sizes[count] = abs(values[i])
        count += weights[i] > 0.0
    return select(sizes[:count], count // 2) if count else 0.0


@routine
def column_variances(design: Design, weights: Array, centered: bool) -> Array:
    """The weighted variances of the columns of Z, or their mean squares; 0 if constant."""
    total = total_of(weights)
    sums = column_sums(design, frozen(weights), True)
    variance = sums[design.Z.n_cols :]
    for j in range(len(variance)):
        squares = variance[j] - centered * sums[j] ** 2 / total
        variance[j] = squares / total if squares > DEPENDENT * variance[j] else 0.0
    return variance


@routine
def _precisions(design: Design, weights: Array, centered: bool) -> Array:
    precision = column_variances(design, weights, centered)
    for j in range(len(precision)):
        precision[j] = 1.0 / (precision[j] or 1.0)
    return precision


@reducer
def _count_near(panel: Array, factors: Array, probe: int, distance: Array) -> int:
    """Fill in each row's squared `distance` from row `probe`, and count those within RADIUS."""
    distance[:] = 0.0
    for k in range(len(panel)):
        line, origin, factor = panel[k], panel[k, probe], factors[k]
        for i in range(len(distance)):
            distance[i] += factor * (line[i] - origin) ** 2
    count = 0
    for i in range(len(distance)):
        count += distance[i] <= RADIUS
    return count


@routine
def distances_from(design: Design, precision: Array, point: Array) -> Array:
    """Each row's mean squared difference from a `point` of Z, in standard deviations."""
    Z, columns = design.Z, np.arange(design.Z.n_cols)
    center, distance = Z.center.copy(), np.empty(Z.n_rows)
    for j in range(Z.n_cols):
        center[j] += point[j] / (Z.inv_scale[j] or 1.0)
    combine(rescaled(design, center, Z.inv_scale), columns, precision, True, distance)
    for i in range(Z.n_rows):
        distance[i] /= Z.n_cols
    return distance


@routine
def _crowd_discount(design: Design, precision: Array) -> tuple[Array, Array]:
    """Crowds are sought on a few rows and columns, then measured on all. Also gives the centres."""
    n, d = design.Z.n_rows, design.Z.n_cols
    rows, columns = sample_of(n, MIN_SAMPLE, 0), sample_of(d, PROBES, 0)
    panel, factors = np.empty((len(columns), len(rows))), np.empty(len(columns))
    gather(design.Z, rows, columns, panel)
    for k, j in enumerate(columns):
        factors[k] = precision[j] / len(columns)
    probes, distance = sample_of(len(rows), max(PROBES, n // PROBE_STRIDE), 0), np.empty(len(rows))
    counts, discount, seen = np.empty(len(probes)), np.ones(n), np.zeros(len(rows), np.bool_)
    for k, probe in enumerate(probes):
        counts[k] = _count_near(panel, factors, probe, distance)
    most = CROWD_WEIGHT * select(counts.copy(), len(counts) // 4)  # crowds may hold most rows
    # A probe stands only for itself, and its neighbours for their share of all the rows.
    heaviest = CROWD_WEIGHT + (most - CROWD_WEIGHT) * n / len(rows)
    centers, n_crowds, point = np.empty(len(probes), np.int64), 0, np.empty((d, 1))
    for k, probe in enumerate(probes):
        if counts[k] > most and not seen[probe]:
            _count_near(panel, factors, probe, distance)
            for a in range(len(rows)):
                seen[a] |= distance[a] <= RADIUS
            centers[n_crowds], n_crowds = rows[probe], n_crowds + 1
            gather(design.Z, np.full(1, rows[probe]), np.arange(d), point)
            exact, count = distances_from(design, precision, point.reshape(d)), 0
            for i in range(n):
                count += exact[i] <= RADIUS
            for i in range(n):
                if exact[i] <= RADIUS:
                    discount[i] = min(discount[i], heaviest / count)
    return discount, centers[:n_crowds]


@routine
def _mark_outlying(Z: Matrix, remote: Array, kind: Array) -> None:
    columns = sample_of(Z.n_cols, PROBES, 0)
    panel = np.empty((len(columns), min(len(remote), SAMPLE)))
    for first in range(0, len(remote), SAMPLE):
        rows = remote[first : first + SAMPLE]
        gather(Z, rows, columns, panel)
        for a, i in enumerate(rows):
            count = 0
            for k in range(len(columns)):
                count += abs(panel[k, a]) > OUTLIER_CUTOFF
            kind[i] = OUTLYING if count >= OUTLYING_SHARE * len(columns) else kind[i]


@kernel
def _has_wild_cells(size: Array, usual: float) -> bool:
    """Wild cells cost nothing while their column is unused, and so would keep it unused.

    They are a small minority, and lie far past the remote rows' limit with few rows on the way
    there. The far end of a skewed column or of a spline basis does not.
    """
    limit, n_remote, beyond = _remote_limit(usual), 0, 0
    for value in size:
        n_remote, beyond = n_remote + (value > limit), beyond + (value > REMOTE_SIZE * limit)
    return 4 * beyond > 3 * n_remote and 4 * beyond < len(size)


@kernel
def _remote_limit(usual: float) -> float:
    return REMOTE_SIZE * max(usual, 2.0 + 1e-6)


@routine
def classify_rows(columns: Columns, reference: Reference, discount: Array) -> Screen:
    """Screen any rows by the `reference` of some. `discount` is their crowds', and is changed."""
    size, n, limit = columns.row_size, len(columns.row_size), _remote_limit(reference.usual)
    near, kind = np.empty(n, np.bool_), np.empty(n, np.int8)
    remote, n_remote = np.empty(n, np.int64), 0
    for i in range(n):
        near[i], remote[n_remote] = size[i] <= limit, i
        n_remote += not near[i]
        kind[i] = CROWDED if discount[i] < 0.5 else int(size[i] > LARGE_SIZE * reference.usual)
        discount[i] *= near[i] or size[i] < LIMIT * LIMIT / n  # else X may have been clipped
    _mark_outlying(columns.design.Z, remote[:n_remote], kind)
    for i in remote[:n_remote]:
        if reference.wild_cells and kind[i] == LARGE:
            discount[i] *= min(1.0, REMOTE_SIZE * limit / size[i])
    precision = reference.precision
    return Screen(columns.design, kind, near, discount, precision, columns.status, reference)


@linked
@routine
def screen_rows(columns: Columns, centered: bool) -> Screen:
    design, size, n = columns.design, columns.row_size, len(columns.row_size)
    usual, weights = median_size(size, sample_of(n, SAMPLE, 0), size), np.empty(n)
    usual *= 1.0 + 1e-6  # the sizes of dummies are whole numbers, and rounding must not part ties
    for i in range(n):
        weights[i] = size[i] <= _remote_limit(usual)
    precision = _precisions(design, weights, centered)
    discount, centers = _crowd_discount(design, precision)
    reference = Reference(usual, _has_wild_cells(size, usual), precision, centers)
    screen = classify_rows(columns, reference, discount)
    if len(centers) == 0:
        return screen
    for i in range(n):
        weights[i] *= discount[i]
    return replaced(screen, "precision", _precisions(design, weights, centered))
