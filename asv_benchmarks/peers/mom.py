"""The MOM estimators against LassoCV, and each solver against the same iteration in NumPy."""

from collections.abc import Iterator
from functools import partial

from sklearn.linear_model import LassoCV

import fastmom
from asv_benchmarks.benchmarks.mom import SOLVERS, Defaults, iteration_times, textbook_times
from asv_benchmarks.timing import Row, best_time

# By name: the number of blocks, and of those in a step.
WINDOWS = {"default window": (50, 38), "median block": (20, 1)}
REPEAT = 40


def rows() -> Iterator[Row]:
    for shape in Defaults.params[0]:
        peer = best_time(partial(LassoCV().fit, *Defaults.problem(shape, "clean")))
        for kind in Defaults.params[1]:
            for function in (fastmom.mom_sqrt_lasso, fastmom.cross_validate):
                ours = best_time(partial(function, *Defaults.problem(shape, kind)))
                yield Row(function.__name__, f"{shape}, {kind}", ours, "LassoCV", peer, 2)
    for name, (n_blocks, window) in WINDOWS.items():
        for solver in SOLVERS:
            compiled, plain = iteration_times(solver, n_blocks, window, REPEAT)
            peer = "NumPy, told the support"
            yield Row(f"MOM {solver} iteration", f"200×500, {name}", compiled, peer, plain, 20)
    compiled, plain = textbook_times(REPEAT)
    yield Row("MOM admm iteration", "200×500, textbook", compiled, "NumPy", plain, 20)
