"""Reading and typing a million rows by 50 columns, beside pandas.read_csv, and streaming them."""

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from aucraft.config import ReadOptions
from aucraft.data.tables import TableReader, infer_reader, read_table, stream_table, table_writer

BLOCK_ROWS = 50_000


def block() -> pa.Table:
    generator = np.random.default_rng(0)
    words = np.array([f"kind {number}" for number in range(30)])
    columns = {f"x{at}": generator.normal(size=BLOCK_ROWS).astype(np.float32) for at in range(35)}
    columns |= {f"n{at}": generator.poisson(20, BLOCK_ROWS) for at in range(7)}
    columns |= {f"c{at}": generator.choice(words, BLOCK_ROWS) for at in range(7)}
    return pa.table(columns | {"y": generator.integers(0, 2, BLOCK_ROWS)})


def write(folder: Path) -> None:
    table = block()
    for name, blocks in (("small.csv", 2), ("large.csv", 20)):
        pyarrow.csv.write_csv(pa.concat_tables([table] * blocks), folder / name)
    pyarrow.parquet.write_table(
        pa.concat_tables([table] * 20), folder / "large.parquet", row_group_size=BLOCK_ROWS
    )


def job(kind: str, path: Path) -> None:
    stored = path.with_name("reader.json")
    if kind == "write":
        write(path)
    elif kind == "pandas":
        pd.read_csv(path)
    elif kind == "read":
        source = read_table(path, ReadOptions(), expect=["y"])
        training = np.arange(len(source.frame) * 7 // 10)
        reader, _, _ = infer_reader(source, list(source.frame.columns[:-1]), training)
        reader.read(source)
        stored.write_text(reader.model_dump_json())
    else:
        reader = TableReader.model_validate_json(stored.read_text())
        with table_writer(path.with_name("out.csv")) as writer:
            for source in stream_table(path, ReadOptions(), expect=reader.columns, chunk_rows=20_000):
                writer.write(source.frame.assign(score=reader.read(source).matrix()[:, 0]))


def measure(kind: str, path: Path) -> tuple[float, float]:
    """CPU seconds and peak GiB of one job, in a process of its own."""
    seconds, peak = json.loads(subprocess.check_output([sys.executable, __file__, kind, str(path)]))
    return seconds, peak


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        measure("write", folder)  # apart, because a child process starts from its parent's peak
        peer = measure("pandas", folder / "large.csv")
        text, typed = measure("read", folder / "large.csv"), measure("read", folder / "large.parquet")
        small, large = measure("stream", folder / "small.csv"), measure("stream", folder / "large.csv")
    print("| job | CPU seconds | peak GiB | target |\n|---|---|---|---|")
    for label, (seconds, peak), target in (
        ("pandas.read_csv, 1,000,000 x 50", peer, ""),
        (f"read and type that CSV ({text[0] / peer[0]:.1f}x pandas)", text, "under 2 GiB"),
        ("read and type it as Parquet", typed, "under 2 GiB"),
        ("stream, type and write 100,000 rows", small, ""),
        (f"the same for 1,000,000 rows ({large[0] / small[0]:.1f}x)", large, "about 10x, and no more memory"),
    ):
        print(f"| {label} | {seconds:.1f} | {peak:.2f} | {target} |")


if __name__ == "__main__":
    if len(sys.argv) == 1:
        main()
    else:
        started = time.process_time()
        job(sys.argv[1], Path(sys.argv[2]))
        unit = 1 if sys.platform == "darwin" else 1024
        print(
            [time.process_time() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 2**30]
        )
