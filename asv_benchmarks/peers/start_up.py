"""First calls on an empty cache, each in a new process; and `fit` against release 0.1.0.

The release is taken from the history of this clone.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from asv_benchmarks.timing import Row

ROOT, RELEASE = Path(__file__).parents[2], "3d6ac51"
SHARE = 0.15  # of the first compilation, that any other first call may take
TIMED = """
import time, numba, numpy as np, fastmom
from fastmom import compiled
X = np.random.default_rng(0).standard_normal((70_000, 16))
y, F = X[:, 0] + X[::-1, 1], np.asfortranarray(X)
start = time.perf_counter()
{}
print(time.perf_counter() - start)
"""
FIRST = "fastmom.fit(X[:99], y[:99])"
LATER = {
    "the same again": FIRST,
    "float32": "fastmom.fit(X[:99].astype('f'), y[:99])",
    "int8": "fastmom.fit(X[:99].astype('b'), y[:99])",
    "Fortran order": "fastmom.fit(F, y)",
    "two threads": "fastmom.fit(X, y, n_threads=2)",
    "fit_many, one X": "fastmom.fit_many(X[:99], y[None, :99])",
    "fit_many, a stack": "fastmom.fit_many(X[None, :99], y[None, :99])",
    "from @njit": "numba.njit(lambda X, y: compiled.fit(X, y).sigma)(X[:99], y[:99])",
    "from @njit, Fortran order": "numba.njit(lambda X, y: compiled.fit(X, y).sigma)(F, y)",
}
FITS = f"""
import json, sys, fastmom
sys.path.append({str(ROOT)!r})
from asv_benchmarks.peers.fit import cases, mean_time
print(json.dumps({{case: mean_time(problems) for case, problems, _ in cases()}}))
"""


def _run(script: str, tree: Path, cache: Path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache), "PYTHONPATH": str(tree)}
    command = [sys.executable, "-c", script]
    return json.loads(subprocess.check_output(command, cwd=tree, env=environment))


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        old, cache = Path(folder), Path(folder, "cache")
        archive = subprocess.check_output(["git", "archive", RELEASE, "fastmom"], cwd=ROOT)
        subprocess.run(["tar", "-x"], input=archive, cwd=old, check=True)
        first, old_first = (_run(TIMED.format(FIRST), tree, cache) for tree in (ROOT, old))
        yield Row("first call", "fit", first, "0.1.0", old_first, 1)
        after_fit = set(cache.rglob("*"))
        for case, call in LATER.items():
            seconds = _run(TIMED.format(call), ROOT, cache)
            yield Row("first call", case, seconds, "the first fit", first, 1 / SHARE)
            for entry in set(cache.rglob("*.nbc")) - after_fit:  # so that none helps the next
                entry.unlink()
        ours, theirs = (_run(FITS, tree, cache) for tree in (ROOT, old))
        for case in ours:
            yield Row("fit", case, ours[case], "0.1.0", theirs[case], 1)
