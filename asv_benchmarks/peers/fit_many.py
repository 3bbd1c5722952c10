"""Small problems in bulk: against Huber regression, on two threads, and Python's share."""

import functools
import warnings
from collections.abc import Iterator

from sklearn.linear_model import HuberRegressor

import fastmom
from asv_benchmarks.benchmarks.fit import compiled_loop, small_problems
from asv_benchmarks.timing import Row, best_time, timed


def rows() -> Iterator[Row]:
    X, Y = small_problems(1000)
    one, two = (
        best_time(functools.partial(fastmom.fit_many, X, Y, n_threads=k), budget=1) for k in (1, 2)
    )
    with warnings.catch_warnings(action="ignore"):  # its iteration limit
        huber, _ = timed(lambda: [HuberRegressor().fit(*problem) for problem in zip(X, Y)])
    yield Row("fit_many", "1000 of 100×20", one, "loop of HuberRegressor", huber, 25)
    yield Row("fit_many, 2 threads", "1000 of 100×20", two, "1 thread", one, 1.7)
    X, Y = X[:200], Y[:200]
    inner = best_time(lambda: compiled_loop(X, Y))
    outer = best_time(lambda: [fastmom.fit(*problem) for problem in zip(X, Y)])
    yield Row("Python's share of fit", "100×20", (outer - inner) / 200, "the allowance", 20e-6, 1)
