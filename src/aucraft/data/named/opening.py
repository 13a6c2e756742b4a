"""From a catalogue entry to a Source: find or fetch the files, read them, apply the recipe."""

import zlib
from pathlib import Path

from aucraft.data.named.entry import Layout, NamedSet
from aucraft.data.named.layouts import READERS
from aucraft.data.named.recipes import RECIPES
from aucraft.data.source import Source
from aucraft.errors import InputError


def open_set(entry: NamedSet) -> Source:
    layout, folder = entry.supplied() or _fetched(entry)
    defaults = {
        "target": entry.targets,
        "positive": entry.positive,
        "split_column": "split",
        **entry.defaults,
    }
    try:
        frame = READERS[layout.reader](folder, layout.files)
        source = Source(entry.name, frame, folder=folder, defaults=defaults)
        split = RECIPES[entry.recipe](source, entry)
    except InputError:
        raise
    except (OSError, ValueError, LookupError, EOFError, zlib.error) as error:
        problem = f"a column is missing: {error}" if isinstance(error, KeyError) else error
        raise InputError(
            f"{entry.name}: {', '.join(layout.files)} in {folder} cannot be read ({problem}). "
            "Remove the files, or replace them with a fresh copy."
        ) from error

    if entry.rows is not None and len(frame) != entry.rows:
        source.notes.append(
            f"The files in {folder} hold {len(frame):,} rows, where the usual release of {entry.name} has "
            f"{entry.rows:,}. The split differs from the published one, so results will too."
        )
    if layout.reader == "pet-photographs":
        source.notes.append("These are the original photographs, so the test set is not the benchmark's own.")
    source.frame = frame.assign(split=split).dropna(subset="split")
    return source


def _fetched(entry: NamedSet) -> tuple[Layout, Path]:
    if entry.download is None:
        raise InputError(
            f"{entry.name} was not found, and cannot be downloaded. {entry.obtain} {entry.placement()}"
        )
    from aucraft.data.named.download import fetch

    return fetch(entry, entry.download)
