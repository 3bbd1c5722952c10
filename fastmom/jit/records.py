"""Our named tuples in compiled code: passed by address, and with the `_replace` Numba lacks."""

from typing import Any, TypeVar

from numba import types
from numba.core import cgutils
from numba.core.datamodel.models import TupleModel
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, register_model

T = TypeVar("T")


class _RecordModel(TupleModel):
    """Numba would pass each of a hundred words as an argument, and rebuild the tuple each time."""

    def get_argument_type(self) -> Any:
        return self.get_value_type().as_pointer()

    def as_argument(self, builder: Any, value: Any) -> Any:
        return getattr(value, "address", None) or cgutils.alloca_once_value(builder, value)

    def from_argument(self, builder: Any, address: Any) -> Any:
        value = builder.load(address)
        value.address = address  # the caller's copy, which outlives this call and never changes
        return value

    def get_return_type(self) -> Any:
        return self.get_value_type()

    def as_return(self, builder: Any, value: Any) -> Any:
        return value

    from_return = as_return

    def traverse(self, builder: Any) -> Any:
        fields = super().traverse(builder)
        return [field for field, model in zip(fields, self._models) if model.contains_nrt_meminfo()]


@register_model(types.NamedTuple)
def _model(manager: Any, kind: Any) -> Any:
    ours = kind.instance_class.__module__.startswith("fastmom.")
    return (_RecordModel if ours else TupleModel)(manager, kind)


def replaced(record: T, field: str, value: Any) -> T:
    """`record` with a new value of the same type in `field`, whose name must be a constant."""
    return record._replace(**{field: value})  # type: ignore[attr-defined]


@infer_global(replaced)
class _Typing(AbstractTemplate):
    prefer_literal = True

    def generic(self, kinds: Any, keywords: Any) -> Any:
        record, field, _ = kinds
        return record(record, field, record[record.fields.index(field.literal_value)])


@lower_builtin(replaced, types.BaseNamedTuple, types.StringLiteral, types.Any)
def _replaced(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    record, field, _ = signature.args
    result = builder.insert_value(args[0], args[2], record.fields.index(field.literal_value))
    if context.enable_nrt:
        context.nrt.incref(builder, record, result)
    return result
