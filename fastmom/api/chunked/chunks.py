"""Rows in Dask's chunks, and the two graphs on them: a sum, and a lazy array by row."""

import functools
import itertools
import math
import operator
import uuid
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastmom.api import validation
from fastmom.api.alignment import check_aligned
from fastmom.api.data import check_weights, matrix
from fastmom.api.frames import column_names
from fastmom.jit import Array

FAN_IN = 4  # of the tree of sums: a task holds so many samples at once


class Chunk(NamedTuple):
    """Rows in memory."""

    X: Array
    y: Array
    weights: Array
    labels: Array  # zeros without blocks
    place: Array  # 2³² times the chunk's number, plus the row's within it

    def take(self, rows: Array) -> "Chunk":
        return Chunk._make(field[rows] for field in self)

    def positive_part(self) -> "Chunk":
        return self if self.weights.all() else self.take(np.flatnonzero(self.weights))


class Chunks:
    """A Dask X, with vectors that have a value for each row and may be in memory."""

    def __init__(self, X: Any, **by_row: Any) -> None:
        self.names, self.n_passes, blocks = column_names(X), 0, by_row.get("blocks")
        self.graph: dict[Any, Any] = {}
        self.keys: dict[str, list[Any]] = {}
        self.keys["X"], self.sizes = self._add_lazy(X, "X")
        if X.ndim != 2:
            raise ValueError(f"X must be two-dimensional, got {X.ndim} dimensions")
        self.d = len(self.names) if self.names else X.shape[1]
        validation.check_sides((1, self.d), "X")
        self.has_blocks, self.by_chunk = blocks is not None, isinstance(blocks, str)
        if self.by_chunk and blocks != "chunks":
            raise ValueError(f'blocks must be "chunks" or have a label a row, got {blocks!r}')
        for name, value in (by_row | {"blocks": None if self.by_chunk else blocks}).items():
            if value is not None or name == "y":
                self.keys[name] = self._add_vector(value, name)

    def sum(self, function: Callable[[Chunk], Any]) -> Any:
        """One pass, which also finds `sizes`: `add` the results on the rows of positive weight.

        The tree depends on the number of chunks alone, so the order of the tasks changes no bit.
        """
        from dask.delayed import Delayed

        name, graph = self._tasks(functools.partial(_summand, function, self.by_chunk))
        keys = [(name, k) for k in range(len(self.sizes))]
        while len(keys) > 1:
            groups = [keys[k : k + FAN_IN] for k in range(0, len(keys), FAN_IN)]
            keys = [(f"add-{name}", len(graph) + k) for k in range(len(groups))]
            graph.update({key: (add, *group) for key, group in zip(keys, groups)})
        sizes, total = Delayed(keys[0], graph).compute()
        self.sizes, self.n_passes = tuple(sizes), self.n_passes + 1
        return total

    def by_row(self, function: Callable[[Chunk], Array], dtype: type) -> Any:
        """The lazy array of the results, which have a value for each row of a chunk."""
        import dask.array as da

        name, graph = self._tasks(functools.partial(_values, function, self.by_chunk, dtype))
        return da.Array(graph, name, (self.sizes,), dtype)

    def _tasks(self, function: Callable[..., Any]) -> tuple[str, dict[Any, Any]]:
        """The graph with a task for each chunk. They share one copy of the function."""
        name = f"fastmom-{uuid.uuid4().hex}"
        graph = self.graph | {f"call-{name}": functools.partial(_call, function, tuple(self.keys))}
        for k, keys in enumerate(zip(*self.keys.values())):
            graph[name, k] = (operator.call, f"call-{name}", k, *keys)
        return name, graph

    def _add_lazy(self, value: Any, name: str, sizes: Any = None) -> tuple[list[Any], Any]:
        """The keys and the sizes of the chunks of `value`, which is cut into `sizes` if given.

        Its graph is not optimised: that would join small files, and read them anew for y.
        """
        from dask.core import flatten

        value = value.data if hasattr(type(value), "dims") else value  # xarray
        if hasattr(type(value), "rechunk") and value.ndim:
            value = value.rechunk((sizes, *[-1] * (value.ndim - 1)))
            sizes = value.chunks[0]
        elif hasattr(type(value), "index"):
            sizes = (math.nan,) * value.npartitions
        else:
            raise TypeError(f"{name} must be a Dask array or frame with rows, got {value!r}")
        self.graph.update(value.__dask_graph__())
        return list(flatten(value.__dask_keys__())), sizes

    def _add_vector(self, value: Any, name: str) -> list[Any]:
        """Keys for the chunks of `value`. If its length is unknown, it must be cut as X is."""
        lazy = validation.is_lazy(value)
        if lazy and (hasattr(type(value), "index") or math.isnan(value.size)):
            keys = self._add_lazy(value, name)[0]
            if len(keys) != len(self.sizes):
                raise ValueError(f"X has {len(self.sizes)} chunks but {name} has {len(keys)}")
            return keys
        if not hasattr(value, "__len__"):
            raise TypeError(f"{name} must have a value for each row, got {type(value).__name__}")
        if math.isnan(sum(self.sizes)):
            self.sum(_nothing)
        if len(value) != sum(self.sizes):
            raise ValueError(f"X has {sum(self.sizes)} rows but {name} has {len(value)}")
        if lazy:
            return self._add_lazy(value, name, self.sizes)[0]
        value = value.iloc if hasattr(value, "iloc") else np.array(validation.unmasked(value, name))
        edges, token = itertools.accumulate(self.sizes, initial=0), uuid.uuid4().hex
        pieces = {(token, k): value[a:b] for k, (a, b) in enumerate(itertools.pairwise(edges))}
        self.graph.update(pieces)
        return list(pieces)


