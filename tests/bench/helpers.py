"""A tiny recipe, and ways to run it without the cost of starting workers."""

import csv
import pickle

from aucraft.bench import recipe as recipes
from aucraft.bench.forecast import wanted_data
from aucraft.bench.runner import Runner
from aucraft.bench.runs import Result
from aucraft.bench.search import Search, Selection
from aucraft.bench.store import Store
from aucraft.bench.work import execute

TINY = """
title = "Tiny"
folds = 2

[settings]
pretrain = true
width = 8
epochs = 2
batch_size = 128

[pretraining]
epochs = 2
batch_size = 128

[[data]]
name = "demo"

[[stages]]
name = "rate"
losses = ["psq", "csq"]
vary = { positive_rate = [0, 0.5] }

[[stages]]
name = "losses"
losses = ["ce", "psq", "pl"]
inherit = { psq = ["pl"] }
tune = { margin = [0.5, 1] }
"""
TINY_RUNS = 2 + 8 + 6  # psq at margin 1 is a run of the first stage


class InlineExecutor:
    """Runs each task in this process when it is collected."""

    def __init__(self):
        self.shared, self.tasks, self.jobs = {}, [], []

    def capacity(self):
        return 2

    def share(self, key, data):
        assert key not in self.shared
        self.shared[key] = pickle.loads(pickle.dumps(data))

    def forget(self, key):
        del self.shared[key]

    def submit(self, task):
        self.tasks.append(task)

    def collect(self):
        task = self.tasks.pop()  # the last first, since results may come in any order
        self.jobs.append(task.argument)
        return [(task, task.function(self.shared[task.key], task.argument))]

    def close(self):
        pass


def pretend(valid=lambda settings: 0.5, test=lambda settings: 0.5):
    """Stands in for training, with scores that are functions of the settings. None is a failure."""

    def work(workload, job):
        run = job.run
        if valid(run.settings) is None:
            return Result.failure(run, "as arranged"), None
        history = {name: [1.0] for name in ("steps", "train_seconds", "train_loss", "valid_score")}
        scores = {"valid_score": valid(run.settings), "test_score": test(run.settings)}
        result = Result(
            run_id=run.id, run=run.definition(), status="ok", history=history, seconds=1, **scores
        )
        return result, b"\x02\0\0\0\0\0\0\0{}" if job.keep_weights else None  # safetensors with no tensor

    return work


def load(folder, text=TINY):
    folder.mkdir(exist_ok=True)
    (folder / "recipe.toml").write_text(text, encoding="utf-8")
    return recipes.load(folder / "recipe.toml")


def search(folder, text=TINY, *, executor=None, work=execute, retry_failed=False, **selected):
    """Run a recipe into folder/out. Returns the report, and the runner."""
    recipe, selection = load(folder, text), Selection(**selected)
    with Store(folder / "out") as store:
        runner = Runner(store, executor or InlineExecutor(), "cpu", retry_failed, work=work)
        return Search(recipe, store).run(runner, selection, wanted_data(recipe, selection)), runner


def rows(out):
    with (out / "results.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def timeless(out):
    return [{name: cell for name, cell in row.items() if "seconds" not in name} for row in rows(out)]
