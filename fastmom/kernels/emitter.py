"""Writes the vector instructions of `lanes.py`, in LLVM IR that suits any processor."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.types.misc import VarArg
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin

Value = Any  # an llvmlite value
INT32, INT64 = ir.IntType(32), ir.IntType(64)


class Buffer(NamedTuple):
    """An array argument, taken as flat: its Numba type, and fields such as `data`."""

    kind: Any
    fields: Any


def _is_supported(kind: Any) -> bool:
    if isinstance(kind, types.Array):
        return (kind.ndim == 1 or kind.layout == "C") and isinstance(
            kind.dtype, types.Float | types.Integer
        )
    return isinstance(kind, types.Integer)


def lowers(function: Callable[..., Any], returns: Any, writes: int | None = None) -> Any:
    """Decorate `emit(emitter, *arguments)`, which replaces `function` in compiled code.

    `returns` is a Numba type, or maps the argument types to one. Argument number `writes` is
    stored to. Arrays arrive as `Buffer`s, and integers as int64.
    """

    class Typing(AbstractTemplate):
        key = function

        def generic(self, kinds: Any, keywords: Any) -> Any:
            if all(map(_is_supported, kinds)) and (writes is None or kinds[writes].mutable):
                return (returns if isinstance(returns, types.Type) else returns(*kinds))(*kinds)
            return None

    def register(emit: Callable[..., Value]) -> None:
        infer_global(function, types.Function(Typing))

        @lower_builtin(function, VarArg(types.Any))
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Value:
            emitter = Emitter(context, builder)
            result = emit(emitter, *map(emitter.unpack, signature.args, values))
            return context.get_dummy_value() if result is None else result

    return register


class Emitter:
    """Vector loads, stores and shuffles on top of an llvmlite builder."""

    def __init__(self, context: Any, builder: Any) -> None:
        self.context, self.builder = context, builder

    def unpack(self, kind: Any, value: Value) -> Any:
        if isinstance(kind, types.Array):
            fields = self.context.make_array(kind)(self.context, self.builder, value)
            return Buffer(kind.copy(ndim=1), fields)
        return self.context.cast(self.builder, value, kind, types.int64)

    def constant(self, element: Any, values: Iterable[int]) -> Value:
        values = [int(value) for value in values]
        return ir.VectorType(element, len(values))(values)

    def shuffle(self, a: Value, b: Value, lanes: Iterable[int]) -> Value:
        """The given lanes of `a` followed by `b`."""
        return self.builder.shuffle_vector(a, b, self.constant(INT32, lanes))

    def permute(self, vector: Value, lanes: Value) -> Value:
        """vector[lanes]. LLVM makes one instruction of this where it can; it never branches."""
        b, result = self.builder, vector
        for lane in map(INT32, range(vector.type.count)):
            value = b.extract_element(vector, b.extract_element(lanes, lane))
            result = b.insert_element(result, value, lane)
        return result

    def permutes_only_words(self) -> bool:
        """Whether the code is for x86 without AVX-512."""
        triple, processor, features = self.context.codegen().magic_tuple()
        return triple.startswith("x86") and "+avx512f" not in features and processor != "x86-64-v4"

    def splat(self, scalar: Value, width: int) -> Value:
        one = self.builder.insert_element(ir.VectorType(scalar.type, 1)(None), scalar, INT32(0))
        return self.shuffle(one, one, [0] * width)

    def totals(self, vectors: list[Value]) -> Value:
        """The sum of vector k in lane k, for as many vectors as each has lanes."""
        b, lanes, bit = self.builder, np.arange(len(vectors)), 1
        while len(vectors) > 1:
            source = len(lanes) * (lanes & bit > 0)
            even, odd = source + (lanes & ~bit), source + (lanes | bit)
            pairs = zip(vectors[::2], vectors[1::2])
            vectors = [b.fadd(self.shuffle(p, q, even), self.shuffle(p, q, odd)) for p, q in pairs]
            bit *= 2
        return vectors[0]

    def lanes_below(self, count: Value, width: int) -> Value:
        """The mask of the first `count` lanes."""
        count = self.splat(self.builder.trunc(count, INT32), width)
        return self.builder.icmp_signed("<", self.constant(INT32, range(width)), count)

    def look_up(self, table: np.ndarray, index: Value) -> Value:
        """One entry of a constant table of int32."""
        kind = types.Array(types.int32, 1, "C", readonly=True)
        array = self.unpack(kind, self.context.make_constant_array(self.builder, kind, table))
        return self.builder.load(self.builder.gep(array.fields.data, [index]))

    def convert(self, vector: Value, source: Any, target: Any) -> Value:
        """`vector`, whose lanes have the Numba type `source`, with lanes of type `target`."""
        result = ir.VectorType(self.context.get_data_type(target), vector.type.count)(None)
        for lane in map(INT32, range(vector.type.count)):
            value = self.builder.extract_element(vector, lane)
            value = self.context.cast(self.builder, value, source, target)
            result = self.builder.insert_element(result, value, lane)
        return result

    def item(self, x: Buffer, at: Value) -> Value:
        """x[at], for at ≥ 0."""
        self._check_bounds(x, at)
        return self.builder.load(self._pointer(x, at), align=1)

    def load(self, x: Buffer, at: Value, width: int, count: Value = None) -> Value:
        """x[at : at + width]. With `count`, later lanes are zero and their memory is not read."""
        kind = ir.VectorType(self.context.get_data_type(x.kind.dtype), width)
        if count is None and x.kind.is_contig:
            return self.builder.load(self._address(x, at, kind, count), align=1)
        name = "load" if x.kind.is_contig else "gather"
        return self._masked(name, x, at, kind, count, kind(None))

    def store(self, x: Buffer, at: Value, vector: Value, count: Value = None) -> None:
        """x[at : at + count] = vector[:count]; all of it without `count`."""
        if count is None and x.kind.is_contig:
            self.builder.store(vector, self._address(x, at, vector.type, count), align=1)
        else:
            name = "store" if x.kind.is_contig else "scatter"
            self._masked(name, x, at, vector.type, count, vector)

    def prefetch(self, x: Buffer, at: Value) -> None:
        """Hint that x[at] will be read. It need not exist."""
        address = self.builder.bitcast(self._pointer(x, at), cgutils.voidptr_t)
        read, keep_close, data = INT32(0), INT32(3), INT32(1)
        self._call("llvm.prefetch.p0", ir.VoidType(), [address, read, keep_close, data])

    def _call(self, name: str, returns: Any, arguments: list[Value]) -> Value:
        signature = ir.FunctionType(returns, [argument.type for argument in arguments])
        function = cgutils.get_or_insert_function(self.builder.module, signature, name)
        return self.builder.call(function, arguments)

    def _check_bounds(self, x: Buffer, at: Value) -> None:
        if self.context.enable_boundscheck:
            with self.builder.if_then(self.builder.icmp_unsigned(">=", at, x.fields.nitems)):
                self.context.call_conv.return_user_exc(self.builder, IndexError, ("out of bounds",))

    def _pointer(self, x: Buffer, at: Value) -> Value:
        return cgutils.get_item_pointer(self.context, self.builder, x.kind, x.fields, [at])

    def _address(self, x: Buffer, at: Value, kind: Any, count: Value) -> Value:
        """A pointer to the vector at x[at], or a vector of pointers if `x` is strided."""
        b = self.builder
        self._check_bounds(x, at)
        self._check_bounds(x, b.add(at, b.sub(count or INT64(kind.count), INT64(1))))
        if x.kind.is_contig:
            return b.bitcast(self._pointer(x, at), kind.as_pointer())
        pointers = ir.VectorType(x.fields.data.type, kind.count)(None)
        for lane in range(kind.count):
            pointer = self._pointer(x, b.add(at, INT64(lane)))
            pointers = b.insert_element(pointers, pointer, INT32(lane))
        return pointers

    def _masked(self, name: str, x: Buffer, at: Value, kind: Any, count: Value, data: Value) -> Any:
        mask = self.lanes_below(count or INT64(kind.count), kind.count)
        place = [self._address(x, at, kind, count), INT32(1), mask]
        full_name = f"llvm.masked.{name}.v{kind.count}{kind.element.intrinsic_name}"
        if name in ("load", "gather"):
            return self._call(full_name, kind, [*place, data])
        return self._call(full_name, ir.VoidType(), [data, *place])
