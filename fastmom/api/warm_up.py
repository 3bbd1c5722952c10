"""Filling the compilation cache ahead of time."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from fastmom.api import validation
from fastmom.api.batch import fit_many
from fastmom.api.data import THREADED_ENTRIES, thread_count
from fastmom.api.estimators import estimator_name, named_estimator
from fastmom.api.order_statistics import median, median_of_means, prox_sorted_l1
from fastmom.solvers.options import ESTIMATORS


def warm_up(
    estimators: Iterable[Any] = tuple(ESTIMATORS),
    dtypes: Iterable[Any] = (np.float64,),
    *,
    batches: bool = True,
    n_threads: int = 1,
) -> None:
    """Compile into the disk cache, so that later processes start at once: for image builds.

    One compilation serves every size and layout of X, sparse too. Each of `dtypes` has its own,
    as have `fit_many` (`batches`) and large problems with `n_threads` above 1.
    """
    functions = [
        named_estimator(estimator_name(estimator))
        for estimator in ([estimators] if isinstance(estimators, str) else estimators)
    ]
    batches, n_threads = validation.flag(batches, "batches"), thread_count(n_threads)
    rng = np.random.default_rng(0)
    for dtype in dtypes:
        X = rng.standard_normal((THREADED_ENTRIES // 16 if n_threads > 1 else 64, 16)).astype(dtype)
        y = X[:, 0] + rng.standard_normal(len(X))
        for function in functions:
            function(X[:64], y[:64])
            function(X, y, n_threads=n_threads)
            if batches:
                fit_many(X[:64], y[None, :64], estimator=function)
                fit_many(X[None, :64], y[None, :64], estimator=function)
        median(X), median(X, axis=0), median_of_means(X[:, 0], 4)
        prox_sorted_l1(X[0], np.linspace(1, 0, 16))
