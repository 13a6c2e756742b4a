"""The checkpoint folder of a run of `fit`: who may use it, and for which data and settings."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from aucraft import console
from aucraft.bundle.folder import beside
from aucraft.errors import DivergenceError, InputError
from aucraft.files import write_atomically

FORMAT_VERSION = 1
_RUN = "run.json"
# These say where and how long to run, so a resumed run may change them.
_FREE = ("time_limit", "device")


def checkpoint_folder(out: Path) -> Path:
    return beside(out, "checkpoint")


def refuse_unfinished(out: Path) -> None:
    if (checkpoint_folder(out) / _RUN).exists():
        raise InputError(
            f"An unfinished run for {out} is in {checkpoint_folder(out).name}. "
            "Add --resume to go on with it, or --overwrite to start again."
        )


def check_same_run(where: Path, name: str, then: dict[str, Any], now: dict[str, Any]) -> None:
    """Refuse to resume if the `settings` or the `data` differ, naming what changed."""
    changed = [
        f"--{key.replace('_', '-')} was {then['settings'].get(key)!r} and is now {value!r}"
        for key, value in now["settings"].items()
        if key not in _FREE and then["settings"].get(key, value) != value
    ]
    if not changed and then["data"] != now["data"]:
        changed = [f"the data in {name} has changed"]
    if changed:
        raise InputError(
            f"{where} cannot be resumed: {'; '.join(changed)}. "
            "Put that back, or start again with --overwrite in place of --resume."
        )


@contextmanager
def checkpointing(out: Path, name: str, run: dict[str, Any], resume: bool) -> Iterator[Path]:
    """Hold the checkpoint folder for `out`, and remove it once there is nothing left to resume."""
    folder = checkpoint_folder(out)
    if (
        folder.exists()
        and not (folder / "lock").exists()
        and not (folder / _RUN).exists()
        and any(folder.iterdir())
    ):
        raise InputError(f"{folder} is needed for checkpoints but holds other files. Choose another --out.")
    folder.mkdir(exist_ok=True)
    lock = FileLock(folder / "lock", timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(
            f"Another run is training into {out}. Wait for it, or choose another --out."
        ) from None
    spent = False
    try:
        if resume and (folder / _RUN).exists():
            check_same_run(out, name, _read_run(folder), run)
            console.note(f"Resuming from {folder.name}.")
        else:
            for entry in folder.iterdir():
                if entry.name != "lock":
                    entry.unlink()
            write_atomically(folder / _RUN, json.dumps({"format_version": FORMAT_VERSION, **run}, indent=1))
        yield folder
        spent = True
    except DivergenceError:
        spent = True  # the same steps would only diverge again
        raise
    except OSError as error:
        raise InputError(
            f"{error.filename or folder}: {error.strerror}. Mend that, then run the same command with --resume."
        ) from None
    finally:
        spent = spent or not any(path.suffix in (".state", ".member") for path in folder.iterdir())
        lock.release()
        if spent:
            shutil.rmtree(folder, ignore_errors=True)


def _read_run(folder: Path) -> dict[str, Any]:
    try:
        run = json.loads((folder / _RUN).read_bytes())
        newer, kept = (
            run["format_version"] > FORMAT_VERSION,
            {"settings": dict(run["settings"]), "data": run["data"]},
        )
    except (ValueError, TypeError, KeyError):
        raise InputError(f"The checkpoint in {folder} is damaged. Start again with --overwrite.") from None
    if newer:
        raise InputError(
            f"The checkpoint in {folder} is from a newer aucraft. Upgrade, or start again with --overwrite."
        )
    return kept
