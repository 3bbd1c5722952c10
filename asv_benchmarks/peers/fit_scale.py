"""How `fit` grows with the rows and the columns, and what it gains from a second thread."""

import functools
from collections.abc import Iterator

import numpy as np

import fastmom
from asv_benchmarks.benchmarks.cliffs import extra_memory
from asv_benchmarks.benchmarks.fit import tall_or_wide
from asv_benchmarks.timing import Row, best_time


def rows() -> Iterator[Row]:
    for shapes in [(10**5, 100), (10**6, 100)], [(500, 10**4), (500, 10**5)]:
        seconds, memory = [], []
        for shape in shapes:
            X, y = tall_or_wide(*shape)
            seconds.append(best_time(functools.partial(fastmom.fit, X, y), budget=1))
            memory.append(extra_memory(X, y))
        small, case = ("{}×{}".format(*shape) for shape in shapes)
        note = f"memory grows {memory[1] / memory[0]:.1f}x"
        yield Row("fit", case, seconds[1], f"12 fits of {small}", 12 * seconds[0], 1, note)
        if X.shape[0] > X.shape[1]:
            products = 40 * best_time(functools.partial(np.matmul, X.T, y))
            note = f"extra memory is {memory[1] / X.nbytes:.0%} of X"
            yield Row("fit", case, seconds[1], "40 X.T @ y", products, 1, note)
        two = best_time(functools.partial(fastmom.fit, X, y, n_threads=2), budget=1)
        yield Row("fit, 2 threads", case, two, "1 thread", seconds[1], 1.5)
