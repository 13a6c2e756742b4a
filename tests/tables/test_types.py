import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aucraft.data.tables import TableReader, frame_source, infer_reader, limits
from aucraft.data.tables.dates import parse_dates
from aucraft.data.tables.numbers import NumberStyle, parse_numbers
from aucraft.errors import InputError
from tests.tables.support import column_source, customers, features, infer, read, saved, stream

RANDOM = np.random.default_rng(0)
MEASURED = [f"{value:.2f}" for value in RANDOM.normal(50, 10, 200)]


def first_feature(source):
    return features(source).matrix()[:, 0]


@pytest.mark.parametrize(
    ("texts", "values"),
    [
        (["1", " 2.5 ", "", "NA", "-", "None", "1e3", ".5"], [1, 2.5, *[np.nan] * 4, 1000, 0.5]),
        (["1,5", "1.234,5", "1.234", "1,234", "-2,5E-1"], [1.5, 1234.5, 1234, 1.234, -0.25]),
        (["1,234.5", "1,234", "1.234", "12,34,567"], [1234.5, 1234, 1.234, 1234567]),
        (["1\xa0234,5", "1\u202f234", "1'234.5", "1\u2019000"], [1234.5, 1234, 1234.5, 1000]),
        (["12.5%", "100 %", "(5%)"], [0.125, 1, -0.05]),
        (["$1,200.50", "-$3", "($4.00)", "$ -", "5 €", "EUR 6"], [1200.5, -3, -4, 0, 5, 6]),
        (["\u22122", "3-", "\uff14\uff12", "+7"], [-2, -3, 42, 7]),
        (["12 kg", "7.5kg", "3", "1 kg"], [12, 7.5, 3, 1]),
        (["inf", "-Infinity", "1e300", "1e999", "1"], [1e37, -1e37, 1e37, 1e37, 1]),
    ],
)
def test_numbers_as_people_write_them(texts, values):
    result = features(column_source(texts))
    np.testing.assert_allclose(result.matrix()[:, 0], values, rtol=1e-6)
    assert not result.errors


@given(st.lists(st.floats(-1e9, 1e9), min_size=1, max_size=10), st.sampled_from([",.", ".,", " ,", "'."]))
def test_grouped_numbers_come_back(values, marks):
    texts = [f"{value:,.3f}".translate(str.maketrans(",.", marks)) for value in values]
    parsed = parse_numbers(pa.array(texts), NumberStyle(marks[1] == ".", marks[1] == ","))
    assert parsed.values.tolist() == [float(f"{value:.3f}") for value in values]


@given(st.lists(st.text("01.,e+-nafi (%$'", max_size=5), min_size=1, max_size=30))
def test_a_cell_reads_alike_whatever_its_neighbours(texts):
    together = parse_numbers(pa.array([*texts, "word"]), NumberStyle(True, None))
    for at, text in enumerate(texts):
        alone = parse_numbers(pa.array([text]), NumberStyle(True, None))
        np.testing.assert_equal([part[0] for part in alone], [part[at] for part in together])


@pytest.mark.parametrize(("separator", "last"), [(",", "2.5"), (";", "2,5")])
def test_a_decimal_after_30000_integers(tmp_path, separator, last):
    rows = [f"{number % 97}{separator}0" for number in range(30_000)]
    path = saved(tmp_path, "\n".join([f"x{separator}y", *rows, f"{last}{separator}1"]))
    assert first_feature(read(path))[-2:].tolist() == [29_999 % 97, 2.5]


def test_an_ambiguous_number_asks_unless_the_file_settles_it(tmp_path):
    path = saved(tmp_path, "x;y\n7;0\n1.234;1\n")
    with pytest.raises(InputError, match=r"row 3: '1.234' in column 'x'.*--decimal"):
        infer(read(path))
    assert first_feature(read(path, decimal=","))[1] == 1234
    assert first_feature(read(path, decimal="."))[1] == np.float32(1.234)
    assert first_feature(read(saved(tmp_path, "x;z;y\n7;0,5;0\n1.234;2;1\n")))[1] == 1234


def test_a_stray_word_is_that_rows_error():
    source = column_source([*MEASURED, "about 5"])
    reader, _, notes = infer(source)
    assert reader.read(source).errors == {200: "'about 5' in column 'x' is not a number"}
    assert "'about 5' in row 200" in notes[0]


def test_a_recurring_word_among_numbers_becomes_a_category():
    result = features(column_source([*MEASURED, *["<0.1"] * 30]))
    assert not result.errors
    np.testing.assert_equal(result.matrix()[[0, -1]][:, [0, 2]], [[np.float32(MEASURED[0]), 0], [np.nan, 1]])
    assert infer(column_source(["0", "1", "2", "3+"] * 10))[0].describe()["x"] == "category (4 values)"


