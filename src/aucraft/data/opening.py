"""From the DATA argument to a source: a table, a folder of images, an .npz file or a named data set."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from aucraft.config import ReadOptions
from aucraft.data.demo import DEMO, demo_source
from aucraft.data.images import folder_source, npz_source
from aucraft.data.named import NAMED, open_named
from aucraft.data.source import Source
from aucraft.data.tables import read_table, stream_table
from aucraft.errors import InputError, suggest


def open_source(data: str | Path, options: ReadOptions, expect: Sequence[str]) -> Source:
    """All of DATA. `expect` names columns by which a table's header can be told from a title."""
    return _open_other(data) or read_table(Path(data), options, expect=expect)


def stream_source(
    data: str | Path, options: ReadOptions, expect: Sequence[str], rows: int
) -> Iterator[Source]:
    """DATA in at least one chunk of at most about `rows` rows."""
    whole = _open_other(data)
    if whole is None:
        yield from stream_table(Path(data), options, expect=expect, chunk_rows=rows)
        return
    for start in range(0, max(len(whole.frame), 1), rows):
        yield replace(whole, frame=whole.frame.iloc[start : start + rows])


def _open_other(data: str | Path) -> Source | None:
    """The source, unless DATA is a table."""
    path, name = Path(data), str(data).lower()
    # After `fit hiv --out hiv` a folder has the data set's name, but it holds no data.
    is_output = any((path / marker).is_file() for marker in ("model.json", "results.csv", "search.json"))
    if is_output or not path.exists():
        if name == DEMO:
            return demo_source()
        if name in NAMED:
            return open_named(name)
    if not path.exists():
        neighbours = [entry.name for entry in path.parent.iterdir()] if path.parent.is_dir() else []
        hint = suggest(path.name, [*neighbours, *NAMED])
        remedy = (
            hint if hint.startswith("Did") else "Check the path; `aucraft datasets` lists the named sets."
        )
        raise InputError(f"{data}: no such file, folder or named data set. {remedy}")
    if (path / "model.json").is_file():
        raise InputError(f"{data} is a model folder, where data was expected. The order is MODEL, then DATA.")
    if path.is_dir() and not any(any(path.glob(shards)) for shards in ("*.parquet", "*=*/**/*.parquet")):
        return folder_source(path)
    return npz_source(path) if path.suffix.lower() == ".npz" else None
