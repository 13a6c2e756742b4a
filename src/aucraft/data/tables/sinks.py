"""The output formats. None of them lets a spreadsheet run a cell as a formula."""

import math
import re
import tempfile
from pathlib import Path
from typing import IO, Any, Self

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from aucraft.data.tables.cells import as_text, is_moment, is_number, is_opaque, is_text, matches
from aucraft.data.tables.numbers import plain_floats
from aucraft.errors import InputError, require

_FORMULA = r"(?s)[\s\p{Z}\x00]*[-+=@\x{ff0b}\x{ff0d}\x{ff1d}\x{ff20}].*|[\t\r].*"
_HARMLESS = r" *[-+](?:[$€£]?[\d.,]*\d[\d.,' ]*(?:[eE][-+]?\d+)? ?[%€]?|(?i:inf|infinity)|-*) *"
_PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.([0-9]+))?")
_SHEET_ROWS, _SHEET_COLUMNS, _CELL_CHARACTERS, _EXACT_DIGITS = 1_048_576, 16_384, 32_767, 15


class DelimitedSink:
    def __init__(self, file: IO[bytes], separator: str) -> None:
        self._file, self._separator = file, separator
        self._started = False

    def write(self, table: pa.Table) -> None:
        if not self._started:
            self._started = True
            header = self._cells(pa.array(table.column_names, pa.string())).to_pylist()
            self._file.write((self._separator.join(header) + "\n").encode())
        if len(table) and table.num_columns:
            columns = [self._cells(column.combine_chunks()) for column in table.columns]
            lines = pc.binary_join_element_wise(*columns, self._separator).to_pylist()
            self._file.write("".join((line or '""') + "\n" for line in lines).encode())

    @staticmethod
    def _cells(array: pa.Array) -> pa.Array:
        texts = _shown(array).fill_null("")
        if is_number(array) or plain_floats(texts.filter(pc.not_equal(texts, ""))) is not None:
            return texts
        if (risky := matches(texts, _FORMULA)).any():
            risky &= ~matches(texts, _HARMLESS)
            texts = pc.if_else(risky, pc.binary_join_element_wise("'", texts, ""), texts)
        # Any of these may be the separator of the spreadsheet that opens the file.
        if (split := matches(texts, r'(?s).*[,;\t"\r\n].*')).any():
            doubled = pc.replace_substring(texts, '"', '""')
            texts = pc.if_else(split, pc.binary_join_element_wise('"', doubled, '"', ""), texts)
        return texts


