"""From data as users hold it to what the solvers take."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numba
import numpy as np

from fastmom import guards
from fastmom.api import validation
from fastmom.api.alignment import check_aligned
from fastmom.api.frames import column_names
from fastmom.api.labels import encode
from fastmom.jit import SERIAL, Array, frozen, pool_of, raw_bytes
from fastmom.kernels.matrix import BY_COLUMN, BY_ROW, NO_INDICES, NO_INDPTR, SPARSE, readers_of
from fastmom.solvers.block_verdict import Verdict
from fastmom.solvers.copies import effective_size_of
from fastmom.solvers.design import Source
from fastmom.solvers.options import NO_LABELS, NO_VALUES, Options
from fastmom.solvers.weights import Sample, positive_part

T = TypeVar("T")

# Below this many entries a pass over X takes under 0.2 ms: waking threads would not pay.
THREADED_ENTRIES = 2**20
# Below this many a default fit ends well within a second, and a worker thread's 0.1 ms would show.
INTERRUPTIBLE_ENTRIES = 2**18

# Read as they are. Any other type at most doubles as a float, which saves it a compilation.
IN_PLACE = frozenset(map(np.dtype, ("f8", "f4", "i2", "u2", "i1", "u1", "?")))
_NEVER = np.zeros(1, np.bool_)


class Data(NamedTuple):
    """A checked problem. NaN and infinity are left to the solvers, which pass over X anyway.

    Rows of weight 0 are already gone: `row_weights.restore_rows` puts them back into a result.
    """

    source: Source
    y: Array
    n: int
    d: int
    names: tuple[str, ...] | None
    sample_weight: Array = NO_VALUES  # positive; empty for equal weights
    blocks: Array = NO_LABELS
    whole: Sample | None = None  # the caller's problem, if rows were removed from it
    rows: Array = NO_LABELS  # and then, those that remain
    block_labels: Array = NO_LABELS  # the caller's, for each code in `blocks`

    def attach(self, options: Options) -> Options:
        """`options` with the weights and the blocks of these rows."""
        if self.sample_weight is options.sample_weight and self.blocks is options.blocks:
            return options
        return options._replace(sample_weight=self.sample_weight, blocks=self.blocks)

    def positive_part(self) -> "Data":
        """Without the rows whose `sample_weight` is 0."""
        whole = Sample(self.source, self.y, self.sample_weight, self.blocks)
        part, rows = positive_part(whole)
        return self._replace(
            **part._asdict(), n=len(part.y), whole=whole if len(rows) else None, rows=rows
        )

    def block_fields(self, verdict: Verdict) -> dict[str, Any]:
        """The fields of a `Fit` that describe the caller's blocks."""
        if len(self.blocks) == 0:
            return {}
        present = np.flatnonzero(np.bincount(self.blocks))
        return {
            "blocks": self.block_labels[present],
            "block_score": verdict.score[present],
            "block_outliers": verdict.bad[present],
        }

    def effective_size(self) -> int:
        """The n from which the library picks a penalty."""
        return effective_size_of(self.source, self.y, self.sample_weight)

    def check_finite(self) -> None:
        """Say where NaN or infinity is, once a solver has met it."""
        raw, indices, indptr, layout, n, d, _ = self.source
        rows = None if self.whole is None else self.rows
        if raw.shape[1] >= 4:  # the smaller types hold whole numbers
            values = raw.view(f"f{raw.shape[1]}").ravel()
            if layout == SPARSE:
                import scipy.sparse

                X = scipy.sparse.csc_array((values, indices, indptr), (n, d))
            else:
                X = values.reshape((n, d), order="C" if layout == BY_ROW else "F")
            validation.check_finite(X, "X", self.names, rows)
        validation.check_finite(self.y, "y", None, rows)


def matrix(X: Any, name: str = "X", fitted_width: int = 0) -> Any:
    """A real two-dimensional array or SciPy sparse matrix within the limits; not converted.

    With the `fitted_width` of a model it holds rows to predict, of which there may be none.
    """
    validation.refuse_lazy(X, name)
    if hasattr(X, "tocsc"):
        validation.real_array(np.empty(0, X.dtype), name)
    else:
        X = validation.real_array(X, name)
    if X.ndim != 2:
        part, shape = ("row", (1, -1)) if fitted_width > 1 else ("column", (-1, 1))
        hint = f"; for a single {part} pass {name}.reshape{shape}" if X.ndim == 1 else ""
        raise ValueError(f"{name} must be two-dimensional, got shape {X.shape}{hint}")
    validation.check_sides(X.shape if X.shape[0] or not fitted_width else X.shape[1:], name)
    return X


