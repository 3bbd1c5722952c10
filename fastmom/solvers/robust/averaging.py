"""The coefficients, given the good rows: least squares, averaged over which weak effects exist.

A coefficient is 0, or Gaussian with a variance from a geometric ladder, and the share of the
columns on each rung is learnt. Gibbs sampling moves one column at a time between the rungs, with
the coefficients integrated out. A strong effect is never shrunk, and without evidence of any weak
one nothing is sampled.
"""

import math
from typing import NamedTuple

import numpy as np

from fastmom.jit import Array, kernel, linked, routine
from fastmom.jit.records import replaced
from fastmom.kernels.linalg import total_of
from fastmom.kernels.random import random_below
from fastmom.kernels.selection import largest
from fastmom.solvers.convex.gram_lasso import new_active_set, solve_gram_lasso
from fastmom.solvers.robust.problem import Model, Problem
from fastmom.solvers.robust.stepwise import MAX_SHARE, POOL
from fastmom.solvers.robust.tableau import (
    IN,
    KEPT,
    OUT,
    Tableau,
    best_columns,
    can_enter,
    column_scores,
    count_in,
    eliminate,
    entry,
    fitted_model,
    flush,
    new_tableau,
    sweep,
)

STRONG = 70.0  # the t² from which an effect is certain, and not shrunk
RUNG = 6.0  # the t² of the first rung, and the ratio of each to the one below
N_RUNGS = 16  # the last holds a coefficient 10⁶ times its error, as collinear columns need
EVIDENCE = 1.1  # for weak effects, in nats: pure noise shows that much in 3% of problems
SWEEPS = 60
RIVALS = 60  # columns that the sampler sees beside those that are likely, and as many again
LEAST_CHANCE = 0.1  # of being in, below which a coefficient is set to 0
# With hundreds of columns in doubt, the sampler takes fewer sweeps, and sees at most so many.
MAX_WORK, MAX_POOL = 2e8, 2048


class Average(NamedTuple):
    model: Model
    thresholds: Array  # of the Lasso that gives it, by column of the model
    converged: bool


class _Posterior(NamedTuple):
    """By column of a pool."""

    mean: Array
    chance: Array  # of being in
    shrunk: Array  # non-zero unless it was always in and never shrunk


class _Chain(NamedTuple):
    """The sampler's state. A column that is in has `ridge` added to its sum of squares."""

    t: Tableau
    rung: Array
    ridge: Array
    counts: Array  # by rung
    freedom: float
    n_cols: int
    max_size: int
    random: Array
    odds: Array  # scratch, by rung


@kernel
def _t_squared(t: Tableau, j: int, freedom: float) -> float:
    """Of column j, whether it is in or out."""
    m = len(t.state)
    if t.state[j] == OUT and not can_enter(t, j):
        return 0.0
    return freedom * t.table[m, j] ** 2 / abs(t.diagonal[j]) / max(t.table[m, m], t.least_rss)


@kernel
def _weak_evidence(t_squared: Array, inflation: float) -> float:
    """The log likelihood ratio of the likeliest share of weak effects against none.

    Without such effects the noise's variance is `inflation` times what `t_squared` assumed.
    """
    kept, best, share = RUNG / (1.0 + RUNG), 0.0, 0.5
    for j in range(len(t_squared)):
        t_squared[j] = (
            math.sqrt(1.0 - kept) * math.exp(0.5 * kept * min(t_squared[j] / inflation, STRONG)) - 1
        )
    while share * len(t_squared) >= 0.5:
        total, product = 0.0, 1.0
        for excess in t_squared:
            product *= 1.0 + share * excess
            if not 1e-200 < product < 1e200:
                total, product = total + math.log(product), 1.0
        best, share = max(best, total + math.log(product)), share / 2
    return best


@kernel
def _nearest_rung(t_squared: float) -> int:
    return int(min(math.log(max(t_squared / RUNG, 1.0)) / math.log(RUNG) + 0.5, N_RUNGS - 1))


