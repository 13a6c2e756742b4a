"""CSV and its relatives, as blocks of text cells.

Python's csv module defines what a file means. Arrow parses the blocks that hold one whole row on each
line, which is nearly all of them, several times faster.
"""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv

from aucraft.data.tables import limits
from aucraft.data.tables.header import HEAD_ROWS, column_names, find_header, note_titles
from aucraft.data.tables.pieces import Piece, note_empty_rows, without_empty_rows
from aucraft.data.tables.streams import BLOCK_BYTES, not_a_table
from aucraft.errors import InputError

_HEAD_CHARACTERS = 400_000
_SEPARATORS = ",;\t|"
_SEPARATOR_LINE = re.compile(r'"?sep=([^\r\n])"?[,;\t ]*(\r\n|\r|\n)', re.IGNORECASE)
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19]")


class DelimitedFile:
    def __init__(
        self, name: str, blocks: Iterator[str], separator: str | None, expect: Sequence[str], notes: list[str]
    ) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_ROW_CHARACTERS))
        self.name, self.notes = name, notes
        self.row = 0  # the last one read, numbered as a spreadsheet shows it
        first = next(blocks, "")
        start = first[:4000]
        if start.count("\0") > len(start) / 3 or len(set(_CONTROL.findall(start))) > 3:
            raise not_a_table(name)
        self._blocks = self._whole_lines(chain([first], blocks))
        self._blank_lines = 0
        self._padded = False

        text = next(self._blocks, "").lstrip("\ufeff")
        declared = _SEPARATOR_LINE.match(text)
        if declared:
            text = text[declared.end() :]
        if not text.strip():
            raise InputError(f"{name} is empty. It needs a header row, then a row for each example.")
        self._lines = io.StringIO(text, newline="")
        head = list(islice(self._lines, HEAD_ROWS))
        del head[max(20, _HEAD_CHARACTERS * len(head) // sum(map(len, head))) :]
        self._lines.seek(0)
        limits.check_columns(name, max(map(head[0].count, _SEPARATORS)) + 1)

        given = _one_character(separator) if separator else declared and declared.group(1)
        self.separator = given or max(_SEPARATORS, key=lambda mark: _fitness(head, mark, expect))
        self._spaced = _has_spaced_quotes(head, self.separator)
        self.names = column_names(name, self._read_header(head, expect), expect, notes)

    def pieces(self) -> Iterator[Piece]:
        counted = self.row
        for text in chain([self._lines.read()], self._blocks):
            piece = self._parse_regular(text) or self._parse_any(text)
            if len(self.names) > 1:
                piece = without_empty_rows(piece)
            counted += len(piece.rows)
            yield piece
        note_empty_rows(self.row - counted, self.notes)

    def _read_header(self, head: list[str], expect: Sequence[str]) -> list[str]:
        rows = _split(head, self.separator)
        at, _ = find_header(rows, expect)
        header = list(islice(self._records(), at + 1))[-1]
        note_titles(rows[:at], self.row, self.notes)
        if any(_CONTROL.search(cell.rstrip("\0")) for cell in header):
            raise not_a_table(self.name)
        below = [row for row in rows[at + 1 :] if row]
        # R's write.table gives its row names no header. With commas the cause may be decimal commas.
        one_more = all(len(row) == len(header) + 1 for row in below) and any(row[-1].strip() for row in below)
        if one_more and self.separator != "," and len({row[0] for row in below}) == len(below) > 1:
            return ["", *header]
        return header

    def _whole_lines(self, blocks: Iterator[str]) -> Iterator[str]:
        rest = ""
        for block in blocks:
            text = rest + block
            # A final \r may be the first half of \r\n.
            end = max(text.rfind("\n"), text.rfind("\r", 0, -1)) + 1
            text, rest = text[:end], text[end:]
            if len(rest) > limits.MAX_ROW_CHARACTERS:
                raise self._too_long()
            if text:
                yield text
        if rest:
            yield rest

    def _parse_regular(self, text: str) -> Piece | None:
        if len(self.names) == 1 or self._spaced or not self.separator.isascii() or text[:1] == "\ufeff":
            return None
        data = text.encode()
        lines = data.count(b"\n") + (data[-1:] not in b"\r\n")
        if b"\r" in data:
            lines += data.count(b"\r") - data.count(b"\r\n")
        if lines * len(self.names) > 2 * len(data):  # mostly blank lines, which Arrow would fill with cells
            return None
        try:
            table = arrow_csv.read_csv(
                pa.BufferReader(data),
                arrow_csv.ReadOptions(column_names=self.names, use_threads=False, block_size=len(data) + 1),
                arrow_csv.ParseOptions(
                    delimiter=self.separator, newlines_in_values=True, ignore_empty_lines=False
                ),
                arrow_csv.ConvertOptions(
                    column_types=dict.fromkeys(self.names, pa.string()), check_utf8=False
                ),
            )
        except pa.ArrowInvalid:
            return None
        if len(table) != lines or table.columns[-1][-1].as_py().endswith(("\r", "\n")):
            return None  # a quoted cell runs over the end of a line
        self.row += len(table)
        return Piece(table, np.arange(self.row - len(table), self.row) + 1)

    def _parse_any(self, text: str) -> Piece:
        self._lines = io.StringIO(text, newline="")
        width = len(self.names)
        rows: list[list[str]] = []
        numbers: list[int] = []
        for cells in self._records():
            if not cells or (len(cells) == 1 and cells[0].isspace()):
                self._blank_lines += 1
                continue
            if width == 1 and self._blank_lines:  # there a blank line is an empty cell, if a value follows
                rows += [[""]] * self._blank_lines
                numbers += range(self.row - self._blank_lines, self.row)
            self._blank_lines = 0
            rows.append(cells if len(cells) == width else self._fit_to_header(cells))
            numbers.append(self.row)
            if len(rows) * width > limits.MAX_PADDING * max(len(text), BLOCK_BYTES) and width > 1:
                raise InputError(
                    f"{self.name}, row {self.row}: most rows have far fewer cells than the header's "
                    f"{width:,}. Check the header and the separator."
                )
        columns = list(zip(*rows, strict=True)) or [()] * width
        table = pa.table([pa.array(column, pa.string()) for column in columns], names=self.names)
        return Piece(table, np.array(numbers, dtype=np.int64))

    def _fit_to_header(self, cells: list[str]) -> list[str]:
        width = len(self.names)
        if "".join(cells[width:]).strip():
            raise InputError(
                f"{self.name}, row {self.row}: {len(cells)} cells, but the header has {width}. Put quotes "
                f"around values that contain {self.separator!r}, or give the right --separator."
            )
        if len(cells) < width and not self._padded and "".join(cells).strip():
            self._padded = True
            self.notes.append(
                f"Row {self.row} has only {len(cells)} of the {width} cells. "
                "In it and any other short row, the last columns count as empty."
            )
        return cells[:width] + [""] * (width - len(cells))

    def _records(self) -> Iterator[list[str]]:
        """The rows of the current block, and of the next if a quoted cell runs on into it."""
        taken: list[str] = []

        def lines() -> Iterator[str]:
            size = 0
            while True:
                line = self._lines.readline()
                if not line and taken:
                    self._lines = io.StringIO(next(self._blocks, ""), newline="")
                    line = self._lines.readline()
                if not line:
                    return
                size = len(line) + (size if taken else 0)
                if size > limits.MAX_ROW_CHARACTERS:
                    raise self._too_long()
                taken.append(line)
                yield line

        dialect: dict[str, Any] = {"delimiter": self.separator, "skipinitialspace": self._spaced}
        for cells in csv.reader(lines(), **dialect):
            self.row += 1
            if len(taken) > 1 or (cells and cells[-1].endswith(("\r", "\n"))):
                try:  # a stray quote would swallow the rows below it
                    next(csv.reader(taken, strict=True, **dialect))
                except csv.Error:
                    raise InputError(
                        f'{self.name}, row {self.row}: a quote (") is opened and not properly closed. '
                        "Close it or remove it."
                    ) from None
            taken.clear()
            yield cells

    def _too_long(self) -> InputError:
        return InputError(
            f"{self.name}, row {self.row + 1}: longer than the limit of {limits.MAX_ROW_CHARACTERS:,} "
            "characters. Check that the file is a table, and that every quote is closed."
        )


def _one_character(separator: str) -> str:
    separator = {"tab": "\t", "\\t": "\t", "space": " "}.get(separator.lower(), separator)
    if len(separator) != 1 or separator in '"\r\n\0':
        raise InputError(f"--separator {separator!r} cannot separate cells. Give one character, or tab.")
    return separator


def _rows(lines: list[str], separator: str, spaced: bool) -> list[list[str]]:
    rows: list[list[str]] = []
    with suppress(csv.Error):  # an overlong cell, which is reported when its row is read
        rows.extend(csv.reader(lines, delimiter=separator, skipinitialspace=spaced))
    return rows


def _has_spaced_quotes(lines: list[str], separator: str) -> bool:
    """Whether the file is typed as `a, "b, c"`, where only skipping the space makes the quote count."""
    if separator == " ":
        return True
    return any(f'{separator} "' in line for line in lines) and any(
        cell.startswith(' "') for row in _rows(lines, separator, False) for cell in row
    )


def _split(lines: list[str], separator: str) -> list[list[str]]:
    return _rows(lines, separator, _has_spaced_quotes(lines, separator))


def _fitness(lines: list[str], separator: str, expect: Sequence[str]) -> tuple[int, bool, float, int, int]:
    """How well a separator explains the first lines. Larger is better."""
    rows = _split(lines, separator)
    if not rows:
        return 0, False, 0.0, 0, 0
    at, found = find_header(rows, expect)
    width = len(rows[at])
    widths = [len(row) for row in rows[at:] if row] or [width]
    regular = widths.count(width) / len(widths)
    return found, width > 1 and (found > 0 or at < 20), regular, -at, width
