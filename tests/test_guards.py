"""Living inside someone else's process: threads, forks, signals, caches and limits."""

import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numba
import numpy as np
import pytest

import fastmom
from tests.problems import LAYOUTS, run_python

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses fork, signals and rlimits")

LARGE = """
import numpy as np, fastmom
rng = np.random.default_rng(0)
X = rng.standard_normal((40_000, 30))
y = X[:, :3].sum(axis=1) + rng.standard_t(2, len(X))
def solve(n_threads):
    return fastmom.fit(X, y, n_threads=n_threads).coef.tobytes()
"""
MEDIAN = "import fastmom; print(fastmom.median([3.0, 1.0, 2.0]))"


@pytest.fixture(scope="module")
def large():
    exec(LARGE, namespace := {})
    return namespace["X"], namespace["y"]


@pytest.fixture
def install(tmp_path):
    """A copy of the package with a cold cache."""
    source = Path(fastmom.__file__).parent
    shutil.copytree(source, tmp_path / "fastmom", ignore=shutil.ignore_patterns("__pycache__"))
    return tmp_path


@pytest.mark.parametrize("layout", LAYOUTS)
def test_thread_count_changes_no_bit_and_no_setting(large, layout):
    X, y = LAYOUTS[layout](large[0]), large[1]
    before = numba.get_num_threads(), np.random.get_state()[1].tobytes()  # noqa: NPY002
    with ThreadPoolExecutor(4) as pool:
        fits = list(pool.map(lambda k: fastmom.fit(X, y, n_threads=k), [1, 2, 2, -1, 64, 2]))
    fits.append(fastmom.fit(X, y, n_threads=2))
    assert len({fit.coef.tobytes() + fit.outlier_score.tobytes() for fit in fits}) == 1
    assert before == (numba.get_num_threads(), np.random.get_state()[1].tobytes())  # noqa: NPY002


@pytest.mark.parametrize("layer", ["workqueue", "default"])
def test_threads_then_forked_and_spawned_workers(tmp_path, layer):
    (tmp_path / "main.py").write_text(f"""{LARGE}
if __name__ == "__main__":
    import multiprocessing, numba
    from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
    results = [solve(1)]
    try:
        print("a serial fit started the pool", numba.threading_layer())
    except ValueError:
        pass
    results += ThreadPoolExecutor(4).map(solve, [2] * 12)
    numba.threading_layer()
    for method in ("fork", "spawn"):
        with ProcessPoolExecutor(2, multiprocessing.get_context(method)) as pool:
            results += pool.map(solve, [2, 2, 1])
    print(len(results), len(set(results)))
""")
    output = run_python(tmp_path / "main.py", NUMBA_THREADING_LAYER=layer, NUMBA_NUM_THREADS="2")
    assert output.split() == ["19", "1"]


@pytest.mark.parametrize(
    "call",
    [
        "fastmom.fit(X, y)",
        "fastmom.fit_many(X[:100, :400], np.tile(y[:100], (50_000, 1)), n_threads=2)",
        "fastmom.mom_sqrt_lasso(X, y, 1e-3, tol=0.0, max_iter=10**9)",
    ],
)
def test_ctrl_c_ends_the_work(call):
    script = f"""
import os, signal, threading, time, numpy as np, fastmom
rng = np.random.default_rng(0)
X = rng.standard_normal((6000, 3000))
y = X @ rng.standard_normal(3000) + rng.standard_normal(6000)
fastmom.warm_up(["fit", "mom_sqrt_lasso"], batches="many" in {call!r})
threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    {call}
except KeyboardInterrupt:
    spent = time.process_time()
    for thread in threading.enumerate()[1:]:
        thread.join()
    print(time.process_time() - spent < 1.0)
"""
    assert run_python("-c", script).split() == ["True"]


def test_import_compiles_nothing_and_loads_no_extra():
    script = """
import gc, sys, numba, fastmom
jitted = [f for f in gc.get_objects() if isinstance(f, numba.core.dispatcher.Dispatcher)]
print(sum(len(f.overloads) for f in jitted))
print(*sorted({"dask", "matplotlib", "pandas", "polars", "sklearn", "tqdm"} & set(sys.modules)))
"""
    assert run_python("-c", script).split() == ["0"]


