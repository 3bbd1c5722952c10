"""The one criterion of `fit`: the nats that it takes to state the responses, given a model.

    cost = model.length − Σᵢ weightᵢ·log(π₀·good(rᵢ) + π₁·unrelated(yᵢ) + π₂·wild(rᵢ))

rᵢ is row i's residual under the fit to the other rows. docs/method.md has the three densities.
"""

import math
from typing import NamedTuple

import numpy as np

from fastmom.jit import Array, kernel, reducer, routine
from fastmom.solvers.robust.problem import USUAL_TAIL, Model, Problem, noise_floor
from fastmom.solvers.robust.screen import N_KINDS, OUTLYING
from fastmom.solvers.solution import OUTLIER_CUTOFF, ROUNDING

GOOD, UNRELATED, WILD = range(3)
# Every explanation but light-tailed noise has a price: a factor on its density.
HEAVY_FACTOR, UNRELATED_FACTOR, WILD_FACTOR = 0.7, 0.7, 0.05
MAX_GROWTH = 0.1  # of the noise's variance, with the squared size of the fitted value
EM_STEPS = 3  # for the law of the residuals, between two fits

# Student's densities at 0. With 15 and 3 degrees of freedom, the rest of each is a whole power.
_LIGHT_PEAK = math.gamma(8) / (math.gamma(7.5) * math.sqrt(15 * math.pi))
_HEAVY_PEAK = math.gamma(2) / (math.gamma(1.5) * math.sqrt(3 * math.pi))
_LARGEST_SQUARE = 1e80  # so that squares of squares can be summed
_TINY = 1e-300


class Noise(NamedTuple):
    """The law of the residuals. A good row's scale² is variance + growth·size²."""

    variance: float
    growth: float
    light: float  # the share of the good rows' law that has light tails
    shares: Array  # by kind of row: of GOOD, UNRELATED and WILD rows


class Candidate(NamedTuple):
    """A model, judged."""

    model: Model
    noise: Noise
    good: Array  # each row's probability of being good
    weights: Array  # of the least-squares step that lowers the cost
    cost: float


class Moments(NamedTuple):
    """Sums over the good rows, for Newton's step on `light` and Fisher's on the scale."""

    slope: float
    curvature: float
    aa: float  # these five are the normal equations of variance·a + growth·b = r
    ab: float
    bb: float
    ar: float
    br: float


@routine
def first_noise(scale: float) -> Noise:
    """A law that takes no side: half of the rows of each kind are good."""
    shares = np.full((N_KINDS, 3), 0.25)
    shares[:, GOOD] = 0.5
    return Noise(scale * scale, 0.0, 0.5, shares)


@reducer
def _expect(problem: Problem, model: Model, noise: Noise, out: Array) -> Moments:
    """The E step. The rows of `out` get each law's part of the density, and the step's weight."""
    y, weights, kind, marginal = problem.y, problem.weights, problem.kind, problem.marginal
    held_out, uncertainty = model.held_out, model.variance
    inverse_scale = 1.0 / (USUAL_TAIL * marginal.scale)
    mode, mode_unit = marginal.second, 1.0 / marginal.second.scale
    mode_peak = mode.share * _LIGHT_PEAK * mode_unit
    as_good, as_unrelated, as_wild, step_weights = out[GOOD], out[UNRELATED], out[WILD], out[3]
    for i in range(len(y)):  # a loop of its own, so that the next one vectorises
        row = np.uint8(kind[i])
        as_unrelated[i], as_wild[i] = noise.shares[row, UNRELATED], noise.shares[row, WILD]
    slope = curvature = aa = ab = bb = ar = br = 0.0
    for i in range(len(y)):
        unrelated, wild, outlying = as_unrelated[i], as_wild[i], kind[i] == OUTLYING
        # A row is large only if its response and its fitted value agree on that.
        seen = y[i] - marginal.center
        fitted = seen - held_out[i]
        size = min(seen * seen, fitted * fitted, max(seen * fitted, 0.0), _LARGEST_SQUARE)
        own = noise.variance + noise.growth * size
        precision = 1.0 / (own + uncertainty[i])
        z2, root = min(held_out[i] ** 2 * precision, _LARGEST_SQUARE), math.sqrt(precision)
        thin, thick = 15.0 / (15.0 + z2), 3.0 / (3.0 + z2)
        light, heavy = _LIGHT_PEAK * thin**8, HEAVY_FACTOR * _HEAVY_PEAK * thick**2
        mixed = noise.light * light + (1.0 - noise.light) * heavy + _TINY
        evidence = 1.0 if outlying | (abs(seen) > marginal.bulk) else marginal.tail_discount
        alone = _HEAVY_PEAK * inverse_scale * (3.0 / (3.0 + (seen * inverse_scale) ** 2)) ** 2
        apart = mode_peak * (15.0 / (15.0 + ((y[i] - mode.center) * mode_unit) ** 2)) ** 8
        # A Gram matrix with a row of much more leverage would keep no digit of the others.
        usable = ROUNDING * uncertainty[i] < own
        first = (1.0 - unrelated - wild) * mixed * root if usable else 0.0
        second = unrelated * UNRELATED_FACTOR * (evidence * alone + apart)
        third = evidence * wild * WILD_FACTOR * root / math.sqrt(z2 + OUTLIER_CUTOFF**2)
        as_good[i], as_unrelated[i], as_wild[i] = first, second, third

        good, inverse = first / (first + second + third), 1.0 / mixed
        count, tilt = weights[i] * good, (light - heavy) * inverse
        is_light = noise.light * light * inverse
        damping = is_light * (16 / 15) * thin + (1.0 - is_light) * (4 / 3) * thick
        step_weights[i] = count * damping / own if good > 1e-3 else 0.0  # the rest cost no time
        a, b, r = precision, precision * size, damping * z2 * own * precision
        slope, curvature = slope + count * tilt, curvature + count * tilt * tilt
        aa, ab, bb = aa + count * a * a, ab + count * a * b, bb + count * b * b
        ar, br = ar + count * a * r, br + count * b * r
    return Moments(slope, curvature, aa + _TINY, ab, bb, ar, br)


