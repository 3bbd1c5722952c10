"""The caller's own blocks (sites, sensors, days), and which of them contradict the others.

A block that is slightly wrong shows only in the means of its residuals. Three are tested: the plain
mean, that along the fitted values, and those along the rest of the model's columns. The model is
first fitted to the half of the blocks that agree best, and then to all that pass the tests.
"""

import math
from typing import NamedTuple

import numpy as np

from fastmom.jit import Array, frozen, linked, routine
from fastmom.kernels.gemm import add_products
from fastmom.kernels.linalg import dot
from fastmom.kernels.matrix import gather
from fastmom.kernels.selection import select
from fastmom.kernels.sorting import argsort
from fastmom.solvers.design import PANEL_ROWS, Design
from fastmom.solvers.least_squares import fitted_values, project, regress
from fastmom.solvers.solution import ROUNDING

N_TESTS = 3
FALSE_DISCOVERIES = 0.025  # a bound on the expected share of good blocks among those flagged
MAX_SHARE = 3.0  # in the search, no block outweighs the median one by more
# A block that is left out keeps this much weight, so that it still fits a column of its own.
RESIDUAL_WEIGHT = 1e-4
CONCENTRATION_STEPS, MAX_STEPS = 2, 12


class Grouping(NamedTuple):
    """Rows by block: the k-th block that has any is `order[starts[k] : starts[k + 1]]`."""

    order: Array
    starts: Array


class Verdict(NamedTuple):
    """By label. One that no row has gets a score of NaN."""

    score: Array  # the largest of the tests, in standard deviations
    bad: Array


@routine
def no_verdict() -> Verdict:
    return Verdict(np.empty(0), np.empty(0, np.bool_))


@routine
def group_rows(labels: Array, rows: Array) -> Grouping:
    """`rows`, by their non-negative labels, and otherwise in their order."""
    ends = np.zeros(labels.max() + 2, np.int64)
    for i in rows:
        ends[labels[i] + 1] += 1
    order, starts, count = np.empty(len(rows), np.int64), np.zeros(len(ends), np.int64), 0
    for label in range(1, len(ends)):
        count += ends[label] > 0
        starts[count] = ends[label] = ends[label] + ends[label - 1]
    for i in rows:
        order[ends[labels[i]]] = i
        ends[labels[i]] += 1
    return Grouping(order, starts[: count + 1])


@routine
def count_blocks(labels: Array) -> int:
    """The number of distinct labels."""
    if len(labels) == 0:
        return 0
    return len(group_rows(labels, np.arange(len(labels))).starts) - 1