@functools.cache
def _readers(dtype: np.dtype) -> int:
    return readers_of(frozen(np.empty(0, dtype)))


def to_source(X: Any) -> Source:
    """Borrow the memory of a checked matrix, and copy only what the kernels cannot read."""
    (n, d), dtype = X.shape, X.dtype if X.dtype in IN_PLACE else validation.float_type(X)
    if isinstance(X, np.ndarray):
        if X.dtype != dtype or not X.flags.forc or not X.flags.aligned:
            X = X.astype(dtype)
        layout = BY_ROW if X.flags.c_contiguous else BY_COLUMN
        return Source(raw_bytes(X.ravel("K")), NO_INDICES, NO_INDPTR, layout, n, d, _readers(dtype))
    X = canonical_columns(X)
    values = raw_bytes(np.ascontiguousarray(X.data[: X.nnz], dtype))
    indices = frozen(np.ascontiguousarray(X.indices, np.int32))
    indptr = frozen(np.ascontiguousarray(X.indptr, np.int64))
    return Source(values, indices, indptr, SPARSE, int(n), int(d), _readers(dtype))


def canonical_columns(X: Any) -> Any:
    """Compressed columns with sorted, distinct and valid indices."""
    X = (validation.compressed(X, "X") if X.format in ("csr", "csc") else X).tocsc()
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def check_weights(weights: Array) -> Array:
    """Refuse float64 weights that are negative or not finite, or a vector of zeros."""
    validation.check_finite(weights, "sample_weight")
    if weights.min() < 0:
        raise ValueError(f"sample_weight must not be negative, got {weights.min()}")
    if weights.ndim == 1 and not weights.any():
        raise ValueError("sample_weight is zero for every row: at least one must be positive")
    return frozen(weights)


def check_data(X: Any, y: Any, sample_weight: Any = None, blocks: Any = None) -> Data:
    validation.refuse_lazy(X, "X")
    check_aligned(X, y=y, sample_weight=sample_weight, blocks=blocks)
    names = None if type(X) is np.ndarray else column_names(X)
    X, y = matrix(X), validation.vector(y, "y", finite=False)
    n, d = X.shape
    if len(y) != n:
        raise ValueError(f"X has {n} rows but y has {len(y)}")
    if sample_weight is None and blocks is None:
        return Data(to_source(X), frozen(y), n, d, names)
    weights, labels, codes = NO_VALUES, NO_LABELS, NO_LABELS
    if sample_weight is not None:
        weights = check_weights(validation.vector(sample_weight, "sample_weight", n))
    if isinstance(blocks, str):
        raise ValueError(
            f"blocks must have a label for each row unless X is Dask's, got {blocks!r}"
        )
    if blocks is not None:
        labels, codes = encode(blocks, "blocks")
        if codes.shape not in ((n,), (n, 1)):
            raise ValueError(
                f"blocks must have a label for each of {n} rows, got shape {codes.shape}"
            )
    data = Data(to_source(X), frozen(y), n, d, names, weights, codes.ravel(), block_labels=labels)
    return data.positive_part()


def thread_count(n_threads: Any) -> int:
    """A positive count; -1 stands for every core."""
    if validation.integer(n_threads, "n_threads", -1) == 0:
        raise ValueError("n_threads must be positive, or -1 for every core, got 0")
    return numba.config.NUMBA_NUM_THREADS if n_threads == -1 else int(n_threads)


def run(solver: Callable[..., T], data: Data, n_threads: Any, *args: Any, long: bool = False) -> T:
    """Call `solver(source, y, threads, stop, *args)` with the guards that the size calls for.

    `long` says that even a small problem may take a while, as with a large `max_iter`.
    """
    n_threads, size = thread_count(n_threads), len(data.source.values)

    def job() -> T:
        with guards.thread_pool(n_threads if size >= THREADED_ENTRIES else 1) as threads:
            return solver(data.source, data.y, pool_of(threads) if threads else SERIAL, stop, *args)

    try:
        if data.n * data.d < INTERRUPTIBLE_ENTRIES and not long:
            return solver(data.source, data.y, SERIAL, _NEVER, *args)
        stop = np.zeros(1, np.bool_)
        return guards.interruptible(job, stop)
    except ValueError:  # from a solver that is driven from Python
        data.check_finite()
        raise
