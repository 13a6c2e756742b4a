"""Writes the fixtures of the current formats: `python -m tests.formats.make`. Released ones are never rewritten."""

import os
import shutil
import tempfile
from pathlib import Path
from unittest.mock import patch

import pandas as pd
import torch

import aucraft
from aucraft.bundle.model import FORMAT_VERSION
from aucraft.ensemble import recipes
from aucraft.training import loop
from tests.fit.samples import image_folders, molecules, run, table

TINY = ("--width", "4", "--epochs", "2")
CHECKPOINTED = ("--target", "churn", "--model", "mlp", "--loss", "soap", "--width", "4", "--epochs", "4")


def models():
    frame = table(200).assign(joined=pd.date_range("2020-01-01", periods=200, freq="3D")[::-1])
    frame.sample(frac=1, random_state=0).to_csv("table.csv", index=False)
    molecules()[::3].to_csv("molecules.csv", index=False)
    image_folders(Path("images"), count=24)
    run("fit", "table.csv", "--target", "churn", "--model", "mlp", *TINY, "--out", "table.mlp")
    for name in ("gine", "mpnn", "ml-mpnn", "mlp"):
        run(
            "fit", "molecules.csv", "--target", "active", "--model", name, *TINY, "--out", f"molecules.{name}"
        )
    with (
        patch("aucraft.ensemble.fitting.FOLDS", 2),
        patch.dict(recipes._BOOSTING, rounds=3, min_data_in_leaf=3),
        patch.object(recipes, "_forest", lambda rows, leaf: {"trees": 3}),
    ):
        run("fit", "table.csv", "--target", "churn", *TINY, "--out", "table.auto")
        run("fit", "molecules.csv", "--target", "active", *TINY, "--out", "molecules.auto")

    run("fit", "images", "--model", "resnet20", "--epochs", "1", "--out", "whole")
    pruned = aucraft.load("whole")
    with torch.no_grad():  # mostly zeros, so that it compresses
        for weight in pruned._fit.model.ensemble.members[0].network.parameters():
            if weight.numel() > 1000:
                weight.copy_((weight * 8).round() / 8 * (torch.rand_like(weight) < 0.1))
    pruned.save("images.resnet20")
    shutil.rmtree("whole")

    for folder in Path().glob("*.*/"):
        kind = folder.stem
        run("predict", folder, kind if kind == "images" else f"{kind}.csv", "--out", "scores.csv")
        pd.read_csv("scores.csv").filter(regex="_(score|probability|prediction)$").to_csv(
            f"{folder}.csv", index=False
        )
    Path("scores.csv").unlink()


def checkpoint():
    def stop_in_the_second_phase(path, state, save=loop.save_state):
        save(path, state)
        if len(state["epochs"]) == 4:
            raise KeyboardInterrupt

    with patch.object(loop, "save_state", stop_in_the_second_phase):
        run("fit", "table.csv", *CHECKPOINTED, "--out", "stopped", status=130)


if __name__ == "__main__":
    archive = Path(__file__).resolve().with_name(f"format-{FORMAT_VERSION}")
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        models()
        checkpoint()
        shutil.make_archive(str(archive), "xztar")
