"""What `python -m asv_benchmarks.smoke` cuts short."""

import os
from collections.abc import Sequence

SMOKE = "FASTMOM_SMOKE" in os.environ


def few(cases: Sequence) -> Sequence:
    """All of these seeds, cells or tables; in a smoke run, the first."""
    return cases[:1] if SMOKE else cases
