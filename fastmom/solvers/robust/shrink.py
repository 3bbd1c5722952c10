"""Shrinkage: a Lasso path over the weak effects, where the data show that there are any.

Columns far above the threshold stay unpenalised. The penalty on all others is chosen by
generalised cross-validation (GCV), and must beat the pruned least-squares model by a margin.
"""

import math
from typing import NamedTuple

import numpy as np

from fastmom.jit import Array, kernel, routine
from fastmom.kernels.linalg import dot, total_of
from fastmom.kernels.selection import select
from fastmom.solvers.convex.gram_lasso import ActiveSet, new_active_set, solve_gram_lasso
from fastmom.solvers.design import correlate, gram
from fastmom.solvers.robust.model import Model, Task, from_dense, to_dense
from fastmom.solvers.solution import OUTLIER_CUTOFF

FIRM = 2.0  # times the threshold: a column this strong was not selected by luck
# Scores are n·log(GCV). Pure noise beats the pruned model by MARGIN in about 5% of problems.
MARGIN = 8.0
MAX_REGRET = 0.08  # with few rows the margin is less: pruning may cost this share of the GCV error
SELECTION_LUCK = 8.0  # the score that a column which is not firm owes to having been selected
GIVE_UP = 6.0  # the path ends once its score is this far above its best
PATH_RATIO, PATH_LENGTH = 0.75, 32  # down to 10⁻⁴ of the first penalty
MAX_SHARE = 0.9  # of the rows: with more columns than that GCV is too noisy
DIFFUSE = 4.0  # standard errors by which the mean t² must exceed 1 to show a diffuse signal
MAX_COLUMNS = 2048  # the working set stops growing here, which bounds its Gram matrix
MIN_GROWTH = 24  # columns that join the working set at a time


class Shrunk(NamedTuple):
    """The minimiser of ½‖r‖² + level·Σ factorⱼ·|coefⱼ| on the trusted rows."""

    model: Model
    level: float
    factor: Array
    weak_effects: bool  # whether the path beat the pruned model
    converged: bool


class WorkingSet(NamedTuple):
    """The Lasso on some columns. Its response is the pruned residual: a small RSS stays exact."""

    columns: Array
    table: Array  # from `gram`
    anchor: Array  # the pruned model's coefficients
    correlation: Array
    active: ActiveSet
    outside: float  # no other column was under more pressure when the set was chosen


@kernel
def _score(rss: float, count: float, k: int, copies: float) -> float:
    """n·log(GCV), for `count` rows that hold `copies` copies of each observation.

    Its noise is about 2√k·n/(n − k). What that exceeds 2√k by is added, or luck would win.
    """
    n = count / copies
    free = max(n - k, 1e-9)
    return n * math.log(rss * (n / free) ** 2) + 2.0 * math.sqrt(k) * k / free


@routine
def _pressure(task: Task, residual: Array, weights: Array, inside: Array) -> Array:
    """The penalty level below which each column that is not `inside` would enter."""
    pull = np.empty(len(weights))
    for i in range(len(pull)):
        pull[i] = weights[i] * residual[i]
    pressure = correlate(task.design, pull, False)
    for j in range(len(pressure)):
        pressure[j] = abs(pressure[j]) * math.sqrt(task.precision[j])
    for j in inside:
        pressure[j] = 0.0
    return pressure


@routine
def _grow(task: Task, pruned: Model, weights: Array, old: Array, pressure: Array) -> WorkingSet:
    """A working set of the `old` columns and the outsiders under most pressure."""
    m, d = len(old), len(pressure)
    room = min(d - m, max(MIN_GROWTH, m))
    cutoff, columns = select(pressure.copy(), d - room), np.empty(m + room, np.int64)
    for a in range(m):
        columns[a] = old[a]
    for tied in (False, True):
        for j in range(d):
            chosen = pressure[j] == cutoff > 0.0 if tied else pressure[j] > cutoff
            if chosen and m < len(columns):
                columns[m], m = j, m + 1
    table = gram(task.design, columns[:m], pruned.residual, weights, task.centered)
    dense, anchor, correlation = to_dense(pruned, d), np.empty(m), np.empty(m)
    for a in range(m):
        anchor[a] = dense[columns[a]]
    for a in range(m):
        correlation[a] = table[m, a] + dot(anchor, table[a])
    active = new_active_set(m, task.design.stop)
    return WorkingSet(columns[:m], table, anchor, correlation, active, cutoff * (m < d))


