"""A copy of a dense X in 16-bit integers, for work that is bound by the speed of memory.

It is read several times faster than X. It serves to bound gradients and to propose steps; the
duality gap never relies on its digits.
"""

import math
from typing import NamedTuple

import numpy as np

from fastmom.jit import Array, reducer, routine
from fastmom.kernels.linalg import dot
from fastmom.kernels.matrix import gather
from fastmom.kernels.norms import SORTED_L1
from fastmom.kernels.pages import ask_for_huge_pages
from fastmom.kernels.prox import shrink
from fastmom.solvers.convex.problem import Problem

LEVELS = 32767
STRIP = 32  # columns that are gathered at a time
RUN = 1024  # terms that are summed in float32
# The most that an entry is off, in its column's units: ½ for its own rounding, RUN·2⁻²⁴·LEVELS = 2
# for that of a run, and a little for the residual's.
ERROR = 2.6
RESOLUTION = 1.0 / LEVELS  # a step on the copy is wrong by about this share of its length
SLOW = 0.8  # sweeps that shrink their moves by less than this are crawling along collinear columns
MAX_SWEEPS = math.ceil(math.log(RESOLUTION, SLOW)) + 1
_MAGNITUDE = 2**63 - 1  # the bits of a float64 without its sign


class Rounded(NamedTuple):
    """The centred columns, with each row times the root of its weight."""

    entries: Array  # a line for each position
    units: Array  # what 1 stands for in that line
    roots: Array
    residual: Array  # at the latest `bound_gradient`, times the `roots`


@reducer
def _round_column(x: Array, mean: float, roots: Array, out: Array) -> tuple[float, float]:
    """Overwrites `x`, and returns its unit and its length."""
    for i in range(len(x)):
        x[i] = (x[i] - mean) * roots[i]
    bits, peak = x.view(np.int64), 0
    for i in range(len(x)):  # a maximum of floats would not vectorise
        peak = max(peak, bits[i] & _MAGNITUDE)
    unit, squares = np.int64(peak).view(np.float64) / LEVELS, 0.0
    inverse = 1.0 / unit if unit else 0.0
    for i in range(len(x)):
        out[i] = np.int32(np.rint(x[i] * inverse))
        squares += x[i] * x[i]
    return unit, math.sqrt(squares)


@routine
def rounded_copy(problem: Problem, wanted: bool) -> Rounded:
    """An empty one, unless it is `wanted`. The problem records all the means and lengths."""
    Z, columns, weights = problem.design.Z, problem.terms.penalty.columns, problem.rows.weights
    n, d = (Z.n_rows, Z.n_cols) if wanted else (0, 0)
    entries, units, roots = np.empty((d, n), np.int16), np.zeros(d), np.empty(n)
    ask_for_huge_pages(entries)
    for i in range(n):
        roots[i] = math.sqrt(weights[i])
    rows, strip = np.arange(n), np.empty((STRIP, n))
    for p in range(d):
        if p % STRIP == 0:
            if problem.design.stop[0]:
                break
            gather(Z, rows, columns[p : p + STRIP], strip)
        line = strip[p % STRIP]
        mean = problem.means[columns[p]] = dot(weights, line) / n if problem.centered else 0.0
        units[p], problem.terms.lengths[p] = _round_column(line, mean, roots, entries[p])
    return Rounded(entries, units, roots, np.zeros(n))


@reducer
def _dot(entries: Array, v: Array) -> float:
    total = 0.0
    for top in range(0, len(v), RUN):
        a, b, part = entries[top : top + RUN], v[top : top + RUN], np.float32(0.0)
        for i in range(len(b)):
            part += np.float32(a[i]) * b[i]
        total += float(part)
    return total


@reducer
def _add(factor: float, entries: Array, out: Array) -> None:
    for i in range(len(out)):
        out[i] += np.float32(factor) * np.float32(entries[i])


@routine
def bound_gradient(
    problem: Problem, copy: Rounded, members: Array, level: float, gradient: Array
) -> None:
    """Bound the size of the gradient outside `members`; with `positive`, its value.

    By Cauchy and Schwarz, an old bound holds if it shrinks with the residual and widens by the rest
    of its move. That will do if it shows optimality at `level`. A column that stays in doubt joins
    the working set.
    """
    (norm, _, factors), lengths = problem.terms.penalty, problem.terms.lengths
    old, new = copy.residual, np.empty(len(copy.roots))
    for i in range(len(new)):
        new[i] = copy.roots[i] * problem.rows.residual[i]
    ratio, total, moved = abs(dot(new, old)) / dot(old, old), 0.0, 0.0  # NaN at first
    for i in range(len(new)):
        total, moved, old[i] = total + abs(new[i]), moved + (new[i] - ratio * old[i]) ** 2, new[i]
    shares, distance = np.empty(len(new), np.float32), math.sqrt(moved)
    for i in range(len(new)):
        shares[i] = new[i] / (total or math.inf)
    outside = np.ones(len(gradient), np.bool_)
    for p in members:
        outside[p] = False
    level *= norm.weights[-1] if norm.kind == SORTED_L1 else 1.0
    for p in range(len(gradient)):
        bound = ratio * gradient[p] + lengths[p] * distance
        if outside[p] and bound < level * factors[p]:
            gradient[p] = bound
        elif outside[p]:
            product = _dot(copy.entries[p], shares)
            size = product if norm.n_positive else abs(product)
            gradient[p] = copy.units[p] * total * (size + ERROR)


@routine
def newton_step(
    problem: Problem,
    copy: Rounded,
    unit: float,
    root: bool,
    rss: float,
    gradient: Array,
    reduction: float,
    coef: Array,
) -> bool:
    """A proximal Newton step for the Lasso on all columns: exact `gradient`, the copy's Hessian.

    Coordinate descent runs until its moves have shrunk by `reduction`; returns whether they did.
    The penalty's level is `unit`, times ‖r‖ with `root`.

    With many effects in a tall X this is three times as fast as descent on a panel: see the
    benchmark `ManyEffects`.
    """
    (norm, _, factors), lengths = problem.terms.penalty, problem.terms.lengths
    change, first, fall = np.zeros(len(copy.roots), np.float32), 0.0, 0.0  # of the fit, and of rss
    for sweep in range(MAX_SWEEPS):
        squares, level = 0.0, unit * math.sqrt(max(rss - fall, 0.0)) if root else unit
        for p in range(len(coef)):
            if copy.units[p] == 0.0 or (coef[p] == 0.0 and sweep % 2):
                continue
            curvature = lengths[p] ** 2
            slope = gradient[p] - copy.units[p] * _dot(copy.entries[p], change)
            value = shrink(coef[p] * curvature + slope, level * factors[p]) / curvature
            delta = (max(value, 0.0) if norm.n_positive else value) - coef[p]
            if delta != 0.0:
                _add(copy.units[p] * delta, copy.entries[p], change)
                coef[p] += delta
                squares += curvature * delta * delta
                fall += delta * (2.0 * slope - curvature * delta)
        move, first = math.sqrt(squares), first or math.sqrt(squares)
        if move <= max(reduction, RESOLUTION) * first:
            return True
        if problem.design.stop[0] or not move <= first * SLOW**sweep:
            break
    return False
