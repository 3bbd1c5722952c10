"""The square-root loss as a search for the noise level.

‖r‖ = min over v of (‖r‖²/√v + √v)/2, so the square-root problem is the squared one at the
penalty μ√v, where v equals that solution's ‖r‖². The latter rises with v and is piecewise linear
in it, so a secant step is exact once two trials share a piece.
"""

import math
from typing import NamedTuple

from fastmom.jit import Array, kernel
from fastmom.solvers.convex.duality import Terms, cancelled_length, penalty_value

# Towards an exact fit v falls by at most this much a round, which keeps each warm start close.
LARGEST_FALL = 1e-3


class Search(NamedTuple):
    """The next trial, the last one with its outcome, and bounds on the answer."""

    trial: float
    last: float
    last_rss: float
    low: float
    high: float


@kernel
def is_settled(
    terms: Terms, coef: Array, level: float, trial: float, rss: float, tol: float
) -> bool:
    """Whether the solution at v = `trial` solves the square-root problem.

    With r/√v as the dual point the gap is ‖r‖ − ‖r‖²/√v, which also vanishes towards an exact
    fit.
    """
    noise, cost = terms.rounding * cancelled_length(terms, coef), penalty_value(terms, level, coef)
    length, root = math.sqrt(rss), math.sqrt(trial)
    if length > root * (1.0 + tol) + noise:
        return False
    return length <= noise or length * (root - length - noise) <= tol * (length * root + cost)


@kernel
def advance(search: Search, rss: float, least: float) -> Search:
    """The search after its trial gave `rss`. The next trial is not below `least`."""
    trial, low, high = search.trial, search.low, search.high
    low, high = (min(low, rss), rss) if rss < trial else (rss, max(high, rss))
    slope = (rss - search.last_rss) / (trial - search.last)
    guess = rss if math.isnan(slope) else trial + (rss - trial) / (1.0 - slope)
    if not low <= guess <= high:
        guess = math.sqrt(low * high)
    return Search(max(guess, least), trial, rss, low, high)
