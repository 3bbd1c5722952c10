"""The Lasso on a Gram matrix, solved exactly: min ½bᵀGb − cᵀb + Σ tⱼ|bⱼ|.

Coordinate descent proposes a support with signs, and Newton steps that stop at the first change
of sign solve the problem on it. So collinear columns cost no more than orthogonal ones.
"""

import math
from typing import NamedTuple

import numpy as np

from fastmom.jit import Array, kernel, routine
from fastmom.kernels.linalg import (
    axpy,
    backward_solve,
    cholesky_append,
    cholesky_remove,
    copy,
    dot,
    forward_solve,
)

# Every round lowers the objective and ends on the optimum of a new support. Tens are usual. So many
# in a row that set no new low are a cycle, which rounding can cause.
MAX_ROUNDS, MAX_IDLE_ROUNDS = 1000, 10
# Sweeps that have not settled the signs by now are crawling along collinear columns.
MAX_SWEEPS = 30
# The rounding error of a gradient, relative to the terms that cancel in it: about 10 ε.
GRADIENT_ROUNDING = 2e-15


class ActiveSet(NamedTuple):
    """The workspace. It keeps a Cholesky factor from call to call, which makes paths cheap.

    The Gram matrix may grow between calls. If its entries change, set `size[0] = 0` first.
    """

    factor: Array  # of the members' Gram matrix
    members: Array
    size: Array  # one element: how many members there are
    gradient: Array  # c − Gb, by column
    descent: Array  # the same less the penalty's slope, by member
    step: Array
    waiting: Array  # by column: non-zero, but not yet a member
    positive: bool  # whether no coefficient may be negative; the start must not be
    stop: Array


@routine
def active_set_in(factor: Array, positive: bool, stop: Array) -> ActiveSet:
    """An empty workspace around a square buffer. The solver gives up once stop[0] is set."""
    rows, members = np.empty((4, len(factor))), np.empty(len(factor), np.int64)
    size = np.zeros(1, np.int64)
    return ActiveSet(factor, members, size, rows[0], rows[1], rows[2], rows[3], positive, stop)


@routine
def new_active_set(capacity: int, stop: Array) -> ActiveSet:
    """An empty workspace for up to `capacity` columns."""
    return active_set_in(np.empty((capacity, capacity)), False, stop)


@kernel
def _descend(gram: Array, thresholds: Array, coef: Array, active: ActiveSet, noise: float) -> int:
    """A sweep of coordinate descent; returns how many signs changed.

    Unlike `steps.descend_coordinates`, it keeps the gradient, and costs nothing by the row.
    """
    gradient, changes = active.gradient[: len(coef)], 0
    for j in range(len(coef)):
        old, curvature = coef[j], gram[j, j]
        target = gradient[j] + curvature * old
        excess, new = (target if active.positive else abs(target)) - thresholds[j], 0.0
        if excess > 0.0 and curvature > 0.0 and excess > noise * math.sqrt(curvature):
            new = math.copysign(excess / curvature, target)
        if new != old:
            coef[j] = new
            axpy(old - new, gram[j], gradient)
            changes += old == 0.0 or new == 0.0 or (old > 0.0) != (new > 0.0)
    return changes


@kernel
def _reach(active: ActiveSet, thresholds: Array, coef: Array, limit: float) -> tuple[float, int]:
    """How far to go along `step`, up to `limit`, and the member that gets to zero there, or −1."""
    blocker = -1
    for a in range(active.size[0]):
        j, step = active.members[a], active.step[a]
        kinked = thresholds[j] > 0.0 or active.positive
        if kinked and step * math.copysign(1.0, coef[j]) * limit < -abs(coef[j]):
            limit, blocker = abs(coef[j] / step), a
    return limit, blocker


@kernel
def _advance(active: ActiveSet, coef: Array, length: float, blocker: int) -> None:
    """Move the members along `step`, and dismiss those that end at zero."""
    members, descent = active.members, active.descent
    for a in range(active.size[0] - 1, -1, -1):
        j, k = members[a], active.size[0]
        if length != 0.0:
            coef[j] += length * active.step[a]
        if a == blocker or coef[j] == 0.0:
            coef[j], active.size[0] = 0.0, k - 1
            cholesky_remove(active.factor, k, a)
            for b in range(a, k - 1):
                members[b], descent[b] = members[b + 1], descent[b + 1]


