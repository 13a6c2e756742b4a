"""What `compare` and `bench` print on standard output."""

from pathlib import Path
from typing import TYPE_CHECKING

from aucraft import console
from aucraft.bench.recipe import built_in
from aucraft.config import read_toml
from aucraft.errors import InputError

if TYPE_CHECKING:
    from aucraft.bench.forecast import Line
    from aucraft.report.search import SearchReport
    from aucraft.report.search_compare import Comparison


def print_recipes() -> None:
    rows = [(name, read_toml(path)["description"]) for name, path in built_in().items()]
    console.print_table(("recipe", "what it runs"), rows)


def _time(seconds: float) -> str:
    for unit, length in (("days", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{seconds:.0f} s"


def print_forecast(lines: "list[Line]", workers: int) -> None:
    rows = [(line.data, line.stage, line.runs, line.stored, _time(line.seconds / workers)) for line in lines]
    console.print_table(("data", "stage", "runs", "stored", "time"), rows)
    runs, stored = sum(line.runs for line in lines), sum(line.stored for line in lines)
    print(
        f"\n{runs} runs, of which {runs - stored} are still to do. Estimated time: about "
        f"{_time(sum(line.seconds for line in lines) / workers)} on {workers} worker{'s' * (workers > 1)}."
    )
    console.note("The estimate is a rough one for CPU cores, until --out holds runs to measure it by.")


def print_search(report: "SearchReport", out: Path) -> None:
    from aucraft.report.search import spread

    if len(report.failures) == report.runs:
        raise InputError(
            f"Every run failed, as {out / 'results.csv'} shows. The first: {_first(report.failures)}"
        )
    for section in report.sections:
        rows = [
            (
                *(cell.data, cell.model, cell.loss),
                cell.column + " *" * (cell.chosen and bool(section.varied)),
                cell.tuned,
                spread(cell.valid_mean, None),
                spread(cell.mean, cell.deviation),
                spread(*cell.published) if cell.published else "",
                " ".join(f"{score:.3f}" for score in cell.scores.values()),
            )
            for cell in section.cells
        ]
        header = ["data", "model", "loss", " ".join(section.varied), "tuned", "validation"]
        header += [section.measure, "published", "each run"]
        used = [index for index in range(len(header)) if any(row[index] for row in rows)]
        print(console.plain(f"Stage {section.name}"))
        console.print_table(
            [header[index] for index in used], [[row[index] for index in used] for row in rows]
        )
        print()
    print(
        f"{report.runs} runs, {len(report.failures)} failed. A * marks the choice, made on validation scores."
    )
    print(console.plain(f"Results: {out / 'results.csv'}\nReport:  {out / 'report.html'}"))


def _first(failures: dict[str, str]) -> str:
    return next(iter(failures.values()))


def print_comparison(comparison: "Comparison", out: Path) -> None:
    rows = [
        (
            rank,
            each.title,
            "{:.3f} ({:.3f} to {:.3f})".format(*each.score),
            "{:+z.3f} ({:+z.3f} to {:+z.3f})".format(*each.difference) if each.difference else "",
            each.verdict,
        )
        for rank, each in enumerate(comparison.standings, 1)
    ]
    console.print_table(("", "method", f"{comparison.metric} (95%)", "against cross-entropy (95%)", ""), rows)
    print(f"\n{comparison.headline}. {comparison.advice}")
    for warning in comparison.warnings:
        print(console.plain(f"Warning: {warning}"))
    print(console.plain(f"\nSettings for fit --config: {out / 'best.toml'}\nReport: {out / 'report.html'}"))
