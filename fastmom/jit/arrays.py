"""Views and type checks of arrays, which cost nothing in compiled code."""

from typing import Any

import numba
import numpy as np
from numba.core.imputils import impl_ret_borrowed
from numba.np.arrayobj import populate_array
from numpy.typing import NDArray

from fastmom.jit.decorators import by_type

Array = NDArray[Any]


def frozen(array: Array) -> Array:
    """A read-only view, so that writable and read-only inputs share one compiled version."""
    view = np.asarray(array).view()
    view.flags.writeable = False
    return view


@numba.extending.type_callable(frozen)
def _type_frozen(typing_context: Any) -> Any:
    return lambda array: array.copy(readonly=True)


@numba.extending.lower_builtin(frozen, numba.types.Array)
def _frozen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return impl_ret_borrowed(context, builder, signature.return_type, args[0])


def raw_bytes(vector: Array) -> Array:
    """A contiguous vector as a read-only (entries, item size) array of uint8."""
    return frozen(vector.view(np.uint8).reshape(len(vector), vector.itemsize))


@numba.extending.type_callable(raw_bytes)
def _type_raw_bytes(typing_context: Any) -> Any:
    raw = numba.types.Array(numba.uint8, 2, "C", readonly=True)
    return lambda vector: raw if (vector.ndim, vector.layout) == (1, "C") else None


@numba.extending.lower_builtin(raw_bytes, numba.types.Array)
def _raw_bytes(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    vector = context.make_array(signature.args[0])(context, builder, args[0])
    raw, one = context.make_array(signature.return_type)(context, builder), vector.nitems.type(1)
    data, size = builder.bitcast(vector.data, raw.data.type), vector.itemsize
    populate_array(raw, data, [vector.nitems, size], [size, one], one, vector.meminfo)
    return impl_ret_borrowed(context, builder, signature.return_type, raw._getvalue())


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
