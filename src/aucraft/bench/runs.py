"""What defines a run, and what it gives back."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from aucraft.config import Record

TREES = ("random-forest", "lightgbm")


def digest(value: Any) -> str:
    """A short hash of plain values, the same in every process."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, allow_nan=False).encode()).hexdigest()[:20]


@dataclass(frozen=True)
class Run:
    """Everything that a result depends on. Where the run executes is no part of it."""

    data: str
    """The fingerprint of the data."""
    split: str
    """The hash of the training, validation and test rows."""
    settings: dict[str, Any]
    """A network's plan with every default filled in, or the arguments of a tree baseline."""
    threads: int = 1
    """Sums round differently when they are shared among more threads, so this is a setting."""
    label_noise: float = 0.0
    watch_surrogate: bool = False
    start: "Run | None" = None
    """The pre-training whose weights this run begins from."""
    sigmoid_scores: bool = False
    """Take the metric after a single-precision sigmoid, under which large scores tie."""

    @property
    def model(self) -> str:
        return str(self.settings["model"])

    def definition(self) -> dict[str, Any]:
        return {
            "data": self.data,
            "split": self.split,
            "settings": self.settings,
            "threads": self.threads,
            "label_noise": self.label_noise,
            "watch_surrogate": self.watch_surrogate,
            "start": self.start and self.start.id,
            **({"sigmoid_scores": True} if self.sigmoid_scores else {}),
        }

    @cached_property
    def id(self) -> str:
        return digest(self.definition())


class Result(Record):
    """One finished run, as the store keeps it."""

    run_id: str
    run: dict[str, Any]
    """The definition whose hash is the id."""
    status: Literal["ok", "failed"]
    error: str | None = None
    valid_score: float | None = None
    test_score: float | None = None
    test_metrics: dict[str, float | None] = {}  # noqa: RUF012
    history: dict[str, list[float | None]] = {}  # noqa: RUF012
    """Each measurement, epoch by epoch."""
    seconds: float = 0.0
    device: str | None = None

    @classmethod
    def failure(cls, run: Run, error: str, seconds: float = 0.0) -> "Result":
        return cls(run_id=run.id, run=run.definition(), status="failed", error=error, seconds=seconds)

    @property
    def steps(self) -> int:
        return int(sum(filter(None, self.history.get("steps", ()))))

    @property
    def step_seconds(self) -> float | None:
        return sum(filter(None, self.history["train_seconds"])) / self.steps if self.steps else None


class Part(Record):
    """One division of the rows into training, validation and test."""

    id: str
    train_rows: int


class Layout(Record):
    """All that naming a data set's runs needs, so that they can be listed without opening it."""

    fingerprint: str
    kind: Literal["table", "molecules", "images"]
    folds: list[Part]
    inner: list[Part] = []  # noqa: RUF012
    """Each fold's training rows, divided again for pre-training."""
    defaults: dict[str, Any] = {}  # noqa: RUF012
    """The training options that the data implies."""
    image_size: int | None = None
