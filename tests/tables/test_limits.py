import gzip
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from aucraft.data.tables import frame_source, limits, streams
from aucraft.errors import InputError
from tests.tables.support import cells, read, saved, stream


def test_too_many_columns(tmp_path):
    header = ",".join(f"x{at}" for at in range(limits.MAX_COLUMNS)) + ",y\n"
    for text in (header, "Title\n" + header):
        with pytest.raises(InputError, match="20,001 columns, and the limit is 20,000"):
            read(saved(tmp_path, text))
    with pytest.raises(InputError, match="20,001 columns"):
        frame_source(np.zeros((1, 20_001)))


@pytest.mark.parametrize("row", ["x" * 9000, '"' + "x\n" * 4500], ids=["one line", "open quote"])
def test_a_row_past_the_limit(tmp_path, monkeypatch, row):
    monkeypatch.setattr(limits, "MAX_ROW_CHARACTERS", 5000)
    monkeypatch.setattr(streams, "BLOCK_BYTES", 1000)
    with pytest.raises(InputError, match="row 3: longer than the limit of 5,000"):
        read(saved(tmp_path, f"y,a\n1,x\n0,{row}"))


def test_a_long_cell_within_the_limit_is_read(tmp_path):
    assert cells(read(saved(tmp_path, f"y,a\n1,{'x' * 200_000}\n"))) == [["1", "x" * 200_000]]


def test_expansion_past_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "FREE_EXPANSION_BYTES", 100_000)
    text = b"a,y\n" + b"1,0\n" * 500_000
    with zipfile.ZipFile(tmp_path / "t.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("t.csv", text)
    with zipfile.ZipFile(tmp_path / "t.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/workbook.xml", text)
    pq.write_table(pa.table({"y": ["x" * 2_000_000]}), tmp_path / "t.parquet", compression="zstd")
    saved(tmp_path, gzip.compress(text), "t.csv.gz")
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match="more than 500 times its size"):
            stream(path)


def test_too_many_cells_can_still_be_streamed(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CELLS", 9)
    pq.write_table(pa.table({"a": [1] * 5, "y": [0] * 5}), tmp_path / "t.parquet")
    for path in (saved(tmp_path, "a,y\n" + "1,0\n" * 5), tmp_path / "t.parquet"):
        with pytest.raises(InputError, match="limit of 9 cells"):
            read(path)
        assert [len(chunk.frame) for chunk in stream(path)] == [3, 2]


def test_a_far_off_cell_is_refused_but_far_off_colour_is_not(tmp_path):
    for name, value in (("stray.xlsx", "x"), ("colour.xlsx", None)):
        with xlsxwriter.Workbook(tmp_path / name) as book:
            sheet = book.add_worksheet()
            sheet.write_column(0, 0, ["y", 1])
            sheet.write(99_999, 1001, value, book.add_format({"bg_color": "red"}))
    with pytest.raises(InputError, match="100,000 rows by 1,002 columns"):
        read(tmp_path / "stray.xlsx")
    assert cells(read(tmp_path / "colour.xlsx")) == [[1]]