@routine
def balanced_weights(labels: Array, sample_weight: Array) -> tuple[Array, bool]:
    """Weights under which no few blocks are most of the data, and whether they are new ones."""
    n, (order, starts) = len(labels), group_rows(labels, np.arange(len(labels)))
    weights, masses = np.ones(n), np.zeros(len(starts) - 1)
    unit = sample_weight.max() if len(sample_weight) else 1.0
    for k in range(len(masses)):
        for i in order[starts[k] : starts[k + 1]]:
            weights[i] = sample_weight[i] / unit if len(sample_weight) else 1.0
            masses[k] += weights[i]
    limit = MAX_SHARE * select(masses.copy(), len(masses) // 2)
    for k in range(len(masses)):
        for i in order[starts[k] : starts[k + 1]]:
            weights[i] *= min(1.0, limit / masses[k])
    return (frozen(weights), True) if masses.max() > limit else (sample_weight, False)


@routine
def _block_products(
    design: Design, columns: Array, lines: Array, rows: Array, panel: Array, out: Array
) -> None:
    """Cross products on `rows` of the `columns`, then the `lines`, all times the last line."""
    m = len(columns)
    out[:] = 0.0
    for top in range(0, len(rows), PANEL_ROWS):
        some = rows[top : top + PANEL_ROWS]
        gather(design.Z, some, columns, panel)
        for k, i in enumerate(some):
            for a in range(m):
                panel[a, k] *= lines[2, i]
            for a in range(3):
                panel[m + a, k] = lines[a, i]
        add_products(panel, panel, len(some), 0, out)


@routine
def _statistics(
    design: Design,
    columns: Array,
    grouping: Grouping,
    lines: Array,
    own_noise: Array,
    noise: float,
    counts: Array,
) -> tuple[Array, Array, Array]:
    """Each block's χ² statistics, their degrees of freedom, and its effective number of rows.

    `lines` are the fitted values, the residuals and ones, each times the root of the row's weight.
    """
    m, (rows, starts), count = len(columns), grouping, len(grouping.starts) - 1
    chi2, dof, sizes = np.zeros((N_TESTS, count)), np.ones((N_TESTS, count)), np.ones(count)
    panel, products = np.empty((m + 3, PANEL_ROWS + 8)), np.empty((m + 3, m + 3))
    order, members = np.arange(-2, m), np.empty(m + 2, np.int64)
    order[0], order[1], factor, z = m + 2, m, np.empty((m + 2, m + 2)), np.empty(m + 2)
    for k in range(count):
        if design.stop[0]:
            break
        block, squares = rows[starts[k] : starts[k + 1]], 0.0
        _block_products(design, columns, lines, block, panel, products)
        rank, mass = project(products, order, m + 1, factor, members, z), products[m + 2, m + 2]
        for i in block:
            squares += (lines[2, i] ** 2 / mass) ** 2 / (counts[i] if len(counts) else 1.0)
        sizes[k], explained, variance = 1.0 / squares, dot(z[:rank], z), noise
        if own_noise[k] and sizes[k] >= 2 * rank:  # a noisy block is not a wrong one
            left = (products[m + 1, m + 1] - explained) / mass
            variance = max(noise, left * sizes[k] / (sizes[k] - rank))
        unit = variance * mass / sizes[k]
        for a in range(rank):
            chi2[min(a, N_TESTS - 1), k] += z[a] ** 2 / unit
        dof[-1, k] = max(rank - (N_TESTS - 1), 1)
    return chi2, dof, sizes


@routine
def _scores(chi2: Array, dof: Array, sizes: Array, good: Array, dispersed: bool) -> Array:
    """The largest of each block's tests, as a Gaussian deviate.

    Real blocks all differ a little, which adds to a χ² in proportion to the rows. With `dispersed`
    that is measured on the `good` ones, if clearly more than half of them are above the median χ².
    """
    scores, excess = np.zeros(len(sizes)), np.empty(len(sizes))
    for test in range(N_TESTS):
        count, above = 0, 0
        for k in range(len(sizes)):
            median = dof[test, k] * (1.0 - 2.0 / (9.0 * dof[test, k])) ** 3
            excess[count] = (chi2[test, k] / median - 1.0) / sizes[k]
            count, above = count + good[k], above + (good[k] and excess[count] > 0.0)
        clear = dispersed and count > 0 and 2 * above >= count + math.sqrt(2.0 * count)
        spread = select(excess[:count], count // 2) if clear else 0.0
        for k in range(len(sizes)):
            ratio = chi2[test, k] / (1.0 + spread * sizes[k]) / dof[test, k]
            variance = 2 / 9 / dof[test, k]  # of its cube root, by Wilson and Hilferty
            by_cube_root = (ratio ** (1 / 3) - 1.0 + variance) / math.sqrt(variance)
            scores[k] = max(scores[k], math.sqrt(ratio) if dof[test, k] == 1 else by_cube_root)
    return scores


@routine
def _passing(scores: Array, concentrate: bool) -> Array:
    """Flags of the smallest majority, or of all that Benjamini and Hochberg's rule keeps."""
    count, order, n_bad = len(scores), np.empty(len(scores), np.int64), 0
    argsort(scores, order)
    for j in range(1, (count + 1) // 2):
        level = FALSE_DISCOVERIES * j / (N_TESTS * count)
        if concentrate or math.exp(-0.5 * scores[order[count - j]] ** 2) < level:
            n_bad = j
    good = np.zeros(count, np.bool_)
    for k in order[: count - n_bad]:
        good[k] = True
    return good


@linked
@routine
def judge_blocks(
    design: Design,
    y: Array,
    columns: Array,
    centered: bool,
    labels: Array,
    weights: Array,
    trusted: Array,
    counts: Array,
) -> Verdict:
    """Test each block against least squares on `columns`, in standardised units.

    A block is tested on its `trusted` rows, or on all if most are not. `weights` may be empty, and
    so may `counts`, the number of observations that each row sums up.
    """
    n, grouping = len(y), group_rows(labels, np.arange(len(y)))
    count, block_of, roots = len(grouping.starts) - 1, np.empty(n, np.int64), np.ones(n)
    masses, largest = np.zeros((2, count)), weights.max() if len(weights) else 1.0
    for k in range(count):
        for i in grouping.order[grouping.starts[k] : grouping.starts[k + 1]]:
            block_of[i], roots[i] = k, math.sqrt(weights[i] / largest) if len(weights) else 1.0
            masses[int(trusted[i]), k] += roots[i] ** 2
    sound, good = np.empty(count, np.bool_), np.ones(count, np.bool_)
    for k in range(count):
        sound[k] = masses[1, k] >= masses[0, k]
    lines, fit_weights, scores = np.empty((3, n)), np.empty(n), np.zeros(count)
    for step in range(MAX_STEPS):
        for i in range(n):
            fit_weights[i] = (
                trusted[i] * roots[i] ** 2 * (1.0 if good[block_of[i]] else RESIDUAL_WEIGHT)
            )
        fitted = fitted_values(design, columns, regress(design, columns, y, fit_weights, centered))
        squares, total = 0.0, 0.0
        for i in range(n):
            root, residual = roots[i] * (trusted[i] or not sound[block_of[i]]), y[i] - fitted[i]
            lines[0, i], lines[1, i], lines[2, i] = root * fitted[i], root * residual, root
            squares, total = squares + fit_weights[i] * residual**2, total + fit_weights[i]
        noise, concentrate = max(squares / total, ROUNDING**2), step < CONCENTRATION_STEPS
        chi2, dof, sizes = _statistics(design, columns, grouping, lines, sound, noise, counts)
        # The best half would understate how much the blocks differ.
        scores = _scores(
            chi2, dof, sizes, good if step > CONCENTRATION_STEPS else sound, not concentrate
        )
        passing, settled = _passing(scores, concentrate), step > CONCENTRATION_STEPS
        for k in range(count):
            settled &= passing[k] == good[k]
        good = passing
        if settled:
            break
    verdict = Verdict(np.full(labels.max() + 1, math.nan), np.zeros(labels.max() + 1, np.bool_))
    for i in range(n):
        verdict.score[labels[i]] = scores[block_of[i]]
        verdict.bad[labels[i]] = not good[block_of[i]]
    return verdict
