"""Print the tables of docs/accuracy.md: python -m asv_benchmarks.accuracy"""

from asv_benchmarks.benchmarks import accuracy, scenarios

SEEDS = range(1000, 1051)


def table(header: list[str], rows) -> None:
    print("", "| " + " | ".join(header) + " |", "|---" * len(header) + "|", sep="\n")
    for label, *values in rows:
        print(f"| {label} | " + " | ".join(f"{value:.4g}" for value in values) + " |", flush=True)


if __name__ == "__main__":
    figures = accuracy.real_tables() | {"tables: steady under the seed": accuracy.steady_share()}
    figures |= accuracy.built_designs(SEEDS[:40]) | accuracy.grid(SEEDS)
    figures |= accuracy.other_families(SEEDS) | accuracy.pure_noise(range(1000, 1500))
    table(["figure", "measured"], (figures | accuracy.weak(SEEDS[:20])).items())
    table(
        ["kind", *(f"{share:.0%}" for share in accuracy.SHARES)],
        (
            (f"{kind}, {n}×{d}", *(accuracy.breakdown(kind, (n, d, s), f) for f in accuracy.SHARES))
            for n, d, s in [(500, 20, 5), (200, 500, 10)]
            for kind in scenarios.KINDS[2:]
        ),
    )
