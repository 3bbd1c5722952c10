"""A word to a person at a terminal who would otherwise wait for the compiler in silence."""

import contextlib
import sys
import threading
import time
from collections.abc import Iterator
from typing import Any

from numba.core import event

PATIENCE = 2.0  # seconds
NOTICE = "fastmom: compiling for this machine, which can take a minute. The result is cached."

_told = threading.Event()


class _Notice(event.Listener):
    def __init__(self) -> None:
        self.due = time.monotonic() + PATIENCE

    def on_start(self, _: Any) -> None:
        if time.monotonic() > self.due and not _told.is_set():
            _told.set()
            with contextlib.suppress(AttributeError, OSError, ValueError):  # absent or closed
                if sys.stderr.isatty():
                    print(NOTICE, file=sys.stderr, flush=True)

    def on_end(self, _: Any) -> None:
        pass


@contextlib.contextmanager
def announced() -> Iterator[None]:
    """Say that a compilation inside this block is long: once a process, and on a terminal only."""
    with event.install_listener("numba:run_pass", _Notice()):
        yield
