"""The charts of the fit report. Legends are HTML, so that long names wrap."""

from collections.abc import Mapping, Sequence
from itertools import cycle, groupby
from typing import Any, cast

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from aucraft.report.page import COLOURS, MUTED, inline_svg, new_axes
from aucraft.report.results import Curve, Epoch, TargetFigures

BLUE, ORANGE = COLOURS[:2]
_ROC = ("Negatives flagged (false-positive rate)", "Positives found (recall)")
_PR = ("Positives found (recall)", "Flagged rows that are positive (precision)")


def _rates(names: tuple[str, str]) -> tuple[Figure, Axes]:
    """Axes from 0% to 100% both ways."""
    figure, axes = new_axes(4.6, 3.7, fit_labels=False)
    axes.set(xlabel=names[0], ylabel=names[1], xlim=(-0.01, 1.01), ylim=(-0.01, 1.02))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(np.linspace(0, 1, 5))
        axis.set_major_formatter(PercentFormatter(1, decimals=0))
    return figure, axes


def _dot(axes: Axes, x: float | None, y: float | None, colour: str) -> None:
    if x is not None and y is not None:
        axes.plot(x, y, "o", color=colour, markersize=8, markeredgecolor="white", clip_on=False, zorder=5)


def _chance(axes: Axes, start: float, end: float) -> None:
    axes.plot([0, 1], [start, end], color=MUTED, linewidth=1, dashes=(4, 3))


def curves(targets: Mapping[str, TargetFigures]) -> dict[str, tuple[Markup, Markup]]:
    """Each target's ROC and precision-recall curves, with the chosen threshold marked."""
    (roc, roc_axes), (pr, pr_axes) = _rates(_ROC), _rates(_PR)  # shared: making axes is half of the cost
    drawn = {}
    for name, target in targets.items():
        for axes, curve, step in ((roc_axes, target.roc_curve, None), (pr_axes, target.pr_curve, "pre")):
            for artist in (*axes.lines, *axes.collections):
                artist.remove()
            axes.fill_between(curve.x, curve.y, step=cast(Any, step), color=BLUE, alpha=0.08, linewidth=0)
            axes.plot(curve.x, curve.y, drawstyle="steps-pre" if step else "default", color=BLUE, linewidth=2)
        _chance(roc_axes, 0, 1)
        _chance(pr_axes, target.positives / target.rows, target.positives / target.rows)
        flagged = next((row.false_positive_rate for row in target.thresholds if row.chosen), None)
        _dot(roc_axes, flagged, target.recall, ORANGE)
        _dot(pr_axes, target.recall, target.precision, ORANGE)
        drawn[name] = inline_svg(roc, "ROC curve"), inline_svg(pr, "Precision-recall curve")
    return drawn


def _spread(axes: Axes, grid: np.ndarray, heights: np.ndarray) -> None:
    for share, alpha in ((0.1, 0.12), (0.25, 0.18)):
        low, high = np.quantile(heights, [share, 1 - share], axis=0)
        axes.fill_between(grid, low, high, color=BLUE, alpha=alpha, linewidth=0)
    axes.plot(grid, np.median(heights, axis=0), color=BLUE, linewidth=2)


def _next_step(curve: Curve, grid: np.ndarray) -> np.ndarray:
    return np.take(curve.y, np.searchsorted(curve.x, grid), mode="clip")


def pooled_curves(targets: Sequence[TargetFigures]) -> tuple[Markup, Markup]:
    """The median curve of many targets, inside the middle half and the middle 80% of them."""
    grid = np.linspace(0, 1, 101)
    roc, axes = _rates(_ROC)
    _chance(axes, 0, 1)
    _spread(axes, grid, np.array([np.interp(grid, each.roc_curve.x, each.roc_curve.y) for each in targets]))
    chance = float(np.median([each.positives / each.rows for each in targets]))
    pr, axes = _rates(_PR)
    _chance(axes, chance, chance)
    _spread(axes, grid, np.array([_next_step(each.pr_curve, grid) for each in targets]))
    return inline_svg(roc, "ROC curves of all targets"), inline_svg(
        pr, "Precision-recall curves of all targets"
    )


def learning_curve(members: Sequence[Sequence[Epoch]], field: str, label: str) -> Markup | None:
    """`field` by epoch, a colour for each network. None if no epoch has a value."""
    if all(getattr(epoch, field) is None for epochs in members for epoch in epochs):
        return None
    figure, axes = new_axes(4.6, 3.0, fit_labels=False)
    for epochs, colour in zip(members, cycle(COLOURS)):
        # Two losses are on two scales, so the line breaks where the warm-up ends.
        stages = [list(stage) for _, stage in groupby(epochs, key=lambda epoch: epoch.loss)]
        for index, stage in enumerate(stages):
            if index and field == "valid_score":
                stage = [stages[index - 1][-1], *stage]
            axes.plot(
                [epoch.epoch for epoch in stage],
                np.array([getattr(epoch, field) for epoch in stage], dtype=float),
                color=colour,
                linewidth=1.8 if len(members) <= 3 else 1.2,
                linestyle="-" if index == len(stages) - 1 else ":",
                marker="." if len(stage) == 1 else "",
            )
        for epoch in epochs:
            if epoch.kept:
                _dot(axes, epoch.epoch, getattr(epoch, field), colour)
    axes.set(xlabel="Epoch", ylabel=label)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter("{x:.4g}")
    return inline_svg(figure, f"{label} by epoch")
