"""The commands that make many runs."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter, validators
from pydantic import Field

from aucraft import console
from aucraft.cli.options import Switch, combine
from aucraft.config import FitOptions, LossName
from aucraft.errors import InputError

if TYPE_CHECKING:
    from aucraft.bench.runner import Runner


class _CompareOptions(FitOptions):
    loss: tuple[LossName, ...] = ()  # type: ignore[assignment]
    """A loss to compare with the baselines. Repeat it for several. Default: three that suit the metric."""
    time_limit: Annotated[float, Field(gt=0)] | None = None
    """Share about this many seconds among the runs."""


_Flags = Annotated[_CompareOptions | None, Parameter(name="*", negative_iterable=(), negative_none=())]
_Count = Annotated[int | None, Parameter(validator=validators.Number(gte=1), negative=())]
_Names = Annotated[tuple[str, ...], Parameter(negative=(), show_default=False)]


@contextmanager
def _running(
    out: Path, workers: int | None, scheduler: str | None, threads: int, device: str, retry_failed: bool
) -> "Iterator[Runner]":
    from aucraft.bench.runner import Runner, start_executor
    from aucraft.bench.store import Store

    try:
        with closing(start_executor(workers, scheduler, threads, device)) as executor, Store(out) as store:
            yield Runner(store, executor, device, retry_failed)
    except KeyboardInterrupt:
        console.note("Finished runs are kept. The same command goes on from here.")
        raise


def compare(
    data: str,
    /,
    *,
    out: Path,
    options: _Flags = None,
    config: Path | None = None,
    folds: Annotated[int, Parameter(validator=validators.Number(gte=2))] = 5,
    trials: Annotated[int | None, Parameter(validator=validators.Number(gte=1, lte=5), negative=())] = None,
    workers: _Count = None,
    threads: Annotated[int, Parameter(validator=validators.Number(gte=1))] = 1,
    scheduler: str | None = None,
    retry_failed: Switch = False,
    resume: Switch = False,
) -> None:
    """Find out which loss works best on your data, beside cross-entropy, a random forest and LightGBM.

    Parameters
    ----------
    data
        A table file, a folder of class folders of images, or a named data set.
    out
        The folder for results.csv, report.html and best.toml.
    config
        A TOML file of options. Flags override it.
    folds
        Folds of the cross-validation. More folds can tell smaller differences apart.
    trials
        Settings that each method tries, from 1 to 5. Default: 2, or 1 if --lr is given.
    workers
        Worker processes. Default: one a GPU, or else as many as fill the cores.
    threads
        Threads of each run.
    scheduler
        Run on the Dask scheduler at this address.
    retry_failed
        Try again the runs that --out holds as failed.
    resume
        Changes nothing: compare always goes on from the runs that --out holds.
    """
    flags = options and FitOptions.parse(options.model_dump(exclude_unset=True, exclude={"loss"}))
    settings = combine(flags, config)
    from aucraft.bench import compare as workflow
    from aucraft.bench.printing import print_comparison
    from aucraft.workflows.prepare import prepare

    dataset = prepare(data, settings)
    with _running(out, workers, scheduler, threads, settings.device, retry_failed) as runner:
        losses = options.loss if options else ()
        print_comparison(workflow.compare(dataset, settings, runner, losses, folds, trials, threads), out)


def bench(
    recipe: str | None = None,
    /,
    *,
    out: Path | None = None,
    data: _Names = (),
    model: _Names = (),
    loss: _Names = (),
    stage: _Names = (),
    seed: Annotated[tuple[int, ...], Parameter(negative=(), show_default=False)] = (),
    workers: _Count = None,
    threads: _Count = None,
    scheduler: str | None = None,
    device: str = "auto",
    dry_run: Switch = False,
    report_only: Switch = False,
    retry_failed: Switch = False,
    show: Switch = False,
    list_: Switch = False,
) -> None:
    """Run a recipe: a staged search over data sets, models, losses and settings.

    Parameters
    ----------
    recipe
        A TOML file, or the name of a built-in recipe.
    out
        The folder for the runs, results.csv and report.html. A search goes on from the runs that it holds.
    data
        Run only this data set of the recipe. Repeat it for several, as with --model, --loss and --stage.
    model
        Run only this model.
    loss
        Run only this loss.
    stage
        Run only this stage.
    seed
        Use this seed instead of the recipe's. Repeat it for several.
    workers
        Worker processes. Default: one a GPU, or else as many as fill the cores.
    threads
        Threads of each run. Default: the recipe's, or 1.
    scheduler
        Run on the Dask scheduler at this address.
    device
        cpu, cuda, cuda:N or mps.
    dry_run
        Count the runs and estimate their time.
    report_only
        Write results.csv and report.html from the runs that --out holds.
    retry_failed
        Try again the runs that --out holds as failed.
    show
        Print the recipe, to start your own from.
    list_
        List the built-in recipes.
    """
    from aucraft.bench import printing
    from aucraft.bench import recipe as recipes

    if list_:
        return printing.print_recipes()
    if recipe is None:
        raise InputError("Name a recipe: a TOML file, or one of those that `aucraft bench --list` shows.")
    loaded = recipes.with_seeds(recipes.load(recipe), seed)
    if show:
        return print(console.plain(recipes.locate(recipe).read_text(encoding="utf-8-sig")), end="")
    loaded = loaded.model_copy(update={"threads": threads or loaded.threads})
    recipes.check_selection(loaded, data=data, model=model, loss=loss, stage=stage)
    if out is None and not dry_run:
        raise InputError("Give --out a folder for the results.")

    from aucraft.bench.forecast import forecast, wanted_data
    from aucraft.bench.runner import default_workers
    from aucraft.bench.search import Search, Selection
    from aucraft.bench.store import Store

    selection = Selection(data, model, loss, stage)
    if dry_run or out is None:
        lines = forecast(loaded, selection, Store(out) if out else None)
        return printing.print_forecast(lines, workers or default_workers(loaded.threads, device))
    if report_only:
        with Store(out) as store:
            return printing.print_search(Search(loaded, store).replay().write(), out)
    wanted = wanted_data(loaded, selection)
    with _running(out, workers, scheduler, loaded.threads, device, retry_failed) as runner:
        printing.print_search(Search(loaded, runner.store).run(runner, selection, wanted), out)
    return None
