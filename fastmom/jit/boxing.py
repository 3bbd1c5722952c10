"""Results for Python, built without running any Python code.

Numba calls Python functions to find an array's class and to fill a named tuple. A Ctrl-C that came
during the call is raised in one of them. Numba does not check for that, and the process crashes.
"""

from typing import Any

from numba import types
from numba.core.pythonapi import PythonAPI


class Boxing(PythonAPI):
    def from_native_value(self, kind: Any, value: Any, env_manager: Any = None) -> Any:
        self._constants = env_manager
        if not isinstance(kind, types.BaseNamedTuple):
            return super().from_native_value(kind, value, env_manager)
        items = super().from_native_value(types.Tuple(list(kind)), value, env_manager)
        record = self._constant(kind.instance_class)
        result = self.call_method(self._constant(tuple), "__new__", (record, items))
        self.decref(items)
        return result

    def _constant(self, value: type) -> Any:
        return self._constants.read_const(self._constants.add_const(value))

    def serialize_object(self, value: Any) -> Any:
        boxing = isinstance(value, type) and hasattr(self, "_constants")
        return value if boxing else super().serialize_object(value)

    def unserialize(self, serialized: Any) -> Any:
        if not isinstance(serialized, type):
            return super().unserialize(serialized)
        self.incref(constant := self._constant(serialized))
        return constant
