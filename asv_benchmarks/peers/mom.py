"""Each MOM solver against the same iteration in NumPy."""

from collections.abc import Iterator

from asv_benchmarks.benchmarks.mom import SOLVERS, iteration_times, textbook_times
from asv_benchmarks.timing import Row

# By name: the number of blocks, and of those in a step.
WINDOWS = {"default window": (50, 38), "median block": (20, 1)}
REPEAT = 40


def rows() -> Iterator[Row]:
    for name, (n_blocks, window) in WINDOWS.items():
        for solver in SOLVERS:
            compiled, plain = iteration_times(solver, n_blocks, window, REPEAT)
            peer = "NumPy, told the support"
            yield Row(f"MOM {solver} iteration", f"200×500, {name}", compiled, peer, plain, 20)
    compiled, plain = textbook_times(REPEAT)
    yield Row("MOM admm iteration", "200×500, textbook", compiled, "NumPy", plain, 20)
