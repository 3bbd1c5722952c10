"""Filling the compilation cache ahead of time."""

import warnings
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from fastmom import sequence
from fastmom.api import validation
from fastmom.api.batch import fit_many
from fastmom.api.criterion import minmax_criterion
from fastmom.api.cross_validation import cross_validate
from fastmom.api.data import thread_count
from fastmom.api.estimators import estimator_name, named_estimator
from fastmom.api.iterate import iterate
from fastmom.api.lepski import lepski
from fastmom.api.order_statistics import median, median_of_means, prox_sorted_l1
from fastmom.api.path import path
from fastmom.api.result import ConvergenceWarning
from fastmom.inference.diagnose import diagnose
from fastmom.inference.infer import infer
from fastmom.jit import Array, pool_of
from fastmom.solvers.options import CONVEX, ESTIMATORS, MOM, ROBUST


def warm_up(
    estimators: Iterable[Any] = tuple(ESTIMATORS),
    dtypes: Iterable[Any] = (np.float64,),
    *,
    batches: bool = True,
    n_threads: int = 1,
) -> None:
    """Compile into the disk cache, so that later processes start at once: for image builds.

    It covers the `estimators`, each function that builds on one of them, and the functions of
    vectors. One compilation serves every size and layout of X, sparse too. Each of `dtypes` adds
    a few seconds, as do `fit_many` (`batches`) and `n_threads` above 1.
    """
    chosen = [estimators] if isinstance(estimators, str) else estimators
    names, batches = list(map(estimator_name, chosen)), validation.flag(batches, "batches")
    if thread_count(n_threads) > 1:
        pool_of(2)
    rng = np.random.default_rng(0)
    for dtype in dtypes:
        X = (4 * rng.standard_normal((300, 4))).astype(dtype)
        y = X[:, 0] + rng.standard_normal(len(X))
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            for name in names:
                _call_estimator(name, X, y, batches)
        _call_vector_functions(X, y)


def _call_estimator(name: str, X: Array, y: Array, batches: bool) -> None:
    function: Callable[..., Any] = named_estimator(name)
    import scipy.sparse

    family, sparse = ESTIMATORS[name].family, scipy.sparse.csr_array(X)
    by_row: dict[str, Any] = {"sample_weight": np.arange(len(y)) % 3}
    variants = [{}, by_row, by_row | ({} if family == CONVEX else {"blocks": np.arange(300) % 5})]
    for keywords in variants:
        fit = function(X, y, **keywords)
        if batches:
            fit_many(X, y[None], estimator=name, **keywords)
            fit_many(X[None], y[None], estimator=name, **keywords)
            fit_many(sparse, y, rows=[range(len(y)), range(0)], estimator=name, **keywords)
        if family == ROBUST:
            infer(X, y, **keywords)
            diagnose(fit, X, y)
        if family == MOM:
            cross_validate(X, y, estimator=name, **keywords)
            next(iter(iterate(X, y, estimator=name, **keywords)))
    if family != ROBUST:
        path(X, y, estimator=name, n_alphas=2)
        path(X, y, [0.1], estimator=name, **by_row)
    if family != ROBUST and not ESTIMATORS[name].ranked:
        lepski(name, X, y)
    if name == "mom_sqrt_lasso":
        minmax_criterion(X, y, fit.coef, fit.sigma)


def _call_vector_functions(X: Array, y: Array) -> None:
    for axis in None, 0, 1:
        median(X, axis)
        median_of_means(X, 3, axis)
    prox_sorted_l1(X[0], np.linspace(1, 0, len(X[0])))
    sequence.l2_norm(y, 1, 1.0)
    sequence.linear_functional(y, 1, 1.0)
    sequence.trimmed_variance(y, 1)
    sequence.median_variance(y)
    sequence.mom_variance(y)
    sequence.slope(y)
    sequence.sqrt_slope(y)
