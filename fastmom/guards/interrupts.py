"""Ctrl-C, which neither compiled code nor LLVM looks at: they run in workers while we wait.

An executor will not do. It takes no work once the main thread has ended, and it keeps the process
alive until a compilation that was given up is complete.
"""

import atexit
import collections
import contextlib
import sys
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from typing import Any, TypeVar

import numpy as np
from numba.core import event

T = TypeVar("T")

# Some platforms deliver Ctrl-C only between waits.
_POLL_SECONDS = 0.1

_abandoned: weakref.WeakSet[threading.Thread] = weakref.WeakSet()


class _EndAbandoned(event.Listener):
    def on_start(self, _: Any) -> None:
        if threading.current_thread() in _abandoned:
            raise SystemExit

    def on_end(self, _: Any) -> None:
        pass


@atexit.register
def _join_abandoned() -> None:
    """End abandoned compilations at their next pass: `exit` would destroy LLVM under them.

    After an uncaught Ctrl-C there is no need to wait, since Python then dies by the signal.
    """
    if isinstance(getattr(sys, "last_value", None), KeyboardInterrupt) and not hasattr(sys, "ps1"):
        return
    with event.install_listener("numba:run_pass", _EndAbandoned()):
        for worker in list(_abandoned):
            worker.join()


def interruptible_map(
    job: Callable[[int], T], items: Sequence[int], stop: np.ndarray, n_workers: int
) -> Iterator[T]:
    """Yield `job(item)` for each item from worker threads, so that this thread still sees Ctrl-C.

    On any exception here `stop[0]` is set, which the solvers' loops poll.
    """
    if n_workers == 1 and threading.current_thread() is not threading.main_thread():
        yield from map(job, items)  # signals only ever reach the main thread
        return
    futures: list[Future[T]] = [Future() for _ in items]
    waiting, workers = collections.deque(zip(items, futures)), []

    def work() -> None:
        with contextlib.suppress(IndexError):  # none is left
            while True:
                item, future = waiting.popleft()
                try:
                    future.set_result(job(item))
                except BaseException as error:
                    future.set_exception(error)

    try:
        with contextlib.suppress(RuntimeError):  # at exit, or at the system's limit, none starts
            for _ in range(min(n_workers, len(items))):
                worker = threading.Thread(target=work, name="fastmom", daemon=True)
                worker.start()
                workers.append(worker)
        if not workers:
            yield from map(job, items)
            return
        for future in futures:
            while not wait([future], _POLL_SECONDS).done:
                pass
            yield future.result()
    except BaseException:
        stop[0] = True
        waiting.clear()
        _abandoned.update(filter(threading.Thread.is_alive, workers))
        raise
    for worker in workers:
        worker.join()


def interruptible(job: Callable[[], T], stop: np.ndarray) -> T:
    """`interruptible_map` for a single job."""
    [result] = interruptible_map(lambda _: job(), [0], stop, 1)
    return result
