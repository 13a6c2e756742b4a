"""A Parquet file, or a folder of shards."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from aucraft.data.tables import limits
from aucraft.data.tables.header import column_names
from aucraft.data.tables.pieces import Piece
from aucraft.errors import InputError

_PIECE_BYTES = 16_000_000


def parquet_pieces(path: Path, expect: Sequence[str], notes: list[str], *, whole: bool) -> Iterator[Piece]:
    shards = _shards(path) if path.is_dir() else [path]
    schema, cells = _survey(path, shards)
    if whole:
        limits.check_cells(str(path), cells)
    names = column_names(str(path), schema.names, expect, notes)
    done = 0
    for shard in shards:
        # Without a buffer size Arrow loads a whole row group, and with pre_buffer the whole file.
        with pq.ParquetFile(shard, buffer_size=1 << 16, pre_buffer=False) as file:
            row_bytes = max(
                _unpacked_bytes(file.metadata) // max(file.metadata.num_rows, 1), 8 * len(names), 1
            )
            for batch in file.iter_batches(max(_PIECE_BYTES // row_bytes, 1), use_threads=False):
                table = pa.table(batch)
                for key, value in _partition(path, shard).items():
                    if key not in table.column_names:
                        table = table.append_column(key, pa.repeat(value, len(table)))
                if table.column_names != schema.names:
                    table = table.select(schema.names)
                yield Piece(table.cast(schema).rename_columns(names), np.arange(done, done + len(table)) + 1)
                done += len(table)
    if not done:
        yield Piece(schema.empty_table().rename_columns(names), np.arange(0))


def _shards(folder: Path) -> list[Path]:
    shards = [
        file
        for file in folder.rglob("*")
        if file.suffix.lower() in (".parquet", ".pq")
        and file.is_file()
        and not any(part[0] in "._" for part in file.relative_to(folder).parts)
    ]
    if not shards:
        raise InputError(f"{folder} is a folder with no Parquet files. Name a table file instead.")
    return sorted(
        shards, key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(12), file.as_posix())
    )


def _partition(folder: Path, shard: Path) -> dict[str, str]:
    """The columns that a partitioned data set keeps in folder names, as in year=2024/."""
    return dict(part.split("=", 1) for part in shard.relative_to(folder).parts[:-1] if "=" in part)


def _survey(path: Path, shards: list[Path]) -> tuple[pa.Schema, int]:
    """The schema that fits every shard, and the number of cells."""
    schemas, cells = [], 0
    for shard in shards:
        with pq.ParquetFile(shard) as file:
            fields = [(field.name, _plain(field.type)) for field in file.schema_arrow]
            limits.check_columns(str(shard), len(fields))
            limits.check_expansion(str(shard), shard.stat().st_size, _unpacked_bytes(file.metadata))
            cells += file.metadata.num_rows * len(fields)
        fields += [(key, pa.string()) for key in _partition(path, shard) if key not in dict(fields)]
        schemas.append(pa.schema(fields))
        if set(schemas[-1].names) != set(schemas[0].names):
            raise InputError(f"{shard} has other columns than {shards[0]}. Keep one table in a folder.")
    try:
        return (pa.unify_schemas(schemas, promote_options="permissive") if schemas[1:] else schemas[0]), cells
    except pa.ArrowException as error:
        raise InputError(f"{path}: the shards disagree ({error}). Keep one table in a folder.") from None


def _plain(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_dictionary(kind):
        return _plain(kind.value_type)
    return pa.string() if kind in (pa.large_string(), pa.string_view()) else kind


def _unpacked_bytes(metadata: pq.FileMetaData) -> int:
    return sum(metadata.row_group(at).total_byte_size for at in range(metadata.num_row_groups))
