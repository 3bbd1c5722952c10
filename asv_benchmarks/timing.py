"""Side-by-side timing, for the table that `python -m asv_benchmarks.compare` prints."""

import math
import time
from collections.abc import Callable
from typing import Any, NamedTuple


class Row(NamedTuple):
    """One comparison. The target is met when `peer_seconds / seconds` reaches it."""

    feature: str
    case: str
    seconds: float
    peer: str
    peer_seconds: float
    target: float
    note: str = ""
    unit: str = "s"  # or "B", if the two figures are bytes


def best_time(call: Callable, fresh: Callable[[], tuple] = tuple, budget: float = 0.5) -> float:
    """The shortest time of `call(*fresh())` over about `budget` seconds; `fresh` is not timed.

    There are at least two calls, so one that compiles does not count.
    """
    call(*fresh())
    best, deadline = math.inf, time.perf_counter() + budget
    while best == math.inf or time.perf_counter() < deadline:
        args = fresh()
        start = time.perf_counter()
        call(*args)
        best = min(best, time.perf_counter() - start)
    return best


def timed(call: Callable, budget: float = 0.5) -> tuple[float, Any]:
    """The shortest time and the result of a call that compiles nothing; a slow one runs once."""
    start = time.perf_counter()
    result = call()
    first = time.perf_counter() - start
    return (first if first > budget else min(first, best_time(call, budget=budget))), result
