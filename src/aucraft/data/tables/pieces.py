"""A run of rows as every format hands it over."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


class Piece(NamedTuple):
    table: pa.Table
    rows: np.ndarray
    """The number by which messages name each row."""


def without_empty_rows(piece: Piece) -> Piece:
    empty = np.ones(len(piece.rows), dtype=bool)
    for column in piece.table.itercolumns():
        if pa.types.is_string(column.type):
            column = pc.if_else(pc.equal(pc.utf8_trim_whitespace(column), ""), None, column)
        empty &= column.is_null().to_numpy()
        if not empty.any():
            return piece
    return Piece(piece.table.filter(~empty), piece.rows[~empty])


def note_empty_rows(count: int, notes: list[str]) -> None:
    if count:
        notes.append(f"Skipped {count:,} empty row{'s' * (count > 1)}.")


def joined(pieces: list[Piece]) -> Piece:
    tables, rows = zip(*pieces, strict=True)
    return Piece(pa.concat_tables(tables), np.concatenate(rows))
