import datetime
import decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from aucraft.data.tables import cell_texts, frame_source
from aucraft.errors import InputError
from tests.tables.support import cells, customers, features, infer, read, saved, stream


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_every_format_gives_the_same_features(tmp_path):
    frame = customers()
    frame["seen"] = frame.joined + pd.to_timedelta(np.arange(60) * 611, "s")
    frame["small"] = np.random.default_rng(0).random(60).astype(np.float32)
    frame.to_csv(tmp_path / "t.csv", index=False)
    frame.to_parquet(tmp_path / "t.parquet")
    frame.to_excel(tmp_path / "t.xlsx", index=False, startrow=2, startcol=1)
    misnamed = [
        saved(tmp_path, (tmp_path / name).read_bytes(), name + ".csv") for name in ("t.parquet", "t.xlsx")
    ]
    sources = [read(path) for path in (*tmp_path.glob("t.*"), *misnamed)]
    for form in (frame, frame.astype(object), frame.convert_dtypes(), frame.astype({"city": "category"})):
        sources.append(frame_source(form))
    assert len({features(source).fingerprint() for source in sources}) == 1
    reader = infer(sources[0])[0]
    assert len({reader.read(source).fingerprint() for source in sources}) == 1
    frame.loc[0, "visits"] += 1
    assert features(frame_source(frame)).fingerprint() != features(sources[0]).fingerprint()


def test_shards_are_read_in_numeric_order_under_one_schema(tmp_path):
    for number, values in ((10, [2.5]), (2, [1]), (1, [None])):
        pq.write_table(pa.table({"x": values, "y": [number]}), tmp_path / f"part-{number}.parquet")
    (tmp_path / "_SUCCESS").touch()
    source = read(tmp_path)
    assert source.frame.y.tolist() == [1, 2, 10]
    assert source.frame.x.tolist()[1:] == [1.0, 2.5]
    assert [len(chunk.frame) for chunk in stream(tmp_path, chunk_rows=2)] == [2, 1]
    pq.write_table(pa.table({"z": [1]}), tmp_path / "part-11.parquet")
    with pytest.raises(InputError, match=r"part-11\.parquet has other columns"):
        read(tmp_path)


def test_a_partitioned_folder_keeps_its_column(tmp_path):
    pq.write_to_dataset(pa.table({"site": ["a", "b"], "y": [0, 1]}), tmp_path, partition_cols=["site"])
    assert cells(read(tmp_path)) == [[0, "a"], [1, "b"]]


def test_bytes_and_records_pass_through_but_are_no_features(tmp_path):
    table = pa.table({"raw": [b"\xff", None], "image": [{"bytes": b"\0", "path": "p"}] * 2, "x": [0.5, 1.5]})
    pq.write_table(table, tmp_path / "t.parquet")
    source = read(tmp_path / "t.parquet")
    assert source.frame.raw.iloc[0] == b"\xff"
    assert source.frame.image.iloc[1] == {"bytes": b"\0", "path": "p"}
    assert set(infer(source)[1]) == {"raw", "image"}


def test_parquet_without_rows_or_without_its_end(tmp_path):
    path = tmp_path / "t.parquet"
    pq.write_table(pa.table({"y": pa.array([], pa.int8())}), path)
    assert [chunk.frame.shape for chunk in stream(path)] == [(0, 1)]
    with pytest.raises(InputError, match="damaged or cut short"):
        read(saved(tmp_path, path.read_bytes()[:-9], "cut.parquet"))


def test_the_sheet_is_the_one_that_names_the_target(tmp_path):
    data = [["Study 4"], [], ["id", 2024, "y"], ["007", 1.5, 1], [], ["008", 2, 0]]
    legend = [["column", "meaning"], ["id", "who"], ["y", "outcome"]]
    path = workbook(tmp_path / "t.xlsx", Legend=legend, Blank=[], Data=data)
    source = read(path)
    assert source.options.sheet == "Data"
    assert source.frame.columns.tolist() == ["id", "2024", "y"]
    assert cells(source) == [["007", 1.5, 1], ["008", 2.0, 0]]
    assert source.frame.index.tolist() == [4, 6]
    with pytest.raises(InputError, match=r"no sheet 'Dta'\. Did you mean 'Data'"):
        read(path, sheet="Dta")
    with pytest.raises(InputError, match="'Blank' is empty"):
        read(path, sheet="blank")


