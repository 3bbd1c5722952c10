"""From whatever a compiled caller passes to the few types that the solvers are compiled for."""

from typing import Any

import numba
import numpy as np

from fastmom.jit import Array, by_type, frozen, routine
from fastmom.solvers import status
from fastmom.solvers.design import Source, dense_source
from fastmom.solvers.estimators import for_blocks, solve_sample
from fastmom.solvers.solution import Solution, failure
from fastmom.solvers.weights import Sample
from fastmom.solvers.workspace import Workspace


def _borrow(X: Array) -> Source:
    return _borrow_by_type(numba.typeof(X))(X)


@by_type(_borrow, allocates=True)
def _borrow_by_type(X: Any) -> Any:
    if not isinstance(X, numba.types.Array) or X.ndim != 2:
        raise numba.TypingError(f"X must be a two-dimensional array, got {X}")
    _check_real(X, "X")
    if not isinstance(X.dtype, numba.types.Float):
        return lambda X: _borrow(X.astype(np.float64))
    if X.layout == "F":
        return lambda X: dense_source(frozen(X.T.ravel()), False, X.shape[0], X.shape[1])
    return lambda X: dense_source(frozen(X.ravel()), True, X.shape[0], X.shape[1])


def _check_real(array: Any, name: str) -> None:
    if not isinstance(array.dtype, numba.types.Float | numba.types.Integer | numba.types.Boolean):
        raise numba.TypingError(f"{name} must hold real numbers, got {array.dtype}")


def vector(values: Array | None) -> Array:
    """A read-only float64 vector; empty for None."""
    return _vector_by_type(numba.typeof(values))(values)


@by_type(vector, allocates=True)
def _vector_by_type(values: Any) -> Any:
    if not isinstance(values, numba.types.Array):
        return (lambda values: frozen(np.empty(0))) if values == numba.none else None
    _check_real(values, "y and every other vector")
    if values.dtype == numba.float64:
        return lambda values: frozen(values.ravel())
    return lambda values: frozen(values.ravel().astype(np.float64))


@routine
def codes(labels: Array | None) -> Array:
    """For each label, its rank among the distinct ones; -1 for NaN. Empty for None."""
    if labels is None:
        return frozen(np.empty(0, np.int64))
    flat, ranks = labels.ravel(), np.zeros(labels.size, np.int64)
    order = np.argsort(flat)
    for k in range(1, len(order)):
        ranks[order[k]] = ranks[order[k - 1]] + (flat[order[k]] != flat[order[k - 1]])
    for k in range(len(flat)):
        if flat[k] != flat[k]:
            ranks[k] = -1
    return frozen(ranks)


@routine
def run(
    X: Array,
    y: Array,
    sample_weight: Array | None,
    blocks: Array | None,
    options: Any,
    workspace: Workspace | None,
) -> Solution:
    """Check the shapes, then solve serially."""
    n, d = X.shape
    if max(n, d) > status.MAX_SIDE:
        return failure(0, 0, status.TOO_LARGE)
    weights = vector(sample_weight)
    if min(n, d) == 0 or len(y) != n or (sample_weight is not None and len(weights) != n):
        return failure(n, d, status.BAD_SHAPE)
    if blocks is not None and len(blocks) != n:
        return failure(n, d, status.BAD_SHAPE)
    labels = codes(blocks)
    for label in labels:
        if label < 0:
            return failure(n, d, status.BAD_PARAMETER)
    sample = Sample(_borrow(X), vector(y), weights, labels)
    return solve_sample(sample, for_blocks(options, blocks), np.zeros(1, np.bool_), workspace)
