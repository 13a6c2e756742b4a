"""Computed parts on disk, found by the molecule, whichever file or row it comes from.

A part's folder holds shards: safetensors files with the hashes of some molecules and their rows. A shard
is named after its own checksum and never changes, so several processes can share a cache without locks.
"""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from aucraft.data.molecules.parts import VERSION
from aucraft.data.molecules.ragged import Part, Ragged, take
from aucraft.files import cache_folder, write_atomically

_KEY = np.dtype("S16")


def keys_of(texts: Sequence[str]) -> np.ndarray:
    hashes = (hashlib.sha256(text.encode(errors="surrogatepass")).digest()[: _KEY.itemsize] for text in texts)
    return np.frombuffer(b"".join(hashes), _KEY)


def load(name: str, keys: np.ndarray) -> Iterator[tuple[np.ndarray, Part]]:
    """What the cache has for these distinct keys: positions among them, each at most once, and their rows."""
    try:
        shards = sorted(_folder(name).glob("[!.]*.safetensors"))
    except OSError:
        return
    wanted = keys.argsort()
    for path in shards:
        if not len(wanted):
            return
        try:
            positions, rows = _match(path, keys[wanted])
            if not len(rows):
                continue
            part = _read(path)
        except OSError:
            continue
        except (SafetensorError, TypeError, ValueError):  # damaged: its molecules get computed again
            with suppress(OSError):
                path.unlink()
            continue
        yield wanted[positions], take(part, rows)
        wanted = np.delete(wanted, positions)


def save(name: str, keys: np.ndarray, part: Part) -> None:
    """Add a shard. A full or read-only disk costs only the time to compute it again."""
    arrays = {"keys": keys.view(np.uint8)}
    for column, ragged in part.items():
        arrays |= {f"{column}.values": ragged.values, f"{column}.counts": ragged.counts}
    content = safetensors.numpy.save(arrays)
    with suppress(OSError):
        write_atomically(_folder(name) / f"{_checksum(content)}.safetensors", content)


def _folder(name: str) -> Path:
    import rdkit

    return cache_folder("molecules", f"v{VERSION}-rdkit-{rdkit.__version__}", name)


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def _match(path: Path, sorted_keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where the keys that this shard holds are: in `sorted_keys`, and in the shard."""
    with safe_open(path, "np") as shard:
        held = shard.get_tensor("keys").view(_KEY)
    positions = sorted_keys.searchsorted(held).clip(max=len(sorted_keys) - 1)
    rows = np.flatnonzero(sorted_keys[positions] == held)
    return positions[rows], rows


def _read(path: Path) -> Part:
    content = path.read_bytes()
    if _checksum(content) != path.stem:
        raise ValueError(f"{path} does not match its checksum")
    arrays = safetensors.numpy.load(content)
    columns = [key.removesuffix(".values") for key in arrays if key.endswith(".values")]
    return {column: Ragged(arrays[f"{column}.values"], arrays[f"{column}.counts"]) for column in columns}