@kernel
def _draw_rung(chain: _Chain, j: int, size: int, n_free: int) -> tuple[int, float, float]:
    """Column j's next rung (−1 for out) and ridge, and its chance of being in.

    `size` others are in, of which `n_free` are not shrunk and so use up a degree of freedom each.
    """
    t, m = chain.t, len(chain.rung)
    spread, pull, rss = t.diagonal[j], t.table[m, j], max(t.table[m, m], t.least_rss)
    if t.state[j] != OUT:
        rss, pull, spread = rss - pull**2 / spread, -pull / spread, -1.0 / spread - chain.ridge[j]
    elif size >= chain.max_size or not can_enter(t, j):
        return -1, 0.0, 0.0
    if not spread > 0.0:
        return -1, 0.0, 0.0
    explained = min(pull * pull / (spread * rss), 1.0 - t.least_rss / rss)
    strength = (chain.freedom - size) * explained / max(1.0 - explained, t.least_rss / rss)
    if (chain.freedom - size) * math.log1p(strength / (chain.freedom - size)) > STRONG:
        return _nearest_rung(strength * t.squares[j] / spread), 0.0, 1.0
    # The shares have a Dirichlet prior: one column out, and Jeffreys' half on each rung.
    out = total = chain.n_cols - size - 1 + 1.0
    signal, top = RUNG * spread / t.squares[j], 0
    while top < N_RUNGS and signal < RUNG**2 * STRONG:  # higher rungs have next to no odds
        share = signal / (1.0 + signal)
        likelihood = math.exp(-0.5 * (chain.freedom - n_free) * math.log1p(-explained * share))
        chain.odds[top] = (chain.counts[top] + 0.5) * likelihood / math.sqrt(1.0 + signal)
        total, signal, top = total + chain.odds[top], signal * RUNG, top + 1
    draw = total * random_below(chain.random, 2**31) / 2**31
    for rung in range(top):
        draw -= chain.odds[rung]
        if draw < 0.0:
            return rung, t.squares[j] / (RUNG ** (rung + 1)), 1.0 - out / total
    return -1, 0.0, 1.0 - out / total


@kernel
def _move(chain: _Chain, j: int, enters: bool, ridge: float) -> int:
    """Put column j in with this ridge, or out; returns 1 if the table changed."""
    t, change = chain.t, ridge - chain.ridge[j]
    chain.ridge[j] = ridge
    if t.state[j] == OUT and enters:
        t.diagonal[j] += change
        sweep(t, j)
    elif t.state[j] != OUT and not enters:
        sweep(t, j)
        t.diagonal[j] += change
    elif change:
        shrink = 1.0 / (1.0 - change * t.diagonal[j])
        eliminate(t, j, -change * shrink, shrink)
        t.diagonal[j] *= shrink
    else:
        return 0
    return 1


@kernel
def _is_clear(chances: Array) -> bool:
    """Whether every column is all but surely in, as the likeliest is, or all but surely out."""
    top = largest(chances)
    for chance in chances:
        if LEAST_CHANCE * top < chance < (1.0 - LEAST_CHANCE) * top:
            return False
    return True


