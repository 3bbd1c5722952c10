"""Optimise a solver once, not once for every level of its call tree.

Numba links each callee into its caller, then optimises and emits the whole again. For a pipeline
eight calls deep that is most of the compile time. So a function that is called from compiled code
is only lowered to LLVM here. The function that Python calls, ours or the user's, does the rest.
"""

import copy
from typing import Any

import llvmlite.binding as llvm
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, compile_result
from numba.core.environment import Environment

from fastmom.guards import DiskCache


class _Unemitted(JITCodeLibrary):
    """LLVM code that can be linked into a caller, but has no machine code of its own."""

    def __init__(self, context: Any) -> None:
        codegen = copy.copy(context.codegen())
        codegen.set_env = lambda name, environment: None  # there is no memory to point it from
        super().__init__(codegen, "unemitted")

    def finalize(self) -> None:
        for library in dict.fromkeys(self._linking_libraries):
            self._final_module.link_in(library._get_module_for_linking(), preserve=True)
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
        return result.library._final_module.as_bitcode(), description, result.signature

    def unpack(self, context: Any, payload: Any) -> Any:
        bitcode, description, signature = payload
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
            reload_init=[],
        )
