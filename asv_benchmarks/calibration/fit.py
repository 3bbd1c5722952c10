"""What `fit` loses without each proposal, and what each tuned constant does.

    python -m asv_benchmarks.calibration.fit  # the proposals, in a few minutes
    python -m asv_benchmarks.calibration.fit [NAME ...]  # constants, or "all"

A constant is set to 2/3 and 3/2 of its value, and `fit` is compiled again: two minutes a row.
"""

import functools
import importlib
import multiprocessing
import os
import sys
import tempfile

import numpy as np

CONSTANTS = {
    "screen": "LARGE_SIZE REMOTE_SIZE OUTLYING_SHARE SAMPLE RADIUS CROWD_WEIGHT",
    "problem": "BULK_REACH USUAL_TAIL TAIL_POWER",
    "criterion": "HEAVY_FACTOR UNRELATED_FACTOR WILD_FACTOR MAX_GROWTH EM_STEPS",
    "trust": "LEAST_TRUST MODERATE REGRET",
    "stepwise": "POOL MAX_SHARE",
    "descent": "BASIN",
    "proposals": "NARROW_REACH CHEAP_PRICE TRIALS",
    "search": "UNEXPLAINED MAX_COLUMNS RESTART_ROWS MIN_ROWS",
    "averaging": "STRONG RUNG EVIDENCE SWEEPS RIVALS LEAST_CHANCE",
}
MODULES = {name: module for module, names in CONSTANTS.items() for name in names.split()}
PROPOSALS = "HUBER ALL_COLUMNS LOW_SIDE+HIGH_SIDE DENSEST ALL_ROWS CHEAP_COLUMNS RANDOM_COLUMNS"
COLUMNS = ["grid", "families", "designs", "45% bad", "many effects", "tables", "corrupted"]
SEEDS = range(2000, 2010)


def _module(name: str):
    return importlib.import_module(f"fastmom.solvers.robust.{name}")


def failures() -> list[float]:
    """Percentages: of fits above 3 times the oracle, of misses, and of tables over 1.25."""
    from asv_benchmarks.benchmarks import accuracy, families, scenarios

    def share(make, cases):
        return np.mean([accuracy.measure(functools.partial(make, *c), SEEDS)[0] > 3 for c in cases])

    built, real = accuracy.built_designs(SEEDS), accuracy.real_tables()
    shares = [
        share(scenarios.make, scenarios.cells()),
        share(families.make, [(name,) for name in families.FAMILIES]),
        np.mean([value for name, value in built.items() if "mean" in name]),
        share(scenarios.make, [(kind, 500, 20, 5, 0.45) for kind in scenarios.KINDS[2:5]]),
        share(families.many_effects, [(200, 500, 30, 0.15), (200, 150, 150, 0.0)]),
        *(value for name, value in real.items() if "1.25 in RMSE" in name),
    ]
    return [100 * value for value in shares]


def with_constant(name: str, factor: float) -> list[float]:
    """It must run in a new process: compiled code keeps the constants that it saw."""
    old = getattr(_module(MODULES[name]), name)
    for module in [*CONSTANTS, "mom_estimate"]:
        if hasattr(_module(module), name):
            setattr(_module(module), name, type(old)(old * factor))
    return failures()


def without(proposals: str) -> list[float]:
    """The few lines around the search run interpreted, so that nothing is compiled again."""
    pipeline = _module("pipeline")
    for name in ("fit_screened", "_fit_observations"):
        function = getattr(pipeline, name)
        setattr(pipeline, name, getattr(function, "py_func", function))
    importlib.import_module("fastmom.api.fit").fit_source = pipeline.fit_source.py_func
    off = sum(1 << getattr(_module("proposals"), name) for name in proposals.split("+") if name)
    pipeline.EVERY_PROPOSAL = _module("search").EVERY_PROPOSAL - off
    return failures()


def show(label: str, figures: list[float]) -> None:
    print(f"| {label} | " + " | ".join(f"{figure:.1f}" for figure in figures) + " |", flush=True)


if __name__ == "__main__":
    print("| | " + " | ".join(COLUMNS) + " |")
    for proposals in [] if sys.argv[1:] else ["", *PROPOSALS.split()]:
        show(f"without {proposals}" if proposals else "as shipped", without(proposals))
    for name in MODULES if sys.argv[1:] == ["all"] else sys.argv[1:]:
        for factor in (2 / 3, 3 / 2):
            with tempfile.TemporaryDirectory() as cache:
                os.environ["NUMBA_CACHE_DIR"] = cache
                with multiprocessing.get_context("spawn").Pool(1) as pool:
                    show(f"{name} × {factor:.2f}", pool.apply(with_constant, (name, factor)))
