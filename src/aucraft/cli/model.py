"""The commands that make and use one model."""

from contextlib import suppress
from json import dumps
from pathlib import Path
from typing import Literal

from aucraft import console
from aucraft.cli.options import FitFlags, ReadFlags, Switch, combine
from aucraft.config import FitOptions, ReadOptions
from aucraft.errors import InputError


def demo(*, out: Path = Path("aucraft-demo")) -> None:
    """Train a model on built-in data, to see what fit does.

    Parameters
    ----------
    out
        The folder for the model and its report.
    """
    from aucraft.data.demo import DEMO
    from aucraft.workflows.fit import read_results

    again = False
    with suppress(InputError):
        again = read_results(out).data.source == DEMO
    fit(DEMO, out=out, options=FitOptions(), overwrite=again, resume=not out.exists())


def fit(
    data: str,
    /,
    *,
    out: Path,
    options: FitFlags = None,
    config: Path | None = None,
    resume: Switch = False,
    overwrite: Switch = False,
) -> None:
    """Train a model on a table, molecules or images, and report how good it is.

    Parameters
    ----------
    data
        A table file, a folder of class folders of images, or a named data set.
    out
        The model folder to write.
    config
        A TOML file of options. Flags override it.
    resume
        Go on from the checkpoint of an interrupted run.
    overwrite
        Replace the model, or the unfinished run, at --out.
    """
    settings = combine(options, config)
    from aucraft.cli.printing import print_fit
    from aucraft.workflows import fit as workflow

    try:
        result = workflow.fit(data, settings, out, resume=resume, overwrite=overwrite)
    except KeyboardInterrupt:
        console.note("Run the same command with --resume to go on from the last checkpoint.")
        raise
    if result is not None:
        print_fit(result.results, out)


def predict(model: Path, data: str, /, *, out: Path, options: ReadFlags = None, device: str = "auto") -> None:
    """Score every row of DATA with a saved model.

    Parameters
    ----------
    model
        The folder that fit wrote.
    data
        A table file, a folder of images, or a named data set.
    out
        The file to write: .csv, .tsv, .parquet or .xlsx.
    device
        cpu, cuda, cuda:N or mps.
    """
    from aucraft.workflows import predict as workflow

    rows, failed = workflow.predict(model, data, out, options or ReadOptions(), device)
    if failed:
        console.note(f"Not scored: {failed:,} of {rows:,} rows. The error column says why.")
    print(console.plain(f"Wrote {console.counted(rows, 'row')} to {out}"))


def evaluate(
    model: Path,
    data: str,
    /,
    *,
    json: Switch = False,
    part: Literal["train", "valid", "test"] | None = None,
    options: ReadFlags = None,
    device: str = "auto",
) -> None:
    """Measure a saved model on labelled rows.

    Parameters
    ----------
    model
        The folder that fit wrote.
    data
        A table file, a folder of class folders of images, or a named data set.
    json
        Print the figures as JSON.
    part
        Use only this part of the data's split column.
    device
        cpu, cuda, cuda:N or mps.
    """
    from aucraft.cli.printing import print_figures
    from aucraft.workflows import evaluate as workflow

    figures = workflow.evaluate(model, data, options or ReadOptions(), part=part, device=device)
    if json:
        curves = {"roc_curve", "pr_curve", "thresholds"}
        print(
            dumps({"targets": {name: values.model_dump(exclude=curves) for name, values in figures.items()}})
        )
    else:
        print_figures(figures)


def datasets() -> None:
    """List the named data sets, which any command takes as DATA."""
    from aucraft.data.named import NAMED

    rows = [(name, entry.status(), entry.summary) for name, entry in NAMED.items() if entry.listed]
    console.print_table(("name", "status", "what it is"), rows)
