"""results.csv: a row per run."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from aucraft.bench.runs import Result
from aucraft.bench.work import TEST_METRICS
from aucraft.data.tables import table_writer


@dataclass
class Place:
    """Where a run stands in a search."""

    data: str
    loss: str
    fold: int
    stages: dict[str, None] = field(default_factory=dict)
    """In order. Stages whose grids meet share a run."""
    more: dict[str, Any] = field(default_factory=dict)


def write_results(path: Path, places: Mapping[str, Place], results: Mapping[str, Result]) -> None:
    rows = [_row(place, results[run_id]) for run_id, place in places.items()]
    with table_writer(path) as writer:
        writer.write(pd.DataFrame(rows, dtype=object))


def _row(place: Place, result: Result) -> dict[str, Any]:
    settings = result.run["settings"]
    row = {
        "run_id": result.run_id,
        "data": place.data,
        "stage": " ".join(place.stages),
        "model": settings["model"],
        "loss": place.loss,
        "fold": place.fold,
        "seed": settings["seed"],
        **place.more,
        "status": result.status,
        "metric": settings["metric"],
        "valid_score": result.valid_score,
        "test_score": result.test_score,
        **{f"test_{name}": result.test_metrics.get(name) for name in TEST_METRICS},
        "error": result.error,
        "seconds": round(result.seconds, 3),
        "steps": result.steps,
        "step_seconds": result.step_seconds and round(result.step_seconds, 6),
        "device": result.device,
        **{name: result.run[name] for name in ("threads", "start", "label_noise")},
        "sigmoid_scores": result.run.get("sigmoid_scores", False),
    }
    others = {name: value for name, value in settings.items() if name not in row}
    return row | {name: " ".join(map(str, v)) if isinstance(v, list) else v for name, v in others.items()}
