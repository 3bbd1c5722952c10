"""The penalties that the step kernels take: weighted ℓ1, sorted ℓ1 and group norms."""

import math
from typing import Any, NamedTuple

from fastmom.jit import Array, by_type, inlined, kernel, reducer, require_floats
from fastmom.kernels.linalg import dot
from fastmom.kernels.prox import (
    group_soft_threshold,
    prox_sorted_l1,
    shrink,
    sorted_l1_fits,
    sorted_l1_norm,
)

L1, SORTED_L1, GROUP = range(3)


class Norm(NamedTuple):
    """A norm of the first `len(weights)` coefficients. The rest are not penalised.

    L1 is Σ weightsⱼ·|βⱼ| and SORTED_L1 is Σ weightsⱼ·|β|₍ⱼ₎. GROUP sums, over each run of equal
    `labels`, the run's first weight times its ℓ2 norm.
    """

    kind: int
    weights: Array
    labels: Array  # GROUP only
    n_positive: int  # this many leading coefficients may not be negative
    scratch: Array  # SORTED_L1 only, as for `prox_sorted_l1`


@kernel
def run_end(labels: Array, start: int) -> int:
    end = start + 1
    while end < len(labels) and labels[end] == labels[start]:
        end += 1
    return end


@inlined
def _norm_fits(norm: Norm, length: int) -> bool:
    """Whether the norm has all that its kind needs, for a vector of this length."""
    n = min(length, len(norm.weights))
    if norm.kind == SORTED_L1:
        return sorted_l1_fits(n, norm.weights, norm.scratch)
    return norm.kind == L1 or (norm.kind == GROUP and len(norm.labels) >= n)


@inlined
def norm_prox(norm: Norm, v: Array, scale: float) -> bool:
    """v ← argmin ½‖x − v‖² + scale·norm(x), over the x that meet the sign constraint.

    Returns False, with `v` untouched, for an unknown kind or labels or scratch that do not fit.
    """
    require_floats(v)
    if not _norm_fits(norm, len(v)):
        return False
    for j in range(min(norm.n_positive, len(v))):
        v[j] = max(v[j], 0.0)
    head, start = v[: len(norm.weights)], 0
    if norm.kind == L1:
        for j in range(len(head) if scale else 0):
            head[j] = shrink(head[j], scale * norm.weights[j])
    elif norm.kind == SORTED_L1:
        prox_sorted_l1(head, norm.weights, scale, norm.scratch)
    else:
        while start < len(head):
            end = run_end(norm.labels, start)
            group_soft_threshold(head[start:end], scale * norm.weights[start])
            start = end
    return True


@reducer
def norm_value(norm: Norm, coef: Array) -> float:
    """The norm of `coef`; NaN for an unknown kind, or labels or scratch that do not fit."""
    head, start, total = coef[: len(norm.weights)], 0, 0.0
    if norm.kind == SORTED_L1:
        return sorted_l1_norm(head, norm.weights, norm.scratch)
    if not _norm_fits(norm, len(coef)):
        return math.nan
    for j in range(len(head) if norm.kind == L1 else 0):
        total += norm.weights[j] * abs(head[j])
    while norm.kind == GROUP and start < len(head):
        group = head[start : run_end(norm.labels, start)]
        total += norm.weights[start] * math.sqrt(dot(group, group))
        start += len(group)
    return total


def penalty_fits(penalty: Any, length: int) -> bool:
    """Whether `prox` will apply the penalty to a vector of this length."""
    return callable(penalty) or _norm_fits(penalty, length)


@by_type(penalty_fits)
def _penalty_fits(penalty: Any, length: Any) -> Any:
    return lambda penalty, length: _norm_fits(penalty, length)


def prox(penalty: Any, v: Array, scale: float) -> None:
    """`norm_prox`; but where a step is interpreted, the penalty may be a Python function."""
    if callable(penalty):
        penalty(v, scale)
    else:
        norm_prox(penalty, v, scale)


@by_type(prox)
def _prox(penalty: Any, v: Any, scale: Any) -> Any:
    return lambda penalty, v, scale: norm_prox(penalty, v, scale)
