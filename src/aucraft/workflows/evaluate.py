"""Judging a saved model on labelled rows."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from aucraft import console
from aucraft.config import ReadOptions
from aucraft.errors import InputError
from aucraft.report.results import TargetFigures
from aucraft.workflows.account import figures_by_target
from aucraft.workflows.dividing import PARTS, read_parts
from aucraft.workflows.predict import chunks, open_model, score_chunk


def evaluate(
    folder: Path, data: str | Path, options: ReadOptions, *, part: str | None = None, device: str = "auto"
) -> dict[str, TargetFigures]:
    """The figures of each target that DATA has, on all its rows or on one `part` of its split column."""
    model = open_model(folder, device)
    labels, scores, failures = [], [], []
    present: list[bool] = []
    trained_on = 0
    for source in chunks(model, data, options):
        present = [source.find(target.name) is not None for target in model.targets]
        if not any(present):
            source.column(model.targets[0].name)
        column = model.settings.get("split_column") or source.defaults.get("split_column")
        if part:
            chosen = read_parts(source, column or "split") == PARTS.index(part)
            source = replace(source, frame=source.frame[chosen])
        elif column and source.find(column):
            trained_on += int((source.frame[source.column(column)].astype("string") == "train").sum())
        truth = np.full((len(source.frame), len(present)), np.nan, dtype=np.float32)
        for task in np.flatnonzero(present):
            truth[:, task] = model.targets[task].read(source)
        values, errors = score_chunk(model, source)
        failures += [(source.frame.index[position], reason) for position, reason in sorted(errors.items())]
        scored = ~np.isnan(values[:, 0])
        labels.append(truth[scored])
        scores.append(values[scored])

    if failures:
        console.note(
            f"Left out {console.counted(len(failures), 'row')} that cannot be scored. "
            f"Row {failures[0][0]}: {failures[0][1]}"
        )
    if not all(present):
        console.note(f"{data} has columns for {sum(present)} of the model's {len(present)} targets.")
    if trained_on:
        console.note(f"Warning: {trained_on:,} of these rows are marked train. --part test leaves them out.")
    if np.isnan(np.concatenate(labels)).all():
        raise InputError(
            f"{data} has no row with both a label and a score. To score rows alone, use predict."
        )
    figures = figures_by_target(model, np.concatenate(labels), np.concatenate(scores))
    return {name: values for (name, values), here in zip(figures.items(), present, strict=True) if here}