def test_a_users_function_caches(tmp_path):
    (tmp_path / "user.py").write_text("""
import numba, numpy as np
from fastmom import compiled
@numba.njit(cache=True)
def slope(X, y):
    return compiled.fit(X, y).coef[0]
x = np.arange(20.0)
print(round(slope(x.reshape(20, 1), 2 * x), 9), sum(slope.stats.cache_hits.values()))
""")
    outputs = [run_python("-W", "error", tmp_path / "user.py").split() for _ in range(2)]
    assert outputs == [["2.0", "0"], ["2.0", "1"]]


def test_processes_start_together_on_a_cold_cache(install):
    script = (
        "import sys, numpy, fastmom; print(fastmom.median(numpy.arange(999, dtype=sys.argv[1])))"
    )

    def start(dtype):
        return run_python("-c", script, dtype, cwd=install, NUMBA_CACHE_DIR="").strip()

    for _ in ("cold", "warm"):
        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(start, "fdfd")) == ["499.0"] * 4
    assert list((install / "fastmom" / "__pycache__").glob("*.nbc"))


def test_an_upgraded_callee_is_never_stale(install):
    script = """
import numpy as np
from fastmom.kernels.random import random_below
print(random_below(np.zeros(1, np.uint64), 1000), end=" ")
from fastmom.solvers.standardize import _sample_rows
print(_sample_rows(2_048_000, 0)[0])
"""
    source = install / "fastmom" / "kernels" / "random.py"
    before = run_python("-c", script, cwd=install, NUMBA_CACHE_DIR="").split()
    source.write_text(source.read_text().replace("0x9E37", "0x1E37"))
    after = run_python("-c", script, cwd=install, NUMBA_CACHE_DIR="").split()
    assert before[0] == before[1] != after[1] == after[0]


def test_no_writable_cache_and_a_damaged_one(install):
    blocked = install / "fastmom" / "__pycache__"
    blocked.write_text("a file where the folder should be stops even root")
    nowhere = {"HOME": str(blocked), "XDG_CACHE_HOME": str(blocked), "NUMBA_CACHE_DIR": ""}
    script = "import fastmom; print(fastmom.fit([[0], [1], [2], [3]], [1, 3, 5, 7]).coef.round(9))"
    assert run_python("-c", script, cwd=install, **nowhere).strip() == "[2.]"
    blocked.unlink()
    run_python("-c", MEDIAN, cwd=install, **nowhere)
    for entry in blocked.rglob("*.nbc"):
        entry.write_bytes(entry.read_bytes()[:100])
    assert run_python("-c", MEDIAN, cwd=install, **nowhere).strip() == "2.0"


def test_past_the_limits_is_refused_under_a_memory_cap():
    script = """
import resource, numpy as np, scipy.sparse, fastmom
size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (size + 2**28,) * 2)
tall, wide = np.broadcast_to(1, (2**31, 1)), scipy.sparse.coo_array((3, 2**31))
for X, y in (tall, tall[:, 0]), (wide, [1, 2, 3]):
    for call in fastmom.fit, fastmom.lasso, fastmom.mom_lasso, fastmom.path, fastmom.fit_many:
        try:
            call(X, y)
        except ValueError as error:
            print("X has shape" in str(error) and "limit" in str(error))
"""
    assert run_python("-c", script).split() == ["True"] * 10


@pytest.mark.parametrize("order", "CF")
def test_a_large_x_is_not_copied(tmp_path, order):
    script = f"""
import tracemalloc, numpy as np, fastmom
X = np.lib.format.open_memmap("X.npy", "w+", np.float32, (100_000, 200), {order == "F"})
X[:] = np.random.default_rng(0).standard_normal(X.shape, np.float32)
X, y = np.load("X.npy", "r"), X[:, 0] + X[::-1, 1]
fastmom.fit(X[:50], y[:50])
tracemalloc.start()
fit = fastmom.fit(X, y)
print(0 in fit.support, 0.01 < tracemalloc.get_traced_memory()[1] / X.nbytes < 0.25)
"""
    assert run_python("-c", script, cwd=tmp_path).split() == ["True", "True"]
