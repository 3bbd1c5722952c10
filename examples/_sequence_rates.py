"""Simulated rates of `fastmom.sequence`, against those of Collier, Comminges and Tsybakov.

An exponent is the slope of log error against log d or log s. The predicted one is the slope of the
paper's rate over the same grid, so it includes the logarithmic factors.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.linalg import norm

from fastmom import sequence

PANELS = ("Against the length", "Noise variance", "Signal and its functionals")


class Experiment(NamedTuple):
    label: str
    panel: int  # the first varies d with s = 1, and the others vary s
    error: Callable  # of (y, θ, s), with σ = 1
    rate: Callable  # of (s, d)
    height: Callable = lambda s, d: 100.0  # of θ's non-zeros: the hardest case for this estimator
    tail_index: float | None = None
    sparse: bool = False  # s stays below √d, rather than above it


def variance_error(estimator):
    return lambda y, theta, s: estimator(y, s) - 1


def entropy(s, d):
    return s * np.log(np.e * d / s)


def threshold(s, d):
    return np.sqrt(2 * np.log1p(d / s**2))


median = variance_error(lambda y, s: sequence.median_variance(y))
trimmed = variance_error(sequence.trimmed_variance)
EXPERIMENTS = [
    Experiment("median_variance against d", 0, median, lambda s, d: d**-0.5),
    Experiment(
        "mom_variance against d",
        0,
        variance_error(lambda y, s: sequence.mom_variance(y)),
        lambda s, d: d**-0.5,
    ),
    Experiment(
        "l2_norm, dense, σ known, against d",
        0,
        lambda y, theta, s: sequence.l2_norm(y, len(y), 1.0) - norm(theta),
        lambda s, d: d**0.25,
        height=lambda s, d: 0.0,
    ),
    Experiment("median_variance against s", 1, median, lambda s, d: s / d),
    Experiment("trimmed_variance against s", 1, trimmed, entropy, height=lambda s, d: 0.0),
    Experiment(
        "trimmed_variance, a = 5, against s",
        1,
        trimmed,
        lambda s, d: (s / d) ** (1 - 2 / 5),
        height=lambda s, d: 0.0,
        tail_index=5,
    ),
    Experiment(
        "sqrt_slope σ² against s",
        1,
        variance_error(lambda y, s: sequence.sqrt_slope(y).sigma ** 2),
        entropy,
    ),
    Experiment(
        "sqrt_slope θ against s",
        2,
        lambda y, theta, s: norm(sequence.sqrt_slope(y).theta - theta),
        lambda s, d: np.sqrt(entropy(s, d)),
    ),
    Experiment(
        "slope θ, a = 4, against s",
        2,
        lambda y, theta, s: norm(sequence.slope(y, tail_index=4).theta - theta),
        lambda s, d: np.sqrt(s) * (d / s) ** (1 / 4),
        height=lambda s, d: 1000.0,
        tail_index=4,
    ),
    Experiment(
        "l2_norm, nothing known, against s",
        2,
        lambda y, theta, s: sequence.l2_norm(y) - norm(theta),
        lambda s, d: np.sqrt(entropy(s, d)),
        height=lambda s, d: np.sqrt(np.log(d / s) / 2),
    ),
    Experiment(
        "l2_norm, sparse, σ known, against s",
        2,
        lambda y, theta, s: sequence.l2_norm(y, s, 1.0) - norm(theta),
        lambda s, d: np.sqrt(s) * threshold(s, d),
        height=lambda s, d: threshold(s, d) / 2,
        sparse=True,
    ),
]


def noise(rng, d, tail_index):
    """Unit variance: Gaussian, or symmetric Pareto with the given tail index."""
    if tail_index is None:
        return rng.standard_normal(d)
    sizes = (1 + rng.pareto(tail_index, d)) * np.sqrt(1 - 2 / tail_index)
    return rng.choice([-1.0, 1.0], d) * sizes


def grid(experiment, d):
    """Five (s, d) pairs in the regime where the experiment's rate is the leading term."""
    if experiment.panel == 0:
        return np.ones(5, int), np.geomspace(d / 300, d, 5).astype(int)
    ends = (2, np.sqrt(d) / 3) if experiment.sparse else (np.sqrt(d), d / 50)
    return np.geomspace(*ends, 5).astype(int), np.full(5, d)


def root_mean_square_error(experiment, s, d, n_repeats, rng):
    errors = []
    for _ in range(n_repeats):
        theta = np.zeros(d)
        theta[rng.choice(d, s, replace=False)] = experiment.height(s, d)
        errors.append(experiment.error(theta + noise(rng, d, experiment.tail_index), theta, s))
    return np.sqrt(np.mean(np.square(errors)))


def sequence_rates(axes, quick=False):
    """Draw the rates on three matplotlib axes; return (label, predicted, measured exponent) rows.

    Dots are measured errors. Lines are the predicted rates, scaled to pass through them.
    """
    d, n_repeats = 10**5 if quick else 10**6, 30
    rng, rows = np.random.default_rng(0), []
    for experiment in EXPERIMENTS:
        sparsities, lengths = grid(experiment, d)
        pairs = zip(sparsities, lengths)
        errors = [root_mean_square_error(experiment, *pair, n_repeats, rng) for pair in pairs]
        x, rate = sparsities if experiment.panel else lengths, experiment.rate(sparsities, lengths)
        predicted, measured = (np.polyfit(np.log(x), np.log(e), 1)[0] for e in (rate, errors))
        rows.append((experiment.label, float(predicted), float(measured)))
        ax, label = axes[experiment.panel], experiment.label.split(" against")[0].rstrip(",")
        (dots,) = ax.loglog(x, errors, "o", label=label)
        ax.loglog(x, rate * np.exp(np.mean(np.log(errors / rate))), color=dots.get_color())
    for panel, (ax, title) in enumerate(zip(axes, PANELS)):
        ax.set(title=title, xlabel="sparsity s" if panel else "length d", ylabel="error")
        ax.legend(fontsize="small")
    return rows
