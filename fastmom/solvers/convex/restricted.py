"""One round's solve: the problem restricted to the working set."""

import math
from typing import NamedTuple

import numpy as np

from fastmom.jit import Array, routine
from fastmom.kernels.linalg import copy
from fastmom.kernels.norms import L1
from fastmom.solvers.convex.duality import cancelled_length, penalty_value
from fastmom.solvers.convex.gram_lasso import solve_gram_lasso
from fastmom.solvers.convex.noise_search import Search, advance, is_settled
from fastmom.solvers.convex.panel_lasso import solve_panel_lasso
from fastmom.solvers.convex.problem import Problem, update_residual
from fastmom.solvers.convex.proximal import solve_proximal
from fastmom.solvers.convex.subproblem import Subproblem, loss_gradient
from fastmom.solvers.indices import picked

MAX_TRIALS = 60  # of the noise level; enough to bisect the whole range of float64
# A sum of squares from the Gram matrix keeps nine digits down to this share of what cancels in it.
RELIABLE_RSS = 1e-7


class Goal(NamedTuple):
    """What a round is asked for. The penalty's level is `unit`, times √v for a square-root loss."""

    unit: float
    root: bool
    variance: float  # the v of `noise_search` to try first
    least_variance: float  # where to leave the search for a later round
    tol: float
    max_steps: int


@routine
def _undo_if_worse(problem: Problem, members: Array, level: float, coef: Array, own: Array) -> None:
    """Rounding can make a Gram matrix indefinite, and lead a solver astray: ask X itself."""
    trial = np.zeros(len(coef))
    for k in range(len(members)):
        trial[members[k]] = own[k]
    before = 0.5 * update_residual(problem, coef) + penalty_value(problem.terms, level, coef)
    after = 0.5 * update_residual(problem, trial) + penalty_value(problem.terms, level, trial)
    if not after <= before:
        copy(picked(coef, members), own)


@routine
def publish(problem: Problem, sub: Subproblem, own: Array, coef: Array, gradient: Array) -> float:
    """Write the members' coefficients `own` and their gradient to the problem's; returns ‖r‖²."""
    slopes = np.empty(len(own))
    rss = loss_gradient(sub, own, slopes)
    for k, p in enumerate(sub.work.members):
        coef[p], gradient[p] = own[k], slopes[k]
    reliable = not rss < RELIABLE_RSS * cancelled_length(sub.terms, own) ** 2
    return rss if reliable else update_residual(problem, coef)


@routine
def solve_restricted(
    problem: Problem, sub: Subproblem, goal: Goal, coef: Array, gradient: Array
) -> tuple[bool, float, float]:
    """Solve and `publish`; returns success, the last v and ‖r‖². With no Gram matrix, it sets r."""
    members, terms = sub.work.members, sub.terms
    own, thresholds = picked(coef, members), np.empty(len(members))
    search = Search(goal.variance, math.nan, math.nan, 0.0, terms.y_length**2)
    solved, variance, rss = False, goal.variance, 0.0
    for _ in range(MAX_TRIALS):
        variance = search.trial
        level = goal.unit * math.sqrt(variance) if goal.root else goal.unit
        if terms.penalty.norm.kind != L1:
            solved = solve_proximal(sub, level, own, goal.tol, goal.max_steps)
        elif len(sub.gram):
            for k in range(len(members)):
                thresholds[k] = level * terms.penalty.factors[k]
            solved = solve_gram_lasso(sub.gram, sub.correlation, thresholds, own, sub.active)
        else:
            solved = solve_panel_lasso(sub, level, own, goal.tol, goal.max_steps)
        if not solved and len(sub.gram):
            _undo_if_worse(problem, members, level, coef, own)
        rss = publish(problem, sub, own, coef, gradient)
        if not (goal.root and solved) or is_settled(terms, own, level, variance, rss, goal.tol):
            break
        search = advance(search, rss, goal.least_variance)
        if search.trial == variance:
            break
    return solved, variance, rss
