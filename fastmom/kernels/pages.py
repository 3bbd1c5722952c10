"""A hint to the operating system, for buffers that are large and used once."""

import mmap
from typing import Any

import numba
import numpy as np

from fastmom.jit import Array, by_type

HUGE_PAGE = 2**21  # bytes
_ADVICE = getattr(mmap, "MADV_HUGEPAGE", 0)  # only Linux has it
_madvise = numba.types.ExternalFunction("madvise", numba.int32(numba.intp, numba.intp, numba.int32))


def ask_for_huge_pages(buffer: Array) -> None:
    """As NumPy does, and Numba does not. Faults on small pages cost more than filling them."""


@by_type(ask_for_huge_pages)
def _ask_for_huge_pages(buffer: Any) -> Any:
    def ask(buffer: Array) -> None:
        start = np.int64(buffer.ctypes.data)
        skip = -start % HUGE_PAGE
        if buffer.nbytes >= 2 * HUGE_PAGE:
            _madvise(start + skip, buffer.nbytes - skip, _ADVICE)

    return ask if _ADVICE else lambda buffer: None
