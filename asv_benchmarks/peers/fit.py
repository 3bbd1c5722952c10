"""`fit` and `fit_many` against LassoCV and Huber regression, and how they scale."""

import functools
import tracemalloc
import warnings
from collections.abc import Iterator

import numpy as np
from sklearn.linear_model import HuberRegressor, LassoCV

import fastmom
from asv_benchmarks.benchmarks import real_data, scenarios
from asv_benchmarks.benchmarks.fit import compiled_loop, small_problems, tall_or_wide
from asv_benchmarks.timing import Row, best_time
from fastmom import guards
from fastmom.api.data import to_source
from fastmom.jit import pool_of
from fastmom.solvers.design import correlate, raw_design


def _each(function, problems) -> float:
    """The mean time of `function(X, y)`."""
    return best_time(lambda: [function(*problem[:2]) for problem in problems]) / len(problems)


def _lasso_cv() -> Iterator[Row]:
    for n, d, s in [
        *scenarios.SHAPES,
        (100, 20, 5),
        (350, 2500, 8),
        (5000, 50, 8),
        (30_000, 200, 15),
    ]:
        dirty = [scenarios.make(kind, n, d, s, 0.1, 7) for kind in scenarios.KINDS]
        peer = _each(LassoCV().fit, dirty[:1])
        yield Row("fit", f"{n}×{d}", _each(fastmom.fit, dirty), "LassoCV", peer, 10)
    for name in real_data.NAMES:
        X, y = real_data.load(name)
        ours = _each(fastmom.fit, [real_data.corrupt(X, y, 0.1, 0)])
        yield Row("fit", name, ours, "LassoCV", _each(real_data.lasso_cv, [(X, y)]), 10)


def _batches() -> Iterator[Row]:
    X, Y = small_problems(10_000)
    one, two = (
        best_time(functools.partial(fastmom.fit_many, X, Y, n_threads=k), budget=4) for k in (1, 2)
    )
    huber = best_time(lambda: [HuberRegressor().fit(*problem) for problem in zip(X, Y)])
    yield Row("fit_many", "10,000 of 100×20", one, "loop of HuberRegressor", huber, 20)
    yield Row("fit_many, 2 threads", "10,000 of 100×20", two, "1 thread", one, 1.7)
    problems = list(zip(X[:200], Y[:200]))
    inner, outer = (
        best_time(lambda: compiled_loop(X[:200], Y[:200])) / 200,
        _each(fastmom.fit, problems),
    )
    yield Row("Python's share of fit", "100×20", outer - inner, "the allowance", 20e-6, 1)


def _extra_memory(X: np.ndarray, y: np.ndarray) -> int:
    tracemalloc.start()
    fastmom.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def _bare_pass_gain(X: np.ndarray, y: np.ndarray) -> float:
    with guards.thread_pool(2) as threads:
        designs = [raw_design(to_source(X), pool_of(k), np.zeros(1, bool)) for k in (None, threads)]
        one, two = (best_time(functools.partial(correlate, design, y, False)) for design in designs)
    return one / two


def _scale() -> Iterator[Row]:
    for shapes in [(10**5, 100), (10**6, 100)], [(500, 10**4), (500, 10**5)]:
        seconds, memory = [], []
        for shape in shapes:
            X, y = tall_or_wide(*shape)
            seconds.append(best_time(functools.partial(fastmom.fit, X, y), budget=2))
            memory.append(_extra_memory(X, y))
        case, note = "{}×{}".format(*shape), f"memory grows {memory[1] / memory[0]:.1f}x"
        yield Row(
            "fit", case, seconds[1], "12 fits of {}×{}".format(*shapes[0]), 12 * seconds[0], 1, note
        )
        if X.shape[0] > X.shape[1]:
            products = 40 * best_time(functools.partial(np.matmul, X.T, y))
            note = f"extra memory is {memory[1] / X.nbytes:.0%} of X"
            yield Row("fit", case, seconds[1], "40 X.T @ y", products, 1, note)
        two, bare = (
            best_time(functools.partial(fastmom.fit, X, y, n_threads=2), budget=2),
            _bare_pass_gain(X, y),
        )
        yield Row(
            "fit, 2 threads",
            case,
            two,
            "1 thread",
            seconds[1],
            min(1.5, bare),
            f"a bare pass gains {bare:.2f}x",
        )


def rows() -> Iterator[Row]:
    with warnings.catch_warnings(action="ignore"):  # the peers' iteration limits
        yield from _lasso_cv()
        yield from _batches()
    yield from _scale()
