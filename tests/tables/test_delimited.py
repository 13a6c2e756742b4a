import bz2
import csv
import gzip
import io
import lzma
import zipfile

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aucraft.data.tables import streams
from aucraft.errors import InputError
from tests.tables.support import cells, customers, features, read, saved, stream

FRAME = customers()
CLEAN = FRAME.to_csv(index=False, lineterminator="\n")
GERMAN = FRAME.to_csv(index=False, sep=";", decimal=",", date_format="%d.%m.%Y")
HEADER, BODY = CLEAN.split("\n", 1)


def zipped(**files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return buffer.getvalue()


SAVED_AS = {
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "unicode text": FRAME.to_csv(index=False, sep="\t", lineterminator="\r\n").encode("utf-16"),
    "cp1252": CLEAN.encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "pipes": FRAME.to_csv(index=False, sep="|"),
    "german": GERMAN.encode("cp1252"),
    "sep line": "\ufeffsep=;\r\n" + GERMAN,
    "us dates": FRAME.to_csv(index=False, date_format="%m/%d/%Y"),
    "titles": "Customers, by city\n\nExported,2024-05-01\n" + CLEAN,
    "title that names the target": "y,,,,,\n,,,,,\n" + CLEAN,
    "title with other separators": "Customers, by city, in 2024\n" + GERMAN,
    "group names": "money,,dates,,,\n" + CLEAN,
    "empty rows": HEADER + "\n\n" + BODY.replace("\n", "\n,,,,,\n  \n\n", 2) + ",,,,,\n\n",
    "index": FRAME.to_csv(),
    "R row names": FRAME.to_csv(sep="\t", index_label=False),
    "header case and spaces": HEADER.upper().replace(",", " , ") + "\n" + BODY,
    "all quoted": FRAME.to_csv(index=False, quoting=csv.QUOTE_ALL),
    "space after comma": FRAME.to_csv(index=False, sep="|", quoting=csv.QUOTE_ALL).replace("|", ", "),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator below the header": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "totals": CLEAN + f"{FRAME.amount.sum():.2f},{FRAME.visits.sum()},,Total,,{FRAME.y.sum()}\n",
    "decomposed accents": CLEAN.replace("ü", "u\u0308", 3),
    **{f"missing as {word}": FRAME.to_csv(index=False, na_rep=word) for word in ("NA", "?", "NULL", "#N/A")},
    "gz": gzip.compress(CLEAN.encode(), mtime=0),
    "bz2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zst": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "zip": zipped(**{"a/t.csv": CLEAN, "__MACOSX/a/._t.csv": "junk", "README.txt": "hello"}),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_as_people_save_it_equals_the_clean_one(tmp_path, form):
    clean = features(read(saved(tmp_path, CLEAN, "clean.csv")))
    source = read(saved(tmp_path, SAVED_AS[form]))
    assert features(source).fingerprint() == clean.fingerprint()
    assert [int(cell) for cell in source.frame[source.column("y")]] == FRAME.y.tolist()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text", ["é", "Müller", "5 € “net” ™", "±0.5 µM at 37 °C", "ÅÄÖ ñ ß ÿ", "½¼¾§¶÷" * 9]
)
def test_short_files_decode_to_what_was_written(tmp_path, encoding, text):
    assert cells(read(saved(tmp_path, f"a,y\n{text},1\n".encode(encoding)))) == [[text, "1"]]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_first_accent_may_come_late(tmp_path, monkeypatch, encoding):
    monkeypatch.setattr(streams, "BLOCK_BYTES", 5000)
    path = saved(tmp_path, ("a,y\n" + "plain,0\n" * 3000 + "Köln,1\n").encode(encoding))
    assert cells(read(path))[-1] == ["Köln", "1"]


def test_options_override_what_is_found(tmp_path):
    path = saved(tmp_path, "город~y\nМосква~1\n".encode("cp1251"))  # noqa: RUF001
    assert cells(read(path, encoding="cp1251", separator="~")) == [["Москва", "1"]]
    with pytest.raises(InputError, match=r"not utf-8 text.*--encoding"):
        read(path, encoding="utf-8")
    with pytest.raises(InputError, match="'klingon' is not known"):
        read(path, encoding="klingon")
    with pytest.raises(InputError, match="one character"):
        read(path, separator="::")


def test_cells_stay_as_written_and_rows_are_numbered_as_in_a_spreadsheet(tmp_path):
    source = read(saved(tmp_path, 'Title\nid,note,y\n007,NA,1\n\n 1.50,"two\nlines",\n,5" disk,0\n'))
    assert cells(source) == [["007", "NA", "1"], [" 1.50", "two\nlines", ""], ["", '5" disk', "0"]]
    assert source.frame.index.tolist() == [3, 5, 6]
    assert source.notes == ["The header is row 2; what stands above it was skipped.", "Skipped 1 empty row."]


@given(
    rows=st.lists(st.lists(st.text('a1é,;" \r\n', max_size=5), min_size=3, max_size=3), max_size=25),
    block=st.integers(16, 200),
    chunk_rows=st.integers(1, 9),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_what_the_csv_module_writes_comes_back_wherever_blocks_fall(
    tmp_path_factory, rows, block, chunk_rows, line_end
):
    def quote(cell):
        return '"' + cell.replace('"', '""') + '"' if set(cell) & set(',"\r\n') else cell

    text = "".join(",".join(map(quote, row)) + line_end for row in [["a", "b", "y"], *rows])
    path = saved(tmp_path_factory.mktemp("csv"), text)
    expected = list(csv.reader(io.StringIO(text, newline="")))[1:]
    kept = {number: row for number, row in enumerate(expected, 2) if "".join(row).strip()}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(streams, "BLOCK_BYTES", block)
        chunks = stream(path, chunk_rows=chunk_rows, encoding="utf-8")
    assert [row for chunk in chunks for row in cells(chunk)] == list(kept.values())
    assert [number for chunk in chunks for number in chunk.frame.index] == list(kept)
    assert all(len(chunk.frame) <= chunk_rows for chunk in chunks)


@pytest.mark.parametrize("block", [7, 9, 1000])
def test_a_blank_line_in_one_column_is_a_row(tmp_path, monkeypatch, block):
    monkeypatch.setattr(streams, "BLOCK_BYTES", block)
    path = saved(tmp_path, "smiles\n\nCCO\n" + "\n" * 12 + 'CCN\n""\n\n\n')
    rows = [row for chunk in stream(path, ["SMILES"]) for (row,) in cells(chunk)]
    assert rows == ["", "CCO", *[""] * 12, "CCN", ""]


def test_one_column_may_hold_decimal_commas(tmp_path):
    assert cells(read(saved(tmp_path, "x\n1,5\n2,25\n3\n"), ["x"])) == [["1,5"], ["2,25"], ["3"]]


@pytest.mark.parametrize("text", ["a,y", "a,y\n", "Title\n\na;y\r\n\r\n"])
def test_a_header_alone_gives_one_empty_chunk(tmp_path, text):
    (chunk,) = stream(saved(tmp_path, text))
    assert chunk.frame.columns.tolist() == ["a", "y"]
    assert len(chunk.frame) == 0


@pytest.mark.parametrize("target", ["Outcom", "sick"])
@pytest.mark.parametrize("title", ["", "Study 4\n\n"])
def test_a_wrong_target_still_finds_the_header(tmp_path, target, title):
    source = read(saved(tmp_path, title + "age;outcome\n41;sick\n23;well\n35;well\n"), [target])
    assert source.frame.columns.tolist() == ["age", "outcome"]
    with pytest.raises(InputError, match="'outcome'"):
        source.column(target)


def test_a_short_row_is_filled_with_a_note(tmp_path):
    source = read(saved(tmp_path, "a,y,b\n1,0,x\n2,1\n3,0,z\n"))
    assert cells(source)[1] == ["2", "1", ""]
    assert "Row 3 has only 2 of the 3 cells" in source.notes[0]


def test_a_category_called_total_is_no_totals_row(tmp_path):
    assert len(read(saved(tmp_path, "cover,x,y\npartial,5,0\npartial,7,1\ntotal,2,1\n")).frame) == 3


def test_repeated_and_empty_names_are_made_unique(tmp_path):
    path = saved(tmp_path, "a,,a,a.1,y\n1,2,3,4,0\n")
    assert read(path).frame.columns.tolist() == ["a", "Unnamed: 1", "a.2", "a.1", "y"]
    assert cells(read(path, ["a", "a.2"])) == [["1", "2", "3", "4", "0"]]


FAULTS = {
    "empty": (b"", "is empty"),
    "blank": (b"\xef\xbb\xbf \n\n", "is empty"),
    "long row": (b"a,y\n1,0\n1,5,1\n", "row 3: 3 cells, but the header has 2"),
    "two targets": (b"y,a,y\n1,2,3\n", "more than one column named 'y'"),
    "open quote": (b'y,a\n1,"x\n0,z\n1,w\n', "row 2: a quote"),
    "open quote in the last row": (b'y,a\n1,x\n0,"z\n', "row 3: a quote"),
    "quote closed by a later one": (b'y,a\n1,"x\n0,z\n1,"w"\n', "row 2: a quote"),
    "random bytes": (np.random.default_rng(0).bytes(5000), "not a table"),
    "png": (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01\x08\x02\0\0\0", "not a table"),
    "utf-16 with no mark": ("a,y\n1,0\n".encode("utf-16-le"), "--encoding utf-16-le"),
    "two tables": (zipped(**{"a.csv": "y\n1", "b.csv": "y\n0"}), "holds 2 files"),
    **{
        f"cut {kind}": (SAVED_AS[kind][:-30], "damaged or cut short")
        for kind in ("gz", "bz2", "xz", "zst", "zip")
    },
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_file_is_refused_by_name(tmp_path, fault):
    content, message = FAULTS[fault]
    for reading in (read, stream):
        with pytest.raises(InputError, match=rf"t\.csv.*{message}"):
            reading(saved(tmp_path, content))


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"gone\.csv.*Check the path"):
        read(tmp_path / "gone.csv")


@pytest.mark.parametrize("title", ["", "Study 4, week 2\n"])
@pytest.mark.parametrize("text", ["x;z\n1,5;2\n2,5;3\n3,5;3\n", "x,z\n1,a;b\n2,c;d\n3,e;f\n"])
def test_a_wrong_target_still_finds_the_separator(tmp_path, title, text):
    source = read(saved(tmp_path, title + text), ["q"])
    assert source.options.separator == text[1]
