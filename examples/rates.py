"""Reproduce the papers' rates by simulation: `python examples/rates.py [--quick] [picture.png]`.

For regression these are Theorems 4.4 (known sparsity) and 4.7 (Lepski's rule) of Finocchio,
Derumigny and Proksch. An exponent is the slope of log error against log n or log s. The predicted
one is the slope of the paper's rate over the same grid, so it includes the logarithmic factor.
"""

import argparse

import matplotlib.pyplot as plt
import numpy as np
from _sequence_rates import sequence_rates

import fastmom

# By quantity: the power of s in its rate, s^power·√(log(ed/s)/n).
POWERS = {"β in ℓ1": 1.0, "β in ℓ2": 0.5, "σ": 0.5}
ROUTES = {"known s": "o", "Lepski": "x"}


def simulate(rng, n, d, s, n_outliers):
    """An isotropic design, s effects of size 1, noise of σ = 1, and wild responses."""
    X, coef = rng.standard_normal((n, d)), np.zeros(d)
    coef[rng.choice(d, s, replace=False)] = rng.choice([-1.0, 1.0], s)
    y = X @ coef + rng.standard_normal(n)
    y[rng.choice(n, n_outliers, replace=False)] = 1e4
    return X, y, coef


def errors(rng, n, d, s, n_repeats):
    """Root mean square errors by route and quantity, with as many outliers as the theory allows."""
    found = []
    for _ in range(n_repeats):
        X, y, coef = simulate(rng, n, d, s, round(s * np.log(np.e * d / s) / 8))
        fits = fastmom.mom_sqrt_lasso(X, y, sparsity=s), fastmom.mom_sqrt_lasso(X, y)
        misses = [(fit.coef - coef, fit.sigma - 1) for fit in fits]
        found.append([(abs(miss).sum(), np.linalg.norm(miss), off) for miss, off in misses])
    return np.sqrt(np.mean(np.square(found), axis=0))


def regression_rates(ax, name, ns, d, ss, n_repeats):
    """Vary n or s; return (label, predicted, measured exponent) rows. Lines are predicted rates."""
    rng, (ns, ss) = np.random.default_rng(0), np.broadcast_arrays(ns, ss)
    table = np.array([errors(rng, n, d, int(s), n_repeats) for n, s in zip(ns, ss)])
    x, rows = ns if name == "n" else ss, []
    for q, (quantity, power) in enumerate(POWERS.items()):
        rate = ss**power * np.sqrt(np.log(np.e * d / ss) / ns)
        ax.loglog(x, rate * np.exp(np.mean(np.log(table[:, 0, q] / rate))), color=f"C{q}")
        for r, (route, marker) in enumerate(ROUTES.items()):
            ax.loglog(x, table[:, r, q], marker, color=f"C{q}", label=f"{quantity}, {route}")
            slopes = [np.polyfit(np.log(x), np.log(e), 1)[0] for e in (rate, table[:, r, q])]
            rows.append((f"{quantity}, {route}, against {name}", *slopes))
    ax.set(title=f"Regression against {name}", xlabel=name, ylabel="error")
    ax.set_xticks(x, map(str, x))
    ax.set_xticks([], minor=True)
    ax.legend(fontsize="small", ncols=3, loc="upper center", bbox_to_anchor=(0.5, -0.12))
    return rows


def breakdown(ax, n_repeats, n=1000, d=100, s=5):
    """Error against the number of outliers, for several block counts."""
    counts = [1, 2, 5, 10, 20, 30, 50, 70, 100, 150, 200, 250, 300, 350, 400, 450, 490, 550]
    for n_blocks in (1, 40, 334, 1000):
        rng, curve = np.random.default_rng(0), []
        for count in counts:
            problems = [simulate(rng, n, d, s, count) for _ in range(n_repeats)]
            fits = [
                fastmom.mom_sqrt_lasso(X, y, None, n_blocks, sparsity=s) for X, y, _ in problems
            ]
            curve.append(np.median([np.linalg.norm(f.coef - p[2]) for f, p in zip(fits, problems)]))
        ax.loglog(counts, curve, ".-", label=f"n_blocks={n_blocks}")
        held = [count for count, error in zip(counts, np.maximum.accumulate(curve)) if error < 1]
        print(f"n_blocks={n_blocks} withstands {max(held, default=0)} outliers in {n} rows")
    ax.set(title="Breakdown", xlabel=f"outliers among {n} rows", ylabel="error of β in ℓ2")
    ax.legend(fontsize="small")


def main():
    parser = argparse.ArgumentParser(description="Reproduce the papers' rates by simulation.")
    parser.add_argument("picture", nargs="?", default="rates.png")
    parser.add_argument("--quick", action="store_true", help="smaller sizes and fewer repeats")
    arguments = parser.parse_args()
    d, n_repeats = (200, 2) if arguments.quick else (1000, 20)
    figure, axes = plt.subplots(2, 3, figsize=(15, 9), layout="constrained")
    rows = regression_rates(axes[0, 0], "n", d * 2 ** np.arange(4) // 2, d, 8, n_repeats)
    rows += regression_rates(axes[0, 1], "s", 2 * d, d, 2 ** np.arange(1, 6), n_repeats)
    breakdown(axes[0, 2], min(n_repeats, 5))
    rows += sequence_rates(axes[1], arguments.quick)
    print(f"\n{'exponent':<44}predicted  measured")
    for label, predicted, measured in rows:
        print(f"{label:<44}{predicted:9.2f}{measured:10.2f}")
    figure.savefig(arguments.picture, dpi=100)


if __name__ == "__main__":
    main()
