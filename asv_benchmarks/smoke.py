"""Call every asv benchmark once, so that none can rot: python -m asv_benchmarks.smoke

asv starts a process for each benchmark and size. This is one process, with the first of each list
of sizes, and with the first of the seeds and tables. It measures nothing.
"""

import itertools
import os
import subprocess
import sys
import time
from pathlib import Path

from asv_runner.discovery import disc_benchmarks

SIZES = {"n", "d", "n, d", "n, d, s", "shape", "rows", "problems"}  # names of parameters


def run(benchmark, caches: dict) -> None:
    key = benchmark.setup_cache_key
    if key not in caches:
        caches[key] = benchmark.do_setup_cache()
    benchmark.set_cache(caches[key])
    sizes = [k for k, name in enumerate(benchmark.param_names) if name in SIZES]
    for index, places in enumerate(itertools.product(*(range(len(p)) for p in benchmark.params))):
        if any(places[k] for k in sizes):
            continue
        benchmark.set_param_idx(index)
        if not benchmark.do_setup():
            result = benchmark.func(*benchmark._build_params())
            if ".timeraw_" in benchmark.name:  # a statement, and perhaps its set-up
                parts = [result] if isinstance(result, str) else reversed(result)
                subprocess.run([sys.executable, "-c", "\n".join(parts)], check=True)
        benchmark.do_teardown()


if __name__ == "__main__":
    os.environ["FASTMOM_SMOKE"] = "1"
    folder, caches = Path(__file__).with_name("benchmarks"), {}
    sys.path.insert(0, str(folder.parent))
    for benchmark in disc_benchmarks(str(folder)):
        start = time.process_time()
        run(benchmark, caches)
        print(f"{time.process_time() - start:6.2f} s  {benchmark.name}", flush=True)
