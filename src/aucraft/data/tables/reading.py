"""Opening a table of any format, whole or in chunks."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from aucraft.config import ReadOptions
from aucraft.data.source import Source
from aucraft.data.tables import limits, streams
from aucraft.data.tables.cells import trimmed
from aucraft.data.tables.dates import order_shown
from aucraft.data.tables.delimited import DelimitedFile
from aucraft.data.tables.excel import read_sheet
from aucraft.data.tables.header import column_names
from aucraft.data.tables.numbers import NumberStyle, marks_shown, parse_numbers
from aucraft.data.tables.parquet import parquet_pieces
from aucraft.data.tables.pieces import Piece, joined
from aucraft.errors import InputError

_SAMPLE_CELLS = 200_000
_CHUNK_CELLS = 2_000_000
_CHUNK_BYTES = 64_000_000
_TOTAL = re.compile(r"\s*((grand )?totals?|sum|summe|gesamt)\s*:?\s*", re.IGNORECASE)


def read_table(path: Path | str, options: ReadOptions, *, expect: Sequence[str]) -> Source:
    """A whole table. Its header is the row that holds the names in `expect`."""
    table = _Table(Path(path), options, expect, whole=True)
    pieces, cells = [], 0
    for piece in table.pieces():
        pieces.append(piece)
        cells += piece.table.num_rows * piece.table.num_columns
        limits.check_cells(str(path), cells)
    piece = joined(pieces)
    if _ends_in_totals(piece.table):
        table.notes.append(f"Row {piece.rows[-1]} holds the totals of the rows above, and was skipped.")
        piece = Piece(piece.table[:-1], piece.rows[:-1])
    return table.source(piece)


def stream_table(
    path: Path | str, options: ReadOptions, *, expect: Sequence[str], chunk_rows: int = 50_000
) -> Iterator[Source]:
    """A table in chunks of at most `chunk_rows` rows, fewer if they are wide. Each note comes once."""
    table = _Table(Path(path), options, expect, whole=False)
    held: list[Piece] = []
    for piece in table.pieces():
        held = [joined([*held, piece])]
        cells, rows = held[0]
        roomy = min(_CHUNK_CELLS // max(cells.num_columns, 1), _CHUNK_BYTES * len(rows) // (cells.nbytes + 1))
        size = min(chunk_rows, max(roomy, 1))
        while len(rows) > size:
            yield table.source(Piece(cells[:size], rows[:size]))
            cells, rows = cells[size:], rows[size:]
        held = [Piece(cells, rows)]
    yield table.source(held[0])


def frame_source(data: Any, name: str = "X") -> Source:
    """A DataFrame or a 2-D array, whose rows are named by their position from 0."""
    if not isinstance(data, pd.DataFrame):
        # As one array of text, a list of mixed rows would lose its types.
        array = np.asarray(data, dtype=object if isinstance(data, list | tuple) else None)
        if array.ndim != 2:
            raise InputError(f"{name} has shape {array.shape}. Give a 2-D array with a row for each example.")
        data = pd.DataFrame(array, copy=False)
    notes: list[str] = []
    frame = data.copy(deep=False)
    frame.columns = pd.Index(column_names(name, list(data.columns), (), notes))
    frame.index = pd.RangeIndex(len(frame))
    return Source(name, frame, notes=notes)


class _Table:
    """An open file, with the options that its first rows settle."""

    def __init__(self, path: Path, options: ReadOptions, expect: Sequence[str], *, whole: bool) -> None:
        self.path = path
        self.notes: list[str] = []
        settled: dict[str, Any] = {"separator": None}
        with self._explained():
            if path.exists() and not (path.is_file() or path.is_dir()):
                raise InputError(f"{path} is not a regular file. Save the table to a file first.")
            kind = "parquet" if path.is_dir() else streams.format_of(path)
            if kind == "parquet":
                pieces = parquet_pieces(path, expect, self.notes, whole=whole)
            elif kind == "excel":
                piece, settled["sheet"] = read_sheet(path, options.sheet, expect, self.notes)
                pieces = iter([piece])
            else:
                blocks = streams.text_blocks(path, kind, options.encoding)
                file = DelimitedFile(str(path), blocks, options.separator, expect, self.notes)
                pieces, settled["separator"] = file.pieces(), file.separator
            first = next(pieces)
        self._pieces = chain([first], pieces)

        # Settled once, from a sample of fixed size, so that no row depends on the chunk it falls in.
        sample = first.table[: _SAMPLE_CELLS // max(first.table.num_columns, 1)]
        chunks = [chunk for column in sample.columns if column.type == pa.string() for chunk in column.chunks]
        texts = trimmed(pa.chunked_array(chunks, pa.string()).unique())
        marks = marks_shown(texts)
        settled["decimal"] = options.decimal or (marks.pop() if len(marks) == 1 else None)
        settled["date_order"] = options.date_order or order_shown(texts)
        self.options = options.model_copy(update=settled)

    def pieces(self) -> Iterator[Piece]:
        with self._explained():
            yield from self._pieces

    def source(self, piece: Piece) -> Source:
        frame = piece.table.to_pandas(types_mapper=pd.ArrowDtype, ignore_metadata=True, use_threads=False)
        frame.index = pd.Index(piece.rows)
        notes = self.notes.copy()
        self.notes.clear()
        folder = self.path if self.path.is_dir() else self.path.parent
        return Source(str(self.path), frame, folder, self.options, notes=notes)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (FileNotFoundError, NotADirectoryError, PermissionError) as error:
            raise InputError(f"{self.path}: {error.strerror or error}. Check the path.") from None
        except streams.DAMAGE as error:
            raise InputError(f"{self.path} is damaged or cut short ({error}). Get a fresh copy.") from None


def _ends_in_totals(table: pa.Table) -> bool:
    """Whether the last row is labelled as a total, and has the sum of some column to prove it."""
    if len(table) < 3:
        return False
    last = [column[-1].as_py() for column in table.columns if column.type == pa.string()]
    if not any(cell and _TOTAL.fullmatch(cell) for cell in last):
        return False
    for column in table.columns:
        if pa.types.is_primitive(column.type) or column.type == pa.string():
            values = parse_numbers(column.combine_chunks(), NumberStyle(True, True)).values
            if np.count_nonzero(values[:-1] > 0) > 1 and np.isclose(np.nansum(values[:-1]), values[-1], 1e-4):
                return True
    return False
