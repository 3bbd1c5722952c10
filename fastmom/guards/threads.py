"""Numba's thread pool and compiler, among other threads and across a fork.

The pool aborts the process on concurrent calls (workqueue) or after a fork (GNU OpenMP). A fork
during a compilation leaves the child a compiler that is locked for good.
"""

import contextlib
import os
import threading
from collections.abc import Iterator
from pathlib import Path

import numba
from numba.core.compiler_lock import global_compiler_lock

_PF_FORKNOEXEC = 0x40  # Linux's flag for a process that was forked and has not called exec

_pool_lock = threading.Lock()


def _retire_inherited_pool() -> None:
    """In a forked child, hold the lock for good if the parent had started Numba's pool.

    It stays held too if another thread had it, which may have been starting the pool.
    """
    with contextlib.suppress(ValueError):  # raised when no pool was started
        numba.threading_layer()
        _pool_lock.acquire(blocking=False)


def _was_forked() -> bool:
    """Only Linux tells, and only there does Numba use GNU OpenMP."""
    with contextlib.suppress(OSError):
        flags = Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[6]
        return bool(int(flags) & _PF_FORKNOEXEC)
    return False


if _was_forked():  # before this import, so that no handler ran
    _retire_inherited_pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_retire_inherited_pool)
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )


@contextlib.contextmanager
def thread_pool(n_threads: int) -> Iterator[int | None]:
    """Yield the `threads` argument of threaded kernels: a count, or None to stay serial.

    A caller that finds the pool busy, or inherited through a fork, runs serially: the result
    has the same bits. Numba's thread count is put back afterwards.
    """
    n_threads = min(n_threads, numba.config.NUMBA_NUM_THREADS)
    if n_threads < 2 or not _pool_lock.acquire(blocking=False):
        yield None
        return
    with contextlib.ExitStack() as undo:
        undo.callback(_pool_lock.release)
        undo.callback(numba.set_num_threads, numba.get_num_threads())
        numba.set_num_threads(n_threads)
        yield n_threads
