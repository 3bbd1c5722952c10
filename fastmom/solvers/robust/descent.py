"""From a proposal to a local minimum of the criterion."""

import math
from typing import NamedTuple

import numpy as np

from fastmom.jit import Array, kernel, reducer, routine
from fastmom.kernels.linalg import dot
from fastmom.kernels.random import scramble
from fastmom.solvers.robust.criterion import Candidate, Noise, first_noise, judge
from fastmom.solvers.robust.problem import Model, Problem, noise_floor
from fastmom.solvers.robust.screen import SAMPLE, median_size
from fastmom.solvers.robust.stepwise import Selection, stepwise
from fastmom.solvers.standardize import GAUSSIAN_MAD

MAX_STEPS = 1000  # each gains a nat or more, so only a fault would get here
LARGE_MODEL = 128  # columns
BASIN = 0.2  # in noise variances: a model this near to a local minimum would descend to it


class Proposal(NamedTuple):
    """Steps of a simpler robust regression, which carry a model into another basin."""

    model: Model  # where it starts
    rows: Array  # the weights of the rows that it sees
    reach: float  # in noise scales, where its bisquare weights end; infinite for Huber's loss
    selection: Selection  # its `score_offsets` gets new noise at each step
    patience: int  # it ends after this many steps without progress


class Found(NamedTuple):
    best: Candidate
    n_steps: int
    converged: bool


@kernel
def least_gain(problem: Problem, model: Model) -> float:
    """A gain below this is no progress: a nat, or that for each sample's worth of rows.

    The errors of k coefficients cost k/2 nats themselves. In a large model, whose steps are dear, a
    sixteenth of that is as little.
    """
    k = len(model.columns)
    return max(1.0, len(problem.y) / SAMPLE, k / 32 if k > LARGE_MODEL else 0.0)


@routine
def unjudged(model: Model) -> Found:
    """Where a search begins: every candidate beats it."""
    none = np.empty(0)
    return Found(Candidate(model, first_noise(math.inf), none, none, math.inf), 0, True)


@routine
def _scale(problem: Problem, model: Model, rows: Array) -> float:
    size = median_size(model.held_out, problem.draws, rows)
    return max(size / GAUSSIAN_MAD, noise_floor(problem, model))


@routine
def _proposed_step(
    problem: Problem, model: Model, scale: float, proposal: Proposal, step: int
) -> Model:
    rows, how, weights = proposal.rows, proposal.selection, np.empty(len(proposal.rows))
    count, huber = 0.0, proposal.reach == math.inf
    for i in range(len(rows)):
        if huber:
            weights[i] = rows[i] / max(abs(model.residual[i]) / scale, 1.0)
        else:
            ratio = min(abs(model.held_out[i]) / (proposal.reach * scale), 1.0)
            weights[i] = rows[i] * (1.0 - ratio * ratio) ** 2
        count += rows[i] if weights[i] else 0.0
    score_offsets, word = (
        how.score_offsets.copy(),
        scramble(scramble(np.uint64(problem.seed)) + np.uint64(step)),
    )
    for j in range(
        len(score_offsets)
    ):  # with this noise on t², a column's chance follows its likelihood
        score_offsets[j] -= 2.0 * math.log((scramble(word + np.uint64(j)) + 0.5) / 2.0**64)
    how = Selection(how.price, how.everything, how.n_trials, score_offsets)
    return stepwise(problem, model, weights, count, count * scale**2 if huber else math.inf, how)


@kernel
def _rough_cost(model: Model, scale: float, proposal: Proposal) -> float:
    """The nats in the residuals' sizes. Unlike the criterion, it sees rows approach from afar."""
    cost = 0.5 * proposal.selection.price * model.length
    for i in range(len(proposal.rows)):
        cost += proposal.rows[i] * math.log(abs(model.residual[i]) + scale)
    return cost


@reducer
def _same_basin(model: Model, known: Candidate) -> bool:
    """Whether `model` has no new column, and predicts the good rows as `known` does."""
    old, k = known.model, 0
    for j in old.columns:
        k += k < len(model.columns) and model.columns[k] == j
    squares, count = 0.0, 0.0
    for i in range(len(known.weights) if k == len(model.columns) else 0):
        change = model.residual[i] - old.residual[i] if known.weights[i] else 0.0
        squares, count = squares + known.weights[i] * change * change, count + known.good[i]
    return squares < BASIN * count


@routine
def descend(problem: Problem, model: Model, noise: Noise, found: Found) -> Found:
    """Reweight and refit while the cost falls. The result replaces a dearer `found.best`."""
    own, how = judge(problem, model, noise), Selection(1.0, False, 0, np.empty(0))
    for step in range(1, MAX_STEPS + 1):
        count = dot(problem.weights, own.good)
        model = stepwise(problem, own.model, own.weights, count, math.inf, how)
        if problem.design.stop[0] or _same_basin(model, found.best):
            return Found(found.best, found.n_steps + step, found.converged)
        new = judge(problem, model, own.noise)
        gain = own.cost - new.cost if step > 1 else math.inf  # a proposal's model may break limits
        own = new if gain > 0.0 else own
        if not gain > least_gain(problem, model):
            break
    first, cheaper = len(found.best.good) == 0, own.cost < found.best.cost - 1e-3  # past rounding
    best = own if first or cheaper else found.best
    return Found(best, found.n_steps + step, found.converged and step < MAX_STEPS)


@routine
def attempt(problem: Problem, proposal: Proposal, found: Found) -> Found:
    """Follow `proposal` and descend, unless it leads back to `found.best`."""
    model, n_steps, patience, lowest = proposal.model, found.n_steps, proposal.patience, math.inf
    scale = _scale(problem, model, proposal.rows)
    while patience and n_steps < found.n_steps + MAX_STEPS:
        model, n_steps = _proposed_step(problem, model, scale, proposal, n_steps), n_steps + 1
        if problem.design.stop[0] or _same_basin(model, found.best):
            return Found(found.best, n_steps, found.converged)
        scale = _scale(problem, model, proposal.rows)
        cost = _rough_cost(model, scale, proposal)
        patience -= not cost < lowest - 2.0 * least_gain(problem, model)
        lowest = min(lowest, cost)
    found = Found(found.best, n_steps, found.converged and patience == 0)
    return descend(problem, model, first_noise(scale), found)
