"""Scoring new rows with a saved model, a chunk at a time."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from aucraft import console
from aucraft.bundle.folder import DESCRIPTION
from aucraft.bundle.model import METRICS, REPORT, WEIGHTS, Model, load_model
from aucraft.config import ReadOptions
from aucraft.data.opening import stream_source
from aucraft.data.source import Source
from aucraft.data.tables import table_writer
from aucraft.errors import InputError
from aucraft.training.devices import choose_device

_CHUNK_ROWS = {"table": 20_000, "molecules": 5_000, "images": 512}


def open_model(folder: Path, device: str) -> Model:
    model = load_model(folder)
    model.ensemble.to(choose_device(device))
    return model


def chunks(model: Model, data: str | Path, options: ReadOptions) -> Iterator[Source]:
    """DATA a chunk at a time, with each of its notes shown once."""
    shown: set[str] = set()
    for source in stream_source(data, options, model.reader.columns, _CHUNK_ROWS[model.reader.kind]):
        yield source
        for text in dict.fromkeys(source.notes):
            if text not in shown:
                shown.add(text)
                console.note(text)


def score_chunk(model: Model, source: Source) -> tuple[np.ndarray, dict[int, str]]:
    """A model that reads one column takes it under its usual name too: a folder's column is always `image`."""
    usual = {"images": "image", "molecules": "smiles"}.get(model.reader.kind)
    if usual and source.find(model.reader.columns[0]) is None and source.find(usual):
        model.reader = model.reader.replace(column=usual)
    with console.verbose(False):  # a progress bar for each chunk would only flicker
        return model.score(source)


def predict(
    folder: Path, data: str | Path, out: Path, options: ReadOptions, device: str = "auto"
) -> tuple[int, int]:
    """Write every row of DATA with its scores. Returns how many rows there were, and how many failed."""
    if out.resolve() in (
        Path(data).resolve(),
        *(folder.resolve() / name for name in (DESCRIPTION, WEIGHTS, METRICS, REPORT)),
    ):
        raise InputError(f"--out {out} would replace a file that is being read. Choose another name.")
    model = open_model(folder, device)
    rows = failed = 0
    with table_writer(out) as writer, console.progress("rows scored", None) as advance:
        for source in chunks(model, data, options):
            scores, errors = score_chunk(model, source)
            writer.write(_with_results(model, source, scores, errors))
            rows, failed = rows + len(scores), failed + len(errors)
            advance(len(scores))
    return rows, failed


def _with_results(model: Model, source: Source, scores: np.ndarray, errors: dict[int, str]) -> pd.DataFrame:
    added: dict[str, object] = {}
    for target, calibration, values in zip(model.targets, model.calibrations, scores.T, strict=True):
        verdicts = pd.array(target.verdicts, dtype="string")
        if set(target.verdicts) <= {"0", "1", "-1"}:  # so that Parquet and Excel get numbers
            verdicts = verdicts.astype("Int64")
        added[f"{target.name}_score"] = values
        added[f"{target.name}_probability"] = calibration.probability(values)
        choices = np.where(np.isnan(values), -1, calibration.predict(values))
        added[f"{target.name}_prediction"] = verdicts.take(choices, allow_fill=True)
    added["error"] = pd.array([errors.get(row) for row in range(len(scores))], dtype="string")

    renamed = {}
    for name in source.frame.columns.intersection(list(added)):
        renamed[name] = f"input_{name}"
        while renamed[name] in source.frame.columns:
            renamed[name] = f"input_{renamed[name]}"
        source.notes.append(f"The input's own column {name!r} is written as {renamed[name]!r}.")
    own = source.frame.rename(columns=renamed)
    for name in own.columns[own.dtypes == "object"]:  # the pixels of an .npz file or a named data set
        own[name] = [
            ("<image>" if isinstance(cell, np.ndarray) and cell.ndim > 1 else cell) for cell in own[name]
        ]
    return pd.concat([own, pd.DataFrame(added, index=own.index)], axis=1)
