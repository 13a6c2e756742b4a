"""Writing a table chunk by chunk, whole or not at all, in a form that is safe to open."""

import bz2
import gzip
import lzma
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any, Protocol

import pandas as pd
import pyarrow as pa

from aucraft.data.tables.cells import to_arrow
from aucraft.data.tables.sinks import DelimitedSink, ExcelSink, ParquetSink
from aucraft.errors import InputError
from aucraft.files import replacing

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_COMPRESSIONS = (".gz", ".bz2", ".xz", ".zst", ".zip")


class _Sink(Protocol):
    def write(self, table: pa.Table) -> None: ...


class TableWriter:
    def __init__(self, path: Path, sink: _Sink) -> None:
        self._path, self._sink = path, sink
        self._names: list[str] | None = None

    def write(self, frame: pd.DataFrame) -> None:
        """Append these rows. Every chunk has the same columns; the index is not written."""
        names = [str(name) for name in frame.columns]
        if self._names not in (None, names):
            raise ValueError(f"This chunk has the columns {names}, but the first had {self._names}.")
        self._names = names
        table = pa.table([to_arrow(column) for _, column in frame.items()], names=names)
        with _explained(self._path):
            self._sink.write(table)


@contextmanager
def table_writer(path: Path | str) -> Iterator[TableWriter]:
    """A writer for the format that the suffix names. The file appears only if the block succeeds."""
    path = Path(path)
    suffix = path.suffix.lower()
    inner = Path(path.stem).suffix.lower() if suffix in _COMPRESSIONS else suffix
    if inner not in _SEPARATORS and suffix not in (".parquet", ".pq", ".xlsx"):
        raise InputError(
            f"{path}: end the name in .csv, .tsv, .csv.gz, .parquet or .xlsx, to choose a format."
        )
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file to write.")

    with _explained(path), ExitStack() as opening:
        draft = opening.enter_context(replacing(path))
        draft.touch()
        sink: _Sink
        if inner in _SEPARATORS:
            sink = DelimitedSink(_open(opening, draft, path), _SEPARATORS[inner])
        elif suffix == ".xlsx":
            sink = opening.enter_context(ExcelSink(draft, str(path)))
        else:
            sink = opening.enter_context(closing(ParquetSink(draft)))
        opened = opening.pop_all()
    try:
        yield TableWriter(path, sink)
    except BaseException as error:
        with suppress(OSError):  # closing fails too on a full disk, and the first error says more
            opened.__exit__(type(error), error, error.__traceback__)
        raise
    with _explained(path):
        opened.close()


def _open(stack: ExitStack, draft: Path, path: Path) -> Any:
    file = stack.enter_context(draft.open("wb"))
    match path.suffix.lower():
        case ".gz":  # no name and no time inside, so that equal tables are equal files
            return stack.enter_context(gzip.GzipFile("", "wb", 6, file, mtime=0))
        case ".bz2":
            return stack.enter_context(bz2.BZ2File(file, "wb"))
        case ".xz":
            return stack.enter_context(lzma.LZMAFile(file, "wb", preset=2))
        case ".zst":
            return stack.enter_context(pa.CompressedOutputStream(file, "zstd"))
        case ".zip":
            archive = stack.enter_context(zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED))
            return stack.enter_context(archive.open(path.stem, "w", force_zip64=True))
    return file


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"{path} cannot be written: {error.strerror or error}. Choose a folder that exists and has room."
        ) from None
