"""Writing that either happens whole or not at all, and the place for caches."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs


def cache_folder(*parts: str) -> Path:
    """A folder for things that can be rebuilt. AUCRAFT_CACHE moves it."""
    folder = Path(os.environ.get("AUCRAFT_CACHE") or platformdirs.user_cache_dir("aucraft"), *parts)
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft path that takes the place of `path` only if the block succeeds.

    The draft's name ends like the final one, for writers that choose a format by suffix.
    """
    draft = path.with_name(f".{uuid.uuid4().hex[:8]}-{path.name}")
    try:
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        with suppress(OSError):  # gone if all went well, and otherwise the first error says more
            draft.unlink()


def write_atomically(path: Path, content: str | bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)
