"""Guards against the ways in which Numba can hurt the process that embeds us.

- Its disk cache runs stale code when a callee in another file changes, mixes up entries when
  two processes write at once, and raises at import when no folder is writable.
- Its thread pools abort the process on concurrent calls (workqueue) or after a fork (OpenMP).
- Compiled code never looks at Ctrl-C.
"""

import contextlib
import functools
import hashlib
import os
import pickle
import sys
import threading
import uuid
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps
from numba.misc.appdirs import AppDirs

T = TypeVar("T")

_PACKAGE = Path(__file__).parent
# Compiled code embeds only code from its own layer and the ones before it.
_LAYERS = ("jit", "kernels", "solvers", "")
# Some platforms deliver Ctrl-C only between waits.
_POLL_SECONDS = 0.1


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


@functools.cache
def _source_stamp(depth: int) -> str:
    """Fingerprint of the sources of layer `depth`, of all below it, and of the tool chain."""
    files = sorted((_PACKAGE / _LAYERS[depth]).rglob("*.py"))
    below = _source_stamp(depth - 1) if depth else (sys.version, numba.__version__, np.__version__)
    return _digest(below, hashlib.sha256(b"".join(map(Path.read_bytes, files))).digest())


@functools.cache
def _cache_folders() -> list[Path]:
    """Where compiled code may live, best first: the same places as Numba's."""
    own = f"fastmom-{_digest(_PACKAGE)}"
    if numba.config.CACHE_DIR:
        return [Path(numba.config.CACHE_DIR, own)]
    return [_PACKAGE / "__pycache__", Path(AppDirs("numba", False).user_cache_dir, own)]


class DiskCache(NullCache):
    """One file per compiled signature, named after all that it depends on.

    With no shared index, writers cannot disturb each other, and a read-only folder is still read.
    """

    suffix = "entry"

    def __init__(self, function: Callable[..., Any]) -> None:
        self._name = f"{function.__module__}.{function.__qualname__}.{self.suffix}"
        layer = function.__module__.split(".")[1]
        self._depth = _LAYERS.index(layer if layer in _LAYERS else "")

    def pack(self, result: Any) -> Any:
        return result._reduce()

    def unpack(self, context: Any, payload: Any) -> Any:
        return CompileResult._rebuild(context, *payload)

    def _prefix(self) -> str:
        return f"{self._name}-{_source_stamp(self._depth)}"

    def _file_name(self, signature: Any, context: Any) -> str:
        target = context.codegen().magic_tuple(), numba.config.BOUNDSCHECK
        return f"{self._prefix()}-{_digest(str(signature), target)}.nbc"

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        target_context.refresh()
        for folder in _cache_folders():
            with contextlib.suppress(OSError, EOFError, pickle.UnpicklingError):
                payload = pickle.loads((folder / self._file_name(sig, target_context)).read_bytes())
                return self.unpack(target_context, payload)
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        if cres.library.has_dynamic_globals:  # holds addresses of this process
            return
        for folder in _cache_folders():
            with contextlib.suppress(OSError):
                folder.mkdir(parents=True, exist_ok=True)
                draft = folder / f"{uuid.uuid4().hex}.tmp"
                draft.write_bytes(dumps(self.pack(cres)))
                draft.replace(folder / self._file_name(sig, cres.target_context))
                for entry in folder.glob(f"{self._name}-*.nbc"):
                    if not entry.name.startswith(self._prefix()):
                        entry.unlink(missing_ok=True)
                return


_pool_lock = threading.Lock()


def _retire_inherited_pool() -> None:
    """In a forked child, hold the lock for good if the parent had started Numba's pool."""
    global _pool_lock
    _pool_lock = threading.Lock()
    with contextlib.suppress(ValueError):  # raised when no pool was started
        numba.threading_layer()
        _pool_lock.acquire()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_retire_inherited_pool)


@contextlib.contextmanager
def thread_pool(n_threads: int) -> Iterator[int | None]:
    """Yield the `threads` argument of threaded kernels: a count, or None to stay serial.

    A caller that finds the pool busy, or inherited through a fork, runs serially: the result
    has the same bits. Numba's thread count is put back afterwards.
    """
    n_threads = min(n_threads, numba.config.NUMBA_NUM_THREADS)
    lock = _pool_lock
    if n_threads < 2 or not lock.acquire(blocking=False):
        yield None
        return
    with contextlib.ExitStack() as undo:
        undo.callback(lock.release)
        undo.callback(numba.set_num_threads, numba.get_num_threads())
        numba.set_num_threads(n_threads)
        yield n_threads


def interruptible_map(
    job: Callable[[int], T], items: Iterable[int], stop: np.ndarray, n_workers: int
) -> Iterator[T]:
    """Yield `job(item)` for each item from worker threads, so that this thread still sees Ctrl-C.

    On any exception here `stop[0]` is set, which the solvers' loops poll.
    """
    if n_workers == 1 and threading.current_thread() is not threading.main_thread():
        yield from map(job, items)  # signals only ever reach the main thread
        return
    workers = ThreadPoolExecutor(n_workers, "fastmom")
    try:
        for future in [workers.submit(job, item) for item in items]:
            while not wait([future], _POLL_SECONDS).done:
                pass
            yield future.result()
    except BaseException:
        stop[0] = True
        raise
    finally:
        workers.shutdown(wait=not stop[0], cancel_futures=True)


def interruptible(job: Callable[[], T], stop: np.ndarray) -> T:
    """`interruptible_map` for a single job."""
    [result] = interruptible_map(lambda _: job(), [0], stop, 1)
    return result
