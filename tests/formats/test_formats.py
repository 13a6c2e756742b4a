"""What a released aucraft stored must open whole in this one."""

import json
import tarfile
from pathlib import Path

import pandas as pd
import pytest

import aucraft
from aucraft.bundle.model import FORMAT_VERSION
from tests.fit.samples import run

MODELS = [
    "table.mlp", "table.auto", "images.resnet20",
    "molecules.gine", "molecules.mpnn", "molecules.ml-mpnn", "molecules.mlp", "molecules.auto",
]  # fmt: skip


@pytest.fixture(scope="module", params=range(1, FORMAT_VERSION + 1))
def stored(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("format")
    with tarfile.open(Path(__file__).with_name(f"format-{request.param}.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.mark.parametrize("name", MODELS)
def test_a_stored_model_gives_the_scores_that_it_gave(stored, name, tmp_path):
    kind = name.partition(".")[0]
    run(
        "predict",
        stored / name,
        stored / (kind if kind == "images" else f"{kind}.csv"),
        "--out",
        tmp_path / "now.csv",
    )
    then = pd.read_csv(stored / f"{name}.csv")
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "now.csv")[then.columns], then, atol=1e-4)
    results = json.loads((stored / name / "metrics.json").read_text())
    assert aucraft.load(stored / name).results_["valid_score"] == results["valid_score"]


def test_a_stored_checkpoint_resumes_with_its_finished_epochs(stored, tmp_path):
    settings = json.loads((stored / "stopped.checkpoint" / "run.json").read_text())["settings"]
    lines = [f"{key} = {json.dumps(value)}" for key, value in settings.items() if value is not None]
    (tmp_path / "run.toml").write_text("\n".join(lines))
    ran = run(
        "fit",
        stored / "table.csv",
        "--config",
        tmp_path / "run.toml",
        "--out",
        stored / "stopped",
        "--resume",
    )
    history = json.loads((stored / "stopped" / "metrics.json").read_text())["history"]
    assert "Resuming" in ran.err
    assert [entry["loss"] for entry in history] == ["ce", "ce", "soap", "soap"]
