"""Time and peak memory of whole commands: --help, the demo, and fit and predict on large tables."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv


def write_table(path: Path, rows: int) -> None:
    """45 numeric and 5 categorical columns, with about 3% positives."""
    random = np.random.default_rng(rows)
    words = np.array([f"kind {number}" for number in range(30)])
    with path.open("wb") as file:
        for start in range(0, rows, 10_000):
            numbers = random.normal(size=(45, 10_000)).round(5)
            kinds = random.integers(0, 30, (5, 10_000))
            risk = numbers[0] + numbers[1] * numbers[2] + (kinds[0] < 3) + random.logistic(size=10_000)
            columns = {f"x{at}": values for at, values in enumerate(numbers)}
            columns |= {f"c{at}": words[codes] for at, codes in enumerate(kinds)}
            block = pa.table(columns | {"y": (risk > 4.6).astype(int)})
            pyarrow.csv.write_csv(block, file, pyarrow.csv.WriteOptions(include_header=start == 0))


def command(*arguments: object) -> tuple[float, float]:
    """Seconds, and GiB at the peak."""
    started = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "aucraft", *map(str, arguments)], stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"aucraft {arguments[0]} failed")
    return time.perf_counter() - started, usage.ru_maxrss / (2**30 if sys.platform == "darwin" else 2**20)


def main() -> None:
    def show(what: str, cost: tuple[float, float], target: str) -> None:
        print(f"| {what} | {cost[0]:.2f} | {cost[1]:.2f} | {target} |", flush=True)

    print("| command | seconds | peak GiB | target |\n|---|---|---|---|")
    show("`--help`, best of five", min(command("--help") for _ in range(5)), "under 0.5 s")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        show("`demo`", command("demo", "--out", folder / "demo"), "under 60 s")
        tables = {rows: folder / f"{rows}.csv" for rows in (10_000, 100_000, 1_000_000)}
        for rows, path in tables.items():
            write_table(path, rows)
        for rows, target in ((10_000, "under 120 s"), (1_000_000, "under 3 GiB")):
            cost = command("fit", tables[rows], "--target", "y", "--out", folder / f"model-{rows}")
            show(f"`fit`, {rows:,} rows by 50 columns", cost, target)
        for rows, target in ((100_000, ""), (1_000_000, "ten times the time, no more memory")):
            cost = command("predict", folder / "model-1000000", tables[rows], "--out", folder / "scores.csv")
            show(f"`predict`, {rows:,} rows", cost, target)


if __name__ == "__main__":
    main()
