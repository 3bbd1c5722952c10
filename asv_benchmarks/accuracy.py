"""Print the tables of docs/accuracy.md: python -m asv_benchmarks.accuracy"""

import numpy as np

from asv_benchmarks.benchmarks import accuracy, families, real_data, scenarios

SEEDS = range(1000, 1101)


def table(header: list[str], rows) -> None:
    print("", "| " + " | ".join(header) + " |", "|---" * len(header) + "|", sep="\n")
    for label, *values in rows:
        print(f"| {label} | " + " | ".join(f"{value:.3g}" for value in values) + " |", flush=True)


if __name__ == "__main__":
    table(["grid", "measured"], accuracy.grid(SEEDS).items())
    others = {name: accuracy.family(name, SEEDS) for name in families.FAMILIES}
    others["geometric mean"] = accuracy.geometric_mean(list(others.values()))
    table(["family", "error ratio"], others.items())
    table(
        ["kind", *(f"{share:.0%}" for share in accuracy.SHARES)],
        (
            (f"{kind}, {n}×{d}", *(accuracy.breakdown(kind, (n, d, s), f) for f in accuracy.SHARES))
            for n, d, s in [(500, 20, 5), (1000, 500, 10), (200, 500, 10)]
            for kind in scenarios.KINDS[2:]
        ),
    )
    real = {name: accuracy.real(name) for name in ["diabetes", *real_data.TABLES]}
    real["geometric mean"] = np.exp(np.log(list(real.values())).mean(axis=0))
    table(["data", "as is", "10% corrupted"], ((name, *pair) for name, pair in real.items()))
