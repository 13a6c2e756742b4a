"""One sheet of a workbook."""

import datetime
import re
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa

from aucraft.data.source import fold
from aucraft.data.tables import limits
from aucraft.data.tables.cells import mixed_array
from aucraft.data.tables.header import HEAD_ROWS, column_names, find_header, note_titles
from aucraft.data.tables.pieces import Piece, note_empty_rows, without_empty_rows
from aucraft.errors import InputError, require, suggest

_DIMENSION = re.compile(rb'dimension ref="\w+:([A-Z]+)(\d+)"')
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]+)(\d+)"[^>/]*>')


def read_sheet(path: Path, sheet: str | None, expect: Sequence[str], notes: list[str]) -> tuple[Piece, str]:
    """The rows of the chosen sheet, and its name."""
    calamine = require("python_calamine", "excel", "Reading Excel files")
    _check_size(path)
    try:
        with path.open("rb") as file, calamine.CalamineWorkbook.from_filelike(file) as book:
            sheets = [item for item in book.sheets_metadata if item.typ == calamine.SheetTypeEnum.WorkSheet]
            visible = [item.name for item in sheets if item.visible == calamine.SheetVisibleEnum.Visible]
            sheet = _named(path, sheet, book.sheet_names) if sheet else _choose(path, book, visible, expect)
            rows = book.get_sheet_by_name(sheet).to_python(skip_empty_area=False)
    except calamine.CalamineError as error:
        raise InputError(
            f"{path} cannot be read as a workbook ({error}). Save it again, without a password."
        ) from None
    head = _texts(rows[:HEAD_ROWS])
    if not any(map(any, head)):
        raise InputError(f"{path}: sheet {sheet!r} is empty. Name another with --sheet.")
    if len(sheets) > 1:
        notes.append(f"Sheet {sheet!r} was read.")
    at, _ = find_header(head, expect)
    note_titles(head[:at], at + 1, notes)

    # Empty columns beside the table are its margin.
    used = [column for column in zip(*rows[at:], strict=True) if any(cell != "" for cell in column)]
    names = column_names(str(path), _texts([[column[0] for column in used]])[0], expect, notes)
    table = pa.table([mixed_array([_value(cell) for cell in column[1:]]) for column in used], names=names)
    piece = Piece(table, np.arange(len(table)) + at + 2)
    if len(names) > 1:
        piece = without_empty_rows(piece)
        note_empty_rows(len(table) - len(piece.rows), notes)
    return piece, sheet


def _value(cell: Any) -> Any:
    if type(cell) is float:  # a workbook has no integers
        return int(cell) if cell.is_integer() and abs(cell) < 2**53 else cell
    if type(cell) is datetime.date:  # midnight comes back as a bare date
        return datetime.datetime(cell.year, cell.month, cell.day)
    return None if cell == "" else cell


def _texts(rows: Sequence[Sequence[Any]]) -> list[list[str]]:
    return [[str(_value(cell) if type(cell) is float else cell) for cell in row] for row in rows]


def _named(path: Path, sheet: str, names: list[str]) -> str:
    for name in names:
        if fold(name) == fold(sheet):
            return name
    raise InputError(f"{path} has no sheet {sheet!r}. {suggest(sheet, names)}")


def _choose(path: Path, book: Any, names: list[str], expect: Sequence[str]) -> str:
    if len(names) == 1:
        return names[0]
    found, size = {}, {}
    for name in names:
        sheet = book.get_sheet_by_name(name)
        if sheet.height:
            head = _texts(sheet.to_python(skip_empty_area=False, nrows=HEAD_ROWS))
            at, count = find_header(head, expect)
            # A sheet that describes the columns names the target too, but lower down, under its own header.
            titles = sum(sum(map(bool, row)) >= sum(map(bool, head[at])) for row in head[:at])
            found[name], size[name] = (count, titles == 0), sheet.height * sheet.width
    if not found:
        raise InputError(f"{path} is empty. It needs a header row, then a row for each example.")
    best = [name for name in found if found[name] == max(found.values())]
    if len(best) > 1 and found[best[0]][0]:
        raise InputError(f"{path}: the sheets {best} all have the columns needed. Choose one with --sheet.")
    return max(best, key=size.__getitem__)


def _check_size(path: Path) -> None:
    """A sheet is loaded as a full grid, so one far-off cell in a tiny file could take all the memory."""
    if not zipfile.is_zipfile(path):
        return  # the old format has at most 65,536 rows of 256 cells
    with zipfile.ZipFile(path) as archive:
        parts = archive.infolist()
        limits.check_expansion(str(path), path.stat().st_size, sum(part.file_size for part in parts))
        for part in parts:
            if re.fullmatch(r"xl/worksheets/[^/]+\.xml", part.filename):
                with archive.open(part) as xml:
                    rows, columns = _extent(xml)
                if rows * columns > limits.MAX_SHEET_CELLS:
                    raise InputError(
                        f"{path} has a sheet of {rows:,} rows by {columns:,} columns, and the limit is "
                        f"{limits.MAX_SHEET_CELLS:,} cells. Delete stray cells, or save the table as CSV."
                    )


def _extent(xml: IO[bytes]) -> tuple[int, int]:
    def corner(cells: list[tuple[bytes, bytes]]) -> tuple[int, int]:
        letters = max((column for column, _ in cells), key=lambda column: (len(column), column), default=b"")
        width = sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))
        return max((int(row) for _, row in cells), default=0), width

    block = xml.read(1 << 20)
    rows, columns = corner(_DIMENSION.findall(block, 0, 4000))
    if 0 < rows * columns <= limits.MAX_SHEET_CELLS:
        return rows, columns
    # The declared size is absent, or may count cells that have a colour but no value.
    rows = columns = 0
    while block and rows * columns <= limits.MAX_SHEET_CELLS:
        height, width = corner(_FILLED_CELL.findall(block))
        rows, columns = max(rows, height), max(columns, width)
        more = xml.read(1 << 20)
        block = more and block[-200:] + more
    return rows, columns
