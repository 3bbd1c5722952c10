"""A rolling regression with decaying weights follows a drifting slope through bad ticks."""

import numpy as np

import fastmom

N_DAYS, WINDOW, HALF_LIFE = 1000, 250, 40

rng = np.random.default_rng(0)
factors = rng.standard_normal((N_DAYS, 8))
exposure = 1 + np.sin(np.arange(N_DAYS) / 150)
returns = exposure * factors[:, 0] - 0.5 * factors[:, 1] + 0.5 * rng.standard_t(4, N_DAYS)
recorded = returns + 30 * (rng.random(N_DAYS) < 0.03)

# One problem for each day, on the window before it. Weights belong to the rows of X, so each
# problem gets a line of them, of which only its window is read.
days = np.arange(WINDOW, N_DAYS)
windows = days[:, None] - np.arange(WINDOW, 0, -1)
weights = 0.5 ** (abs(days[:, None] - np.arange(N_DAYS)) / HALF_LIFE)

for label, sample_weight in ("equal weights", None), ("decaying weights", weights):
    fits = fastmom.fit_many(factors, recorded, rows=windows, sample_weight=sample_weight)
    forecast = fits.predict(factors[days, None])[:, 0]  # each fit predicts its own next day
    slope_error = abs(fits.coef[:, 0] - exposure[days]).mean()
    forecast_error = abs(forecast - returns[days]).mean()
    print(f"{label:>16}: slope off by {slope_error:.2f}, forecast off by {forecast_error:.2f}")

print(fits)
print(fits[-1].summary())
