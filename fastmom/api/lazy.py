"""Batches on Dask arrays: a task for each chunk of problems, run by the user's own scheduler."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from fastmom.api import validation
from fastmom.api.batch_inputs import check_row_shape, count_problems
from fastmom.api.fits import ARRAYS, BY_ROW
from fastmom.api.labels import encode
from fastmom.api.validation import is_lazy


def map_problems(
    solve: Callable[..., dict[str, Any]],
    X: Any,
    Y: Any,
    rows: Any,
    sample_weight: Any,
    blocks: Any,
    check_options: Callable[[int, int], Any],
    n_threads: int,
) -> dict[str, Any]:
    """The arrays of `Fits`, lazily, from `solve(*inputs, options, n_threads)` on each chunk."""
    import dask
    import dask.array as da

    if blocks is not None and not is_lazy(blocks):
        blocks = encode(blocks, "blocks")[1]
    inputs = {"X": X, "Y": Y, "rows": rows, "sample_weight": sample_weight, "blocks": blocks}
    for name, value in inputs.items():
        if is_lazy(value):
            value = inputs[name] = value.data if hasattr(type(value), "dims") else value  # xarray
            if not isinstance(value, da.Array) or np.isnan(value.shape).any():
                raise TypeError(f"{name} must be a Dask array with known chunk sizes")
            validation.real_array(np.empty(0, value.dtype), name)
        elif value is not None and not hasattr(value, "tocsc"):
            inputs[name] = validation.real_array(value, name)
    X, Y, rows, *by_row = inputs.values()
    if rows is not None and (rows.ndim != 2 or rows.dtype.kind not in "iu"):
        raise ValueError("with Dask, rows must be an (m, k) array of indices")
    m = count_problems(X.shape, Y.shape, None if rows is None else len(rows))
    for name in ("sample_weight", "blocks"):
        if inputs[name] is not None:
            check_row_shape(inputs[name].shape, name, m, X.shape[-2])
    n, d = X.shape[-2] if rows is None else rows.shape[1], X.shape[-1]
    # So that equal calls share their keys.
    by_content = functools.partial(dask.delayed, pure=True, traverse=False)
    options = by_content(check_options(max(n, 1), d))

    stacked = [X.ndim == 3, Y.shape == (m, X.shape[-2]), rows is not None]
    stacked += [value is not None and value.ndim == 2 for value in by_row]
    lazy = [v for v, split in zip(inputs.values(), stacked) if split and is_lazy(v)]
    sizes = tuple(size for size in lazy[0].chunks[0] if size) if lazy else (m,)

    def chunks(value: Any, split: bool) -> list[Any]:
        if split:
            return list(da.asarray(value).rechunk((sizes, *value.shape[1:])).to_delayed().ravel())
        whole = value.rechunk(-1).to_delayed().item() if is_lazy(value) else by_content(value)
        return [whole] * len(sizes)

    tasks = [
        dask.delayed(solve, pure=True)(*chunk, options, n_threads)
        for chunk in zip(*map(chunks, inputs.values(), stacked))
    ]
    shapes = {"coef": (d,)} | dict.fromkeys(BY_ROW, (n,))

    def joined(name: str) -> Any:
        shape, dtype = shapes.get(name, ()), ARRAYS[name]
        return da.concatenate(
            [da.from_delayed(task[name], (size, *shape), dtype) for task, size in zip(tasks, sizes)]
        )

    return {name: joined(name) for name in ARRAYS}
