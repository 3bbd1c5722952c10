"""The result of `fit_many`."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np

from fastmom.api import validation
from fastmom.api.data import canonical_columns, matrix
from fastmom.api.frames import column_names
from fastmom.api.result import FORMAT_VERSION, Fit, check_names
from fastmom.jit import Array
from fastmom.solvers import status

# The fields with an entry per problem, and their types.
ARRAYS: dict[str, type] = {
    **dict.fromkeys(("coef", "intercept", "sigma", "alpha", "score_scale", "outlier_score"), float),
    **dict.fromkeys(("n_iter", "status"), np.int64),
    "outliers": bool,
}
BY_ROW = ("outliers", "outlier_score")


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Fits:
    """Stacked results, with entry i for problem i. From Dask inputs the arrays are Dask's."""

    coef: Any  # (m, d); NaN where the problem was refused
    intercept: Any
    sigma: Any
    alpha: Any
    n_iter: Any
    status: Any  # see `fastmom.status`
    outliers: Any  # (m, rows of a problem), or a list of arrays if their lengths differ
    outlier_score: Any
    feature_names: tuple[str, ...] | None = None
    format_version: int = FORMAT_VERSION
    score_scale: Any = None
    estimator: str = "fit_many"

    @property
    def converged(self) -> Any:
        return self.status == status.OK

    def compute(self, **keywords: Any) -> "Fits":
        """Run a Dask batch, once for all its fields."""
        import dask

        return dask.compute(self, **keywords)[0]

    def predict(self, X: Any) -> Array:
        """(m, n) predictions, from one (n, d) X or an (m, n, d) stack. NaN if refused."""
        self._check_computed()
        validation.refuse_lazy(X, "X")
        check_names(self.feature_names, names := column_names(X))
        sparse, (m, d) = hasattr(X, "tocsc"), self.coef.shape
        X = canonical_columns(matrix(X, "X", d)) if sparse else validation.real_array(X, "X")
        if X.ndim < 2 or X.shape[-1] != d or X.shape[:-2] not in ((), (m,)):
            raise ValueError(f"X must have shape (n, {d}) or ({m}, n, {d}), got {X.shape}")
        validation.check_finite(X, "X", names)
        with np.errstate(over="ignore", invalid="ignore"):
            product = self.coef @ X.T if X.ndim == 2 else np.einsum("mnd,md->mn", X, self.coef)
            return product + self.intercept[:, None]

    def __len__(self) -> int:
        return len(self.status)

    def __iter__(self) -> Iterator[Fit]:
        self._check_computed()
        return map(self._one, range(len(self)))

    def __getitem__(self, key: Any) -> Any:
        """A `Fit` for an integer; `Fits` for a slice, a mask or indices."""
        self._check_computed()
        chosen = range(len(self))[key] if isinstance(key, int) else np.arange(len(self))[key]
        if np.ndim(chosen) == 0:
            return self._one(int(chosen))
        parts: dict[str, Any] = {
            name: [values[i] for i in np.ravel(chosen)]
            if isinstance(values, list)
            else values[np.ravel(chosen)]
            for name in ARRAYS
            if (values := getattr(self, name)) is not None
        }
        return dataclasses.replace(self, **parts)

    def __repr__(self) -> str:
        state = (
            "not computed"
            if validation.is_lazy(self.status)
            else f"{self.converged.sum()} converged"
        )
        return (
            f"<Fits {self.estimator}: {len(self)} problems, {self.coef.shape[1]} columns, {state}>"
        )

    def _one(self, i: int) -> Fit:
        """A batch records neither the penalty's factors nor the block count."""
        scales = self.sigma if self.score_scale is None else self.score_scale
        return Fit(
            estimator=self.estimator,
            coef=self.coef[i],
            intercept=float(self.intercept[i]),
            sigma=float(self.sigma[i]),
            outliers=self.outliers[i],
            outlier_score=self.outlier_score[i],
            score_scale=float(scales[i]),
            alpha=float(self.alpha[i]),
            penalty_factor=np.full(self.coef.shape[1], np.nan),
            n_blocks=0,
            sparsity=None,
            n_iter=int(self.n_iter[i]),
            converged=bool(self.status[i] == status.OK),
            feature_names=self.feature_names,
        )

    def _check_computed(self) -> None:
        if validation.is_lazy(self.status):
            raise TypeError("these Fits are lazy: call compute() first")