class ParquetSink:
    """A file has one schema, so a chunk that needs a wider one makes it start again."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._writer: pq.ParquetWriter | None = None
        self._filled: set[int] = set()

    def write(self, table: pa.Table) -> None:
        if self._writer is None:
            self._writer = pq.ParquetWriter(self._path, table.schema)
        fields = list(self._writer.schema)
        for at, column in enumerate(table.columns):
            if column.null_count < len(column):
                kind = _common_type(fields[at].type, column.type) if at in self._filled else column.type
                fields[at] = fields[at].with_type(kind)
                self._filled.add(at)
        schema = pa.schema(fields)
        if schema != self._writer.schema:
            self._writer.close()
            old = self._path.replace(self._path.with_suffix(".old"))
            try:
                self._writer = pq.ParquetWriter(self._path, schema)
                with pq.ParquetFile(old) as file:
                    for group in range(file.num_row_groups):
                        self._writer.write_table(_conformed(file.read_row_group(group), schema))
            finally:
                old.unlink()
        self._writer.write_table(_conformed(table, schema))

    def close(self) -> None:
        (self._writer or pq.ParquetWriter(self._path, pa.schema([]))).close()


class ExcelSink:
    def __init__(self, path: Path, name: str) -> None:
        self._library = require("xlsxwriter", "excel", "Writing Excel files")
        self._name = name
        self._scratch = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        options = {"constant_memory": True, "tmpdir": self._scratch.name, "use_zip64": True}
        self._book = self._library.Workbook(str(path), options | {"remove_timezone": True})
        self._sheet = self._book.add_worksheet()
        self._formats: dict[str, Any] = {}
        self._row = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        with self._scratch:
            if failure:
                self._sheet.row_data_fh.close()
                return
            try:
                self._book.close()
            except self._library.exceptions.FileCreateError as error:
                raise OSError(str(error)) from None

    def write(self, table: pa.Table) -> None:
        if max(self._row, 1) + len(table) > _SHEET_ROWS or table.num_columns > _SHEET_COLUMNS:
            raise self._too_large(f"{_SHEET_ROWS - 1:,} rows of {_SHEET_COLUMNS:,} columns")
        if self._row == 0:
            for at, name in enumerate(table.column_names):
                self._write_text(at, name)
            self._sheet.freeze_panes(1, 0)
            self._row = 1
        columns = [self._values(column.combine_chunks()) for column in table.columns]
        for cells in zip(*columns, strict=True):
            for at, cell in enumerate(cells):
                if cell is not None and cell != "":
                    self._write_cell(at, cell)
            self._row += 1

    @staticmethod
    def _values(array: pa.Array) -> list[Any]:
        if pa.types.is_floating(array.type):  # by way of text, or a float32 0.1 would be 0.100000001
            array = array.cast(pa.string()).cast(pa.float64())
        elif not (is_moment(array) or pa.types.is_boolean(array.type)):
            array = _shown(array)
        return list(array.to_pylist())

    def _write_cell(self, at: int, cell: Any) -> None:
        if isinstance(cell, str):
            number = _PLAIN_NUMBER.fullmatch(cell)
            if number and sum(map(str.isdigit, cell.lstrip("-0."))) <= _EXACT_DIGITS and len(cell) < 30:
                # The format shows the digits as they were written: 1.50, and no exponent for a long id.
                shape = "0." + "0" * len(number[1]) if number[1] else "0"
                self._sheet.write_number(self._row, at, float(cell), self._format(shape))
            else:
                self._write_text(at, cell)
        elif isinstance(cell, bool):
            self._sheet.write_boolean(self._row, at, cell)
        elif isinstance(cell, float) and math.isfinite(cell):
            self._sheet.write_number(self._row, at, cell)
        elif getattr(cell, "year", 0) > 1900:  # a workbook has no earlier dates
            shape = "yyyy-mm-dd hh:mm:ss" if hasattr(cell, "hour") else "yyyy-mm-dd"
            self._sheet.write_datetime(self._row, at, cell, self._format(shape))
        else:
            self._write_text(at, str(cell))

    def _write_text(self, at: int, text: str) -> None:
        if len(text) > _CELL_CHARACTERS:
            raise self._too_large(f"{_CELL_CHARACTERS:,} characters in a cell (row {self._row + 1} has more)")
        if text.startswith("<r>"):  # write_string would take it for rich-text XML and not escape it
            self._sheet.write_rich_string(self._row, at, text[0], text[1], text[2:])
        else:
            self._sheet.write_string(self._row, at, text)

    def _format(self, shape: str) -> Any:
        if shape not in self._formats:
            self._formats[shape] = self._book.add_format({"num_format": shape})
        return self._formats[shape]

    def _too_large(self, limit: str) -> InputError:
        return InputError(
            f"{self._name}: an Excel sheet holds at most {limit}. Write .csv or .parquet instead."
        )


def _shown(array: pa.Array) -> pa.Array:
    """Cells as text, with a placeholder for what only Parquet can hold."""
    if is_opaque(array):
        return pc.if_else(array.is_valid(), "<nested>" if pa.types.is_nested(array.type) else "<bytes>", None)
    return as_text(array)


def _common_type(old: pa.DataType, new: pa.DataType) -> pa.DataType:
    try:
        schemas = [pa.schema([("", kind)]) for kind in (old, new)]
        return old if old == new else pa.unify_schemas(schemas, promote_options="permissive")[0].type
    except pa.ArrowException:
        return pa.string()


def _conformed(table: pa.Table, schema: pa.Schema) -> pa.Table:
    def conform(column: pa.ChunkedArray, kind: pa.DataType) -> Any:
        if column.type == kind:
            return column
        if column.null_count == len(column):
            return pa.nulls(len(column), kind)
        as_words = kind == pa.string() and not is_text(column)
        return _shown(column.combine_chunks()) if as_words else column.cast(kind, safe=False)

    return pa.table(list(map(conform, table.columns, schema.types)), schema=schema)
