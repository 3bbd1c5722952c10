"""Guards against the ways in which Numba can hurt the process that embeds us."""

from fastmom.guards.interrupts import interruptible, interruptible_map
from fastmom.guards.notice import announced
from fastmom.guards.threads import thread_pool

__all__ = ["announced", "interruptible", "interruptible_map", "thread_pool"]
