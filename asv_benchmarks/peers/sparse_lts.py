"""`fit` against sparseLTS from R's robustHD.

The wide case is small, since sparseLTS takes over half a minute for one fit of 100×1000.
"""

from collections.abc import Iterator

from asv_benchmarks.benchmarks.scenarios import KINDS
from asv_benchmarks.peers._robust import against_r
from asv_benchmarks.timing import Row


def rows() -> Iterator[Row]:
    yield against_r("sparseLTS", (100, 20, 5), KINDS, 300)
    yield against_r("sparseLTS", (500, 20, 5), KINDS, 300)
    yield against_r("sparseLTS", (80, 120, 5), ["vertical", "leverage", "decoy", "cluster"], 2000)
