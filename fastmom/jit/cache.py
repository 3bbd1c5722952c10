"""The disk cache of compiled code.

Numba's own runs stale code when a callee in another file changes, runs damaged code, mixes up
entries when two processes write at once, and raises at import when no folder is writable.
"""

import contextlib
import functools
import hashlib
import importlib.resources
import pickle
import sys
import uuid
from collections.abc import Callable, Iterator
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps
from numba.misc.appdirs import AppDirs

_PACKAGE = Path(__file__).parents[1]
# Compiled code embeds only code from its own layer and the ones before it.
_LAYERS = ("jit", "kernels", "solvers", "")
_TOOLS = sys.version, numba.__version__, llvmlite.__version__, np.__version__
# The settings of Numba that change the code.
_SETTINGS = ("BOUNDSCHECK", "DEBUGINFO_DEFAULT", "LOOP_VECTORIZE", "OPT", "SLP_VECTORIZE")
_CHECKSUM_BYTES = hashlib.sha256().digest_size


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def _checksum(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()


def _modules(folder: Traversable) -> Iterator[bytes]:
    """The source of each module, or its bytecode where that stands in; in a zip file too."""
    for entry in sorted(folder.iterdir(), key=lambda entry: entry.name):
        if entry.name.endswith((".py", ".pyc")):
            yield entry.read_bytes()
        elif entry.name != "__pycache__" and entry.is_dir():
            yield from _modules(entry)


@functools.cache
def _source_stamp(depth: int) -> str:
    """Fingerprint of the modules of layer `depth`, of all below it, and of the tool chain."""
    code = b""
    with contextlib.suppress(OSError):
        code = b"".join(_modules(importlib.resources.files("fastmom") / _LAYERS[depth]))
    # Where the modules cannot be read, an upgrade cannot be seen: then no entry is used twice.
    own = _checksum(code) if code else uuid.uuid4()
    return _digest(_source_stamp(depth - 1) if depth else _TOOLS, own)


@functools.cache
def _cache_folders() -> list[Path]:
    """Where compiled code may live, best first: the same places as Numba's."""
    own = f"fastmom-{_digest(_PACKAGE)}"
    if numba.config.CACHE_DIR:
        return [Path(numba.config.CACHE_DIR, own)]
    return [_PACKAGE / "__pycache__", Path(AppDirs("numba", False).user_cache_dir, own)]


def stamp_of(module: str) -> str:
    """Fingerprint of all that the compiled code of one of our modules can depend on."""
    layer = module.split(".")[1]
    return _source_stamp(_LAYERS.index(layer if layer in _LAYERS else ""))


class Release:
    """Among the constants of a compiled function, it goes into the cache of every caller.

    So a user's cached function cannot be unpickled once our code has changed. Numba takes the
    OSError for a missing file, and compiles that function again.
    """

    def __init__(self, module: str, stamp: str) -> None:
        if stamp != stamp_of(module):
            raise OSError(f"compiled against another version of {module}")
        self._fields = module, stamp

    def __reduce__(self) -> tuple[Any, ...]:
        return Release, self._fields


def _is_foreign(kind: Any) -> bool:
    """Whether a type names a caller's class. To pickle it we might wait for the caller's import."""
    module = getattr(kind, "instance_class", Release).__module__
    parts = kind if isinstance(kind, numba.types.BaseTuple) else ()
    return not module.startswith("fastmom.") or any(map(_is_foreign, parts))


class DiskCache(NullCache):
    """One file per compiled signature, named after all that it depends on, under a checksum.

    With no shared index, writers cannot disturb each other, and a read-only folder is still read.
    """

    suffix = "entry"

    def __init__(self, function: Callable[..., Any]) -> None:
        self._name = f"{function.__module__}.{function.__qualname__}.{self.suffix}"
        # Stamped on import: by the first call, an upgrade may have replaced the files.
        stamp = stamp_of(function.__module__)
        self._prefix, self.release = f"{self._name}-{stamp}", Release(function.__module__, stamp)

    def pack(self, result: Any) -> Any:
        return result._reduce()

    def unpack(self, context: Any, payload: Any) -> Any:
        return CompileResult._rebuild(context, *payload)

    def _file_name(self, signature: Any, context: Any) -> str:
        settings = [getattr(numba.config, name, None) for name in _SETTINGS]
        target = context.codegen().magic_tuple()
        return f"{self._prefix}-{_digest(str(signature), target, settings)}.nbc"

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        target_context.refresh()
        for folder in _cache_folders():
            with contextlib.suppress(OSError):
                stored = (folder / self._file_name(sig, target_context)).read_bytes()
                checksum, data = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
                if checksum == _checksum(data):
                    result = self.unpack(target_context, pickle.loads(data))
                    # A caller that is cached in turn must start the thread pool when it is loaded.
                    result.library._reload_init = set(result.reload_init)
                    return result
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        cres.environment.consts.append(self.release)
        if cres.library.has_dynamic_globals or any(map(_is_foreign, cres.signature.args)):
            return
        data = dumps(self.pack(cres))
        for folder in _cache_folders():
            draft = folder / f"{self._prefix}-{uuid.uuid4().hex}.tmp"
            with contextlib.suppress(OSError), contextlib.ExitStack() as undo:
                folder.mkdir(parents=True, exist_ok=True)
                undo.callback(draft.unlink, missing_ok=True)
                draft.write_bytes(_checksum(data) + data)
                draft.replace(folder / self._file_name(sig, cres.target_context))
                for entry in folder.glob(f"{self._name}-*"):
                    if not entry.name.startswith(self._prefix):
                        entry.unlink(missing_ok=True)
                return
