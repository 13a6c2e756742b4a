"""How quickly a table past each limit is refused, beside reading an ordinary one of 100,000 rows."""

import gzip
import tempfile
import time
import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import xlsxwriter

from aucraft.config import ReadOptions
from aucraft.data.tables import read_table
from aucraft.errors import InputError

MEGABYTE_OF_ROWS = b"1,0\n" * 250_000


def too_large(folder: Path) -> Iterator[tuple[str, Path]]:
    path = folder / "t.csv"
    path.write_bytes(b"x," * 1_000_000 + b"y\n")
    yield "a million columns", path
    path.write_bytes(b"y,a\n1," + b"x" * 100_000_000)
    yield "a cell of 100 MB", path
    path.write_bytes(b'y,a\n1,"' + (b"x" * 98 + b",\n") * 1_000_000)
    yield "a quote left open for 100 MB", path

    path = folder / "t.csv.gz"
    path.write_bytes(gzip.compress(b"a,y\n") + gzip.compress(MEGABYTE_OF_ROWS * 10) * 1000)
    yield "gzip that unpacks to 10 GB", path
    for name, part in (("t.zip", "t.csv"), ("t.xlsx", "xl/workbook.xml")):
        with zipfile.ZipFile(folder / name, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(part, MEGABYTE_OF_ROWS * 200)
        yield f"{name[2:]} that unpacks to 200 MB, 1,000 times its size", folder / name

    path = folder / "t.xlsx"
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "y")
        sheet.write("XFD1048576", 1)
    yield "a sheet with a value in its very last cell", path

    shards = folder / "shards"
    shards.mkdir()
    table = pa.table(dict.fromkeys("abcdefghiy", np.zeros(1_000_000, dtype=np.int8)))
    pyarrow.parquet.write_table(table, shards / "0.parquet")
    for number in range(1, 300):
        (shards / f"{number}.parquet").write_bytes((shards / "0.parquet").read_bytes())
    yield "Parquet shards of 3 billion cells", shards


def timed(path: Path) -> tuple[float, bool]:
    started = time.process_time()
    try:
        read_table(path, ReadOptions(), expect=["y"])
    except InputError as error:
        return time.process_time() - started, "limit" in str(error)
    return time.process_time() - started, False


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        values = np.random.default_rng(0).normal(size=(50, 100_000)).astype(np.float32)
        pyarrow.csv.write_csv(pa.table(list(values), [*map(str, range(49)), "y"]), folder / "usual.csv")
        usual, _ = timed(folder / "usual.csv")
        print("| input | refused for its size | CPU seconds | against the ordinary table | target |")
        print("|---|---|---|---|---|")
        print(f"| an ordinary table, 100,000 x 50 | | {usual:.2f} | | |")
        for label, path in too_large(folder):
            seconds, refused = timed(path)
            print(
                f"| {label} | {'yes' if refused else 'NO'} | {seconds:.2f} | {seconds / usual:.1f}x | under 3x |"
            )


if __name__ == "__main__":
    main()
