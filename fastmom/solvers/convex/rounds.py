"""The outer loop of the convex estimators, along a warm-started path of penalties.

A round passes over X once to get the duality gap, adds the columns that break optimality to the
working set, and solves the problem on that set.
"""

import math
from typing import NamedTuple

import numpy as np

from fastmom.jit import Array, kernel, linked, routine
from fastmom.kernels.linalg import total_of
from fastmom.kernels.norms import GROUP, L1
from fastmom.solvers.convex.costs import (
    MAX_STEPS,
    growth_limit,
    screens,
    steps_before_gram,
    takes_every_column,
    takes_newton_steps,
)
from fastmom.solvers.convex.duality import dual_norm, penalty_value, relative_gap
from fastmom.solvers.convex.noise_search import LARGEST_FALL, is_settled
from fastmom.solvers.convex.problem import Problem, exact_gradient, update_residual
from fastmom.solvers.convex.restricted import Goal, publish, solve_restricted
from fastmom.solvers.convex.rounded import Rounded, bound_gradient, newton_step, rounded_copy
from fastmom.solvers.convex.subproblem import (
    Subproblem,
    empty_subproblem,
    enlarged,
    panel_residual,
)
from fastmom.solvers.indices import picked, support_of
from fastmom.solvers.top_k import top_k

ROUGH_TOL = 0.05  # enough for a round that is unlikely to be the last
MAX_NEWTON_STEPS = 4  # each gains four digits
MANY = 32  # columns; when fewer enter, the ones that come along usually complete the support
MAX_LENGTH = 1e60  # no sum of checked columns is longer; see `scaling.MAX_MISS`
LARGEST_LEVEL = 1e295  # stays finite when multiplied by ‖r‖, so that level·0 is not NaN


class Solutions(NamedTuple):
    """By penalty. An `rss` of NaN says that X is not finite, or far out of its scale."""

    coefs: Array  # by column
    rss: Array
    n_iter: Array
    converged: Array
    has_residual: bool  # whether the problem's residual is that of the last


