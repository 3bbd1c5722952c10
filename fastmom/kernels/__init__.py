"""Compiled building blocks, callable from Python and from your own `@njit` code.

Kernels work in place on buffers that the caller owns. They never allocate, raise or warn, and
they stay inside their buffers whatever the arguments.
"""

from fastmom.kernels.admm import admm_step
from fastmom.kernels.blocks import block_means, block_quantile, median_block, threaded_block_means
from fastmom.kernels.norms import GROUP, L1, SORTED_L1, Norm, norm_prox, norm_value
from fastmom.kernels.prox import (
    SORTED_L1_SCRATCH,
    group_soft_threshold,
    prox_sorted_l1,
    shrink,
    soft_threshold,
    sorted_l1_norm,
)
from fastmom.kernels.scoring import central_range, mark_blocks, score_blocks
from fastmom.kernels.selection import median, select
from fastmom.kernels.sorting import argsort, sort
from fastmom.kernels.steps import (
    Block,
    Memory,
    coordinate_step,
    proximal_gradient_step,
    step_memory,
    subgradient_step,
)

__all__ = [
    "GROUP",
    "L1",
    "SORTED_L1",
    "SORTED_L1_SCRATCH",
    "Block",
    "Memory",
    "Norm",
    "admm_step",
    "argsort",
    "block_means",
    "block_quantile",
    "central_range",
    "coordinate_step",
    "group_soft_threshold",
    "mark_blocks",
    "median",
    "median_block",
    "norm_prox",
    "norm_value",
    "prox_sorted_l1",
    "proximal_gradient_step",
    "score_blocks",
    "select",
    "shrink",
    "soft_threshold",
    "sort",
    "sorted_l1_norm",
    "step_memory",
    "subgradient_step",
    "threaded_block_means",
]
