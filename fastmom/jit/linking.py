"""Optimise a solver once, not once for every level of its call tree.

Numba links each callee into its caller, then optimises and emits the whole again. For a pipeline
eight calls deep that is most of the compile time. So a function that is called from compiled code
is only lowered to LLVM here. The function that Python calls, ours or the user's, does the rest.
"""

import copy
import functools
from typing import Any

import llvmlite.binding as llvm
import numpy as np
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, compile_result
from numba.core.compiler_lock import global_compiler_lock
from numba.core.environment import Environment
from numba.core.registry import CPUDispatcher
from numba.core.types.functions import Dispatcher
from numba.core.types.misc import unliteral

from fastmom.guards import interruptible
from fastmom.jit.cache import DiskCache


class _Unemitted(JITCodeLibrary):
    """LLVM code that can be linked into a caller, but has no machine code of its own."""

    def __init__(self, context: Any) -> None:
        codegen = copy.copy(context.codegen())
        codegen.set_env = lambda name, environment: None  # there is no memory to point it from
        super().__init__(codegen, "unemitted")

    def finalize(self) -> None:
        for library in dict.fromkeys(self._linking_libraries):
            self._final_module.link_in(library._get_module_for_linking(), preserve=True)
            self._reload_init.update(library._reload_init)
        self._finalize_dynamic_globals()
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0


class CalleeCompiler(Compiler):
    """Numba's compiler, stopping before optimisation."""

    def __init__(self, typing_context: Any, context: Any, library: Any, *rest: Any) -> None:
        super().__init__(typing_context, context, _Unemitted(context), *rest)


class CalleeCache(DiskCache):
    """Stores what `CalleeCompiler` makes."""

    suffix = "callee"

    def pack(self, result: Any) -> Any:
        description = copy.copy(result.fndesc)
        description.typemap = description.calltypes = None  # large, and of no use to a caller
        bitcode = result.library._final_module.as_bitcode()
        return bitcode, description, result.signature, result.reload_init

    def unpack(self, context: Any, payload: Any) -> Any:
        bitcode, description, signature, reload_init = payload
        for start in reload_init:  # the thread pool, whose symbols the caller will link to
            start()
        library, environment = _Unemitted(context), Environment.from_fndesc(description)
        library._final_module = llvm.parse_bitcode(bitcode)
        return compile_result(
            typing_context=context.typing_context,
            target_context=context,
            entry_point=context.get_executable(library, description, environment),
            signature=signature,
            objectmode=False,
            lifted=(),
            fndesc=description,
            library=library,
            environment=environment,
            reload_init=reload_init,
        )


class _Callee(CPUDispatcher):
    """A function as compiled code calls it. One version serves `f(0)`, `f(1)` and `f(k)`."""

    def get_call_template(self, args: Any, kws: Any) -> Any:
        plain = {name: unliteral(kind) for name, kind in kws.items()}
        return super().get_call_template(tuple(map(unliteral, args)), plain)


class Entry(CPUDispatcher):
    """A function as Python calls it."""

    @functools.cached_property
    def callee(self) -> _Callee:
        options = self.targetoptions | {"no_cpython_wrapper": True}
        callee = _Callee(self.py_func, targetoptions=options, pipeline_class=CalleeCompiler)
        callee._cache = CalleeCache(self.py_func)
        return callee

    @property
    def _numba_type_(self) -> Any:
        # A parallel loop hands the address of its body to the pool, so it needs machine code.
        return Dispatcher(self if self.targetoptions.get("parallel") else self.callee)

    def compile(self, sig: Any) -> Any:
        job = functools.partial(super().compile, sig)
        if global_compiler_lock.is_locked():  # by this thread, which a worker would wait for
            return job()
        return interruptible(job, np.zeros(1, np.bool_))

    def __reduce__(self) -> str:
        """By name. Numba would send a copy of the function, without its cache or its helpers."""
        return self.py_func.__qualname__