def test_categories_fold_spaces_and_case_and_unseen_ones_are_unknown():
    reader = infer(column_source(["New York", " new  YORK", "Oslo", "", "?"]))[0]
    result = reader.read(column_source(["OSLO ", "new\xa0york", "Lima", None]))
    assert result.matrix()[:, result.categorical[0]].tolist() == [2, 1, 0, 0]
    assert not result.errors


def test_codes_booleans_and_flags_survive_a_change_of_type():
    reader = infer(frame_source(pd.DataFrame({"zip": ["02134", "10001"], "a": ["Yes", "no"], "b": [0, 1]})))[
        0
    ]
    later = frame_source(pd.DataFrame({"zip": [10001.0, 2134.0], "a": [False, True], "b": [True, False]}))
    assert reader.read(later).matrix().tolist() == [[1, 1, 1], [0, 2, 2]]


def test_rare_and_very_many_categories_are_capped(monkeypatch):
    monkeypatch.setattr(limits, "MAX_CATEGORIES", 25)
    values = [f"v{number:02}" for number in range(40) for _ in range(40 - number)]
    reader, _, notes = infer(column_source(values))
    assert reader.types[0].categories == tuple(f"v{number:02}" for number in range(25))
    assert "40 values" in notes[0] and "the limit is 25" in notes[0]


@given(
    st.lists(
        st.datetimes(datetime.datetime(1951, 1, 1), datetime.datetime(2049, 1, 1)), min_size=1, max_size=9
    ),
    st.sampled_from(
        [
            *(
                "%Y-%m-%d",
                "%Y/%m/%d %H:%M",
                "%Y-%m-%dT%H:%M:%SZ",
                "%d.%m.%Y",
                "%d/%m/%y %H:%M:%S",
                "%d-%b-%y",
            ),
            *("%m/%d/%Y %I:%M %p", "%B %d, %Y", "%a, %d %b %Y %H:%M:%S", "%d%b%Y", "%Y-%m", "%b-%Y"),
        ]
    ),
)
def test_dates_equal_strptime(moments, form):
    texts = [moment.strftime(form) for moment in moments]
    expected = [datetime.datetime.strptime(text, form) for text in texts]
    expected = [parsed.replace(year=moment.year) for parsed, moment in zip(expected, moments, strict=True)]
    seconds = parse_dates(pa.array(texts), "mdy" if form.startswith("%m") else "dmy").values
    assert seconds.tolist() == [moment.replace(tzinfo=datetime.UTC).timestamp() for moment in expected]


def test_dates_become_calendar_features():
    texts = ["2024-02-29T23:30:00-02:00", "1969-12-31", "2024-01-01", "2024-01-02", "", "2023-02-29"]
    result = features(column_source(texts))
    days = (datetime.date(2024, 3, 1) - datetime.date(1970, 1, 1)).days
    assert result.matrix()[:2, :5].tolist() == [[days + 1.5 / 24, 3, 1, 4, 1.5], [-1, 12, 31, 2, 0]]
    assert np.isnan(result.matrix()[4, :5]).all()
    assert list(result.errors) == [5]


def test_an_ambiguous_date_asks_and_the_answer_is_stored(tmp_path):
    path = saved(tmp_path, "x,y\n01/02/2024,0\n03/04/2024,1\n")
    with pytest.raises(InputError, match=r"row 2: '01/02/2024' in column 'x'.*--date-order"):
        infer(read(path))
    reader = infer(read(path, date_order="dmy"))[0]
    assert reader.read(read(path)).matrix()[:, 1].tolist() == [2, 4]
    american = saved(tmp_path, "x,y\n01/02/2024,0\n03/24/2024,1\n", "us.csv")
    assert [reader.read(chunk).matrix()[0, 1] for chunk in stream(american, chunk_rows=1)] == [1, 3]
    from_iso = infer(frame_source(pd.DataFrame({"x": ["2024-01-01", "2024-01-02"]})))[0]
    assert "--date-order" in from_iso.read(read(path)).errors[0]


LEFT_OUT = {
    "text id": ("x", [f"C-{number * 7919 % 1009}" for number in range(200)], "an id"),
    "CAS numbers": ("x", [f"{3000 + number * 7}-11-2" for number in range(200)], "an id"),
    "padded id": ("x", [f"{number * 3:04}" for number in range(200)], "an id"),
    "named id": ("customerID", RANDOM.choice(10**8, 200, replace=False), "an id"),
    "counter": ("x", np.arange(200) + 1001, "a row counter"),
    "shuffled counter": ("x", RANDOM.permutation(200), "a row counter"),
    "index": ("Unnamed: 0", np.arange(200) % 100, "an unnamed index"),
    "constant": ("x", [3.5] * 200, "constant"),
    "constant text": ("x", ["a", "A "] * 100, "constant"),
    "empty": ("x", ["", "?"] * 100, "empty"),
    "free text": ("x", [f"the customer called about order {number}" for number in range(200)], "free text"),
}


