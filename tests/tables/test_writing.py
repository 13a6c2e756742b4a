import csv
import datetime

import numpy as np
import openpyxl
import pandas as pd
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aucraft.data.tables import sinks, table_writer
from aucraft.errors import InputError
from tests.tables.support import cells, read

FORMULAS = ["=1+1", "+A1", "-2+3", "-1-E1", "@SUM(A1)", "\t=1", " =1", "\uff1d1", "{=1+1}"]
HARMLESS = ["-1.5", "-1,5", "+3", "-1e-5", " -7", "-5%", "-", "007", "a=b", "NA", "<r><t>x</t></r>", "a;=1"]


def written(path, *frames):
    with table_writer(path) as writer:
        for frame in frames:
            writer.write(frame)
    return path


def rows_of(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize(
    "name", ["csv", "TSV", "csv.gz", "tsv.bz2", "csv.xz", "csv.zst", "csv.zip", "parquet", "xlsx"]
)
def test_text_and_scores_come_back(tmp_path, name):
    texts = ["007", 'say "é",\tthen\nstop', "NA", "12345678901234567890"]
    scores = np.random.default_rng(0).normal(size=4).astype(np.float32) * np.float32([1, 1e-20, 1e20, 1])
    frame = pd.DataFrame({"id": texts, "y": scores})
    back = read(written(tmp_path / f"out.{name}", frame[:1], frame[:0], frame[1:])).frame
    assert back.id.tolist() == texts
    assert [np.float32(cell) for cell in back.y] == list(scores)
    assert [path.name for path in tmp_path.iterdir()] == [f"out.{name}"]


@given(st.lists(st.floats(allow_nan=False), min_size=1))
def test_float64_is_exact_in_csv(tmp_path_factory, values):
    path = written(tmp_path_factory.mktemp("out") / "o.csv", pd.DataFrame({"y": values}))
    assert [float(cell) for (cell,) in rows_of(path)[1:]] == values


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_csv_neutralises_formulas_and_nothing_else(tmp_path, dtype):
    frame = pd.DataFrame({"=name": pd.Series(FORMULAS[:-1] + HARMLESS, dtype=dtype)})
    expected = [["'=name"], *([f"'{text}"] for text in FORMULAS[:-1]), *([text] for text in HARMLESS)]
    assert rows_of(written(tmp_path / "o.csv", frame)) == expected
    assert rows_of(written(tmp_path / "o.csv", *(frame[at : at + 1] for at in range(len(frame))))) == expected


def test_excel_gets_strings_and_numbers_but_no_formula(tmp_path):
    frame = pd.DataFrame(
        {"=name": FORMULAS + HARMLESS, "n": -2, "day": datetime.date(2024, 1, 31), "b": True}
    )
    sheet = openpyxl.load_workbook(written(tmp_path / "o.xlsx", frame)).active
    assert [cell.value for cell in sheet["A"]] == ["=name", *FORMULAS, -1.5, *HARMLESS[1:]]
    assert {cell.data_type for cell in sheet["A"]} == {"s", "n"}
    assert [cell.value for cell in sheet[2]][1:] == [-2, datetime.datetime(2024, 1, 31), True]


def test_an_empty_cell_in_one_column_keeps_its_row(tmp_path):
    assert cells(read(written(tmp_path / "o.csv", pd.DataFrame({"y": ["a", None, ""]})))) == [
        ["a"],
        [""],
        [""],
    ]


def test_bytes_and_records_survive_in_parquet_alone(tmp_path):
    frame = pd.DataFrame(
        {"raw": [b"\xff\0", None], "image": [{"bytes": b"\1", "path": "p"}, None], "y": [1, 0]}
    )
    through = read(written(tmp_path / "a.parquet", frame)).frame
    assert pq.read_table(written(tmp_path / "b.parquet", through)).to_pydict() == frame.to_dict("list")
    assert rows_of(written(tmp_path / "o.csv", through))[1:] == [["<bytes>", "<nested>", "1"], ["", "", "0"]]
    assert cells(read(written(tmp_path / "o.xlsx", through)))[0] == ["<bytes>", "<nested>", 1]


def test_parquet_widens_its_schema_as_chunks_need(tmp_path):
    path = written(
        tmp_path / "o.parquet",
        pd.DataFrame({"error": [np.nan], "score": [None], "n": [1], "mixed": [1]}),
        pd.DataFrame({"error": ["bad"], "score": [0.5], "n": [2.5], "mixed": ["a"]}),
        pd.DataFrame({"error": [np.nan], "score": [None], "n": [3], "mixed": [True]}),
    )
    assert pq.read_table(path).to_pydict() == {
        "error": [None, "bad", None],
        "score": [None, 0.5, None],
        "n": [1, 2.5, 3],
        "mixed": ["1", "a", "true"],
    }
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("name", ["o.csv", "o.csv.zip", "o.csv.zst", "o.parquet", "o.xlsx"])
def test_a_failure_leaves_the_old_file_and_no_draft(tmp_path, name):
    path = tmp_path / name
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), table_writer(path) as writer:
        writer.write(pd.DataFrame({"y": [1]}))
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"


@pytest.mark.parametrize(
    ("name", "message"),
    [("o.json", "end the name in"), ("o.parquet.gz", "end the name in"), ("no/o.csv", "cannot be written"),
     ("file/o.csv", "cannot be written"), ("folder.csv", "is a folder")],
)  # fmt: skip
def test_a_bad_path_is_refused_on_entry(tmp_path, name, message):
    (tmp_path / "folder.csv").mkdir()
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match=message), table_writer(tmp_path / name):
        pytest.fail("the block ran")


def test_excel_refuses_what_it_would_cut_off(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="32,767 characters"):
        written(tmp_path / "o.xlsx", pd.DataFrame({"y": ["x" * 40_000]}))
    monkeypatch.setattr(sinks, "_SHEET_ROWS", 4)
    with pytest.raises(InputError, match="at most 3 rows"):
        written(tmp_path / "o.xlsx", *[pd.DataFrame({"y": [1, 2]})] * 2)
    assert not list(tmp_path.iterdir())
