"""`fit` against `lmrob` from R's robustbase.

`lmrob` selects no columns, so the cases where every column has an effect are the ones that suit it.
"""

from collections.abc import Iterator

from asv_benchmarks.benchmarks.scenarios import KINDS
from asv_benchmarks.peers._robust import against_r
from asv_benchmarks.timing import Row

SHAPES = [(200, 5, 5), (100, 20, 5), (500, 20, 5), (500, 20, 20), (5000, 50, 8), (1000, 50, 50)]


def rows() -> Iterator[Row]:
    for shape in SHAPES:
        yield against_r("lmrob", shape, KINDS, 50)
