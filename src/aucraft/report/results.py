"""All that metrics.json holds and the fit report shows."""

import math
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from aucraft.config import MetricName, Record


def _none_if_undefined(value: Any) -> Any:
    return None if value is None or not math.isfinite(float(value)) else float(value)


def _none_if_open(ends: Any) -> Any:
    return None if ends is None or any(_none_if_undefined(end) is None for end in ends) else ends


# NaN is taken, and kept as None, which JSON writes as null.
Number = Annotated[float | None, BeforeValidator(_none_if_undefined)]
Ends = Annotated[tuple[float, float] | None, BeforeValidator(_none_if_open)]


class Curve(Record):
    """A curve thinned to the points that a plot needs."""

    x: tuple[float, ...] = ()
    y: tuple[float, ...] = ()


class ThresholdRow(Record):
    """What comes of flagging the rows that score above a threshold."""

    rule: str
    """How the threshold was picked, in words."""
    chosen: bool = False
    """Whether `predict` uses it."""
    threshold: float
    probability: float
    """The calibrated probability at the threshold."""
    flagged: int
    found: int
    """The positives among the flagged rows."""
    precision: Number
    recall: Number
    false_positive_rate: Number


class TargetFigures(Record):
    """One target's figures. Intervals are at 95%; what an absent class leaves undefined is None."""

    positive: str
    """The label that counts as positive."""
    rows: int
    """Rows with a label."""
    positives: int
    auroc: Number = None
    auroc_interval: Ends = None
    average_precision: Number = None
    average_precision_interval: Ends = None
    pr_auc_trapezoid: Number = None
    partial_auroc: Number = None
    """Standardised, up to `max_fpr`."""
    max_fpr: float = 0.3
    brier: Number = None
    calibrated: bool = True
    """False if validation lacked a class, so that the probabilities and the threshold are guesses."""
    threshold: Number = None
    precision: Number = None
    """At the threshold."""
    recall: Number = None
    """At the threshold."""
    roc_curve: Curve = Curve()
    """x is the false-positive rate, y the recall."""
    pr_curve: Curve = Curve()
    """x is the recall, y the precision."""
    thresholds: tuple[ThresholdRow, ...] = ()

    @property
    def positive_rate(self) -> float | None:
        """What a random ranking gets for average precision."""
        return self.positives / self.rows if self.rows else None


class MacroFigures(Record):
    """Plain means over the targets that have both classes."""

    targets: int
    """How many targets the means cover."""
    auroc: Number = None
    average_precision: Number = None
    pr_auc_trapezoid: Number = None
    partial_auroc: Number = None
    brier: Number = None
    positive_rate: Number = None


class Epoch(Record):
    """One epoch of one network."""

    member: str = ""
    epoch: int
    loss: str
    """The name of the loss in this epoch."""
    steps: int
    train_seconds: float
    """Batching included, validation not."""
    lr: Number = None
    train_loss: Number = None
    valid_score: Number = None
    kept: bool = False
    """Whether the saved weights are this epoch's."""


class Member(Record):
    """One part of a blend. The scores are of the chosen metric."""

    name: str
    weight: float
    valid_score: Number = None
    """Of this member alone."""
    test_score: Number = None
    """Of this member alone."""
    valid_score_without: Number = None
    """Of the blend with this member left out."""
    seconds: Number = None


class Part(Record):
    """One part of the split."""

    rows: int
    positives: int
    """With several targets: the positive labels of all of them together."""


class SetAside(Record):
    """A row that took no part."""

    row: int
    """Its number, as messages give it."""
    reason: str


class DataSummary(Record):
    """What was done to the data."""

    source: str
    """The name of the file or data set."""
    kind: str
    rows: int
    split: str
    """The method, such as scaffold."""
    parts: dict[str, Part]
    """By name: train, valid and test."""
    validation: str = ""
    """How the validation was done, as a sentence."""
    columns: dict[str, str] = {}  # noqa: RUF012
    """The columns used, each with its type."""
    left_out: dict[str, str] = {}  # noqa: RUF012
    """The columns left out, each with the reason."""
    set_aside: tuple[SetAside, ...] = ()
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


class FitResults(Record):
    """The contents of metrics.json."""

    format_version: Literal[1] = 1
    metric: MetricName
    """What training maximised and selected on."""
    figures_from: Literal["test", "valid"]
    """The rows behind `targets` and `macro`. Validation rows took part in choices, so they flatter."""
    targets: dict[str, TargetFigures]
    macro: MacroFigures
    valid_score: Number = None
    history: tuple[Epoch, ...] = ()
    members: tuple[Member, ...] = ()
    data: DataSummary
    settings: dict[str, Any] = {}  # noqa: RUF012