@routine
def _sample(problem: Problem, t: Tableau, freedom: float) -> _Posterior:
    """Run the sampler from the model in `t`, which it changes."""
    m, size = len(t.state), count_in(t)
    rung, counts = np.full(m, -1), np.zeros(N_RUNGS)
    for j in range(m):
        if t.state[j] == IN:
            rung[j] = _nearest_rung(_t_squared(t, j, freedom) * -t.diagonal[j] * t.squares[j])
            counts[rung[j]] += 1.0
    max_size = min(problem.max_size, int(MAX_SHARE * freedom))
    d, random = len(problem.precision), np.full(1, problem.seed, np.uint64)
    chain = _Chain(t, rung, np.zeros(m), counts, freedom, d, max_size, random, counts.copy())
    sums, work, total, n_free = np.zeros((3, m)), 0.0, 0.0, size
    for n_sweeps in range(SWEEPS):
        for j in range(m):
            chance = 1.0
            if t.state[j] != KEPT and not problem.design.stop[0]:
                counts[rung[j]], size = counts[rung[j]] - (rung[j] >= 0), size - (rung[j] >= 0)
                n_free -= rung[j] >= 0 and chain.ridge[j] == 0.0
                rung[j], ridge, chance = _draw_rung(chain, j, size, n_free)
                n_free += rung[j] >= 0 and ridge == 0.0
                counts[rung[j]], size = counts[rung[j]] + (rung[j] >= 0), size + (rung[j] >= 0)
                work += m * m * _move(chain, j, rung[j] >= 0, ridge)
            sums[1, j] += chance * math.sqrt(n_sweeps)
        weight = math.sqrt(n_sweeps)  # the start fades
        for j in range(m):
            sums[0, j] += weight * t.table[m, j] * (t.state[j] != OUT)
            sums[2, j] += weight * (chain.ridge[j] > 0.0 or t.state[j] == OUT)
        total += weight
        if (work > MAX_WORK and n_sweeps >= 3) or (n_sweeps == SWEEPS // 4 and _is_clear(sums[1])):
            break
    for k in range(3):
        for j in range(m):
            sums[k, j] /= total
    return _Posterior(sums[0], sums[1], sums[2])


@routine
def _copied(t: Tableau) -> Tableau:
    t = replaced(replaced(t, "table", t.table.copy()), "diagonal", t.diagonal.copy())
    t = replaced(replaced(t, "pending", t.pending.copy()), "n_pending", t.n_pending.copy())
    return replaced(t, "state", t.state.copy())


@routine
def _as_lasso(problem: Problem, t: Tableau, posterior: _Posterior) -> tuple[Array, Array, bool]:
    """The Lasso, on the likely columns, whose thresholds are the posterior mean's gradient.

    It is that mean wherever the signs agree. Returns its coefficients, thresholds and success.
    """
    (mean, chance, shrunk), m = posterior, len(t.state)
    for state in (OUT, IN):  # leave in only the columns that are never shrunk
        for j in range(m):
            wanted = OUT if shrunk[j] else IN
            if wanted == state and (can_enter(t, j) if state == IN else t.state[j] == IN):
                sweep(t, j)
    flush(t)
    order, members, k = np.empty(m), np.empty(m, np.int64), 0
    for j in range(m):
        mean[j], order[j] = mean[j] if t.state[j] == OUT else 0.0, chance[j] * (t.state[j] == OUT)
    for _ in range(problem.max_size - count_in(t)):
        j = int(order.argmax())
        if order[j] < LEAST_CHANCE:
            break
        members[k], order[j], k = j, 0.0, k + 1
    block, rows = np.empty((k, k)), np.empty((3, k))
    correlation, thresholds, local = rows[0], rows[1], rows[2]
    for a, j in enumerate(members[:k]):
        correlation[a], local[a], gradient = t.table[m, j], mean[j], t.table[m, j]
        for b in range(m):
            gradient -= mean[b] * entry(t, j, b)
        for b in range(k):
            block[a, b] = entry(t, j, members[b])
        thresholds[a] = abs(gradient)
    active = new_active_set(k + 1, problem.design.stop)
    solved = solve_gram_lasso(block, correlation, thresholds, local, active)
    coef, levels = np.empty(m), np.zeros(m)
    for j in range(m):
        coef[j] = t.table[m, j] if t.state[j] != OUT else 0.0
        for a in range(k if t.state[j] != OUT else 0):
            coef[j] -= local[a] * entry(t, j, members[a])
    for a, j in enumerate(members[:k]):
        coef[j], levels[j] = local[a], thresholds[a]
    return coef, levels, solved


@routine
def _finish(
    problem: Problem, model: Model, t: Tableau, weights: Array, posterior: _Posterior
) -> Average:
    coef, levels, solved = _as_lasso(problem, t, posterior)
    k = 0
    for j in range(len(coef)):
        if coef[j] != 0.0 and can_enter(t, j):  # a Lasso's leverage is that of its support
            sweep(t, j)
        levels[k] = levels[j]
        k += coef[j] != 0.0 or t.state[j] != OUT
    return Average(fitted_model(problem, model, t, coef, weights, 1.0), levels[:k], solved)


@linked
@routine
def average(problem: Problem, model: Model, weights: Array, count: float) -> Average:
    """The estimate from the rows with these `weights`, which stand for `count` observations."""
    d, freedom = len(problem.precision), count - problem.centered
    scores = column_scores(problem, model.residual, weights)
    t = new_tableau(problem, model, weights, best_columns(problem, model, scores, POOL), False)
    t_squared, size, m = scores.copy(), count_in(t), len(t.columns)
    posterior = _Posterior(np.zeros(m), np.zeros(m), np.zeros(m))
    doubtful, noise_bound = 0.0, 2.0 * (math.log(d) + 2.0)  # the t² that a search can find in noise
    for a, j in enumerate(t.columns):
        t_squared[j] = _t_squared(t, a, max(freedom - size, 1.0))
        doubtful += t_squared[j] if t.state[a] == IN and t_squared[j] < noise_bound else 0.0
        if t.state[a] == KEPT or (t.state[a] == IN and t_squared[j] > STRONG):
            t_squared[j] = 1.0
        else:
            posterior.shrunk[a] = 1.0
    if (
        _weak_evidence(t_squared, 1.0 + doubtful / max(freedom - size, 1.0)) < EVIDENCE
        or freedom < 2.0
    ):
        return _finish(problem, model, t, weights, posterior)
    n_likely, before = float(len(model.columns)), 0.0
    while True:  # again with new rivals, for as long as the likely columns grow by a quarter
        wanted = min(int(RIVALS + n_likely), d - len(model.columns))
        extra = min(wanted, max(MAX_POOL - len(model.columns), POOL))
        t = new_tableau(problem, model, weights, best_columns(problem, model, scores, extra), False)
        posterior = _sample(problem, _copied(t), freedom)
        n_likely = total_of(posterior.chance)
        estimate = _finish(problem, model, t, weights, posterior)
        if len(t.columns) == d or not n_likely > 1.25 * before or problem.design.stop[0]:
            return replaced(estimate, "converged", estimate.converged and extra == wanted)
        model, before = estimate.model, max(n_likely, 1.0)
        scores = column_scores(problem, model.residual, weights)