@kernel
def _count_laws(problem: Problem, out: Array, counts: Array) -> None:
    """The expected number of rows, by kind and by law."""
    as_good, as_unrelated, as_wild = out[GOOD], out[UNRELATED], out[WILD]
    counts[:] = 0.0
    for i, weight in enumerate(problem.weights):
        kind, unit = np.uint8(problem.kind[i]), weight / (as_good[i] + as_unrelated[i] + as_wild[i])
        counts[kind, GOOD] += unit * as_good[i]
        counts[kind, UNRELATED] += unit * as_unrelated[i]
        counts[kind, WILD] += unit * as_wild[i]


@kernel
def maximize(m: Moments, counts: Array, light: float, floor: float) -> tuple[float, float, float]:
    """The M step for the variance, the growth and the light share. Growth leaves some variance.

    `counts` become the shares, with two more rows of each kind as `first_noise` divides them.
    """
    for row in counts:
        total = row[GOOD] + row[UNRELATED] + row[WILD] + 2.0
        for law in range(3):
            row[law] = (row[law] + (1.0 if law == GOOD else 0.5)) / total
    gain, spread, growth = m.br - m.ab * (m.ar / m.aa), m.bb - m.ab * (m.ab / m.aa), 0.0
    if gain > 0.0 and spread > 0.0:
        growth = min(gain / spread, (1.0 - MAX_GROWTH) * m.ar / m.ab, MAX_GROWTH)
    # At a light share of 1, a far residual would make the next step's curvature boundless.
    light = min(max(light + m.slope / (m.curvature + 1.0), 0.0), 0.99)
    return max((m.ar - growth * m.ab) / m.aa, floor * floor), growth, light


@routine
def _candidate(problem: Problem, model: Model, noise: Noise, out: Array) -> Candidate:
    good, cost = np.empty(len(problem.y)), model.length
    for i in range(len(good)):
        density = out[GOOD, i] + out[UNRELATED, i] + out[WILD, i]
        good[i], cost = out[GOOD, i] / density, cost - problem.weights[i] * math.log(density)
    return Candidate(model, noise, good, out[3].copy(), cost)


@routine
def expectation(problem: Problem, model: Model, noise: Noise) -> tuple[Candidate, Moments, Array]:
    """`model` judged under `noise` as it is, and the sums for `maximize`, which add over rows."""
    out, counts = np.empty((4, len(problem.y))), np.empty((N_KINDS, 3))
    moments = _expect(problem, model, noise, out)
    _count_laws(problem, out, counts)
    return _candidate(problem, model, noise, out), moments, counts


@routine
def judge(problem: Problem, model: Model, noise: Noise) -> Candidate:
    """The cost of `model`, after a few EM steps from `noise`."""
    n, floor, shares = len(problem.y), noise_floor(problem, model), noise.shares.copy()
    noise = Noise(max(noise.variance, floor * floor), noise.growth, noise.light, shares)
    out = np.empty((4, n))
    for _ in range(EM_STEPS):
        moments = _expect(problem, model, noise, out)
        _count_laws(problem, out, shares)
        variance, growth, light = maximize(moments, shares, noise.light, floor)
        noise = Noise(variance, growth, light, shares)
    return _candidate(problem, model, noise, out)
