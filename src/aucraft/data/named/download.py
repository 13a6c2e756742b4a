"""Fetching a named data set once, checking it, and unpacking the files that its reader needs."""

import logging
import re
import shutil
import tarfile
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

import pooch
from filelock import FileLock

from aucraft import console
from aucraft.data.named.entry import Download, Layout, NamedSet
from aucraft.errors import InputError


def fetch(entry: NamedSet, download: Download) -> tuple[Layout, Path]:
    """The set's files in the cache, which either holds all of them or none."""
    try:
        folder = entry.cache()
        with FileLock(folder.with_suffix(".lock")):  # parallel runs share one download
            if download.members is None:
                _retrieve(entry, download, folder)
            elif not entry.first_layout([folder]):
                supplied = entry.supplied_archive()
                if supplied:
                    _check(supplied, download)
                archive = supplied or _retrieve(entry, download, folder.parent)
                _unpack(archive, download.members, folder)
                if not supplied:
                    archive.unlink()
    except OSError as error:
        raise InputError(
            f"{entry.name} cannot be stored: {error}. Free some space, or set AUCRAFT_CACHE elsewhere."
        ) from error
    found = entry.first_layout([folder])
    if found is None:
        raise InputError(f"{download.file} lacks files that {entry.name} needs. {entry.placement()}")
    return found


class _Bar:
    """The part of tqdm's interface that pooch drives."""

    def __init__(self, advance: Callable[..., None]) -> None:
        self.advance = advance

    def update(self, count: int) -> None:
        self.advance(count / 1e6)

    def reset(self) -> None:
        self.advance = lambda count: None  # pooch is about to report the whole file once more

    def close(self) -> None:
        pass


def _retrieve(entry: NamedSet, download: Download, folder: Path) -> Path:
    """The file, checked. It is fetched only if it is absent or damaged."""
    from requests import RequestException  # what pooch's downloader raises

    if not (folder / download.file).exists():
        console.note(f"Downloading {entry.name} (about {download.megabytes:,} MB) from {download.url}")
    pooch.get_logger().setLevel(logging.WARNING)
    try:
        with console.progress("Downloading, in MB", download.megabytes) as advance:
            downloader = pooch.HTTPDownloader(progressbar=_Bar(advance), chunk_size=2**18)
            return Path(
                pooch.retrieve(download.url, download.checksum, download.file, folder, None, downloader)
            )
    except RequestException as error:
        status = getattr(error.response, "status_code", None)
        problem = f"the server answered {status}" if status else "the connection failed or was cut off"
    except ValueError:
        problem = "what arrived does not match its checksum, and was discarded"
    raise InputError(
        f"{entry.name} could not be downloaded from {download.url}: {problem}. "
        f"Try again, or get the files another way. {entry.placement()}"
    )


def _check(archive: Path, download: Download) -> None:
    algorithm, _, expected = download.checksum.partition(":")
    if pooch.file_hash(str(archive), algorithm) != expected:
        raise InputError(
            f"{archive} does not match its checksum. Get it again, or remove it to have it downloaded."
        )


def _unpack(archive: Path, members: str, folder: Path) -> None:
    # Only plain files whose whole name fits the pattern are copied, so no entry can lead outside the folder.
    console.note(f"Unpacking {archive.name}")
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".unpacking-") as scratch:
        draft = Path(scratch, folder.name)
        draft.mkdir()
        for name, packed in _members(archive, re.compile(members)):
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            with packed, (draft / name).open("wb") as file:
                shutil.copyfileobj(packed, file)
        shutil.rmtree(folder, ignore_errors=True)  # what is left of an earlier copy
        draft.rename(folder)


def _members(archive: Path, wanted: re.Pattern[str]) -> Iterator[tuple[str, IO[bytes]]]:
    if archive.suffix == ".zip":
        with zipfile.ZipFile(archive) as zipped:
            yield from ((name, zipped.open(name)) for name in zipped.namelist() if wanted.fullmatch(name))
        return
    with tarfile.open(archive, "r|*") as tarred:
        for member in tarred:
            if member.isfile() and wanted.fullmatch(member.name) and (file := tarred.extractfile(member)):
                yield member.name, file