@routine
def _solve(
    work: WorkingSet, level: float, factor: Array, coef: Array
) -> tuple[int, float, float, bool]:
    """Update the dense `coef`; returns its size, RSS, summed residual and whether it converged."""
    m, table = len(work.columns), work.table
    thresholds, local = np.empty(m), np.empty(m)
    for a, j in enumerate(work.columns):
        thresholds[a], local[a] = level * factor[j], coef[j]
    converged = solve_gram_lasso(table, work.correlation, thresholds, local, work.active)
    size, rss, total = 0, table[m, m], table[m + 1, m]
    for a, j in enumerate(work.columns):
        coef[j], size, local[a] = local[a], size + (local[a] != 0.0), local[a] - work.anchor[a]
    for a in range(m):
        if local[a] != 0.0:
            rss += local[a] * (dot(local, table[a]) - 2.0 * table[m, a])
            total -= local[a] * table[m + 1, a]
    return size, max(rss, 1e-12 * table[m, m]), total, converged


@routine
def _factors(task: Task, pruned: Model, least_strength: float) -> Array:
    """Each column's standard deviation, but 0 for the pruned model's of `least_strength`."""
    factor = np.ones(len(task.precision))
    for j in range(len(factor)):
        if task.precision[j] > 0.0:
            factor[j] = 1.0 / math.sqrt(task.precision[j])
    for k, j in enumerate(pruned.columns):
        factor[j] *= pruned.strength[k] < least_strength
    return factor


@routine
def shrink(task: Task, pruned: Model, weights: Array) -> Shrunk:
    """The best of `pruned`, a least-squares fit under row `weights`, and the path from it."""
    d, count, copies = len(task.precision), total_of(weights), task.copies
    pressure = _pressure(task, pruned.residual, weights, pruned.columns)
    level = pressure[pressure.argmax()]
    best = Shrunk(pruned, level / PATH_RATIO, _factors(task, pruned, 0.0), False, True)
    work = _grow(task, pruned, weights, pruned.columns, pressure)
    rss = work.table[-2, -2]
    if rss <= count * (OUTLIER_CUTOFF * pruned.rounding) ** 2:
        return best
    factor, coef = _factors(task, pruned, FIRM), to_dense(pruned, d)
    to_beat = _score(rss, count, len(pruned.columns) + task.centered, copies)
    to_beat -= min(MARGIN, MAX_REGRET * count / copies)
    for k, j in enumerate(pruned.columns):
        if factor[j] > 0.0:
            level = max(level, abs(pruned.coef[k]) * work.table[k, k] / factor[j])
            to_beat += SELECTION_LUCK

    # The path of a diffuse signal can get much worse before it gets better.
    mean_square = dot(pressure, pressure) / (copies * rss * d)
    diffuse = copies * d < count and mean_square > 1.0 + DIFFUSE * math.sqrt(2.0 / d)
    lowest, step = math.inf, 0
    while step < PATH_LENGTH and level > 0.0 and not task.design.stop[0]:
        lower = PATH_RATIO * level
        size, rss, total, converged = _solve(work, lower, factor, coef)
        if size > min(task.max_size, MAX_SHARE * count / copies):
            break
        score = _score(rss, count, size + task.centered, copies)
        wins = score < min(lowest, to_beat)
        # A pass over X checks the outsiders, but only if it matters or they were near the level.
        if wins or lower < work.outside:
            model = from_dense(task, coef, pruned.intercept + task.centered * total / count)
            if len(work.columns) < d:
                pressure = _pressure(task, model.residual, weights, work.columns)
                if pressure[pressure.argmax()] > lower * (1.0 + 1e-7):
                    if len(work.columns) >= MAX_COLUMNS:
                        break
                    work = _grow(task, pruned, weights, work.columns, pressure)
                    continue
            if wins:
                best = Shrunk(model, lower, factor, True, converged)
        lowest, level, step = min(lowest, score), lower, step + 1
        if score > lowest + GIVE_UP and not diffuse:
            break
    return best
