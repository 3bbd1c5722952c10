"""One `fit` over Parquet files on a local cluster, and its distance from the fit in memory.

python -m asv_benchmarks.benchmarks.cluster scaling | memory | agreement
"""

import contextlib
import resource
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
from distributed import Client, get_task_stream

import fastmom

from . import scenarios
from .smoke import SMOKE

FILE_ROWS = 100_000
# The weak effect has a t of 6 in ten million rows, and of 0.2 in the sample.
EFFECTS = {"x0": 2.0, "x1": -1.0, "x2": 1.0, "x3": 0.002, "rare": 1.0}
RARE_SHARE = 2e-5


def write_file(folder: Path, k: int, n_rows: int, n_cols: int) -> None:
    """A tenth of the responses are shifted."""
    rng = np.random.default_rng(k)
    table = pd.DataFrame(rng.standard_normal((n_cols - 1, n_rows)).T).add_prefix("x")
    table["rare"] = 1.0 * (np.arange(n_rows) < RARE_SHARE * n_rows)
    table["y"] = table[list(EFFECTS)] @ pd.Series(EFFECTS) + rng.standard_normal(n_rows)
    table["y"] += 30.0 * (rng.random(n_rows) < 0.1)
    table.to_parquet(folder / f"{k:04}.parquet", compression=None, use_dictionary=False)


@contextlib.contextmanager
def parquet_files(n_files: int, n_rows: int, n_cols: int) -> Iterator[list[Path]]:
    """Written by the current scheduler, and then deleted."""
    with tempfile.TemporaryDirectory() as name:
        write = dask.delayed(write_file)
        dask.compute([write(Path(name), k, n_rows, n_cols) for k in range(n_files)])
        yield sorted(Path(name).iterdir())


def local_client(n_workers: int, **settings: Any) -> Client:
    address = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    return Client(n_workers=n_workers, threads_per_worker=1, **address, **settings)


def fit_files(files: list[Path], **keywords: Any) -> tuple[fastmom.Fit, float, float]:
    """The fit, its seconds, and the times that it read a file, on average."""
    with get_task_stream() as stream:
        start, table = time.perf_counter(), dd.read_parquet(files)
        fit = fastmom.fit(table.drop(columns="y"), table["y"], **keywords)
        seconds = time.perf_counter() - start
    return fit, seconds, sum("read_parquet" in str(t["key"]) for t in stream.data) / len(files)


def scaling(n_files: int = 60, n_rows: int = FILE_ROWS, repeats: int = 2) -> dict[str, float]:
    def best(files: list[Path]) -> float:
        fit_files(files[:10])  # the workers load their code
        return min(fit_files(files)[1] for _ in range(repeats))

    with contextlib.ExitStack() as stack:
        with local_client(2):
            files = stack.enter_context(parquet_files(n_files, n_rows, 20))
            two, tenth = best(files), best(files[: n_files // 10])
        with local_client(1):
            one = best(files)
    return {
        "seconds, one worker": one,
        "seconds, two workers": two,
        "seconds, two workers and a tenth of the rows": tenth,
        "speed-up from two workers": one / two,
        "cost of ten times the rows": two / tenth,
    }


def memory(n_files: int = 200, n_cols: int = 80, limit: float = 8e8) -> dict[str, float]:
    """By default ten million rows, four times what the two workers may hold."""
    with (
        local_client(2, memory_limit=int(limit)),
        parquet_files(n_files, FILE_ROWS // 2, n_cols) as files,
    ):
        size, before = sum(path.stat().st_size for path in files), psutil.Process().memory_info()
        fit, seconds, passes = fit_files(files)
        peak = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    coef = dict(zip(fit.feature_names, fit.coef))
    return {
        "files over the workers' memory": size / (2 * limit),
        "passes": passes,
        "seconds": seconds,
        "growth of the client, MB": (peak - before.rss) / 1e6,
        "columns": len(fit.support),
        "weak effect of 0.002": coef["x3"],
        "rare dummy of 1": coef["rare"],
    }


def distance(case: scenarios.Problem, order: str) -> float:
    """The largest difference from the coefficients in memory, in the oracle's standard errors.

    The `order` of the rows is "by y", "bad rows together", or "shuffled" for a fit in memory.
    """
    clean, support = case.X[~case.bad], np.flatnonzero(case.coef)
    errors = 1 / np.linalg.norm(clean, axis=0)
    errors[support] = np.sqrt(np.linalg.inv(clean[:, support].T @ clean[:, support]).diagonal())
    if order == "shuffled":
        rows = np.random.default_rng(0).permutation(len(case.y))
        other = fastmom.fit(case.X[rows], case.y[rows])
    else:
        rows = np.argsort(case.y if order == "by y" else case.bad, kind="stable")
        X = da.from_array(case.X[rows], (len(rows) // 10, -1), name=False)
        other = fastmom.fit(X, case.y[rows])
    return float((abs(other.coef - fastmom.fit(case.X, case.y).coef) / errors).max())


def agreement(seeds: range = range(1000, 1003)) -> dict[str, float]:
    figures = {}
    for kind in scenarios.KINDS:
        shapes = [(n, d, share) for n, d in [(10**5, 20), (30_000, 300)] for share in (0.1, 0.2)]
        cases = (scenarios.make(kind, n, d, 5, share, k) for n, d, share in shapes for k in seeds)
        orders = "by y", "bad rows together", "shuffled"
        found = np.array([[distance(case, order) for order in orders] for case in cases])
        figures[f"{kind}: median"] = np.median(found[:, :2])
        figures[f"{kind}: worst"] = found[:, :2].max()
        figures[f"{kind}: worst in memory, shuffled"] = found[:, 2].max()
    return figures


class Cluster:
    params = [
        "files over the workers' memory",
        "passes",
        "growth of the client, MB",
        "seconds, two workers",
        "speed-up from two workers",
        "cost of ten times the rows",
    ]
    param_names = ["figure"]

    def setup_cache(self):
        return memory(2, 6) | scaling(10, 2000, 1) if SMOKE else memory() | scaling()

    def track_figure(self, figures, name):
        return figures[name]


if __name__ == "__main__":
    run = {"scaling": scaling, "memory": memory, "agreement": agreement}[sys.argv[1]]
    for name, value in run().items():
        print(f"{name}: {value:.3g}")
