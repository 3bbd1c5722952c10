"""The duality gap of ½‖y − Zb‖² + level·‖factors·b‖, for the ℓ1 and the sorted-ℓ1 norm."""

import math
from typing import NamedTuple

from fastmom.jit import Array, kernel
from fastmom.kernels.sorting import sort

# About 20 ε on a working set. The whole problem allows more, so that it accepts that solution.
WORKING_ROUNDING, WHOLE_ROUNDING = 5e-15, 2e-14


class Terms(NamedTuple):
    """What the gap needs to know of a set of columns: all of them, or a working set."""

    factors: Array
    weights: Array  # of the sorted-ℓ1 norm, starting at 1; empty for the ℓ1 norm
    lengths: Array  # ‖column‖
    y_length: float
    rounding: float  # the error of a gradient that is let pass, relative to what cancels in it
    scores: Array  # set by `relative_gap`: each gradient over its threshold
    scratch: Array


@kernel
def cancelled_length(terms: Terms, coef: Array) -> float:
    """‖y‖ + Σ ‖columnⱼ‖·|bⱼ|: rounding errors in the residual are relative to this."""
    total = terms.y_length
    for j in range(len(coef)):
        total += terms.lengths[j] * abs(coef[j])
    return total


@kernel
def penalty(terms: Terms, coef: Array) -> float:
    """‖factors·coef‖."""
    sizes, count, total = terms.scratch, 0, 0.0
    for j in range(len(coef)):
        sizes[count] = -abs(coef[j]) * terms.factors[j]
        count += coef[j] != 0.0
    if len(terms.weights):
        sort(sizes[:count])
    for k in range(count):
        total -= sizes[k] * (terms.weights[k] if len(terms.weights) else 1.0)
    return total


@kernel
def sorted_dual_norm(negated: Array, weights: Array) -> tuple[float, float]:
    """The dual norm of the scores (negated; reordered), and the least that helps it past 1."""
    sort(negated)
    norm, cutoff, total, budget = 0.0, 1.0, 0.0, 0.0
    for k in range(len(negated)):
        total, budget = total - negated[k], budget + weights[k]
        norm = max(norm, total / budget)
        if total > budget:
            cutoff = min(-negated[k], 1.0)
    return norm, cutoff


@kernel
def relative_gap(
    terms: Terms, level: float, coef: Array, gradient: Array, rss: float, tol: float
) -> tuple[float, float]:
    """The gap over the objective, and the score from which a column breaks optimality.

    The dual point is the residual, shrunk until it is feasible. No shrinking does that for an
    unpenalised column: its correlation with the residual must be within `tol` instead. The loss's
    share, ½(1 − shrink)²·rss, is overstated so that the bound holds for a square-root loss too.
    """
    cancelled = cancelled_length(terms, coef)
    noise, slack = terms.rounding * cancelled, tol * math.sqrt(rss)
    least = terms.weights[len(coef) - 1] if len(terms.weights) else 1.0
    norm, cutoff, alignment, count, free_score = 1.0, 1.0, 0.0, 0, 0.0
    for j in range(len(coef)):
        threshold, error = level * terms.factors[j], noise * terms.lengths[j]
        alignment += gradient[j] * coef[j] + error * abs(coef[j])
        if threshold > error:
            score = (abs(gradient[j]) - error) / threshold
            norm, terms.scratch[count] = max(norm, score), -score
            count += score > least
        else:
            score = abs(gradient[j]) / (error + slack * terms.lengths[j]) if gradient[j] else 0.0
            free_score = max(free_score, score)
            alignment += threshold * abs(coef[j]) - gradient[j] * coef[j]
        terms.scores[j] = score
    if len(terms.weights):
        norm, cutoff = sorted_dual_norm(terms.scratch[:count], terms.weights)
    shrink, cost = 1.0 / max(norm, 1.0), level * penalty(terms, coef)
    most_rss = rss + noise * cancelled  # from a Gram matrix, a small one is lost in rounding
    gap = (1.0 - shrink) * most_rss + cost - shrink * alignment
    if free_score > 1.0:
        return math.inf, cutoff
    return 0.0 if gap <= 0.0 else gap / (0.5 * rss + cost), cutoff
