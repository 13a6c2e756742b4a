"""Results of made-up fits, for the report to show."""

import numpy as np

from aucraft.calibration import Calibration
from aucraft.report.results import DataSummary, Epoch, FitResults, Member, TargetFigures
from aucraft.workflows.figures import macro_figures, target_figures
from tests.metrics.cases import binormal


def target(rows=800, rate=0.1, shift=1.7, seed=0, positive="1") -> TargetFigures:
    calibration = Calibration.fit(*binormal(rows, rate, seed + 1, shift))
    return target_figures(*binormal(rows, rate, seed, shift), calibration, positive=positive)


def history(member="gine", epochs=20, seed=0):
    rng = np.random.default_rng(seed)
    scores = 0.88 - 0.2 * np.exp(-np.arange(epochs) / 4) + rng.normal(0, 0.005, epochs)
    return [
        Epoch(
            member=member,
            epoch=index + 1,
            loss="ce" if index < 4 else "csh",
            steps=100,
            train_seconds=1.5,
            lr=1e-3,
            train_loss=(0.9 if index < 4 else 0.4) / (1.3 + 0.1 * seed + index) ** 0.5,
            valid_score=score,
            kept=index == scores.argmax(),
        )
        for index, score in enumerate(scores)
    ]


def members():
    rows = [("forest", 0.2, 0.86, 0.88), ("boosted", 0.5, 0.88, 0.872), ("gine", 0.3, 0.85, 0.881)]
    return [
        Member(name=name, weight=weight, valid_score=alone, test_score=alone - 0.01, valid_score_without=rest)
        for name, weight, alone, rest in rows
    ]


def results(targets=None, data=(), **changes) -> FitResults:
    targets = targets or {"NR-AhR": target()}
    summary = {
        "source": "assay.csv",
        "kind": "molecules",
        "rows": 8003,
        "split": "scaffold",
        "parts": {
            "train": {"rows": 6400, "positives": 610},
            "valid": {"rows": 800, "positives": 80},
            "test": {"rows": 800, "positives": 80},
        },
        "validation": "The validation rows chose the epoch and the threshold.",
        "columns": {"smiles": "molecule"},
        "left_out": {"mol_id": "an identifier"},
        "set_aside": [{"row": row, "reason": "the SMILES is empty"} for row in (17, 902, 4411)],
        "notes": ["The column smiles was found by its name."],
    }
    fields = {
        "metric": "auroc",
        "figures_from": "test",
        "targets": targets,
        "macro": macro_figures(targets),
        "valid_score": 0.885,
        "history": history(),
        "data": DataSummary(**summary | dict(data)),
        "settings": {"model": "gine", "loss": "csh", "lr": None, "target": list(targets), "augment": True},
    }
    return FitResults(**fields | changes)
