"""The search for the cheapest model: a flat list of proposals, each followed by a descent."""

import numpy as np

from fastmom.jit import Array, linked, routine
from fastmom.kernels.linalg import total_of
from fastmom.solvers.robust.descent import (
    LARGE_MODEL,
    Found,
    attempt,
    descend,
    least_gain,
    unjudged,
)
from fastmom.solvers.robust.problem import Problem, dense_coef, sampled
from fastmom.solvers.robust.proposals import (
    ALL_COLUMNS,
    ALL_ROWS,
    CHEAP_COLUMNS,
    GIVEN,
    HIGH_SIDE,
    HUBER,
    LOW_SIDE,
    N_PROPOSALS,
    PLAIN,
    RANDOM_COLUMNS,
    leading_position,
    propose,
)
from fastmom.solvers.robust.screen import SAMPLE
from fastmom.solvers.robust.stepwise import MAX_SHARE, POOL
from fastmom.solvers.robust.tableau import given_model

EVERY_PROPOSAL = 2**N_PROPOSALS - 1  # a set of proposals has a bit for each
# The costly proposals run only while a model leaves this share of y's variance, or is crammed.
UNEXPLAINED = 0.15
MAX_COLUMNS = 160  # for ALL_COLUMNS, which costs their cube
# The restarts together see this many rows if columns outnumber rows, and each counts as so many.
RESTART_ROWS, MIN_ROWS = 5000, 100


@routine
def _leaves_doubt(problem: Problem, found: Found, count: float) -> bool:
    noise, size = found.best.noise, len(found.best.model.columns)
    left = noise.variance / problem.marginal.scale**2 + noise.growth
    return (
        left > UNEXPLAINED or size > count / 4 or size == problem.max_size < len(problem.precision)
    )


@routine
def _improve(problem: Problem, start: Array, found: Found, kinds: int) -> Found:
    """Try the proposals in turn, and from the top again after each that gains."""
    near, d = problem.weights.copy(), len(problem.precision)
    for i in range(len(near)):
        near[i] *= problem.near[i]
    center = problem.centered * problem.marginal.center
    count, position = total_of(near), np.empty(0)
    restarts = int(RESTART_ROWS / max(count, MIN_ROWS) * min(1.0, d / (count or 1.0)))
    tried_at, kind = np.zeros(N_PROPOSALS), PLAIN  # the cost of the best model at the time
    untried = np.ones(N_PROPOSALS, np.bool_)
    while kind < N_PROPOSALS and not problem.design.stop[0]:
        cost, doubt = found.best.cost, _leaves_doubt(problem, found, count)
        due = untried[kind] or cost < tried_at[kind] - least_gain(problem, found.best.model)
        if kind <= GIVEN:
            due = untried[kind] and (kind == PLAIN or start.any())
        elif kind == ALL_COLUMNS:
            most = min(MAX_COLUMNS if doubt else 3 * POOL, MAX_SHARE * count)
            due = untried[kind] and d <= most
        elif kind in (LOW_SIDE, HIGH_SIDE):  # dear for a large model, which half the rows fit badly
            due = due and len(found.best.model.columns) <= max(LARGE_MODEL, count / 8)
        elif kind == ALL_ROWS:
            due = due and not problem.near.all()
        elif kind == CHEAP_COLUMNS:
            due = due and doubt
        elif kind == RANDOM_COLUMNS:
            due, restarts = restarts > 0 and doubt, restarts - doubt
        if not (due and kinds >> kind & 1):
            kind += 1
            continue
        if kind in (LOW_SIDE, HIGH_SIDE) and len(position) == 0:
            position = leading_position(problem, near)
        model = found.best.model
        if kind in (GIVEN, RANDOM_COLUMNS):
            model = given_model(problem, start if kind == GIVEN else np.zeros(d), center)
        proposal = propose(problem, kind, restarts, model, near, position, doubt)
        found, tried_at[kind], untried[kind] = attempt(problem, proposal, found), cost, False
        kind = PLAIN if found.best.cost < cost - least_gain(problem, found.best.model) else kind
    return found


@linked
@routine
def search(problem: Problem, start: Array, kinds: int) -> Found:
    """The cheapest model that these `kinds` of proposal lead to. `start` may be all zeros.

    With many rows they run on a sample. All rows then join for a descent, and for the columns
    that the sample was too small to show.
    """
    n, d = len(problem.y), len(problem.precision)
    size = int(min(max(4 * d, SAMPLE), 4 * SAMPLE) * n / total_of(problem.weights))
    part = sampled(problem, size) if n >= 2 * size else problem
    empty = given_model(part, np.zeros(d), problem.centered * problem.marginal.center)
    found = _improve(part, start, unjudged(empty), kinds)
    if n < 2 * size or problem.design.stop[0]:
        return found
    model, noise = found.best.model, found.best.noise
    given = given_model(problem, dense_coef(model, d), model.intercept)
    first = Found(unjudged(given).best, found.n_steps, found.converged)
    return _improve(problem, start, descend(problem, given, noise, first), kinds & 1 << HUBER)