@kernel
def _admit(gram: Array, thresholds: Array, coef: Array, active: ActiveSet, j: int) -> bool:
    """Make column j a member, or send its coefficient to zero and return False.

    If j depends on the members, trading it against them leaves the fit as it is. The trade goes
    the way that lowers the penalty, until one of the coefficients is zero.
    """
    factor, members, step, gradient = active.factor, active.members, active.step, active.gradient
    while coef[j] != 0.0:
        k, sign = active.size[0], math.copysign(1.0, coef[j])
        members[k] = j
        for a in range(k + 1):
            factor[k, a] = gram[j, members[a]]
        if cholesky_append(factor, k):
            active.size[0] = k + 1
            return True
        curvature = max(gram[j, j] - dot(factor[k, :k], factor[k]), GRADIENT_ROUNDING * gram[j, j])
        backward_solve(factor, factor[k, :k])
        gain = sign * gradient[j] - thresholds[j]
        for a in range(k):
            i, step[a] = members[a], -sign * factor[k, a]
            gain += step[a] * (gradient[i] - math.copysign(thresholds[i], coef[i]))
        length, blocker = _reach(active, thresholds, coef, math.inf)
        if not gain > length * curvature:
            for a in range(k):
                step[a] = -step[a]
            length, blocker = _reach(active, thresholds, coef, abs(coef[j]))
            sign = -sign
        coef[j] += sign * length
        _advance(active, coef, length, blocker)
    return False


@kernel
def _newton(thresholds: Array, coef: Array, active: ActiveSet) -> int:
    """Minimise over the members with their signs held; returns how many ended at zero."""
    descent, before = active.descent, active.size[0]
    for a in range(before):
        j = active.members[a]
        descent[a] = active.gradient[j] - math.copysign(thresholds[j], coef[j])
    while not active.stop[0]:
        step = active.step[: active.size[0]]
        copy(descent, step)
        forward_solve(active.factor, step)
        backward_solve(active.factor, step)
        length, blocker = _reach(active, thresholds, coef, 1.0)
        _advance(active, coef, length, blocker)
        if blocker < 0:
            break
        for a in range(len(step)):
            descent[a] *= 1.0 - length
    return before - active.size[0]


@kernel
def solve_gram_lasso(
    gram: Array, correlation: Array, thresholds: Array, coef: Array, active: ActiveSet
) -> bool:
    """Minimise in place from the warm start `coef`, and return whether that succeeded.

    The problem has `len(coef)` columns; the other arrays may be larger. `gram` is symmetric and
    may be singular. A threshold of 0 leaves a column unpenalised.
    """
    m, lowest, idle = len(coef), math.inf, 0
    gradient, waiting = active.gradient[:m], active.waiting
    for attempt in range(MAX_ROUNDS):
        copy(correlation, gradient)
        noise, count, objective = 0.0, 0, 0.0
        for j in range(m):
            if coef[j] != 0.0:
                axpy(-coef[j], gram[j], gradient)
                noise += GRADIENT_ROUNDING * abs(coef[j]) * math.sqrt(abs(gram[j, j]))
                count, objective = count + 1, objective + thresholds[j] * abs(coef[j])
        objective -= 0.5 * (dot(coef, correlation) + dot(coef, gradient))
        changes, idle, lowest = 0, 0 if objective < lowest else idle + 1, min(lowest, objective)
        if idle == MAX_IDLE_ROUNDS:
            break
        for _ in range(MAX_SWEEPS):
            latest = _descend(gram, thresholds, coef, active, noise)
            changes += latest
            # A sweep costs count·m, and a change of sign costs the Newton steps about count².
            if latest * max(count, latest) <= 2 * m or active.stop[0]:
                break
        _advance(active, coef, 0.0, -1)
        for j in range(m):
            waiting[j] = coef[j] != 0.0
        for a in range(active.size[0]):
            waiting[active.members[a]] = False
        for j in range(m):
            if waiting[j] and not active.stop[0]:
                changes -= not _admit(gram, thresholds, coef, active, j)
        changes += _newton(thresholds, coef, active)
        if active.stop[0]:
            break
        if attempt > 0 and changes <= 0:
            return True
    return False
