"""The outer loop of the convex estimators, along a warm-started path of penalties.

A round passes over X once to get the duality gap, adds the columns that break optimality to the
working set, and solves the problem on that set.
"""

import math
from typing import NamedTuple

import numpy as np

from fastmom.jit import Array, kernel, routine
from fastmom.kernels.linalg import copy, total_of
from fastmom.solvers.convex.costs import (
    MAX_STEPS,
    entry_limit,
    steps_before_gram,
    takes_every_column,
)
from fastmom.solvers.convex.duality import penalty, relative_gap
from fastmom.solvers.convex.gradient import no_passes, update_gradient
from fastmom.solvers.convex.noise_search import LARGEST_FALL, is_settled
from fastmom.solvers.convex.problem import Problem, update_residual
from fastmom.solvers.convex.restricted import Goal, solve_restricted
from fastmom.solvers.convex.working_set import (
    WorkingSet,
    empty_working_set,
    enlarged,
)

ROUGH_TOL = 1e-3  # enough for a round that is unlikely to be the last
MANY = 32  # columns; when fewer enter, the ones that come along usually complete the support
MAX_LENGTH = 1e60  # no sum of checked columns is longer; see `scaling.MAX_MISS`
LARGEST_LEVEL = 1e295  # stays finite when multiplied by ‖r‖, so that level·0 is not NaN


class Solutions(NamedTuple):
    """By penalty. An `rss` of NaN says that X is not finite, or far out of its scale."""

    coefs: Array
    rss: Array
    n_iter: Array
    converged: Array
    has_residual: bool  # whether `problem.residual` is that of the last


@kernel
def _count_entrants(
    problem: Problem, columns: Array, coef: Array, cutoff: float
) -> tuple[int, bool]:
    """How many columns to add, and whether so many break optimality that more rounds will follow.

    Some that nearly break it come along, since each round costs a pass over X.
    """
    scores, active, violators = problem.terms.scores, 0, 0
    for j in columns:
        scores[j] = -math.inf
        active += coef[j] != 0.0
    for j in range(len(scores)):
        violators += scores[j] >= cutoff
    limit = entry_limit(problem.design.Z, active)
    wanted = violators + max(violators // 4, active // 8) + 8 if active else 3 * violators + 8
    return min(
        wanted if violators else 0, limit, len(coef) - len(columns)
    ), active > 0 and violators > MANY + active // 8


@routine
def _start(
    problem: Problem, coef: Array, complete: bool, n_solves: int
) -> tuple[WorkingSet, float]:
    """The first working set and ‖r‖². A start that is dense, or worse than 0, is dropped."""
    Z, scores, count = problem.design.Z, problem.terms.scores, 0
    for j in range(len(coef)):
        count += coef[j] != 0.0
    if count > Z.n_rows:
        coef[:], count = 0.0, 0
    for j in range(len(coef)):
        scores[j] = coef[j] != 0.0
    count = len(coef) if complete else count
    as_gram = complete or steps_before_gram(Z, count, n_solves) == 0
    working = enlarged(problem, empty_working_set(problem), count, as_gram)
    rss = update_residual(problem, coef)
    if not rss <= problem.terms.y_length**2 * (1.0 + ROUGH_TOL):
        coef[:] = 0.0
        rss = update_residual(problem, coef)
    return working, rss


@routine
def solve_path(
    problem: Problem, alphas: Array, root: bool, coef: Array, tol: float, max_iter: int
) -> Solutions:
    """Solve at each α in turn, starting from `coef`, with up to `max_iter` rounds for each.

    The loss is ‖r‖/√n with `root` and ‖r‖²/(2n) without.
    """
    Z, terms, d, size = problem.design.Z, problem.terms, len(coef), len(alphas)
    coefs, all_rss = np.empty((size, d)), np.full(size, math.nan)
    n_iter, converged = np.zeros(size, np.int64), np.zeros(size, np.bool_)
    n_solves = size * (3 if root else 1) * (3 if len(terms.weights) else 1)  # in Lasso solves
    exact = takes_every_column(Z, 0, size)  # once set, the working set keeps its Gram matrix
    working, rss = _start(problem, coef, exact, n_solves)
    passes, gradient, variance = no_passes(d), np.empty(d), rss
    has_residual = update_gradient(problem, working, passes, coef, gradient)
    for k in range(size):
        unit = min(alphas[k] * (math.sqrt(Z.n_rows) if root else Z.n_rows), LARGEST_LEVEL)
        last_objective = last_variance = math.nan
        while not problem.design.stop[0]:
            if not abs(total_of(gradient)) + total_of(working.terms.lengths) < MAX_LENGTH:
                return Solutions(coefs, all_rss, n_iter, converged, False)
            level = unit * math.sqrt(variance) if root else unit
            gap, cutoff = relative_gap(terms, level, coef, gradient, rss, tol)
            if gap <= tol and (not root or is_settled(terms, coef, level, variance, rss, tol)):
                converged[k] = True
                break
            count, crowded = _count_entrants(problem, working.columns, coef, cutoff)
            count = count if gap > tol else 0  # only the noise level is left to settle
            objective = 0.5 * rss + level * penalty(terms, coef)
            stuck = count == 0 and variance == last_variance and not objective < last_objective
            if (stuck and len(working.gram)) or n_iter[k] == max_iter:
                break
            # Near an exact fit, missing columns must be found before rounding hides them.
            least = min(variance, LARGEST_FALL * (terms.y_length**2 if count else variance))
            accuracy = 0.5 * (max(tol, ROUGH_TOL) if crowded and count else tol)
            last_objective, last_variance = objective, math.nan if count else variance

            if takes_every_column(Z, len(working.columns), size - k):
                count, exact = d - len(working.columns), True
            steps = steps_before_gram(Z, len(working.columns) + count, n_solves)
            as_gram = steps < MAX_STEPS and (steps == 0 or exact)
            if count or as_gram != (len(working.gram) > 0):
                working = enlarged(problem, working, count, as_gram)
                if not total_of(working.terms.lengths) < MAX_LENGTH:
                    continue
            goal = Goal(unit, root, variance, least, accuracy, MAX_STEPS if as_gram else steps)
            solved, variance, rss = solve_restricted(problem, working, goal, coef)
            has_residual = update_gradient(problem, working, passes, coef, gradient)
            exact |= not solved
            n_iter[k] += 1
        copy(coef, coefs[k])
        all_rss[k] = rss
    return Solutions(coefs, all_rss, n_iter, converged, has_residual)
