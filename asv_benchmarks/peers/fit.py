"""`fit` against LassoCV, on simulated and on real tables."""

import warnings
from collections.abc import Callable, Iterator

from sklearn.linear_model import LassoCV

import fastmom
from asv_benchmarks.benchmarks import real_data, scenarios
from asv_benchmarks.timing import Row, best_time, timed

SHAPES = [*scenarios.SHAPES, (100, 20, 5), (350, 2500, 8), (5000, 50, 8), (30_000, 200, 15)]


def cases() -> Iterator[tuple[str, list, Callable]]:
    """A name, our problems, and the peer's fit of their clean form."""
    for n, d, s in SHAPES:
        problems = [scenarios.make(kind, n, d, s, 0.1, 7) for kind in scenarios.KINDS]
        yield f"{n}×{d}", problems, lambda clean=problems[0]: LassoCV().fit(*clean[:2])
    for name in real_data.NAMES:
        table = real_data.load(name)
        yield name, [real_data.corrupt(*table, 0.1, 0)], lambda t=table: real_data.lasso_cv(*t)


def mean_time(problems: list) -> float:
    return best_time(lambda: [fastmom.fit(*problem[:2]) for problem in problems]) / len(problems)


def rows() -> Iterator[Row]:
    for case, problems, peer in cases():
        seconds = mean_time(problems)
        with warnings.catch_warnings(action="ignore"):  # its iteration limit
            peer_seconds = timed(peer)[0]
        yield Row("fit", case, seconds, "LassoCV", peer_seconds, 3)