def add(*parts: Any) -> Any:
    """The sum of those that are not None, in order. Tuples add field by field."""
    parts = tuple(part for part in parts if part is not None)
    if parts and isinstance(parts[0], tuple):
        return getattr(parts[0], "_make", tuple)(itertools.starmap(add, zip(*parts)))
    return functools.reduce(operator.add, parts) if parts else None


def _call(function: Callable[..., Any], names: tuple[str, ...], k: int, *parts: Any) -> Any:
    try:
        return function(k, dict(zip(names, parts)))
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"in chunk {k}: {error}") from error


def _read(k: int, by_chunk: bool, parts: dict[str, Any]) -> Chunk | None:
    X = parts.pop("X")
    n = X.shape[0]
    for name, value in parts.items():
        if len(value) != n:
            raise ValueError(f"X has {n} rows but {name} has {len(value)}")
    if n == 0:
        return None
    check_aligned(X, **parts)
    y = validation.vector(parts["y"], "y", finite=False) if "y" in parts else np.empty(n)
    weights, labels = np.ones(n), np.full(n, k * by_chunk)
    if "sample_weight" in parts:
        weights = validation.vector(parts["sample_weight"], "sample_weight")
        check_weights(weights[:, None] if not weights.any() else weights)  # others may have some
    if "blocks" in parts:
        labels = np.asarray(validation.unmasked(parts["blocks"], "blocks")).reshape(n)
    X = matrix(validation.real_array(X, "X"))
    return Chunk(X, y, weights, labels, (k << 32) + np.arange(n))


def _summand(function: Callable[[Chunk], Any], by_chunk: bool, k: int, parts: Any) -> Any:
    if (chunk := _read(k, by_chunk, parts)) is None:
        return [0], None
    return [len(chunk.y)], function(chunk.positive_part()) if chunk.weights.any() else None


def _values(function: Callable[..., Any], by_chunk: bool, dtype: type, k: int, parts: Any) -> Array:
    chunk = _read(k, by_chunk, parts)
    return np.empty(0, dtype) if chunk is None else function(chunk)


def _nothing(chunk: Chunk) -> None:
    return None
