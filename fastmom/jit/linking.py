"""The three forms of a function: for Python, to embed in a caller, and to call by a symbol."""

import copy
import functools
import importlib
import inspect
import pickle
from typing import Any, Self

import llvmlite.binding as llvm
import numpy as np
from numba.core.compiler import Compiler, compile_result
from numba.core.compiler_lock import global_compiler_lock
from numba.core.environment import Environment
from numba.core.itanium_mangler import mangle
from numba.core.registry import CPUDispatcher
from numba.core.types.functions import Dispatcher
from numba.core.types.misc import unliteral

from fastmom.guards import announced, interruptible
from fastmom.jit.cache import DiskCache, Release
from fastmom.jit.optimizing import CalleeCompiler, OutermostCompiler, Unemitted

_MACHINE_CODE: dict[tuple[str, str], Any] = {}  # of each `Linked` function, by module and name


def _callee_result(context: Any, module: Any, description: Any, *environments: Any) -> Any:
    """A function that is known by its LLVM `module`. Its own environment comes first."""
    library = Unemitted(context)
    library._final_module = module
    return compile_result(
        typing_context=context.typing_context,
        target_context=context,
        entry_point=context.get_executable(library, description, environments[0]),
        signature=description.restype(*description.argtypes),
        objectmode=False,
        lifted=(),
        fndesc=description,
        library=library,
        environment=environments[0],
        reload_init=[],
        referenced_envs=environments,
    )


class CalleeCache(DiskCache):
    """Stores what `CalleeCompiler` makes."""

    suffix = "callee"

    def pack(self, result: Any) -> Any:
        description = copy.copy(result.fndesc)
        description.typemap = description.calltypes = None  # large, and of no use to a caller
        others = [other for other in result._find_referenced_environments() if other.consts]
        return result.library._final_module.as_bitcode(), description, result.environment, *others

    def unpack(self, context: Any, payload: Any) -> Any:
        return _callee_result(context, llvm.parse_bitcode(payload[0]), *payload[1:])


class _Callee(CPUDispatcher):
    """A function as compiled code calls it. One version serves `f(0)`, `f(1)` and `f(k)`."""

    def get_call_template(self, args: Any, kws: Any) -> Any:
        plain = {name: unliteral(kind) for name, kind in kws.items()}
        return super().get_call_template(tuple(map(unliteral, args)), plain)


class Entry(CPUDispatcher):
    """A function as Python calls it."""

    @classmethod
    def of(cls, function: Any, options: dict[str, Any]) -> Self:
        compiler = Compiler if options.get("parallel") else OutermostCompiler
        entry = cls(function, targetoptions=options, pipeline_class=compiler)
        entry._cache = DiskCache(function)
        return entry

    @functools.cached_property
    def callee(self) -> _Callee:
        options = self.targetoptions | {"no_cpython_wrapper": True}
        callee = _Callee(self.py_func, targetoptions=options, pipeline_class=CalleeCompiler)
        callee._cache = CalleeCache(self.py_func)
        return callee

    @property
    def _numba_type_(self) -> Any:
        return Dispatcher(self.callee)

    def compile(self, sig: Any) -> Any:
        job = functools.partial(super().compile, sig)
        if global_compiler_lock.is_locked():  # by this thread, which a worker would wait for
            return job()
        with announced():
            return interruptible(job, np.zeros(1, np.bool_))

    def __reduce__(self) -> str:
        """By name. Numba would send a copy of the function, without its cache or its helpers."""
        return self.py_func.__qualname__


class _Symbol:
    """Defines the symbol of a `Linked` function: now, and wherever a caller is unpickled."""

    def __init__(self, release: Release, call: bytes) -> None:
        self._fields = release, call  # `call` is read only if the release is still the same
        module, name, kinds = pickle.loads(call)
        importlib.import_module(module)
        code = _MACHINE_CODE[module, name]
        code.compile(kinds)
        result = code.overloads[kinds]
        self.description = copy.copy(result.fndesc)
        self.description.mangled_name = mangle(f"linked.{module}.{name}", kinds)
        self.description.env_name = mangle(f".NumbaEnv.linked.{module}.{name}", kinds)
        address = result.library.get_pointer_to_function(result.fndesc.llvm_func_name)
        llvm.add_symbol(self.description.mangled_name, address)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Symbol, self._fields


class _Declaration(_Callee):
    """A `Linked` function as compiled code calls it."""

    def __call__(self, *args: Any) -> Any:
        """The `py_func` of a `Linked` function gets here, and is to run as Python."""
        return self.py_func(*args)

    def compile(self, sig: Any) -> Any:
        kinds, context = tuple(sig), self.targetctx
        with global_compiler_lock:
            if kinds not in self.overloads:
                name = _name_of(self.py_func)
                symbol = _Symbol(_MACHINE_CODE[name]._cache.release, pickle.dumps((*name, kinds)))
                description, module = symbol.description, context.create_module("declaration")
                context.declare_function(module, description)
                # Callers' caches hold the environments that their code names, at any depth.
                context.declare_env_global(module, description.env_name)
                environment = Environment.from_fndesc(description)
                environment.consts[:] = [symbol]
                module = llvm.parse_assembly(str(module))
                result = _callee_result(context, module, description, environment)
                context.insert_user_function(result.entry_point, description, [result.library])
                self.add_overload(result)
        return self.overloads[kinds].entry_point


class Linked(Entry):
    """For Python, a function of the same parameters that only calls the shared machine code."""

    @classmethod
    def around(cls, entry: Any) -> Self:
        function, options = entry.py_func, entry.targetoptions
        code = Entry.of(function, options | {"no_cpython_wrapper": True})
        code._cache = MachineCache(function)
        _MACHINE_CODE[_name_of(function)] = code
        declaration = _Declaration(function, targetoptions=options)
        names = ", ".join(inspect.signature(function).parameters)
        caller = eval(
            f"lambda {names}: call({names})", function.__globals__ | {"call": declaration}
        )
        functools.update_wrapper(caller, function)
        linked = cls.of(caller, options | {"parallel": False})
        linked.callee = declaration
        return linked


class MachineCache(DiskCache):
    suffix = "linked"


def _name_of(function: Any) -> tuple[str, str]:
    return function.__module__, function.__qualname__
