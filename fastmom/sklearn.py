"""scikit-learn estimators. Each passes its parameters on to one of the library's functions."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, fields
from typing import Any, ClassVar, Self

from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, check_X_y, column_or_1d, validate_data

import fastmom
from fastmom.api.alignment import check_aligned
from fastmom.api.frames import column_names
from fastmom.api.result import Fit
from fastmom.api.validation import is_lazy
from fastmom.jit import Array

__all__ = ["Lasso", "MOMLasso", "MOMRegressor", "MOMSqrtLasso", "Slope", "SqrtLasso", "SqrtSlope"]


def _from_fit(field: str, doc: str) -> property:
    """A fitted attribute. It is read-only, because `predict` would not see a new value."""
    return property(lambda self: getattr(self._fitted(), field), doc=doc)


@dataclass(eq=False, repr=False, kw_only=True)
class _Regressor(RegressorMixin, BaseEstimator):
    """The fields of a subclass are its parameters, and the keywords of its `_function`.

    The function checks the data. scikit-learn's checks take longer than a small fit and pass over
    a large X once more, so they run only on a refusal, to word it as its tools expect. A frame
    keeps our wording, which names the column.
    """

    fit_intercept: bool = True
    random_state: Any = 0
    n_threads: int = 1

    _function: ClassVar[Callable[..., Fit]]
    _keywords: ClassVar[tuple[str, ...]]
    penalty: ClassVar[str] = "l1"  # SelectFromModel then keeps the support, not the above-average

    coef_ = _from_fit("coef", "The coefficients, with exact zeros off the support.")
    intercept_ = _from_fit("intercept", "The intercept.")
    sigma_ = _from_fit("sigma", "The noise scale.")
    outliers_ = _from_fit("outliers", "A flag for each training row.")
    n_iter_ = _from_fit("n_iter", "The number of iterations.")

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to an array, a frame or a sparse matrix. `fit_` is then the function's `Fit`."""
        return self._fit(X, y, sample_weight=sample_weight)

    def _fit(self, X: Any, y: Any, **by_row: Any) -> Self:
        if len(getattr(y, "shape", ())) == 2:
            column_or_1d(y, warn=True)
        keywords = {name: getattr(self, name) for name in self._keywords}
        try:
            fit = type(self)._function(X, y, **by_row, **keywords)
        except (TypeError, ValueError):
            if column_names(X) is None and not is_lazy(X):
                check_X_y(X, y, accept_sparse=True, estimator=self)
            raise
        if fit.feature_names is not None or hasattr(self, "feature_names_in_"):
            validate_data(self, X, skip_check_array=True)  # records the names, or forgets them
        self.fit_, self.n_features_in_ = fit, len(fit.coef)
        return self

    def predict(self, X: Any) -> Array:
        """X @ coef_ + intercept_."""
        fit, is_frame = self._fitted(), column_names(X) is not None
        if is_frame or hasattr(self, "feature_names_in_"):
            validate_data(self, X, reset=False, skip_check_array=True, ensure_2d=is_frame)
        try:
            return fit.predict(X)
        except (TypeError, ValueError):
            if not (is_frame or is_lazy(X)):
                validate_data(self, X, reset=False, accept_sparse=True)
            raise

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², which one bad row can ruin: on dirty data, pass a robust `scoring` to a search."""
        check_aligned(X, y=y, sample_weight=sample_weight)
        return super().score(X, y, sample_weight)

    def _fitted(self) -> Fit:
        if not hasattr(self, "fit_"):
            check_is_fitted(self, "fit_")
        return self.fit_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class _TakesBlocks:
    def fit(self: Any, X: Any, y: Any, sample_weight: Any = None, blocks: Any = None) -> Any:
        """Fit to an array, a frame or a sparse matrix. `blocks` has a label for each row."""
        return self._fit(X, y, sample_weight=sample_weight, blocks=blocks)


@dataclass(eq=False, repr=False, kw_only=True)
class MOMRegressor(_TakesBlocks, _Regressor):
    """Robust sparse regression with nothing to tune. The parameters are those of `fastmom.fit`."""

    keep: Any = None
    max_sparsity: int | None = None
    coef_init: Any = None

    _function = fastmom.fit


@dataclass(eq=False, repr=False)
class _Penalized(_Regressor):
    """The parameters that all the named estimators have."""

    alpha: float | None = None
    _: KW_ONLY
    sparsity: int | None = None
    penalty_factor: Any = None
    coef_init: Any = None
    max_iter: int | None = None
    tol: float | None = None


@dataclass(eq=False, repr=False, kw_only=True)
class _LassoType(_Penalized):
    """The parameters of the four Lassos."""

    max_sparsity: int | None = None
    groups: Any = None
    positive: bool = False


@dataclass(eq=False, repr=False, kw_only=True)
class Lasso(_LassoType):
    """The Lasso. The parameters are those of `fastmom.lasso`."""

    sigma: float | None = None

    _function = fastmom.lasso


@dataclass(eq=False, repr=False, kw_only=True)
class SqrtLasso(_LassoType):
    """The square-root Lasso. The parameters are those of `fastmom.sqrt_lasso`."""

    _function = fastmom.sqrt_lasso


@dataclass(eq=False, repr=False, kw_only=True)
class Slope(_Penalized):
    """SLOPE. The parameters are those of `fastmom.slope`."""

    penalty_weights: Any = None
    sigma: float | None = None

    _function = fastmom.slope


@dataclass(eq=False, repr=False, kw_only=True)
class SqrtSlope(_Penalized):
    """Square-root SLOPE. The parameters are those of `fastmom.sqrt_slope`."""

    penalty_weights: Any = None

    _function = fastmom.sqrt_slope


@dataclass(eq=False, repr=False, kw_only=True)
class _MinMax(_TakesBlocks, _LassoType):
    """The parameters that both MOM estimators have."""

    n_blocks: int | None = None
    solver: str = "cd"
    max_outlier_fraction: float | None = None
    window: int | None = None
    shuffle: bool = True
    average: bool = True
    penalty_weights: Any = None


@dataclass(eq=False, repr=False, kw_only=True)
class MOMLasso(_MinMax):
    """The minmax MOM Lasso. The parameters are those of `fastmom.mom_lasso`."""

    sigma: float | None = None

    _function = fastmom.mom_lasso


@dataclass(eq=False, repr=False, kw_only=True)
class MOMSqrtLasso(_MinMax):
    """The robust square-root Lasso. The parameters are those of `fastmom.mom_sqrt_lasso`."""

    sigma_max: float | None = None

    _function = fastmom.mom_sqrt_lasso


def _make_plain(cls: Any) -> None:
    """Keep the `__init__` that `dataclass` wrote, but be a dataclass no longer.

    Dask, among others, names and copies a dataclass by its fields alone, and so without its fit.
    """
    cls._keywords = tuple(field.name for field in fields(cls))
    del cls.__dataclass_fields__
    for subclass in cls.__subclasses__():
        _make_plain(subclass)


_make_plain(_Regressor)
