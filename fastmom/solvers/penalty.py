"""The penalty of the convex and the MOM estimators: a norm of some columns' coefficients."""

import math
from typing import NamedTuple

import numpy as np

from fastmom.jit import Array, routine
from fastmom.kernels.norms import GROUP, L1, SORTED_L1, Norm
from fastmom.kernels.prox import SORTED_L1_SCRATCH
from fastmom.kernels.sorting import argsort
from fastmom.solvers.options import Options


class Penalty(NamedTuple):
    """norm(factors·coef[columns]). Solvers index by position in `columns`.

    Under a sorted or a group norm, each group is side by side and unpenalised columns go last.
    """

    norm: Norm
    columns: Array
    factors: Array


@routine
def new_penalty(factors: Array, rank_weights: Array, options: Options) -> Penalty:
    """Σ|·|, Σ wⱼ·|·|₍ⱼ₎ or Σ √size·‖group‖₂, of `factors` times the coefficients.

    The w are the caller's, or else `rank_weights`. The first moves into the factors.
    """
    d, groups, given = len(factors), options.groups, options.penalty_weights
    kind = GROUP if len(groups) else SORTED_L1 if options.ranked else L1
    columns, keys, sizes = np.arange(d), np.full(d, math.inf), np.zeros(d)
    for j in range(0 if kind == L1 else d):
        if factors[j] > 0.0:
            keys[j] = label = groups[j] if kind == GROUP else 0
            sizes[label] += 1.0
    if kind != L1:
        argsort(keys, columns)
    top = 1.0 if kind != SORTED_L1 else given[0] if len(given) else rank_weights[0]
    ordered, weights, labels = np.empty(d), np.ones(d), np.arange(d, 2 * d)
    for p in range(d):
        j = int(columns[p])
        ordered[p] = top * factors[j]
        if kind == SORTED_L1 and top:
            weights[p] = (given[p] if len(given) else rank_weights[p]) / top
        elif kind == GROUP and factors[j] > 0.0:
            labels[p], weights[p] = groups[j], math.sqrt(sizes[groups[j]])
    scratch = np.empty(SORTED_L1_SCRATCH * d if kind == SORTED_L1 else 0)
    return Penalty(Norm(kind, weights, labels, d * options.positive, scratch), columns, ordered)


@routine
def restricted(penalty: Penalty, members: Array) -> Penalty:
    """The penalty of coefficients that are zero outside the positions `members`."""
    norm, m, count = penalty.norm, len(members), 0
    columns, factors = np.empty(m, np.int64), np.empty(m)
    weights, labels = np.empty(m), np.zeros(m, np.int64)
    for k, p in enumerate(members):
        columns[k], factors[k] = penalty.columns[p], penalty.factors[p]
        if p < len(norm.weights):
            weights[k], count = norm.weights[k if norm.kind == SORTED_L1 else p], k + 1
            labels[k] = norm.labels[p] if norm.kind == GROUP else 0
    norm = Norm(norm.kind, weights[:count], labels, min(norm.n_positive, m), norm.scratch)
    return Penalty(norm, columns, factors)