def test_two_fitting_sheets_need_the_option(tmp_path):
    path = workbook(tmp_path / "t.xlsx", A=[["x", "y"], [1, 0]], B=[["x", "y"], [2, 1]])
    with pytest.raises(InputError, match="--sheet"):
        read(path)
    assert cells(read(path, sheet="B")) == [[2, 1]]


def test_true_numbers_in_a_mixed_column_ignore_the_decimal_option(tmp_path):
    path = workbook(tmp_path / "t.xlsx", A=[["x", "y"], [1.234, 0], ["2,5", 1], ["n/a", 0], ["1.000", 1]])
    np.testing.assert_allclose(features(read(path, decimal=",")).matrix()[:, 0], [1.234, 2.5, np.nan, 1000])


def test_a_frame_of_any_types_is_taken_and_left_alone():
    frame = pd.DataFrame(
        {
            0: [1, "2.5", None, 4.0],
            ("a", 1): pd.array([1, None, 3, 3], dtype="Int8"),
            "half": np.array([0.5, np.nan, 1, 2], dtype=np.float16),
            "money": [decimal.Decimal("1.10"), None, decimal.Decimal(2), decimal.Decimal(3)],
            "huge": [10**30, 1, 2, 3],
            "wait": pd.to_timedelta([1, 2, None, 4], "min"),
            "sparse": pd.arrays.SparseArray([0, 0, 7, 0]),
            "zoned": pd.to_datetime(["1970-01-02 01:00+01:00"] * 3 + [None]),
            "month": pd.period_range("1970-01", periods=4, freq="M"),
            "day": [datetime.date(1970, 1, day) for day in (3, 4, 5, 6)],
            "grade": pd.Categorical([5, 7, 5, None]),
            "band": pd.cut([1, 2, 3, 4], 2),
            "mixed": [True, "a", 1.5, {"k": 1}],
        },
    ).set_axis(list("wxyz"))
    before = frame.copy()
    result = features(frame_source(frame))
    first = dict(reversed(list(zip(result.sources, result.matrix()[0], strict=True))))
    assert first == pytest.approx(
        {"0": 1, "('a', 1)": 1, "half": 0.5, "money": 1.1, "huge": 1e30, "wait": 60, "sparse": 0, "zoned": 1}
        | {"month": 0, "day": 2, "grade": 1, "band": 1, "mixed": 3}
    )
    assert [result.sources[at] for at in result.categorical] == ["grade", "band", "mixed"]
    assert not result.errors
    pd.testing.assert_frame_equal(frame, before)


def test_an_array_must_have_two_dimensions():
    assert cells(frame_source([[1, "a"], [2.5, None]]))[0] == [1, "a"]
    with pytest.raises(InputError, match=r"X has shape \(3,\)"):
        frame_source(np.zeros(3))


@pytest.mark.parametrize(
    ("values", "text"),
    [
        ([1, 1.0, np.float32(1), "1", " 1 ", "1.0", "1,0", "+1", "'1'", '"1"', "1.000e+00", "\uff11"], "1"),
        ([True, np.True_, "TRUE", "True"], "true"),
        ([-1.5, "-1.50"], "-1.5"),
        ([1e15, 10**15, "1000000000000000"], "1000000000000000"),
        ([pd.Timestamp("2024-01-31"), datetime.date(2024, 1, 31), "2024-01-31"], "2024-01-31"),
        (["007"], "007"),
        ([" >50K."], ">50K."),
        (["-"], "-"),
    ],
)
def test_cells_compare_alike_whether_typed_or_text(values, text):
    for value in values:
        assert cell_texts(pd.Series([value])).tolist() == [text]
    assert set(cell_texts(pd.Series(values, dtype=object))) == {text}


def test_missing_words_are_optional():
    series = pd.Series(["NA", "?", "null", "#N/A", " ", None, np.nan, "x"], index=range(2, 10))
    assert cell_texts(series).dropna().to_dict() == {9: "x"}
    assert cell_texts(series, missing_words=False).dropna().tolist() == ["NA", "?", "null", "#N/A", "x"]
    assert cell_texts(series[:0]).tolist() == []
    assert cell_texts(pd.Series([None, None])).isna().all()
