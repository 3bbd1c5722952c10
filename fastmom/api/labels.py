"""Labels of any kind, as the integer codes that the solvers take."""

from typing import Any

import numpy as np

from fastmom.api import validation
from fastmom.jit import Array, frozen


def encode(value: Any, name: str) -> tuple[Array, Array]:
    """The sorted distinct labels, and for each entry of `value` the index of its own."""
    labels = np.asarray(validation.unmasked(value, name))
    if labels.dtype.kind == "O" and all(isinstance(label, str) for label in labels.flat):
        labels = labels.astype(str)
    try:
        distinct, codes = np.unique(labels.ravel(), return_inverse=True)
        missing = any(label is None or label != label for label in distinct)
    except TypeError:
        raise TypeError(f"{name} has missing labels, or labels of mixed types") from None
    if missing:
        raise ValueError(f"{name} contains NaN or another missing label")
    return distinct, frozen(codes.astype(np.int64).reshape(labels.shape))


def count_labels(codes: Array) -> int:
    return int(np.count_nonzero(np.bincount(codes.ravel()))) if codes.size else 0
