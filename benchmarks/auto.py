"""The default `fit` beside a 300-tree random forest and LightGBM, on real tasks.

    AUCRAFT_DATA=... python benchmarks/auto.py [--metric ap] [--seed N] [TASK ...]

Each result is kept in runs/auto, so an interrupted run goes on where it stopped, and several processes can
share the tasks. The table covers all that is stored there for the metric. The peers train on the same rows
as `fit` does, with their default settings, on Morgan counts for molecules.
"""

import argparse
import json
import os
import time
from pathlib import Path

import numpy as np
import torch
from lightgbm import LGBMClassifier
from scipy.sparse import csr_matrix
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import average_precision_score, roc_auc_score

from aucraft.config import FitOptions
from aucraft.files import write_atomically
from aucraft.workflows.fit import fit_dataset
from aucraft.workflows.prepare import prepare

TASKS = {
    "mammography": ("tables/mammography.csv.gz", {"target": "class"}),
    "thyroid": ("tables/thyroid_sick.csv.gz", {"target": "Class"}),
    "telco": ("tables/telco_churn.csv.gz", {"target": "Churn"}),
    "bank": ("tables/bank-additional-full.csv.gz", {"target": "y", "ignore": "duration"}),
    "adult": ("tables/adult_train.csv.gz", {"target": "income"}),
    "aicures": ("molecules/aicures_pseudomonas.csv", {"target": "activity"}),
    "NR-AhR": ("molecules/tox21.csv.gz", {"target": "NR-AhR"}),
    "NR-ER": ("molecules/tox21.csv.gz", {"target": "NR-ER"}),
    "SR-ARE": ("molecules/tox21.csv.gz", {"target": "SR-ARE"}),
    "SR-MMP": ("molecules/tox21.csv.gz", {"target": "SR-MMP"}),
    "ogbg-molhiv": ("molecules/hiv_ogb.csv.gz", {"target": "HIV_active", "split_column": "split"}),
}
MEASURES = {"auroc": roc_auc_score, "ap": average_precision_score}
STORE = Path("runs", "auto")


def measure(task: str, metric: str, seed: int) -> dict[str, object]:
    file, roles = TASKS[task]
    started = time.monotonic()
    dataset = prepare(Path(os.environ["AUCRAFT_DATA"], file), FitOptions(**roles, metric=metric, seed=seed))
    fitted = fit_dataset(dataset, started=started)
    seconds = time.monotonic() - started

    split, labels, threads = dataset.split, dataset.labels[:, 0], torch.get_num_threads()
    rows = split.train if "split_column" in roles else np.union1d(split.train, split.valid)
    if dataset.kind == "molecules":
        matrix, categorical = csr_matrix(dataset.features.matrix(blocks=("morgan",))), []
    else:
        matrix, categorical = dataset.features.matrix(), dataset.features.categorical
    forest = RandomForestClassifier(300, random_state=seed, n_jobs=threads).fit(matrix[rows], labels[rows])
    boosted = LGBMClassifier(random_state=seed, n_jobs=threads, verbose=-1)
    boosted.fit(matrix[rows], labels[rows], categorical_feature=categorical or "auto")
    scores = {
        "aucraft": fitted.model.ensemble.score(dataset.features, split.test)[:, 0],
        "forest": forest.predict_proba(matrix[split.test])[:, 1],
        "lightgbm": boosted.booster_.predict(matrix[split.test]),
    }
    return {
        "task": task,
        "seed": seed,
        "positives": int(labels[split.test].sum()),
        "seconds": seconds,
        "threads": threads,
        "members": [member.model_dump() for member in fitted.results.members],
        **{name: MEASURES[metric](labels[split.test], values) for name, values in scores.items()},
    }


def print_table(metric: str) -> None:
    stored = [json.loads(path.read_text()) for path in STORE.glob(f"{metric}-*.json")]
    stored.sort(key=lambda run: (list(TASKS).index(run["task"]), run["seed"]))
    leads = [run["aucraft"] - max(run["forest"], run["lightgbm"]) for run in stored]
    print("| task | seed | test positives | aucraft | forest | LightGBM | lead | seconds (threads) |")
    print("|---|---|---|---|---|---|---|---|")
    for run, lead in zip(stored, leads, strict=True):
        scores = " | ".join(f"{run[name]:.4f}" for name in ("aucraft", "forest", "lightgbm"))
        cost = f"{run['seconds']:.0f} ({run['threads']})"
        print(f"| {run['task']} | {run['seed']} | {run['positives']} | {scores} | {lead:+.4f} | {cost} |")
    print(f"\nMean lead {np.mean(leads):+.4f} (target +0.01); worst {min(leads):+.4f} (target -0.005).")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", metavar="TASK", help=", ".join(TASKS))
    parser.add_argument("--metric", choices=MEASURES, default="auroc")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    STORE.mkdir(parents=True, exist_ok=True)
    for task in arguments.tasks or TASKS:
        path = STORE / f"{arguments.metric}-{task}-{arguments.seed}.json"
        if not path.exists():
            write_atomically(path, json.dumps(measure(task, arguments.metric, arguments.seed)))
    print_table(arguments.metric)


if __name__ == "__main__":
    main()
