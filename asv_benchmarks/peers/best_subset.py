"""`fit` against abess on a clean sparse signal. Neither is told the number of effects."""

import itertools
from collections.abc import Iterator

from abess import LinearRegression

from asv_benchmarks.benchmarks import scenarios
from asv_benchmarks.peers._robust import errors, time_fit
from asv_benchmarks.peers.fit import SHAPES
from asv_benchmarks.timing import Row, timed

SLACK = 1.25  # a mean error within this factor of ours counts as equal
SEEDS = 3
FEW_ROWS = 500  # with more, trying every support size ("seq") is far slower than "gs"


def _abess(problems: list, path_type: str, covariance_update: bool) -> tuple[float, float, str]:
    """The mean time, the mean error and the settings."""
    model = LinearRegression(path_type=path_type, covariance_update=covariance_update)
    seconds, coefs = timed(lambda: [model.fit(p.X, p.y).coef_.copy() for p in problems], 0.2)
    name = path_type + ", Gram" * covariance_update
    return seconds / len(problems), errors(problems, coefs).mean(), name


def rows() -> Iterator[Row]:
    """abess gets the fastest of its settings that is as accurate as ours, or else as its best."""
    _abess([scenarios.make("clean", 50, 5, 1, 0.0, 0)], "seq", False)  # loads what it needs
    for n, d, s in SHAPES:
        problems = [scenarios.make("clean", n, d, s, 0.0, seed) for seed in range(SEEDS)]
        seconds, ours = time_fit(problems)
        settings = itertools.product(["gs", "seq"] if n <= FEW_ROWS else ["gs"], [False, True])
        runs = [_abess(problems, *setting) for setting in settings]
        limit = SLACK * max(ours.mean(), min(error for _, error, _ in runs))
        peer_seconds, error, name = min(run for run in runs if run[1] <= limit)
        note = f"error over the oracle's {ours.mean():.2f} against {error:.2f}"
        yield Row("fit", f"{n}×{d}", seconds, f"abess ({name})", peer_seconds, 5, note)
