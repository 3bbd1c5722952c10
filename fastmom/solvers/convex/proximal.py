"""A sorted or a group norm on a working set: accelerated proximal gradient, with exact steps.

Each exact step is a Lasso on the Gram matrix, so collinear columns do not slow it. For a given
order and signs, the sorted-ℓ1 norm is a weighted ℓ1 norm of the differences between neighbouring
magnitudes. Near a point, a group's norm is a weighted ℓ1 norm plus a quadratic.
"""

import math

import numpy as np

from fastmom.jit import Array, kernel, routine
from fastmom.kernels.linalg import axpy, copy, dot
from fastmom.kernels.norms import GROUP, norm_prox, run_end
from fastmom.kernels.sorting import argsort
from fastmom.solvers.convex.duality import cancelled_length, penalty_value, relative_gap
from fastmom.solvers.convex.gram_lasso import active_set_in, new_active_set, solve_gram_lasso
from fastmom.solvers.convex.subproblem import Subproblem, loss_gradient

CHECK_EVERY = 5  # steps; a gap costs about as much as one
HALVINGS = 8  # of a linearised step; a shorter one is not worth taking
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
        ratio = gradient[k] / (level * units[k])
        if units[k] == 0.0:
            keys[k] = 2.0
        elif coef[k] == 0.0:
            keys[k] = 1.0 / (1.0 + abs(ratio))
        else:
            keys[k] = -units[k] * (abs(coef[k]) + TIE * coef[k] * math.tanh(ratio))
        ranked += units[k] > 0.0
    argsort(keys, order)
    return order, ranked


@routine
def _group_model(sub: Subproblem, level: float, units: Array, coef: Array, out: Array) -> Array:
    """Newton's model of the groups: their slopes go to `out`, and curvatures into the Gram matrix.

    A group at 0 stays there: the proximal steps let it in.
    """
    m, norm, start = len(coef), sub.terms.penalty.norm, 0
    hessian, scaled = np.empty((m, m)), np.empty(m)
    for k in range(m):
        copy(sub.gram[k], hessian[k])
        scaled[k] = coef[k] * (level * units[k]) if coef[k] else 0.0
    while start < m:
        end, weight = run_end(norm.labels, start), norm.weights[start]
        size = math.sqrt(dot(scaled[start:end], scaled[start:end]))
        for a in range(start, end):
            unit = weight * level * units[a]
            out[a] = unit * abs(scaled[a]) / size if size else math.inf if unit else 0.0
            for b in range(start, end if size else 0):
                across = (a == b) - scaled[a] / size * (scaled[b] / size)
                hessian[a, b] += unit * across * (level * units[b]) / size
        start = end
    return hessian


@routine
def _linearised_step(
    sub: Subproblem, level: float, units: Array, gradient: Array, coef: Array
) -> None:
    """Move towards the Lasso in which each column keeps its slope, if that lowers the objective.

    A cluster step stops where two magnitudes meet. This one lets many pass each other at once.
    """
    terms, m, active, hessian = sub.terms, len(coef), sub.active, sub.gram
    thresholds, trial = np.zeros(m), coef.copy()
    if terms.penalty.norm.kind == GROUP:
        hessian = _group_model(sub, level, units, coef, thresholds)
        active = active_set_in(np.empty((m, m)), active.positive, active.stop)
    else:
        order, ranked = _ranking(level, units, gradient, coef)
        for a in range(ranked):
            thresholds[order[a]] = level * terms.penalty.norm.weights[a] * units[order[a]]
    solve_gram_lasso(hessian, sub.correlation, thresholds, trial, active)
    before = 0.5 * loss_gradient(sub, coef, thresholds) + penalty_value(terms, level, coef)
    for _ in range(HALVINGS):
        if (
            0.5 * loss_gradient(sub, trial, thresholds) + penalty_value(terms, level, trial)
            < before
        ):
            copy(trial, coef)
            return
        for k in range(m):
            trial[k] = 0.5 * (trial[k] + coef[k])


