"""Stability selection: how often is each column chosen across resamples?

The spread of these fits is no confidence interval: `fastmom.infer` gives those.
"""

import numpy as np

import fastmom

rng = np.random.default_rng(0)
X = rng.standard_normal((200, 40))
y = X[:, :4] @ [2.0, -1.0, 0.5, 0.3] + rng.standard_t(3, 200)
y[:20] += 50

resamples = rng.integers(len(y), size=(1000, len(y)))  # row indices: X is never stacked
fits = fastmom.fit_many(X, y, rows=resamples, n_threads=-1)

frequency = (fits.coef != 0).mean(axis=0)
for j in np.argsort(-frequency)[:6]:
    print(f"x{j:<2} chosen in {frequency[j]:4.0%} of the fits")
