"""One round's solve: the problem restricted to the working set."""

import math
from typing import NamedTuple

import numpy as np

from fastmom.jit import Array, routine
from fastmom.solvers.convex.duality import cancelled_length, penalty
from fastmom.solvers.convex.gram_lasso import solve_gram_lasso
from fastmom.solvers.convex.noise_search import Search, advance, is_settled
from fastmom.solvers.convex.packed_lasso import solve_packed_lasso
from fastmom.solvers.convex.problem import Problem, update_residual
from fastmom.solvers.convex.sorted_l1 import solve_sorted_l1
from fastmom.solvers.convex.working_set import WorkingSet, loss_gradient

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
def _undo_if_worse(
    problem: Problem, columns: Array, level: float, coef: Array, local: Array
) -> None:
    """Rounding can make a Gram matrix indefinite, and lead a solver astray: ask X itself."""
    trial = np.zeros(len(coef))
    for k in range(len(columns)):
        trial[columns[k]] = local[k]
    before = 0.5 * update_residual(problem, coef) + level * penalty(problem.terms, coef)
    after = 0.5 * update_residual(problem, trial) + level * penalty(problem.terms, trial)
    for k in range(0 if after <= before else len(columns)):
        local[k] = coef[columns[k]]


@routine
def solve_restricted(
    problem: Problem, working: WorkingSet, goal: Goal, coef: Array
) -> tuple[bool, float, float]:
    """Update `coef`; returns success, the last v and ‖r‖². With no Gram matrix, it sets r."""
    columns, terms, gram = working.columns, working.terms, working.gram
    local, buffer = np.empty(len(columns)), np.empty(len(columns))
    for k in range(len(columns)):
        local[k] = coef[columns[k]]
    search = Search(goal.variance, math.nan, math.nan, 0.0, terms.y_length**2)
    solved, variance, rss = False, goal.variance, 0.0
    for _ in range(MAX_TRIALS):
        variance = search.trial
        level = goal.unit * math.sqrt(variance) if goal.root else goal.unit
        if len(terms.weights):
            solved = solve_sorted_l1(working, level, local, goal.tol, goal.max_steps)
        elif len(gram):
            for k in range(len(columns)):
                buffer[k] = level * terms.factors[k]
            solved = solve_gram_lasso(gram, working.correlation, buffer, local, working.active)
        else:
            solved = solve_packed_lasso(working, level, local, goal.tol, goal.max_steps)
        if not solved:
            _undo_if_worse(problem, columns, level, coef, local)
        for k in range(len(columns)):
            coef[columns[k]] = local[k]
        rss = loss_gradient(working, local, buffer)
        if rss < RELIABLE_RSS * cancelled_length(terms, local) ** 2:
            rss = update_residual(problem, coef)
        if not (goal.root and solved) or is_settled(terms, local, level, variance, rss, goal.tol):
            break
        search = advance(search, rss, goal.least_variance)
        if search.trial == variance:
            break
    return solved, variance, rss
