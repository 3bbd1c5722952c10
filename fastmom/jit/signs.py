"""The integers of a function that cannot be negative.

Numba tests every signed index, to count a negative one from the end. LLVM often fails to remove
the test from a `range` loop, and then does not vectorise it.
"""

import operator
from collections.abc import Callable
from typing import Any

from numba import types
from numba.core import ir

_KEEP_SIGN = operator.add, operator.iadd, operator.mul, operator.floordiv


def _callee(call: Any, typeof: Callable[[str], Any]) -> Any:
    plain = not call.kws and call.vararg is None
    return getattr(typeof(call.func.name), "typing_key", None) if plain else None


def _follows(value: Any, known: set[str], typeof: Callable[[str], Any]) -> bool:
    """Whether `value` is, or only yields, non-negative integers if the `known` variables do."""
    if isinstance(value, ir.Const | ir.Global):
        return isinstance(value.value, int) and value.value >= 0
    if isinstance(value, ir.Var):
        return value.name in known
    if not isinstance(value, ir.Expr):
        return False
    if value.op in ("getiter", "iternext", "pair_first"):
        return value.value.name in known
    if value.op in ("binop", "inplace_binop"):
        return value.fn in _KEEP_SIGN and {value.lhs.name, value.rhs.name} <= known
    if value.op != "call":
        return False
    callee, signs = _callee(value, typeof), [argument.name in known for argument in value.args]
    if callee is range:
        return len(signs) == 1 or all(signs[::2])  # the start, and any step
    return callee is len or (
        len(signs) > 1 and callee in (min, max) and (any if callee is max else all)(signs)
    )


def non_negative(assignments: list[Any], typeof: Callable[[str], Any]) -> set[str]:
    """Take all for non-negative, and strike out those that an assignment does not keep so."""
    known = {line.target.name for line in assignments}
    doubtful = [line for line in assignments if typeof(line.target.name) != types.boolean]
    while struck := {
        line.target.name
        for line in doubtful
        if line.target.name in known and not _follows(line.value, known, typeof)
    }:
        known -= struck
    return known
