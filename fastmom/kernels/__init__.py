"""Compiled building blocks, callable from Python and from your own `@njit` code.

Kernels work in place on buffers that the caller owns. They never allocate, raise or warn, and
they stay inside their buffers whatever the arguments.
"""

from fastmom.kernels.blocks import block_means, block_quantile, median_block, threaded_block_means
from fastmom.kernels.prox import (
    SORTED_L1_SCRATCH,
    group_soft_threshold,
    prox_sorted_l1,
    shrink,
    soft_threshold,
    sorted_l1_norm,
)
from fastmom.kernels.selection import median, select
from fastmom.kernels.sorting import argsort, sort

__all__ = [
    "SORTED_L1_SCRATCH",
    "argsort",
    "block_means",
    "block_quantile",
    "group_soft_threshold",
    "median",
    "median_block",
    "prox_sorted_l1",
    "select",
    "shrink",
    "soft_threshold",
    "sort",
    "sorted_l1_norm",
    "threaded_block_means",
]
