"""Views and type checks of arrays, which cost nothing in compiled code."""

from typing import Any, TypeVar

import numba
import numpy as np
from numpy.typing import NDArray

from fastmom.jit.decorators import by_type

T = TypeVar("T")
Array = NDArray[Any]


def frozen(array: Array) -> Array:
    """A read-only view, so that writable and read-only inputs share one compiled version."""
    view = np.asarray(array).view()
    view.flags.writeable = False
    return view


@numba.extending.intrinsic
def _as_readonly(typing_context: Any, array: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        context.nrt.incref(builder, array, args[0])
        return args[0]

    return array.copy(readonly=True)(array), generate


@by_type(frozen, allocates=True)
def _frozen(array: Any) -> Any:
    return lambda array: _as_readonly(array)


@numba.extending.intrinsic
def _without_owners(typing_context: Any, record: Any) -> Any:
    def disown(context: Any, builder: Any, kind: Any, value: Any) -> Any:
        if isinstance(kind, numba.types.Array):
            array = context.make_array(kind)(context, builder, value)
            array.meminfo, array.parent = array.meminfo.type(None), array.parent.type(None)
            return array._getvalue()
        for k, member in enumerate(kind if isinstance(kind, numba.types.BaseTuple) else ()):
            field = disown(context, builder, member, builder.extract_value(value, k))
            value = builder.insert_value(value, field, k)
        return value

    return record(record), lambda context, builder, _, args: disown(context, builder, record, *args)


def borrowed(record: T) -> T:
    """A tuple of arrays that is no longer reference-counted, which makes it cheap to pass on.

    Use it only on an argument, which the caller keeps alive, and return none of its arrays.
    """
    return record


@by_type(borrowed)
def _borrowed(record: Any) -> Any:
    return lambda record: _without_owners(record)


def holds(buffer: Array, dtype: Any) -> bool:
    """Whether `buffer` can take any value of `dtype`."""
    return np.can_cast(dtype, buffer.dtype)


@by_type(holds)
def _holds(buffer: Any, dtype: Any) -> Any:
    answer = np.can_cast(str(dtype.dtype), str(buffer.dtype))
    return lambda buffer, dtype: answer


def require_floats(out: Array) -> None:
    """Refuse to compile for an output that would cut its results to whole numbers."""
    _require_floats(numba.typeof(out))


@by_type(require_floats)
def _require_floats(out: Any) -> Any:
    if not isinstance(out.dtype, numba.types.Float):
        raise numba.TypingError(f"a kernel writes only to float32 or float64, got {out.dtype}")
    return lambda out: None
