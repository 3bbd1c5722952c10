"""Living inside someone else's process: threads, forks, signals and limits."""

import sys
from concurrent.futures import ThreadPoolExecutor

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


@pytest.fixture(scope="module")
def large():
    exec(LARGE, namespace := {})
    return namespace["X"], namespace["y"]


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


def test_a_child_that_imports_us_after_its_parent_used_the_pool():
    script = f"""
import os, numba, numpy as np
@numba.njit(parallel=True)
def total(x):
    return x.sum()
total(np.ones(99))
if os.fork():
    raise SystemExit(os.waitstatus_to_exitcode(os.wait()[1]))
{LARGE}
print(solve(2) == solve(1))
"""
    assert run_python("-c", script, NUMBA_NUM_THREADS="2").split() == ["True"]


def test_a_fork_while_another_thread_compiles(tmp_path):
    script = """
import os, signal, threading, numba.core.event, fastmom
class Started(numba.core.event.Listener):
    on_start, on_end = lambda self, event: started.set(), lambda self, event: None
started = threading.Event()
numba.core.event.register("numba:compile", Started())
threading.Thread(target=fastmom.median, args=([1.0, 2.0],)).start()
started.wait()
if os.fork():
    raise SystemExit(os.waitstatus_to_exitcode(os.wait()[1]))
signal.alarm(60)
print(fastmom.median([3.0, 1.0, 2.0]))
"""
    assert run_python("-c", script, NUMBA_CACHE_DIR=str(tmp_path)).split() == ["2.0"]


def test_calls_while_the_process_ends():
    script = f"""{LARGE}
import atexit, threading
def both():
    return solve(2), fastmom.fit_many(X[:50], y[:400].reshape(8, 50), n_threads=2).coef.tobytes()
def late():
    threading.main_thread().join()
    print(both() == expected)
def without_threads():
    def refuse(thread):
        raise RuntimeError("can't create new thread at interpreter shutdown")  # as in Python 3.12
    threading.Thread.start = refuse
    print(both() == expected)
expected = both()
threading.Thread(target=late).start()
atexit.register(without_threads)
atexit.register(lambda: print(both() == expected))
"""
    assert run_python("-c", script).split() == ["True"] * 3


@pytest.mark.parametrize("n_rows", [50, 40_000])
def test_ctrl_c_during_the_first_compilation_ends_the_process(tmp_path, n_rows):
    script = f"""{LARGE}
import os, signal, threading
threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    fastmom.mom_lasso(X[:{n_rows}], y[:{n_rows}])
except KeyboardInterrupt:
    print("stopped")
"""
    assert run_python("-c", script, NUMBA_CACHE_DIR=str(tmp_path)).split() == ["stopped"]
    assert not list(tmp_path.rglob("*run_mom.entry*")), "the compilation went on to its end"


def test_an_exit_while_llvm_works_is_clean(tmp_path):
    script = """
import os, signal, numpy as np, fastmom
from fastmom.jit.optimizing import _Library
def optimise(library, stock=_Library._optimize_final_module):
    if any("6median" in function.name for function in library._final_module.functions):
        os.kill(os.getpid(), signal.SIGINT)
    stock(library)
_Library._optimize_final_module = optimise
try:
    fastmom.kernels.median(np.ones(3))
except KeyboardInterrupt:
    print("stopped")
"""
    last = "import atexit, threading; atexit.register(lambda: print(threading.active_count()))"
    assert run_python("-c", last + script, NUMBA_CACHE_DIR=str(tmp_path)).split() == [
        "stopped",
        "1",
    ]


def test_import_compiles_nothing_and_loads_no_extra():
    script = """
import gc, sys, numba, fastmom
jitted = [f for f in gc.get_objects() if isinstance(f, numba.core.dispatcher.Dispatcher)]
print(sum(len(f.overloads) for f in jitted))
extras = {"dask", "matplotlib", "narwhals", "pandas", "polars", "sklearn", "tqdm"}
print(*sorted(extras & set(sys.modules)))
"""
    assert run_python("-c", script).split() == ["0"]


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


def test_ctrl_c_in_a_loop_of_small_calls():
    script = f"""{LARGE}
import signal
signal.signal(signal.SIGALRM, signal.default_int_handler)
for solver in fastmom.fit, fastmom.lasso:
    solver(X[:300], y[:300])
    for k in range(40):
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.003 + k / 1e4)
            while True:
                solver(X[:300], y[:300])
        except KeyboardInterrupt:
            print("caught")
"""
    assert run_python("-c", script, timeout=300).split() == ["caught"] * 80
