"""Bounds on the gradient, from a copy of a dense X in 16-bit integers.

A path must show at every penalty that no column outside the working set breaks optimality. The
copy is read several times faster than X. A column that it leaves in doubt joins the working set,
where its gradient is exact. The columns must have length √n.
"""

import math
from typing import NamedTuple

import numpy as np

from fastmom.jit import Array, reducer, routine
from fastmom.kernels.matrix import gather
from fastmom.kernels.norms import SORTED_L1
from fastmom.kernels.pages import ask_for_huge_pages
from fastmom.solvers.convex.problem import Problem, weigh_residual

LEVELS = 32767
STRIP = 32  # columns that are gathered at a time
RUN = 1024  # terms that are summed in float32
# The most that an entry is off, in its column's units: 1 for its truncation, and the rest for the
# rounding of a run, which is RUN·2⁻²⁴·LEVELS = 2, and of the residual.
ERROR = 3.1
_MAGNITUDE = 2**63 - 1  # the bits of a float64 without its sign


class Screen(NamedTuple):
    entries: Array  # a line for each position
    units: Array  # what 1 stands for in that line; 0 once it is in the working set
    residual: Array  # of the latest bounds


@reducer
def _quantize(x: Array, out: Array) -> float:
    bits, peak = x.view(np.int64), 0
    for i in range(len(x)):  # a maximum of floats would not vectorise
        peak = max(peak, bits[i] & _MAGNITUDE)
    unit = np.int64(peak).view(np.float64) / LEVELS
    inverse = 1.0 / unit if unit else 0.0
    for i in range(len(x)):
        out[i] = np.int32(x[i] * inverse)
    return unit


@routine
def new_screen(problem: Problem, wanted: bool) -> Screen:
    """The copy of columns that have been checked; or an empty one, unless it is `wanted`."""
    Z, columns = problem.design.Z, problem.terms.penalty.columns
    n, d = (Z.n_rows, Z.n_cols) if wanted else (0, 0)
    screen = Screen(np.empty((d, n), np.int16), np.zeros(d), np.full(n, np.inf))
    ask_for_huge_pages(screen.entries)
    rows, strip = np.arange(n), np.empty((STRIP, n))
    for p in range(d):
        if p % STRIP == 0:
            if problem.design.stop[0]:
                break
            gather(Z, rows, columns[p : p + STRIP], strip)
        screen.units[p] = _quantize(strip[p % STRIP], screen.entries[p])
    return screen


@reducer
def _dot(entries: Array, v: Array) -> float:
    total = 0.0
    for top in range(0, len(v), RUN):
        a, b, part = entries[top : top + RUN], v[top : top + RUN], np.float32(0.0)
        for i in range(len(b)):
            part += np.float32(a[i]) * b[i]
        total += float(part)
    return total


@routine
def bound_gradient(problem: Problem, screen: Screen, level: float, gradient: Array) -> None:
    """Bound the size of the gradient outside the working set; with `positive`, its value.

    By Cauchy and Schwarz, an old bound holds once it is widened by the residual's move. It is
    kept if that shows optimality at `level`.
    """
    (_, weights, residual, weighted), (norm, _, factors) = problem.rows, problem.terms.penalty
    weigh_residual(problem.rows)
    shares, total, moved = np.empty(len(weighted), np.float32), 0.0, 0.0
    for i in range(len(shares)):
        total += abs(weighted[i])
        moved += weights[i] * (residual[i] - screen.residual[i]) ** 2
        screen.residual[i] = residual[i]
    for i in range(len(shares)):
        shares[i] = weighted[i] / (total or math.inf)
    widening = math.sqrt(len(shares) * moved)
    level *= norm.weights[-1] if norm.kind == SORTED_L1 else 1.0
    for p, unit in enumerate(screen.units):
        if unit and gradient[p] + widening < level * factors[p]:
            gradient[p] += widening
        elif unit:
            product = _dot(screen.entries[p], shares)
            gradient[p] = unit * total * ((product if norm.n_positive else abs(product)) + ERROR)
