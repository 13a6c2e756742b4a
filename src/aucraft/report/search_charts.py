"""The charts of `bench` and `compare`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from aucraft.report.page import COLOURS, INK, MUTED, inline_svg, new_axes, styled

_PALETTE = (*COLOURS, INK, "#9aa3af")


@dataclass
class Chart:
    title: str
    svg: Markup
    legend: dict[str, str] = field(default_factory=dict)


def _rows(names: Sequence[str], axis: str) -> tuple[Figure, Axes]:
    figure, axes = new_axes(height=0.8 + 0.28 * len(names))
    axes.set_yticks(range(len(names)), names)
    axes.set(xlabel=axis, ylim=(len(names) - 0.4, -0.6))
    axes.xaxis.set_major_locator(MaxNLocator(5))
    axes.grid(False, axis="y")
    return figure, axes


@styled()
def bars(title: str, values: Mapping[str, float], axis: str, errors: Sequence[float] | None = None) -> Chart:
    figure, axes = _rows(list(values), axis)
    whiskers = {"ecolor": INK, "elinewidth": 1}
    axes.barh(
        range(len(values)), list(values.values()), 0.6, xerr=errors, color=COLOURS[0], error_kw=whiskers
    )
    axes.axvline(0, color=MUTED, linewidth=0.8)
    return Chart(title, inline_svg(figure, title))


@styled()
def intervals(
    title: str, values: Mapping[str, tuple[float, float, float]], axis: str, zero: bool = False
) -> Chart:
    """A dot and a line for each (mean, low, high). With `zero`, those that include zero are grey."""
    figure, axes = _rows(list(values), axis)
    for row, (mean, low, high) in enumerate(values.values()):
        colour = MUTED if zero and low <= 0 <= high else COLOURS[0]
        axes.plot([low, high], [row, row], color=colour, linewidth=2)
        axes.plot(mean, row, "o", color=colour)
    if zero:
        axes.axvline(0, color=INK, linewidth=0.8)
    return Chart(title, inline_svg(figure, title))


@styled()
def lines(title: str, series: Mapping[str, Sequence[float]], axis: str) -> Chart:
    figure, axes = new_axes(height=3)
    legend = {name: _PALETTE[index % len(_PALETTE)] for index, name in enumerate(series)}
    for name, values in series.items():
        axes.plot(
            range(1, len(values) + 1), values, color=legend[name], marker="o" if len(values) < 4 else ""
        )
    axes.set(xlabel="epoch", ylabel=axis)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    return Chart(title, inline_svg(figure, f"{title}: {axis}"), legend)
