"""From the caller's description of a penalty to a `Norm`, on all columns or on some."""

import math
from typing import NamedTuple

import numpy as np

from fastmom.jit import Array, routine
from fastmom.kernels.norms import GROUP, L1, SORTED_L1, Norm
from fastmom.kernels.prox import SORTED_L1_SCRATCH
from fastmom.kernels.selection import select
from fastmom.kernels.sorting import argsort
from fastmom.solvers.options import Options
from fastmom.solvers.tuning import slope_weights, sparsity_grid

# MOM drops rows that fit badly, so it overfits under a weaker penalty than least squares does.
# The sparsities that it tries must be within the reach of one row in this many.
ROW_RESERVE = 3
MAX_STRETCH = 1e20  # a factor further from the rest acts as 0 or infinity, and could overflow


class Penalty(NamedTuple):
    """‖factors·coef‖, written as norm((coef/stretch)[columns]).

    The sorted and group norms have a simple prox only without factors, so there the factors move
    into the design, groups are put side by side, and unpenalised columns go last.
    """

    norm: Norm
    columns: Array  # the column at each position
    stretch: Array


@routine
def sparsities(n_rows: int, n_cols: int, sparsity: int, max_sparsity: int) -> Array:
    """The given sparsity, or those that Lepski's rule chooses from."""
    return sparsity_grid(n_rows // ROW_RESERVE, n_cols, sparsity, max_sparsity)


@routine
def theory_weights(n_rows: int, n_cols: int, options: Options) -> Array:
    """Sorted-ℓ1 weights that stop falling at the largest sparsity."""
    largest = sparsities(n_rows, n_cols, options.sparsity, options.max_sparsity)[-1]
    return slope_weights(n_rows, n_cols, largest)


@routine
def _norm(kind: int, weights: Array, labels: Array, n_positive: int) -> Norm:
    scratch = np.empty(SORTED_L1_SCRATCH * len(weights) if kind == SORTED_L1 else 0)
    return Norm(kind, weights, labels, n_positive, scratch)


@routine
def _typical(factors: Array) -> tuple[float, int]:
    """The median and the number of the positive factors."""
    positive, count = np.ones(len(factors)), 0
    for factor in factors:
        if factor > 0.0:
            positive[count], count = factor, count + 1
    return select(positive[: max(count, 1)], count // 2), count


@routine
def new_penalty(factors: Array, options: Options, n_rows: int) -> Penalty:
    """Σ|·|, Σ weightsⱼ·|·|₍ⱼ₎ or Σ √size·‖group‖₂, of `factors` times the coefficients."""
    d, groups, given = len(factors), options.groups, options.penalty_weights
    columns, stretch, n_positive = np.arange(d), np.ones(d), d * options.positive
    if len(groups) == 0 and not options.ranked:
        return Penalty(_norm(L1, factors, columns[:0], n_positive), columns, stretch)
    typical, count = _typical(factors)
    keys, sizes = np.full(d, math.inf), np.zeros(d)
    for j in range(d):
        if factors[j] > 0.0:
            label = groups[j] if len(groups) else 0
            keys[j], stretch[j] = (
                label,
                min(max(typical / factors[j], 1 / MAX_STRETCH), MAX_STRETCH),
            )
            sizes[label] += 1.0
    argsort(keys, columns)
    weights, labels = theory_weights(n_rows, d, options)[:count], np.arange(count)
    for p in range(count):
        if len(groups):
            labels[p] = groups[columns[p]]
            weights[p] = math.sqrt(sizes[labels[p]])
        weights[p] = typical * (given[p] if len(given) else weights[p])
    kind = GROUP if len(groups) else SORTED_L1
    return Penalty(_norm(kind, weights, labels, n_positive), columns, stretch)


@routine
def restricted(norm: Norm, members: Array) -> Norm:
    """The norm of coefficients that are zero outside the ascending positions `members`."""
    weights, labels, count = np.empty(len(members)), np.zeros(len(members), np.int64), 0
    for position in members:
        if position < len(norm.weights):
            weights[count] = norm.weights[count if norm.kind == SORTED_L1 else position]
            labels[count] = norm.labels[position] if norm.kind == GROUP else 0
            count += 1
    return _norm(norm.kind, weights[:count], labels[:count], min(norm.n_positive, len(members)))
