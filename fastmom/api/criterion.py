"""The minmax criterion of the robust square-root Lasso, as a diagnostic of any estimate.

Equation numbers refer to Finocchio, Derumigny and Proksch.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from fastmom.api import validation
from fastmom.api.block_means import block_median, mean_squares
from fastmom.api.data import Data, check_data
from fastmom.api.estimators import passed_options
from fastmom.api.mom_driver import Setting, drive, fit_setting
from fastmom.jit import SERIAL, Array
from fastmom.kernels import norm_value
from fastmom.solvers.design import raw_design
from fastmom.solvers.least_squares import residual_of
from fastmom.solvers.mom.losses import C
from fastmom.solvers.mom.penalty import step_penalty
from fastmom.solvers.options import Options
from fastmom.solvers.penalty import Penalty
from fastmom.solvers.standardize import LIMIT

BEST_RESPONSES = 3  # turns of fitting the rival's coefficients, then its noise level
SHARES = 2.0 ** -np.arange(6)  # of the way from the estimate to a rival
# The rival's noise levels: coarse to fine, in octaves below the bound, then around the best.
OCTAVES, ZOOMS = np.arange(-48.0, 1.0), (np.linspace(-1, 1, 17), np.linspace(-1, 1, 17) / 8)


class _Estimate(NamedTuple):
    """An estimate on fixed blocks. Noise levels and residuals are in units of `unit`."""

    sample_weight: Array
    order: Array
    n_blocks: int
    penalty: Penalty
    alpha: float
    unit: float
    coef: Array
    residual: Array
    sigma: float

    def _norm(self, coef: Array) -> float:
        return norm_value(self.penalty.norm, self.penalty.factors * coef[self.penalty.columns])

    def against(self, coef: Array, residual: Array) -> tuple[float, float]:
        """The largest T of (2.9) over the noise levels χ of this rival, and that χ."""
        own, masses = mean_squares(self.residual, self.sample_weight, self.order, self.n_blocks)
        rival, _ = mean_squares(residual, self.sample_weight, self.order, self.n_blocks)
        sigma = self.sigma

        def median_score(chi: float) -> float:
            total = sigma + chi
            scores = (sigma - chi) * (1 - 2 * (own + rival) / total**2)
            scores += 2 * C * (own - rival) / total
            return block_median(scores, masses)

        chi = 1.0
        for octaves in (OCTAVES, *ZOOMS):
            chi = max(np.minimum(chi * 2.0**octaves, 1.0), key=median_score)
        gain = 2 * C * self.alpha * (self._norm(self.coef) - self._norm(coef))
        return self.unit * median_score(chi) + gain, chi


def minmax_criterion(
    X: Any,
    y: Any,
    coef: Any,
    sigma: float,
    alpha: float | None = None,
    n_blocks: int | None = None,
    sigma_max: float | None = None,
    *,
    intercept: float = 0.0,
    n_threads: int = 1,
    sample_weight: Any = None,
    **keywords: Any,
) -> float:
    """C(β, σ) of equation (2.11): by how much the best rival beats this estimate, in y's units.

    `mom_sqrt_lasso` minimises it, and takes the same other keywords. It is never negative, and
    with one block it is 0 only at the square-root Lasso. The maximum over rivals is not concave,
    so this is the best of a local search: a lower bound. Here c = 2.5 and μ = 2c·alpha.
    """
    data = check_data(X, y, sample_weight)
    coef, sigma = validation.vector(coef, "coef", data.d), validation.number(sigma, "sigma")
    intercept = validation.number(intercept, "intercept", -math.inf, above=True)
    keywords.update(alpha=alpha, n_blocks=n_blocks, sigma_max=sigma_max)
    options = passed_options("mom_sqrt_lasso", data, **keywords)

    def search(setting: Setting) -> float:
        return _best_rival(data, setting, options, keywords, coef, intercept, sigma)

    return drive(search, data, n_threads, options)


def _best_rival(
    data: Data,
    setting: Setting,
    options: Options,
    keywords: dict[str, Any],
    coef: Array,
    intercept: float,
    sigma: float,
) -> float:
    rival = first = fit_setting("mom_sqrt_lasso", data, setting, options)
    unit = first.sigma_max or first.score_scale

    def residual(coef: Array, intercept: float) -> Array:
        design = raw_design(data.source, SERIAL, np.zeros(1, np.bool_))
        with np.errstate(over="ignore", invalid="ignore"):
            scaled = residual_of(design, data.y, coef.copy(), intercept) / unit
        return np.clip(np.nan_to_num(scaled, nan=LIMIT), -LIMIT, LIMIT)

    rng = np.random.default_rng(options.seed)
    order = rng.permutation(data.n) if options.shuffle else np.arange(data.n)
    penalty = step_penalty(first.penalty_factor, options, setting.problem(options).size)
    own = residual(coef, intercept)
    estimate = _Estimate(
        sample_weight=data.sample_weight,
        order=order,
        n_blocks=first.n_blocks,
        penalty=penalty,
        alpha=first.alpha,
        unit=unit,
        coef=coef,
        residual=own,
        sigma=sigma / unit,
    )
    for name in ("sigma_max", "sparsity", "max_outlier_fraction"):
        keywords.pop(name, None)
    keywords.update(n_blocks=first.n_blocks, penalty_factor=first.penalty_factor)
    best = max(0.0, estimate.against(coef, own)[0])
    for turn in range(BEST_RESPONSES + 1):
        other = residual(rival.coef, rival.intercept)
        value, chi = max(
            estimate.against(coef + share * (rival.coef - coef), own + share * (other - own))
            for share in SHARES
        )
        best, total = max(best, value), estimate.sigma + chi
        if turn < BEST_RESPONSES:  # at a fixed χ, T is a MOM Lasso's objective
            level = first.alpha * unit * C * total / (2 * (C + (estimate.sigma - chi) / total))
            keywords.update(alpha=level, penalty_weights=first.penalty_weights)
            response = passed_options("mom_lasso", data, **keywords)
            rival = fit_setting("mom_lasso", data, setting, response)
    return float(best)
