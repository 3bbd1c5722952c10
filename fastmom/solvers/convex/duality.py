"""The duality gap of ½‖y − Zb‖² + level·penalty(b), on all the columns or on a working set."""

import math
from typing import NamedTuple

from fastmom.jit import Array, kernel
from fastmom.kernels.linalg import dot
from fastmom.kernels.norms import GROUP, SORTED_L1, Norm, norm_value, run_end
from fastmom.kernels.sorting import sort
from fastmom.solvers.penalty import Penalty

# About 20 ε on a working set. The whole problem allows more, so that it accepts that solution.
WORKING_ROUNDING, WHOLE_ROUNDING = 5e-15, 2e-14
UNPENALISED = 1e20  # times the score of such a column, if it breaks optimality: more than any other


class Terms(NamedTuple):
    """What the gap needs to know of a set of columns, by position."""

    penalty: Penalty
    lengths: Array  # ‖column‖
    y_length: float
    rounding: float  # the error of a gradient that is let pass, relative to what cancels in it
    scores: Array  # set by `relative_gap`: each gradient over its threshold
    scratch: Array


@kernel
def cancelled_length(terms: Terms, coef: Array) -> float:
    """‖y‖ + Σ ‖columnⱼ‖·|bⱼ|: rounding errors in the residual are relative to this."""
    for j in range(len(coef)):
        terms.scratch[j] = abs(coef[j])
    return terms.y_length + dot(terms.lengths, terms.scratch)


@kernel
def penalty_value(terms: Terms, level: float, coef: Array) -> float:
    """level·penalty(coef)."""
    for j in range(len(coef)):
        terms.scratch[j] = coef[j] * (level * terms.penalty.factors[j]) if coef[j] else 0.0
    return norm_value(terms.penalty.norm, terms.scratch)


@kernel
def dual_norm(norm: Norm, scores: Array, scratch: Array, floor: float) -> tuple[float, float]:
    """The dual norm of `scores` ≥ 0, or `floor` if that is more; and the least that passes 1.

    The members of a group all get the group's score.
    """
    start, count, value, cutoff = 0, 0, floor, 1.0
    while norm.kind == GROUP and start < len(scores):
        group = scores[start : run_end(norm.labels, start)]
        group[:] = math.sqrt(dot(group, group)) / norm.weights[start]
        start += len(group)
    least = floor * norm.weights[-1] if norm.kind == SORTED_L1 and len(scores) else floor
    for score in scores:
        if score > least:
            scratch[count], count, value = -score, count + 1, max(value, score)
    if norm.kind != SORTED_L1:
        return value, cutoff
    sort(scratch[:count])
    total = budget = 0.0
    for k in range(count):
        total, budget = total - scratch[k], budget + norm.weights[k]
        value = max(value, total / budget)
        if total > budget:
            cutoff = min(-scratch[k], 1.0)
    return value, cutoff


@kernel
def relative_gap(
    terms: Terms, level: float, coef: Array, gradient: Array, rss: float, tol: float
) -> tuple[float, float]:
    """The gap over the objective, and the score from which a column breaks optimality.

    The dual point is the residual, shrunk until it is feasible. No shrinking does that for an
    unpenalised column: its correlation with the residual must be within `tol` instead. The loss's
    share, ½(1 − shrink)²·rss, is overstated so that the bound holds for a square-root loss too.
    """
    cancelled, positive = cancelled_length(terms, coef), terms.penalty.norm.n_positive > 0
    noise, slack, alignment = terms.rounding * cancelled, tol * math.sqrt(rss), 0.0
    for j in range(len(coef)):
        threshold, error = level * terms.penalty.factors[j], noise * terms.lengths[j]
        size = max(gradient[j], 0.0) if positive and coef[j] == 0.0 else abs(gradient[j])
        if threshold > error:
            terms.scores[j] = max(size - error, 0.0) / threshold
        else:
            allowed = error + slack * terms.lengths[j]
            terms.scores[j] = UNPENALISED * size / allowed if size > allowed else 0.0
        if coef[j]:
            exact = gradient[j] * coef[j] if threshold > error else threshold * abs(coef[j])
            alignment += exact + error * abs(coef[j])
    norm, cutoff = dual_norm(terms.penalty.norm, terms.scores, terms.scratch, 1.0)
    cost = penalty_value(terms, level, coef)
    most_rss = rss + noise * cancelled  # from a Gram matrix, a small one is lost in rounding
    gap = (1.0 - 1.0 / norm) * most_rss + cost - alignment / norm
    return 0.0 if gap <= 0.0 else gap / (0.5 * rss + cost), cutoff