@pytest.mark.parametrize("case", LEFT_OUT)
def test_useless_columns_are_left_out_with_a_reason(case):
    name, values, reason = LEFT_OUT[case]
    source = column_source(values, name)
    reader, left_out, _ = infer_reader(source, [name, "other"], np.arange(200)[np.arange(200) % 4 > 0][:-1])
    assert reader.columns == ("other",)
    assert left_out[name].startswith(reason)
    reader, left_out, _ = infer(source, keep_all=True)
    assert not left_out and reader.read(source).matrix().shape == (200, 2)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("x", RANDOM.normal(size=200)),
        ("x", np.sort(RANDOM.normal(size=200))),
        ("income", RANDOM.choice(10**6, 200, replace=False)),
        ("lipid", np.sort(RANDOM.choice(10**6, 200, replace=False))),
        ("age", RANDOM.choice(np.arange(20, 60), 25, replace=False)),
        ("flag", [1, None] * 100),
        ("late", [None] * 5000 + ["1", "2"]),
    ],
)
def test_measurements_are_kept_even_if_all_distinct(name, values):
    assert infer(column_source(values, name))[0].describe()[name] == "number"


def test_only_training_rows_decide():
    frame = pd.DataFrame({"a": ["p", "q", "p", "z"], "b": [1, 1, 1, 2], "c": ["1", "2", "4", "word"]})
    reader, left_out, _ = infer_reader(frame_source(frame), ["a", "b", "c"], np.arange(3))
    assert reader.describe() == {"a": "category (2 values)", "c": "number"}
    assert left_out == {"b": "constant"}


def test_a_table_with_nothing_to_learn_from_says_why():
    with pytest.raises(InputError, match="no column to learn from; 'x': constant"):
        infer(frame_source(pd.DataFrame({"x": [1, 1]})))


def test_a_stored_reader_takes_reordered_and_extra_columns_and_names_missing_ones():
    frame = customers()
    reader = infer(frame_source(frame))[0]
    stored = TableReader.model_validate_json(reader.model_dump_json())
    other = frame.assign(extra=1).iloc[:, ::-1].rename(columns=lambda name: f" {name.upper()}")
    assert stored.read(frame_source(other)).fingerprint() == reader.read(frame_source(frame)).fingerprint()
    assert stored.read(frame_source(frame[:0])).matrix().shape == (0, 8)
    with pytest.raises(InputError, match=r"no columns 'amount', 'city'.*Did you mean 'amounts'"):
        stored.read(frame_source(frame.drop(columns="city").rename(columns={"amount": "amounts"})))


@pytest.mark.parametrize(
    ("trained", "later", "expected"),
    [
        ("x,y\n1.5,0\n2,1\n", "x;y\n1,234;0\n0,5;1\n", [1.234, 0.5]),
        ("x,y\n1.5,0\n2,1\n", 'x,y\n"1,234",0\n1.234,1\n', [1234, 1.234]),
        ("x;y\n1,5;0\n2;1\n", "x,y\n1.234,0\n", [1.234]),
        ("x;y\n1,5;0\n2;1\n", "x;y\n1.234;0\n1,234;0\n", [1234, 1.234]),
        ("x,y\n1.5,0\n2,1\n", "x;y\n1,234;0\n7;0\n", [np.nan, 7]),
    ],
)
def test_a_later_file_may_use_another_decimal_mark(tmp_path, trained, later, expected):
    reader = infer(read(saved(tmp_path, trained)))[0]
    chunks = [reader.read(chunk) for chunk in stream(saved(tmp_path, later), chunk_rows=1)]
    np.testing.assert_allclose([chunk.matrix()[0, 0] for chunk in chunks], expected, rtol=1e-6)
    assert ["--decimal" in chunk.errors.get(0, "") for chunk in chunks] == np.isnan(expected).tolist()


def test_a_recurring_word_among_dates_becomes_a_category():
    dates = pd.date_range("2024-01-01", periods=50).strftime("%Y-%m-%d")
    source = column_source([*dates, *["Never"] * 60])
    assert infer(source)[0].describe()["x"] == "date or 'never'"
    assert not features(source).errors


@pytest.mark.parametrize(
    "values",
    [["1:10", "1:20"], ["1st", "2nd", "3rd"], ["0-9", "10-19"], ["250.01", "V45", "E888"], ["+", "-"]],
)
def test_categories_that_look_like_numbers_or_times(values):
    assert infer(column_source(values * 20))[0].describe()["x"] == f"category ({len(values)} values)"
