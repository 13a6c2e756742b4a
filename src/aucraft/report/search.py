"""The report of `bench`: tables of mean and deviation beside the published figures, and charts."""

import math
from dataclasses import dataclass, field
from statistics import fmean, stdev

from aucraft.report.page import render_page
from aucraft.report.search_charts import Chart, bars, lines

_CURVES = {"surrogate_ap": "surrogate AP", "train_ap": "true AP"}


@dataclass
class Cell:
    """One loss at one value of what a stage varies, with the best of its tuned settings."""

    data: str
    model: str
    loss: str
    column: str
    metric: str
    tuned: str
    chosen: bool
    expected: int
    """The number of runs, had all finished."""
    valid: dict[str, float]
    """By the name of the seed and fold."""
    test: dict[str, float]
    auroc: float = math.nan
    ap: float = math.nan
    published: tuple[float, float | None] | None = None
    curves: dict[str, list[float]] = field(default_factory=dict)
    difference: tuple[float, float, float] | None = None
    """From the first cell of its family, with an interval."""

    @property
    def scores(self) -> dict[str, float]:
        return self.test or self.valid

    @property
    def mean(self) -> float:
        return fmean(self.scores.values()) if self.scores else math.nan

    @property
    def deviation(self) -> float | None:
        return stdev(self.scores.values()) if len(self.scores) > 1 else None

    @property
    def valid_mean(self) -> float:
        return fmean(self.valid.values()) if self.valid else math.nan

    @property
    def measure(self) -> str:
        return f"{'validation' if self.valid and not self.test else 'test'} {self.metric}"


@dataclass
class Section:
    name: str
    varied: list[str]
    tuned: list[str]
    cells: list[Cell]
    source: str = ""
    curves: bool = False

    def families(self) -> dict[str, list[Cell]]:
        """The cells that are compared with each other: the columns of one loss, or else the losses."""
        grouped: dict[str, list[Cell]] = {}
        for cell in self.cells:
            name = f"{cell.data}, {cell.model}" + (f", {cell.loss}" if self.varied else "")
            grouped.setdefault(name, []).append(cell)
        return grouped

    def table(self) -> tuple[list[str], dict[str, dict[str, Cell]]]:
        """Headings, and rows of cells by heading. As in the papers, losses always run down the side."""
        rows: dict[str, dict[str, Cell]] = {}
        for family, cells in self.families().items():
            for cell in cells:
                row, heading = (family, cell.column) if self.varied else (cell.loss, family)
                rows.setdefault(row, {})[heading] = cell
        return list(dict.fromkeys(heading for row in rows.values() for heading in row)), rows

    @property
    def measure(self) -> str:
        return " or ".join(dict.fromkeys(cell.measure for cell in self.cells))


@dataclass
class SearchReport:
    title: str
    description: str
    protocol: str
    sections: list[Section]
    step_seconds: dict[str, dict[str, float]]
    """By data set and model, then by loss."""
    runs: int
    seconds: float
    failures: dict[str, str]


def spread(mean: float, deviation: float | None, digits: int = 3) -> str:
    if math.isnan(mean):
        return "failed"
    return f"{mean:.{digits}f}" + ("" if deviation is None else f" ({deviation:.{digits}f})")


def render_search(report: SearchReport) -> str:
    timings = [
        bars(name, {loss: 1000 * seconds for loss, seconds in times.items()}, "milliseconds a step")
        for name, times in report.step_seconds.items()
    ]
    charts = {section.name: _charts(section) for section in report.sections}
    return render_page("search.html", report=report, charts=charts, timings=timings, spread=spread)


def _charts(section: Section) -> list[Chart]:
    charts = []
    for family, members in section.families().items():
        cells = {cell.column or cell.loss: cell for cell in members if cell.scores}
        if not cells:
            continue
        metric = members[0].metric
        if not section.varied and len(cells) > 1 and (level := fmean(c.mean for c in cells.values())):
            gains = {name: 100 * (cell.mean / level - 1) for name, cell in cells.items()}
            errors = [100 * (cell.deviation or 0) / level for cell in cells.values()]
            charts.append(
                bars(f"Relative {metric}: {family}", gains, "% from the mean of the losses", errors)
            )
        if section.curves:
            # The values of different losses have no common scale.
            shown = {"train_loss": "training loss"} if section.varied else {}
            for key, axis in (shown | {"valid_score": f"validation {metric}"}).items():
                series = {name: cell.curves[key] for name, cell in cells.items()}
                charts.append(lines(f"Convergence: {family}", series, axis))
        for name, cell in cells.items():
            if "surrogate_ap" in cell.curves:
                series = {title: cell.curves[key] for key, title in _CURVES.items()}
                charts.append(
                    lines(f"Surrogate against true AP: {family}, {name}", series, "on training rows")
                )
    return charts
