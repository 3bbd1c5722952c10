"""Numba's compiler, without needless reference counts and tests for negative indices.

Numba counts a reference to every array in a tuple whenever the tuple is received, passed on or
read from. For our large tuples that was a third of the code. But the caller keeps an argument
alive, so a variable that only ever names an argument, or a field of one, needs no count.
"""

import collections
import functools
import operator
from typing import Any

from numba import types
from numba.core import cgutils, ir
from numba.core.compiler import Compiler
from numba.core.compiler_machinery import register_pass
from numba.core.lowering import Lower
from numba.core.typed_passes import NativeLowering, NopythonRewrites

from fastmom.jit.boxing import Boxing
from fastmom.jit.signs import non_negative

Path = tuple[int, ...]  # the index of an argument, of a field in it, of a field in that…


def _operation(value: Any) -> str | None:
    return value.op if isinstance(value, ir.Expr) else None


class _Lower(Lower):
    def init(self) -> None:
        super().init()
        self._paths: dict[str, Path] = {}
        self._values: dict[Path, Any] = {}
        blocks = self.blocks.values()
        assignments = [line for block in blocks for line in block.find_insts(ir.Assign)]
        counts = collections.Counter(line.target.name for line in assignments)
        for line in assignments:
            name, (path, kind) = line.target.name, self._origin(line.value)
            if counts[name] == 1 and kind == self.typeof(name):
                self._paths[name] = path
        self._unsigned = non_negative(assignments, self.typeof)
        self._tuples = {
            line.target.name: line.value.items
            for line in assignments
            if counts[line.target.name] == 1 and _operation(line.value) == "build_tuple"
        }

    def _origin(self, value: Any) -> tuple[Path, Any]:
        """The path and the type of `value`; the type is None unless it is part of an argument."""
        if isinstance(value, ir.Arg):
            return (value.index,), self.fndesc.argtypes[value.index]
        operation = _operation(value)
        whole = value.value if operation in ("getattr", "static_getitem", "exhaust_iter") else value
        if not isinstance(whole, ir.Var) or whole.name not in self._paths:
            return (), None
        path, kind = self._paths[whole.name], self.typeof(whole.name)
        if operation is None or (operation == "exhaust_iter" and isinstance(kind, types.BaseTuple)):
            return path, kind
        if operation == "getattr" and isinstance(kind, types.BaseNamedTuple):
            index = kind.fields.index(value.attr)
        elif isinstance(kind, types.BaseTuple) and isinstance(value.index, int):
            index = value.index % len(kind)
        else:
            return (), None
        return (*path, index), kind[index]

    def lower_inst(self, inst: Any) -> None:
        if isinstance(inst, ir.Assign) and inst.target.name in self._paths:
            return
        if not (isinstance(inst, ir.Del) and inst.value in self._paths):
            super().lower_inst(inst)

    def _index_type(self, name: str, kind: Any) -> Any:
        if name in self._tuples and isinstance(kind, types.BaseTuple):
            names = (item.name for item in self._tuples[name])
            return types.BaseTuple.from_types(list(map(self._index_type, names, kind)))
        return types.uintp if kind == types.intp and name in self._unsigned else kind

    def _indexing(self, signature: Any, index: Any) -> Any:
        array, kind, *rest = signature.args
        if not isinstance(array, types.Array):
            return signature
        return signature.replace(args=(array, self._index_type(index.name, kind), *rest))

    def lower_getitem(self, result: Any, expr: Any, array: Any, index: Any, signature: Any) -> Any:
        return super().lower_getitem(result, expr, array, index, self._indexing(signature, index))

    def lower_setitem(self, array: Any, index: Any, value: Any, signature: Any) -> Any:
        return super().lower_setitem(array, index, value, self._indexing(signature, index))

    def lower_binop(self, result: Any, expr: Any, operation: Any) -> Any:
        """Multiply out a constant power. Numba calls a loop, which only unrolling would remove."""
        power = getattr(self.typeof(expr.rhs.name), "literal_value", None)
        is_float = self.typeof(expr.lhs.name) == result == types.float64
        if operation is not operator.pow or not is_float or type(power) is not int or power < 1:
            return super().lower_binop(result, expr, operation)
        value = base = self.loadvar(expr.lhs.name)
        for digit in f"{power:b}"[1:]:
            value = self.builder.fmul(value, value)
            value = self.builder.fmul(value, base) if digit == "1" else value
        return value

    def create_cpython_wrapper(self, release_gil: bool = False) -> None:
        self.context.get_python_api = functools.partial(Boxing, self.context)  # its own copy
        super().create_cpython_wrapper(release_gil)

    def loadvar(self, name: str) -> Any:
        if name not in self._paths:
            return super().loadvar(name)
        path = self._paths[name]
        if path not in self._values:
            with self.builder.goto_entry_block():  # so that loops need not load it again
                self._values[path] = self._read(self.fnargs[path[0]], list(path[1:]))
        return self._values[path]

    def _read(self, argument: Any, fields: list[int]) -> Any:
        if not fields:
            return argument
        if not hasattr(argument, "address"):  # see `records`
            return self.builder.extract_value(argument, fields)
        address = cgutils.gep_inbounds(self.builder, argument.address, 0, *fields)
        value = self.builder.load(address)
        value.address = address
        return value


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(NativeLowering):
    _name = "fastmom_lowering"
    lowering_class = _Lower


class LeanCompiler(Compiler):
    """It also leaves out the fusion of array expressions, which we do not write."""

    def define_pipelines(self) -> Any:
        [pipeline] = super().define_pipelines()
        pipeline.passes[:] = [
            (_Lowering if step is NativeLowering else step, description)
            for step, description in pipeline.passes
            if step is not NopythonRewrites
        ]
        pipeline.finalize()
        return [pipeline]
