"""Thousands of problems on a Dask cluster. Point `Client` at your own to go past one machine."""

import dask.array as da
from distributed import Client

import fastmom

if __name__ == "__main__":
    rng = da.random.default_rng(0)
    X = rng.standard_normal((4000, 100, 20), chunks=(500, -1, -1))  # chunked over the problems
    Y = 2 * X[:, :, 0] + rng.standard_cauchy((4000, 100), chunks=(500, -1))

    fastmom.warm_up("fit")  # once on each machine, so that its workers do not all compile
    with Client(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ):
        fits = fastmom.fit_many(X, Y).compute()
    print(f"{fits.converged.sum()} fits; mean slope {fits.coef[:, 0].mean():.3f}, true 2")
