"""SLOPE on a working set: accelerated proximal gradient, with exact steps on the clusters.

For a given order and signs, the sorted-ℓ1 norm is a weighted ℓ1 norm of the differences between
neighbouring magnitudes. So the exact step is a Lasso on cumulative sums of columns.
"""

import math

import numpy as np

from fastmom.jit import Array, kernel, routine
from fastmom.kernels.linalg import axpy, copy
from fastmom.kernels.prox import SORTED_L1_SCRATCH, prox_sorted_l1
from fastmom.kernels.sorting import argsort
from fastmom.solvers.convex.duality import cancelled_length, penalty, relative_gap
from fastmom.solvers.convex.gram_lasso import new_active_set, solve_gram_lasso
from fastmom.solvers.convex.working_set import WorkingSet, loss_gradient

CHECK_EVERY = 5  # steps; a gap costs about as much as one
HALVINGS = 8  # of a reordering step; a shorter one is not worth taking
EXACT_STEPS = 4  # in a row: each can merge clusters, for the next to split in another order
# Magnitudes this close are one cluster, within which the gradient sets the order.
TIE = 1e-10
# The step grows slowly and is halved when it overshoots, so it follows the local curvature.
# Where nothing moves there is no overshoot, so the growth needs a limit.
STEP_GROWTH, STEP_LIMIT = 1.1, 16.0


@routine
def _ranking(level: float, units: Array, gradient: Array, coef: Array) -> tuple[Array, int]:
    """Columns by magnitude, then by gradient; and how many are penalised, which come first."""
    keys, order, ranked = np.empty(len(coef)), np.empty(len(coef), np.int64), 0
    for k in range(len(coef)):
        pull = gradient[k] / (level * units[k])
        if units[k] == 0.0:
            keys[k] = 2.0
        elif coef[k] == 0.0:
            keys[k] = 1.0 / (1.0 + abs(pull))
        else:
            keys[k] = -units[k] * (abs(coef[k]) + TIE * coef[k] * math.tanh(pull))
        ranked += units[k] > 0.0
    argsort(keys, order)
    return order, ranked


@routine
def _reordering_step(
    working: WorkingSet, level: float, units: Array, gradient: Array, coef: Array
) -> None:
    """Move towards the Lasso in which each column keeps its weight, if that lowers the objective.

    A cluster step stops where two magnitudes meet. This one lets many pass each other at once.
    """
    (order, ranked), rows = _ranking(level, units, gradient, coef), np.zeros((2, len(coef)))
    thresholds, trial, terms = rows[0], rows[1], working.terms
    for a in range(ranked):
        thresholds[order[a]] = level * terms.weights[a] * units[order[a]]
    copy(coef, trial)
    solve_gram_lasso(working.gram, working.correlation, thresholds, trial, working.active)
    before = 0.5 * loss_gradient(working, coef, thresholds) + level * penalty(terms, coef)
    for _ in range(HALVINGS):
        if 0.5 * loss_gradient(working, trial, thresholds) + level * penalty(terms, trial) < before:
            copy(trial, coef)
            return
        for k in range(len(coef)):
            trial[k] = 0.5 * (trial[k] + coef[k])


@routine
def _cluster_step(
    working: WorkingSet, level: float, units: Array, gradient: Array, coef: Array
) -> None:
    """Minimise over all vectors with the order and signs of `coef`. `units` is 0 if unpenalised."""
    m, weights = len(coef), working.terms.weights
    order, ranked = _ranking(level, units, gradient, coef)
    rows, gram = np.empty((4, m)), np.empty((m, m))
    scale, correlation, thresholds, drops = rows[0], rows[1], rows[2], rows[3]
    for a in range(m):
        k = order[a]
        scale[a] = math.copysign(1.0 / units[k], coef[k] or gradient[k]) if a < ranked else 1.0
    for a in range(m):
        k, line, running = order[a], gram[a], 0.0
        for b in range(m):
            entry = working.gram[k, order[b]] * scale[a] * scale[b]
            line[b] = running = entry + running if b < ranked else entry
        correlation[a], drops[a] = working.correlation[k] * scale[a], coef[k] / scale[a]
        thresholds[a] = level * weights[a] if a < ranked else 0.0
        if 0 < a < ranked:
            axpy(1.0, gram[a - 1], line)
            correlation[a] += correlation[a - 1]
            thresholds[a] += thresholds[a - 1]
            drop = drops[a - 1] - drops[a]
            drops[a - 1] = drop if drop > TIE * drops[a] else 0.0
    solve_gram_lasso(gram, correlation, thresholds, drops, new_active_set(m, working.active.stop))
    for a in range(m - 1, -1, -1):
        drops[a] += drops[a + 1] if a + 1 < ranked else 0.0
        coef[order[a]] = drops[a] * scale[a]