@routine
def _cluster_step(
    sub: Subproblem, level: float, units: Array, gradient: Array, coef: Array
) -> None:
    """Minimise over all vectors with the order and signs of `coef`. `units` is 0 if unpenalised."""
    m, weights = len(coef), sub.terms.penalty.norm.weights
    order, ranked = _ranking(level, units, gradient, coef)
    rows, gram = np.empty((4, m)), np.empty((m, m))
    scale, correlation, thresholds, drops = rows[0], rows[1], rows[2], rows[3]
    for a in range(m):
        k = order[a]
        scale[a] = math.copysign(1.0 / units[k], coef[k] or gradient[k]) if a < ranked else 1.0
    for a in range(m):
        k, line, running = order[a], gram[a], 0.0
        for b in range(m):
            entry = sub.gram[k, order[b]] * scale[a] * scale[b]
            line[b] = running = entry + running if b < ranked else entry
        correlation[a], drops[a] = sub.correlation[k] * scale[a], coef[k] / scale[a]
        thresholds[a] = level * weights[a] if a < ranked else 0.0
        if 0 < a < ranked:
            axpy(1.0, gram[a - 1], line)
            correlation[a] += correlation[a - 1]
            thresholds[a] += thresholds[a - 1]
            drop = drops[a - 1] - drops[a]
            drops[a - 1] = drop if drop > TIE * drops[a] else 0.0
    solve_gram_lasso(gram, correlation, thresholds, drops, new_active_set(m, sub.active.stop))
    for a in range(m - 1, -1, -1):
        drops[a] += drops[a + 1] if a + 1 < ranked else 0.0
        coef[order[a]] = drops[a] * scale[a]


@kernel
def _proximal_step(
    sub: Subproblem, level: float, units: Array, step: float, rows: Array
) -> tuple[float, bool]:
    """Step from `point` to `trial`; returns its sum of squares, and whether it was short enough.

    A penalised column is measured in the norm's own units, and any other by its length.
    """
    point, slope, trial, trial_slope = rows[0], rows[1], rows[2], rows[3]
    scaled, metric, norm = rows[4], rows[5], sub.terms.penalty.norm
    for k in range(len(units)):
        trial[k] = point[k] + step * slope[k] / metric[k]
        scaled[k] = trial[k] * units[k]
    norm_prox(norm, scaled, step * level)
    for k in range(len(units)):
        if units[k]:
            trial[k] = scaled[k] / units[k]
        elif norm.n_positive:
            trial[k] = max(trial[k], 0.0)
    rss, curvature, length = loss_gradient(sub, trial, trial_slope), 0.0, 0.0
    for k in range(len(units)):
        move = trial[k] - point[k]
        curvature += move * (slope[k] - trial_slope[k])
        length += move * move * metric[k]
    return rss, step * curvature <= length


@kernel
def _set_metric(sub: Subproblem, level: float, coef: Array, units: Array, metric: Array) -> float:
    """Fill in the units and the metric of `_proximal_step`, and return a first step size."""
    terms, curvature = sub.terms, 0.0
    noise = terms.rounding * cancelled_length(terms, coef)
    for k in range(len(coef)):  # a penalty below the gradient's rounding error is none
        factor = terms.penalty.factors[k]
        units[k] = factor if level * factor > noise * terms.lengths[k] else 0.0
        if units[k]:
            curvature = max(curvature, (terms.lengths[k] / units[k]) ** 2)
    curvature = curvature or 1.0
    for k in range(len(coef)):
        metric[k] = (units[k] ** 2 if units[k] else terms.lengths[k] ** 2 / curvature) or 1.0
    return 0.5 / curvature


@routine
def solve_proximal(sub: Subproblem, level: float, coef: Array, tol: float, max_steps: int) -> bool:
    """Lower the relative duality gap to `tol`, in place; returns whether that succeeded."""
    m, rows = len(coef), np.empty((8, len(coef)))
    point, slope, trial, trial_slope, metric = rows[0], rows[1], rows[2], rows[3], rows[5]
    units, gradient = rows[6], rows[7]
    step, age, rss = _set_metric(sub, level, coef, units, metric), -1, 0.0
    longest = STEP_LIMIT * step
    # An exact step costs as much as about this many gradient steps.
    period = CHECK_EVERY * (5 + m // 32)
    for count in range(max_steps):
        if age < 0:
            rss, age = loss_gradient(sub, coef, gradient), 0
            copy(coef, point)
            copy(gradient, slope)
        if count % CHECK_EVERY == 0 or count % period > period - EXACT_STEPS:
            if relative_gap(sub.terms, level, coef, gradient, rss, tol)[0] <= tol:
                return True
            if sub.active.stop[0]:
                break
        if count % period >= period - EXACT_STEPS and len(sub.gram):
            reorders = count % period == period - EXACT_STEPS and count > period
            if reorders or sub.terms.penalty.norm.kind == GROUP:
                _linearised_step(sub, level, units, gradient, coef)
            else:
                _cluster_step(sub, level, units, gradient, coef)
            age = -1
            continue
        trial_rss, accepted = _proximal_step(sub, level, units, step, rows)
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
