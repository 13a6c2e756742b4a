"""From a file, compressed or not, to blocks of text."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

import charset_normalizer
import pyarrow as pa

from aucraft.data.tables import limits
from aucraft.errors import InputError

BLOCK_BYTES = 4_000_000

_SIGNATURES = {
    "gz": rb"\x1f\x8b",
    "bz2": rb"BZh\d(1AY&SY|\x17rE8P)",
    "xz": rb"\xfd7zXZ\x00",
    "zst": rb"\x28\xb5\x2f\xfd",
    "zip": rb"PK(\x03\x04|\x05\x06)",
    "parquet": rb"PAR1[\x00-\x08\x15]",
    "excel": rb"\xd0\xcf\x11\xe0",
}
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
# zipfile raises RuntimeError for a password or an unknown method.
DAMAGE = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowInvalid)


def format_of(path: Path) -> str:
    """What the file holds, going by its first bytes: names are often wrong."""
    with path.open("rb") as file:
        start = file.read(16)
    kind = next((kind for kind, signature in _SIGNATURES.items() if re.match(signature, start)), "text")
    if kind == "zip":
        with zipfile.ZipFile(path) as archive:
            return "excel" if _WORKBOOK_PARTS.intersection(archive.namelist()) else kind
    return kind


def text_blocks(path: Path, kind: str, encoding: str | None) -> Iterator[str]:
    decoder = None
    try:
        for block in _byte_blocks(path, kind):
            # ASCII reads alike in every candidate, so the choice waits for a block that can settle it.
            if decoder is None and (encoding or not block.isascii()):
                decoder = _decoder(path, block, encoding)
            yield decoder.decode(block) if decoder else block.decode()
        if decoder:
            yield decoder.decode(b"", final=True)
    except UnicodeError as error:
        raise InputError(
            f"{path} is not {encoding or getattr(error, 'encoding', 'valid')} text throughout. "
            "Name its encoding with --encoding, or save it as UTF-8."
        ) from None


def not_a_table(name: object) -> InputError:
    return InputError(
        f"{name} is not a table in CSV, TSV, Parquet or Excel format. Save it as one of those; "
        "if it is text, name its encoding, as in --encoding utf-16-le."
    )


def _decoder(path: Path, block: bytes, encoding: str | None) -> codecs.IncrementalDecoder:
    if encoding is None:
        whole = block[: len(block) // 2 * 2] if block.endswith(b"\n") else block  # UTF-16 has byte pairs
        match = charset_normalizer.from_bytes(
            whole, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10, preemptive_behaviour=False
        ).best()
        if match is None:
            raise not_a_table(path)
        encoding = match.encoding
    try:
        "".encode(encoding)
    except LookupError:
        raise InputError(f"--encoding {encoding!r} is not known. Try utf-8, utf-16 or cp1252.") from None
    return codecs.getincrementaldecoder(encoding)()


def _byte_blocks(path: Path, kind: str) -> Iterator[bytes]:
    with ExitStack() as stack:
        packed = stack.enter_context(path.open("rb"))
        stream = stack.enter_context(_unpacked(path, packed, kind))
        size = 0
        while block := stream.read(BLOCK_BYTES):
            block += stream.readline(BLOCK_BYTES)
            size += len(block)
            limits.check_expansion(str(path), packed.tell(), size)
            yield block


def _unpacked(path: Path, packed: IO[bytes], kind: str) -> Any:
    if kind == "zip":
        archive = zipfile.ZipFile(packed)
        return archive.open(_only_table(path, archive))
    if kind == "zst":
        return io.BufferedReader(pa.CompressedInputStream(packed, "zstd"))
    openers: dict[str, Any] = {"gz": gzip.open, "bz2": bz2.open, "xz": lzma.open}
    return openers[kind](packed) if kind in openers else packed


def _only_table(path: Path, archive: zipfile.ZipFile) -> zipfile.ZipInfo:
    files = [item for item in archive.infolist() if not item.is_dir() and Path(item.filename).name[:1] != "."]
    tables = [item for item in files if item.filename.lower().endswith((".csv", ".tsv"))] or files
    if len(tables) != 1:
        names = [item.filename for item in tables[:5]]
        raise InputError(f"{path} holds {len(tables)} files {names}, not one. Unpack it and name the table.")
    limits.check_expansion(str(path), tables[0].compress_size, tables[0].file_size)
    return tables[0]
