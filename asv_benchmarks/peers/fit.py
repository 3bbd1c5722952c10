"""`fit` against LassoCV, on simulated and on real tables."""

import warnings
from collections.abc import Iterator

from sklearn.linear_model import LassoCV

import fastmom
from asv_benchmarks.benchmarks import real_data, scenarios
from asv_benchmarks.timing import Row, best_time, timed

SHAPES = [*scenarios.SHAPES, (100, 20, 5), (350, 2500, 8), (5000, 50, 8), (30_000, 200, 15)]


def _row(case: str, problems: list, peer) -> Row:
    """Our mean time over `problems`, against the peer's on their clean form."""
    seconds = best_time(lambda: [fastmom.fit(*problem[:2]) for problem in problems]) / len(problems)
    with warnings.catch_warnings(action="ignore"):  # its iteration limit
        return Row("fit", case, seconds, "LassoCV", timed(peer)[0], 10)


def rows() -> Iterator[Row]:
    for n, d, s in SHAPES:
        problems = [scenarios.make(kind, n, d, s, 0.1, 7) for kind in scenarios.KINDS]
        yield _row(f"{n}×{d}", problems, lambda clean=problems[0]: LassoCV().fit(*clean[:2]))
    for name in real_data.NAMES:
        table = real_data.load(name)
        dirty = real_data.corrupt(*table, 0.1, 0)
        yield _row(name, [dirty], lambda table=table: real_data.lasso_cv(*table))
