"""Optimise a solver once, not once for every level of its call tree.

Numba links each callee into its caller, then optimises and emits the whole again. For a pipeline
eight calls deep that is most of the compile time. So a function that is called from compiled code
is only lowered to LLVM here. The outermost function, ours or the user's, does the rest.
"""

import contextlib
import copy
import functools
import gc
from collections.abc import Iterator
from typing import Any

import llvmlite.binding as llvm
import numba
from numba.core.codegen import JITCodeLibrary
from numba.core.runtime import rtsys
from numba.core.target_extension import CPU, jit_registry

from fastmom.jit.lowering import LeanCompiler

YOUNG_OBJECTS = 200_000  # at its usual 700, the garbage collector takes a tenth of a compilation


class _Library(JITCodeLibrary):
    unroll = True

    def _optimize_functions(self, module: Any) -> None:
        """Only tidy up, and prune the reference counts. Numba would run most of -O3 here too."""
        module.data_layout, passes = self._codegen._data_layout, llvm.ModulePassManager()
        passes.add_sroa_pass()
        passes.add_instruction_combine_pass()
        passes.add_simplify_cfg_pass()
        passes.add_refprune_pass()
        passes.run(module, self._codegen._pass_builder())

    def _optimize_final_module(self) -> None:
        options = llvm.create_pipeline_tuning_options(int(numba.config.OPT))
        options.loop_vectorization, options.slp_vectorization = numba.config.LOOP_VECTORIZE, False
        options.loop_unrolling = self.unroll
        builder = llvm.create_pass_builder(self._codegen._tm, options)
        passes = builder.getModulePassManager()
        passes.add_refprune_pass()
        passes.run(self._final_module, builder)


class Unemitted(_Library):
    """LLVM code that can be linked into a caller, but has no machine code of its own."""

    def __init__(self, context: Any) -> None:
        codegen = copy.copy(context.codegen())
        codegen.set_env = lambda name, environment: None  # there is no memory to point it from
        super().__init__(codegen, "unemitted")

    def finalize(self) -> None:
        for library in dict.fromkeys(self._linking_libraries):
            if library is not rtsys.library:  # which every caller links for itself
                self._final_module.link_in(library._get_module_for_linking(), preserve=True)
        self._finalize_dynamic_globals()
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0


class CalleeCompiler(LeanCompiler):
    """Stops before the whole is optimised."""

    def __init__(self, typing_context: Any, context: Any, library: Any, *rest: Any) -> None:
        super().__init__(typing_context, context, Unemitted(context), *rest)


class _NumbasCalleeCompiler(numba.core.compiler.Compiler):
    def __init__(self, typing_context: Any, context: Any, library: Any, *rest: Any) -> None:
        super().__init__(typing_context, context, Unemitted(context), *rest)


class OutermostCompiler(LeanCompiler):
    """Emits machine code. Unrolling would double a routine's, whose loops are not the hot ones."""

    def __init__(self, typing_context: Any, context: Any, library: Any, *rest: Any) -> None:
        library = _Library(context.codegen(), "fastmom")
        library.enable_object_caching()
        super().__init__(typing_context, context, library, *rest)
        library.unroll = not self.state.flags.nrt

    def compile_extra(self, function: Any) -> Any:
        with _in_a_hurry():
            return super().compile_extra(function)


@contextlib.contextmanager
def _in_a_hurry() -> Iterator[None]:
    """Under the compiler's lock: treat Numba's helpers, such as `min`, like our own callees."""
    jit, threshold = jit_registry[CPU], gc.get_threshold()
    lowering = functools.partial(
        numba.jit, pipeline_class=_NumbasCalleeCompiler, no_cfunc_wrapper=True
    )
    dict.__setitem__(jit_registry, CPU, lowering)
    gc.set_threshold(threshold[0] and max(threshold[0], YOUNG_OBJECTS))
    try:
        yield
    finally:
        dict.__setitem__(jit_registry, CPU, jit)
        gc.set_threshold(*threshold)
