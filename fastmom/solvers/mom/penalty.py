"""The sparsities that MOM can reach, and its penalty in the form that the steps take."""

import numpy as np

from fastmom.jit import Array, routine
from fastmom.jit.records import replaced
from fastmom.kernels.norms import L1
from fastmom.kernels.selection import select
from fastmom.solvers.indices import count_nonzero
from fastmom.solvers.options import Options
from fastmom.solvers.penalty import Penalty, new_penalty
from fastmom.solvers.tuning import slope_weights, sparsity_grid

# MOM drops rows that fit badly, so it overfits under a weaker penalty than least squares does.
# The sparsities that it tries must be within the reach of one row in this many.
ROW_RESERVE = 3
MAX_RATIO = 1e20  # a factor further from the rest acts as 0 or infinity, and could overflow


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
def step_penalty(factors: Array, options: Options, n_rows: int) -> Penalty:
    """`new_penalty`, with factors near 1. They divide the design's columns, so no step sees them.

    The ℓ1 norm takes them as its weights. The others have a simple prox only without any.
    """
    d = len(factors)
    norm, columns, factors = new_penalty(factors, theory_weights(n_rows, d, options), options)
    relative, weights = np.ones(d), factors
    if norm.kind != L1:  # the unpenalised columns, which come last, stay outside it
        weights = factors[: count_nonzero(factors)].copy()
        typical = select(weights, len(weights) // 2)
        for p in range(len(weights)):
            relative[p] = min(max(factors[p] / typical, 1.0 / MAX_RATIO), MAX_RATIO)
            weights[p] = typical * norm.weights[p]
    return Penalty(replaced(norm, "weights", weights), columns, relative)
