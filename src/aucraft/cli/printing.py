"""Figures on standard output."""

from pathlib import Path

from aucraft import console
from aucraft.bundle.model import REPORT
from aucraft.report.results import FitResults, TargetFigures
from aucraft.workflows.figures import macro_figures


def _number(value: float | None, interval: tuple[float, float] | None = None) -> str:
    if value is None:
        return "undefined"
    return f"{value:.3f} ({interval[0]:.3f}-{interval[1]:.3f})" if interval else f"{value:.3f}"


def print_figures(targets: dict[str, TargetFigures], partial: bool = False) -> None:
    rows = [
        [
            name,
            f"{figures.positives:,} of {figures.rows:,}",
            _number(figures.auroc, figures.auroc_interval),
            _number(figures.average_precision, figures.average_precision_interval),
            _number(figures.positive_rate),
            _number(figures.partial_auroc),
        ]
        for name, figures in targets.items()
    ]
    if len(targets) > 1:
        macro = macro_figures(targets)
        means = (macro.auroc, macro.average_precision, macro.positive_rate, macro.partial_auroc)
        rows.append([f"macro mean of {macro.targets}", "", *map(_number, means)])
    header = ["target", "positives", "AUROC (95%)", "AP (95%)", "chance AP", "partial AUROC"]
    shown = slice(None if partial else -1)
    console.print_table(header[shown], [row[shown] for row in rows])


def print_fit(results: FitResults, out: Path) -> None:
    if results.figures_from == "test":
        print("On test rows, used neither for training nor for selection:")
    else:
        print("On validation rows, which took part in selection, so these figures are optimistic:")
    print_figures(results.targets, partial=results.metric == "pauc")
    print(console.plain(f"Model:  {out}\nReport: {out / REPORT}"))
