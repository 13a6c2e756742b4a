"""The folder of a search: a file per finished run, written whole or not at all."""

import json
from pathlib import Path
from typing import Self, TypeVar

from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError, deserialize

from aucraft.bench.runs import Layout, Result
from aucraft.console import note
from aucraft.errors import InputError
from aucraft.files import write_atomically

FORMAT_VERSION = 1
_MARKER = "search.json"
_FOLDERS = ("runs", "weights", "data")
_OUTPUTS = ("results.csv", "report.html", "best.toml")
_DRAFTS = "." + "[0-9a-f]" * 8 + "-*"

Stored = TypeVar("Stored", bound=BaseModel)


class Store:
    """Results by run id. Anyone may read; writing happens inside `with`, which one search at a time can enter.

    Nothing is indexed or scanned, so the cost of a run does not grow with the number stored.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        # The system drops this lock when its holder dies, however it dies.
        self._lock = FileLock(folder / ".lock", timeout=0)
        self._check()

    def _check(self) -> None:
        marker = self.folder / _MARKER
        if not marker.exists():
            taken = [name for name in (*_OUTPUTS, *_FOLDERS[:2]) if (self.folder / name).exists()]
            if taken:
                raise InputError(
                    f"{self.folder} already holds {taken[0]}, which no search wrote. Give --out another folder."
                )
            return
        try:
            version = json.loads(marker.read_bytes())["format_version"]
        except (OSError, ValueError, KeyError, TypeError):
            raise InputError(f"{marker} is damaged. Restore it, or give --out another folder.") from None
        if version != FORMAT_VERSION:
            raise InputError(
                f"{self.folder} holds a search in format {version!r}, and this aucraft reads format "
                f"{FORMAT_VERSION}. Upgrade aucraft, or give --out another folder."
            )

    def __enter__(self) -> Self:
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            self._lock.acquire()
            if not (self.folder / _MARKER).exists():
                write_atomically(self.folder / _MARKER, json.dumps({"format_version": FORMAT_VERSION}) + "\n")
            for name in _FOLDERS:
                (self.folder / name).mkdir(exist_ok=True)
            for name in _FOLDERS[:2]:
                for draft in (self.folder / name).glob(_DRAFTS):  # left by a search that was killed
                    draft.unlink()
        except Timeout:
            raise InputError(
                f"Another search is running in {self.folder}. Wait for it, or give --out another folder."
            ) from None
        except OSError as error:
            self._lock.release()
            raise InputError(
                f"Cannot write to {self.folder}: {error.strerror}. Choose another --out."
            ) from None
        return self

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    def result(self, run_id: str) -> Result | None:
        return self._read(Result, self.folder / "runs" / f"{run_id}.json")

    def put(self, result: Result, weights: bytes | None = None) -> None:
        if weights is not None:  # first, so that a stored pre-training always has its weights
            self._write(self.folder / "weights" / f"{result.run_id}.safetensors", weights)
        self._write(self.folder / "runs" / f"{result.run_id}.json", result.model_dump_json())

    def weights(self, run_id: str) -> bytes | None:
        """What a pre-training left, unless it is missing or damaged."""
        try:
            content = (self.folder / "weights" / f"{run_id}.safetensors").read_bytes()
            deserialize(content)
        except (FileNotFoundError, SafetensorError):
            return None
        return content

    def layout(self, key: str) -> Layout | None:
        return self._read(Layout, self.folder / "data" / f"{key}.json")

    def put_layout(self, key: str, layout: Layout) -> None:
        self._write(self.folder / "data" / f"{key}.json", layout.model_dump_json())

    def publish(self, name: str, content: str) -> None:
        self._write(self.folder / name, content)

    def _read(self, kind: type[Stored], path: Path) -> Stored | None:
        try:
            return kind.model_validate_json(path.read_bytes())
        except FileNotFoundError:
            return None
        except ValidationError:
            note(f"{path} is damaged, and counts as missing.")
            return None

    def _write(self, path: Path, content: str | bytes) -> None:
        try:
            write_atomically(path, content)
        except OSError as error:
            raise InputError(
                f"Cannot write {path}: {error.strerror}. Finished runs are kept: mend that and start again."
            ) from None
