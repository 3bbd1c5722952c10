"""A named tuple's `_replace`, which Numba lacks."""

from typing import Any, TypeVar

import numba

from fastmom.jit import by_type

T = TypeVar("T")


def replaced(record: T, field: str, value: Any) -> T:
    """`record` with a new value of the same type in `field`, whose name must be a constant."""
    return record._replace(**{field: value})  # type: ignore[attr-defined]


@by_type(replaced, allocates=True)
def _replaced(record: Any, field: Any, value: Any) -> Any:
    if not isinstance(field, numba.types.StringLiteral):
        return None  # Numba then tries again with the constant
    index = record.fields.index(field.literal_value)

    @numba.extending.intrinsic
    def insert(typing_context: Any, old: Any, new: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            result = builder.insert_value(args[0], args[1], index)
            context.nrt.incref(builder, record, result)
            return result

        return record(record, record[index]), generate

    return lambda record, field, value: insert(record, value)
