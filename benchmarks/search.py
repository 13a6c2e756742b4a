"""How a search scales with workers, and what it costs beside the runs themselves."""

import tempfile
import time
from contextlib import closing
from pathlib import Path

from aucraft.bench.executors import LocalExecutor
from aucraft.bench.forecast import wanted_data
from aucraft.bench.recipe import load
from aucraft.bench.runner import Runner
from aucraft.bench.runs import Result
from aucraft.bench.search import Search, Selection, in_order, open_supply
from aucraft.bench.stages import Walk
from aucraft.bench.store import Store
from aucraft.bench.work import Job, execute

STORED, NEW, TRAINED = 10_000, 500, 16


def recipe(folder, runs, epochs, first_seed=0):
    path = folder / "recipe.toml"
    path.write_text(f"""
        folds = "given"
        seeds = {list(range(first_seed, first_seed + runs // 2))}
        settings = {{ epochs = {epochs}, width = 64 }}
        data = [{{ name = "demo" }}]
        stages = [{{ name = "losses", losses = ["psh", "csh"] }}]
    """)
    return load(path)


def no_training(workload, job):
    """A result of the usual size, at once."""
    history = {name: [0.123456789] * 50 for name in ("steps", "train_seconds", "train_loss", "valid_score")}
    scores = {"valid_score": 0.5, "test_score": 0.5}
    return Result(run_id=job.run.id, run=job.run.definition(), status="ok", history=history, **scores), None


def timed(recipe, out, executor, work=execute):
    """The seconds that a whole search takes, from opening the data to writing the report."""
    started = time.perf_counter()
    with Store(out) as store:
        runner = Runner(store, executor, "cpu", work=work)
        report = Search(recipe, store).run(runner, Selection(), wanted_data(recipe, Selection()))
    assert not report.failures
    return time.perf_counter() - started


def fill(recipe, out):
    walk = Walk(recipe, recipe.data[0], open_supply(recipe, recipe.data[0]).layout)
    with Store(out):
        for run in in_order(next(walk.through(lambda studies: {}))):
            (out / "runs" / f"{run.id}.json").write_text(no_training(None, Job(run))[0].model_dump_json())


def main():
    with tempfile.TemporaryDirectory() as name:
        folder, seconds = Path(name), {}
        for workers in (1, 2):
            with closing(LocalExecutor(workers)) as executor:
                start = timed(recipe(folder, 2, 1), folder / f"start-{workers}", executor)
                seconds[workers] = timed(recipe(folder, TRAINED, 25), folder / f"runs-{workers}", executor)
                if workers == 2:
                    many, out = recipe(folder, STORED, 50), folder / "many"
                    fill(many, out)
                    resumed = timed(many, out, executor, no_training)
                    added = timed(recipe(folder, NEW, 50, STORED), out, executor, no_training)
    print("| figure | measured | target |\n|---|---|---|")
    print(f"| two workers over one, {TRAINED} runs, start-up apart | {seconds[1] / seconds[2]:.2f}x | 1.7x |")
    print(f"| start-up of two workers, once a search | {start:.1f} s | |")
    print(f"| overhead per new run, {STORED:,} results stored | {1000 * added / NEW:.1f} ms | 50 ms |")
    print(f"| resuming {STORED:,} finished runs, per run | {1000 * resumed / STORED:.1f} ms | 50 ms |")


if __name__ == "__main__":
    main()
