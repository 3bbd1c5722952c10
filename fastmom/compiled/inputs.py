"""From whatever a compiled caller passes to the few types that the solvers are compiled for."""

import math
from typing import Any

import numba
import numpy as np

from fastmom.jit import Array, by_type, frozen, routine
from fastmom.solvers import status
from fastmom.solvers.design import Source, dense_source
from fastmom.solvers.estimators import solve_sample
from fastmom.solvers.mom.options import MomOptions
from fastmom.solvers.mom.rules import CD, SOLVERS
from fastmom.solvers.options import Options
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
def real(value: float | None) -> float:
    """`Options` has NaN for None, so a NaN that was given must become another invalid value."""
    if value is None:
        return math.nan
    return -1.0 if math.isnan(value) else float(value)


@routine
def count(value: int | None) -> int:
    """`Options` has 0 for None, so a 0 that was given must become another invalid value."""
    if value is None:
        return 0
    return int(value) if value >= 1 and value == int(value) else -1


@routine
def solver_index(name: str | None) -> int:
    if name is None:
        return CD
    for index, known in enumerate(SOLVERS):
        if name == known:
            return index
    return -1


@routine
def labels(groups: Array | None) -> Array:
    if groups is None:
        return frozen(np.empty(0, np.int64))
    return frozen(groups.ravel().astype(np.int64))


@routine
def _codes(blocks: Array | None) -> Array:
    """For each label, its rank among the distinct ones."""
    if blocks is None:
        return labels(None)
    flat, codes = blocks.ravel(), np.zeros(blocks.size, np.int64)
    order = np.argsort(flat)
    for k in range(1, len(order)):
        codes[order[k]] = codes[order[k - 1]] + (flat[order[k]] != flat[order[k - 1]])
    return frozen(codes)


@routine
def kept_factors(keep: Array | None, n_cols: int, max_sparsity: int) -> Array:
    """The `penalty_factor` that stands for `keep`; an invalid one if `keep` is invalid."""
    if keep is None:
        return frozen(np.empty(0))
    factors, indices = np.ones(max(n_cols, 1)), _indices(keep, n_cols)
    for j in indices:
        if not -n_cols <= j < n_cols:
            return frozen(-factors)
        factors[j] = 0.0
    return frozen(factors - 1.0 if 0 < max_sparsity < n_cols - factors.sum() else factors)


def _indices(keep: Array, n_cols: int) -> Array:
    return _indices_by_type(numba.typeof(keep), numba.typeof(n_cols))(keep, n_cols)


@by_type(_indices, allocates=True)
def _indices_by_type(keep: Any, n_cols: Any) -> Any:
    if not isinstance(getattr(keep, "dtype", None), numba.types.Integer | numba.types.Boolean):
        raise numba.TypingError(f"keep must be an array of indices or a mask, got {keep}")
    if keep.dtype == numba.boolean:
        return lambda keep, n_cols: (
            np.flatnonzero(keep) if len(keep) == n_cols else np.full(1, n_cols)
        )
    return lambda keep, n_cols: keep


@routine
def common_options(
    fit_intercept: bool,
    random_state: int,
    alpha: float | None = None,
    sparsity: int | None = None,
    max_sparsity: int | None = None,
    sigma: float | None = None,
    penalty_factor: Array | None = None,
    penalty_weights: Array | None = None,
    coef_init: Array | None = None,
    max_iter: int | None = None,
    tol: float | None = None,
) -> Options:
    return Options(
        bool(fit_intercept),
        int(np.int64(random_state)),
        real(alpha),
        count(sparsity),
        count(max_sparsity),
        real(sigma),
        vector(penalty_factor),
        vector(penalty_weights),
        vector(coef_init),
        count(max_iter),
        real(tol),
        vector(None),
        labels(None),
    )


@routine
def mom_options(
    common: Options,
    root: bool,
    n_blocks: int | None,
    max_outlier_fraction: float | None,
    sigma_max: float | None,
    solver: str | None,
    window: int | None,
    shuffle: bool,
    average: bool,
    positive: bool,
    groups: Array | None,
) -> MomOptions:
    return MomOptions(
        common,
        root,
        count(n_blocks),
        real(max_outlier_fraction),
        real(sigma_max),
        solver_index(solver),
        count(window),
        bool(shuffle),
        bool(average),
        bool(positive),
        False,
        labels(groups),
    )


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
    sample = Sample(_borrow(X), vector(y), weights, _codes(blocks))
    return solve_sample(sample, options, np.zeros(1, np.bool_), workspace)