@kernel
def _count_additions(
    problem: Problem, members: Array, coef: Array, cutoff: float, screened: bool
) -> tuple[int, bool]:
    """How many columns to add, and whether so many break optimality that more rounds will follow.

    Some that nearly break it come along, to save a pass. Where a pass is cheaper than their part of
    the Gram matrix, even the weakest violators wait.
    """
    scores, active, violators = problem.terms.scores, 0, 0
    for p in members:
        scores[p] = -math.inf
        active += coef[p] != 0.0
    for p in range(len(scores)):
        violators += scores[p] >= cutoff
    extra = 8 + (max(violators // 4, active // 8) if active else 2 * violators)
    wanted = violators + (-(violators // 4) if screened else extra)
    limit = min(growth_limit(problem.design.Z, len(members), active), len(coef) - len(members))
    crowded = active > 0 and violators > MANY + active // 8
    return min(wanted if violators else 0, limit), crowded


@routine
def _start(problem: Problem, coef: Array, complete: bool, n_solves: int) -> Subproblem:
    """The first working set. A start that is dense, or worse than 0, is dropped."""
    Z, terms = problem.design.Z, problem.terms
    dense = len(support_of(coef)) > Z.n_rows
    for p in range(len(coef)):
        if dense or (coef[p] < 0.0 and terms.penalty.norm.n_positive > 0):
            coef[p] = 0.0
        terms.scores[p] = complete or coef[p] != 0.0
    dual_norm(terms.penalty.norm, terms.scores, terms.scratch, math.inf)  # completes the groups
    members = support_of(terms.scores)
    as_gram = complete or (len(members) > 0 and steps_before_gram(Z, len(members), n_solves) == 0)
    sub = empty_subproblem(problem)
    if len(members):
        sub = enlarged(problem, sub, members, as_gram)
        if not update_residual(problem, coef) <= terms.y_length**2 * (1.0 + ROUGH_TOL):
            coef[:] = 0.0
    return sub


@routine
def _complete_gradient(
    problem: Problem, sub: Subproblem, copy: Rounded, level: float, coef: Array, gradient: Array
) -> bool:
    """After `publish`, add the other columns' gradient. Returns whether the residual is set."""
    members, has_gram = sub.work.members, len(sub.gram) > 0
    if len(members) == len(coef):
        return not has_gram
    if has_gram and sub.work.panel.shape[0]:
        panel_residual(sub, picked(coef, members))
    elif has_gram:
        update_residual(problem, coef)
    if len(copy.units):
        bound_gradient(problem, copy, members, level, gradient)
    else:
        exact_gradient(problem, gradient)
    return True


@routine
def _newton_steps(
    problem: Problem, goal: Goal, rss: float, gap: float, coef: Array, gradient: Array
) -> tuple[float, bool]:
    """Solve with no working set, and keep `gradient` exact. Returns ‖r‖² and success."""
    copy, unit, root, tol = rounded_copy(problem, True), goal.unit, goal.root, goal.tol
    for _ in range(MAX_NEWTON_STEPS):
        quick = newton_step(problem, copy, unit, root, rss, gradient, 0.5 * tol / gap, coef)
        rss = update_residual(problem, coef)
        exact_gradient(problem, gradient)
        level = unit * math.sqrt(rss) if root else unit
        gap = relative_gap(problem.terms, level, coef, gradient, rss, tol)[0]
        if gap <= tol or not quick:
            break
    return rss, gap <= tol


@linked
@routine
def solve_path(
    problem: Problem, alphas: Array, root: bool, start: Array, tol: float, max_iter: int
) -> Solutions:
    """Solve at each α in turn from `start`, which is by column, in up to `max_iter` rounds each.

    The loss is ‖r‖/√n with `root` and ‖r‖²/(2n) without.
    """
    Z, terms, d, size = problem.design.Z, problem.terms, len(start), len(alphas)
    coefs, all_rss, kind = np.zeros((size, d)), np.full(size, math.nan), terms.penalty.norm.kind
    n_iter, converged = np.zeros(size, np.int64), np.zeros(size, np.bool_)
    n_solves = size * (3 if root else 1) * (1 if kind == L1 else 3)  # in Lasso solves
    exact = takes_every_column(Z, 0, size)  # once set, the working set keeps its Gram matrix
    screened = not exact and screens(Z, size)
    newton = size == 1 and kind == L1
    coef, gradient = picked(start, terms.penalty.columns), np.zeros(d)
    sub, copy = _start(problem, coef, exact, n_solves), rounded_copy(problem, screened)
    variance = rss = publish(problem, sub, picked(coef, sub.work.members), coef, gradient)
    has_residual = _complete_gradient(problem, sub, copy, 0.0, coef, gradient)
    for k in range(size):
        unit = min(alphas[k] * (math.sqrt(Z.n_rows) if root else Z.n_rows), LARGEST_LEVEL)
        last_objective = last_variance = math.nan
        while not problem.design.stop[0]:
            if not abs(total_of(gradient)) + total_of(sub.terms.lengths) < MAX_LENGTH:
                return Solutions(coefs, all_rss, n_iter, converged, False)
            level, members = unit * math.sqrt(variance) if root else unit, sub.work.members
            gap, cutoff = relative_gap(terms, level, coef, gradient, rss, tol)
            if gap <= tol and (not root or is_settled(terms, coef, level, variance, rss, tol)):
                converged[k] = True
                break
            count, crowded = _count_additions(problem, members, coef, cutoff, screened)
            count = count if gap > tol else 0  # only the noise level is left to settle
            objective = 0.5 * rss + penalty_value(terms, level, coef)
            stuck = count == 0 and variance == last_variance and not objective < last_objective
            if (stuck and len(sub.gram)) or n_iter[k] == max_iter:
                break
            # Near an exact fit, missing columns must be found before rounding hides them.
            least = min(variance, LARGEST_FALL * (terms.y_length**2 if count else variance))
            accuracy = 0.5 * (max(tol, ROUGH_TOL) if crowded and count else tol)
            last_objective, last_variance = objective, math.nan if count else variance

            if takes_every_column(Z, len(members), size - k):
                count, exact = d - len(members), True
            added = members[:0]
            if count:  # the columns of a group tie
                added = top_k(terms.scores, count, added, d if kind == GROUP else count)
            steps = steps_before_gram(Z, len(members) + len(added), n_solves)
            as_gram = steps < MAX_STEPS and (steps == 0 or exact)
            if newton and not exact and takes_newton_steps(Z, len(members) + len(added)):
                goal = Goal(unit, root, variance, least, tol, MAX_STEPS)
                rss, solved = _newton_steps(problem, goal, rss, gap, coef, gradient)
                variance, has_residual, newton, n_iter[k] = rss, True, False, n_iter[k] + 1
                if not solved:
                    sub = _start(problem, coef, False, n_solves)
                continue
            if count or as_gram != (len(sub.gram) > 0):
                sub = enlarged(problem, sub, added, as_gram)
                if not total_of(sub.terms.lengths) < MAX_LENGTH:
                    continue
            goal = Goal(unit, root, variance, least, accuracy, MAX_STEPS if as_gram else steps)
            solved, variance, rss = solve_restricted(problem, sub, goal, coef, gradient)
            fall = alphas[min(k + 1, size - 1)] / alphas[k]  # the next penalty starts from this
            level = fall * unit * (math.sqrt(variance) if root else 1.0)
            has_residual = _complete_gradient(problem, sub, copy, level, coef, gradient)
            exact |= not solved
            n_iter[k] += 1
        for p, j in enumerate(terms.penalty.columns):
            coefs[k, j] = coef[p]
        all_rss[k] = rss
    return Solutions(coefs, all_rss, n_iter, converged, has_residual)