@kernel
def _proximal_step(
    working: WorkingSet, level: float, units: Array, step: float, rows: Array, scratch: Array
) -> tuple[float, bool]:
    """Step from `point` to `trial`; returns its sum of squares, and whether it was short enough.

    A penalised column is measured in the norm's own units, and any other by its length.
    """
    point, slope, trial, trial_slope, ranked, metric = (
        rows[0],
        rows[1],
        rows[2],
        rows[3],
        rows[4],
        rows[5],
    )
    for k in range(len(units)):
        trial[k] = point[k] + step * slope[k] / metric[k]
        ranked[k] = trial[k] * units[k]
    prox_sorted_l1(ranked, working.terms.weights, step * level, scratch)
    for k in range(len(units)):
        if units[k]:
            trial[k] = ranked[k] / units[k]
    rss, curvature, length = loss_gradient(working, trial, trial_slope), 0.0, 0.0
    for k in range(len(units)):
        move = trial[k] - point[k]
        curvature += move * (slope[k] - trial_slope[k])
        length += move * move * metric[k]
    return rss, step * curvature <= length


@kernel
def _set_metric(
    working: WorkingSet, level: float, coef: Array, units: Array, metric: Array
) -> float:
    """Fill in the units and the metric of `_proximal_step`, and return a first step size."""
    terms, curvature = working.terms, 0.0
    noise = terms.rounding * cancelled_length(terms, coef)
    for k in range(len(coef)):  # a penalty below the gradient's rounding error is none
        units[k] = terms.factors[k] if level * terms.factors[k] > noise * terms.lengths[k] else 0.0
        if units[k]:
            curvature = max(curvature, (terms.lengths[k] / units[k]) ** 2)
    curvature = curvature or 1.0
    for k in range(len(coef)):
        metric[k] = (units[k] ** 2 if units[k] else terms.lengths[k] ** 2 / curvature) or 1.0
    return 0.5 / curvature


@routine
def solve_sorted_l1(
    working: WorkingSet, level: float, coef: Array, tol: float, max_steps: int
) -> bool:
    """Lower the relative duality gap to `tol`, in place; returns whether that succeeded."""
    m = len(coef)
    rows, scratch = np.empty((8, m)), np.empty(SORTED_L1_SCRATCH * m)
    point, slope, trial, trial_slope, metric = rows[0], rows[1], rows[2], rows[3], rows[5]
    units, gradient = rows[6], rows[7]
    step, age, rss = _set_metric(working, level, coef, units, metric), -1, 0.0
    longest = STEP_LIMIT * step
    # An exact step costs as much as about this many gradient steps.
    patience = CHECK_EVERY * (5 + m // 32)
    for count in range(max_steps):
        if age < 0:
            rss, age = loss_gradient(working, coef, gradient), 0
            copy(coef, point)
            copy(gradient, slope)
        if count % CHECK_EVERY == 0 or count % patience > patience - EXACT_STEPS:
            if relative_gap(working.terms, level, coef, gradient, rss, tol)[0] <= tol:
                return True
            if working.active.stop[0]:
                break
        if count % patience >= patience - EXACT_STEPS and len(working.gram):
            if count % patience == patience - EXACT_STEPS and count > patience:
                _reordering_step(working, level, units, gradient, coef)
            else:
                _cluster_step(working, level, units, gradient, coef)
            age = -1
            continue
        trial_rss, accepted = _proximal_step(working, level, units, step, rows, scratch)
        step = min(step * (STEP_GROWTH if accepted else 0.5), longest)
        if not accepted:
            continue
        uphill = 0.0
        for k in range(m):
            uphill += (point[k] - trial[k]) * (trial[k] - coef[k]) * metric[k]
        age, rss = 0 if uphill > 0.0 else age + 1, trial_rss
        momentum = age / (age + 3)
        for k in range(m):  # the gradient is linear, so it extrapolates with the point
            point[k] = trial[k] + momentum * (trial[k] - coef[k])
            slope[k] = trial_slope[k] + momentum * (trial_slope[k] - gradient[k])
            coef[k], gradient[k] = trial[k], trial_slope[k]
    return False
