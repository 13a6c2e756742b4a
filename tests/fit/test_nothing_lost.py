import errno
import json
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from filelock import FileLock

from aucraft.bundle import folder as folders
from aucraft.bundle.model import load_model
from aucraft.training import loop
from tests.fit.samples import QUICK, refused, run, table


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def weights(folder):
    return (folder / "weights.safetensors").read_bytes()


@pytest.fixture
def model(churn_model, tmp_path):
    return Path(shutil.copytree(churn_model, tmp_path / "model"))


@pytest.fixture
def fit(churn_file, tmp_path):
    return ("fit", churn_file, "--target", "churn", *QUICK, "--out", tmp_path / "model")


@pytest.fixture
def interrupted(fit, monkeypatch):
    def save_and_stop(path, state, save=loop.save_state):
        save(path, state)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(loop, "save_state", save_and_stop)
        assert "--resume" in run(*fit, status=130).err


def test_a_model_is_replaced_only_when_asked_and_other_files_survive(model, fit):
    (model / "notes.txt").write_text("mine")
    before = contents(model)
    assert "--overwrite" in refused(*fit, "--seed", "1")
    assert contents(model) == before
    run(*fit, "--seed", "1", "--overwrite")
    assert weights(model) != before["weights.safetensors"]
    assert (model / "notes.txt").read_text() == "mine"
    assert list(model.parent.iterdir()) == [model]


def test_an_unusable_output_path_is_refused_before_the_data_is_read(tmp_path, monkeypatch):
    (tmp_path / "file").write_text("mine")
    start = ("fit", "no-such-data.csv", "--target", "y", "--overwrite", "--out")
    assert "not a model folder" in refused(*start, tmp_path)
    assert "not a model folder" in refused(*start, tmp_path / "file")
    assert "cannot be written" in refused(*start, tmp_path / "file" / "model")
    monkeypatch.chdir(tmp_path)
    assert "new folder inside" in refused(*start, ".")
    assert contents(tmp_path) == {"file": b"mine"}


def test_a_full_disk_harms_no_model_and_loses_no_training(model, fit, monkeypatch):
    before = contents(model)

    def full(path, content, write=folders.write_atomically):
        if path.name == "report.html":
            raise OSError(errno.ENOSPC, "No space left on device")
        write(path, content)

    with monkeypatch.context() as patch:
        patch.setattr(folders, "write_atomically", full)
        assert "No space left" in refused(*fit, "--seed", "1", "--overwrite")
    assert contents(model) == before
    monkeypatch.setattr(loop._Run, "train_epoch", None)
    run(*fit, "--seed", "1", "--overwrite", "--resume")
    assert weights(model) != before["weights.safetensors"]


def test_a_crash_between_the_two_renames_is_undone(model):
    before = contents(model)
    model.rename(model.with_name("model.aucraft-previous"))
    load_model(model)
    assert contents(model) == before


def test_after_kill_9_resume_ends_with_the_same_weights(churn_file, tmp_path):
    start = [
        "fit",
        churn_file,
        "--target",
        "churn",
        "--model",
        "mlp",
        "--width",
        "16",
        "--epochs",
        "50",
        "--out",
    ]
    process = subprocess.Popen([sys.executable, "-m", "aucraft", *start, tmp_path / "cut"])
    while process.poll() is None and not (tmp_path / "cut.checkpoint" / "network.state").exists():
        time.sleep(0.005)
    process.kill()
    assert process.wait() == -signal.SIGKILL
    assert not (tmp_path / "cut").exists()
    assert "Resuming" in run(*start, tmp_path / "cut", "--resume").err
    run(*start, tmp_path / "whole")
    assert weights(tmp_path / "cut") == weights(tmp_path / "whole")
    assert not (tmp_path / "cut.checkpoint").exists()


def test_resume_refuses_changes_by_name_and_keeps_the_checkpoint(interrupted, fit, churn_model, tmp_path):
    assert "Add --resume" in refused(*fit)
    assert "--lr was 0.01 and is now 0.5" in refused(*fit, "--resume", "--lr", "0.5")
    frame = table()
    frame.loc[17, "balance"] += 1
    frame.to_csv(tmp_path / "changed.csv", index=False)
    assert "changed.csv has changed" in refused("fit", tmp_path / "changed.csv", *fit[2:], "--resume")
    assert "Resuming" in run(*fit, "--resume", "--time-limit", "9999").err
    assert weights(tmp_path / "model") == weights(churn_model)
    assert "already finished" in run(*fit, "--resume").err


def test_two_runs_cannot_share_an_output(interrupted, fit, tmp_path):
    with FileLock(tmp_path / "model.checkpoint" / "lock"):
        assert "Another run" in refused(*fit, "--overwrite")
    assert (tmp_path / "model.checkpoint" / "network.state").exists()


def test_a_time_limit_leaves_a_model_that_says_so(fit, tmp_path):
    run(*fit, "--time-limit", "0.001")
    assert "time limit" in (tmp_path / "model" / "report.html").read_text()
    assert len(load_model(tmp_path / "model").targets) == 1


def edit(change):
    def damage(model):
        description = json.loads((model / "model.json").read_text())
        change(description, description["members"][0]["member"])
        (model / "model.json").write_text(json.dumps(description))

    return damage


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda model: (model / "weights.safetensors").unlink(), "is missing"),
        (lambda model: (model / "weights.safetensors").write_bytes(weights(model)[:-1] + b"?"), "checksum"),
        (lambda model: (model / "model.json").write_text('{"format_ver'), "damaged"),
        (lambda model: (model / "model.json").write_text("[]"), "damaged"),
        (edit(lambda whole, member: whole.update(format_version=2)), "newer"),
        (edit(lambda whole, member: whole.pop("tasks")), "damaged"),
        (edit(lambda whole, member: whole.update(weights="../elsewhere")), "unknown key"),
        (edit(lambda whole, member: member.update(network="os.system")), "damaged"),
        (edit(lambda whole, member: member.update(inputs="gine")), "damaged"),
        (edit(lambda whole, member: member["arguments"].update(width=17)), "damaged"),
        (edit(lambda whole, member: member["arguments"].update(width=10**7)), "damaged"),
        (edit(lambda whole, member: member["arguments"].update(depth=10**8)), "damaged"),
        (edit(lambda whole, member: member["arguments"].update(pretrained="../x")), "damaged"),
        (edit(lambda whole, member: whole["members"][0].update(weights=[1, 2])), "damaged"),
    ],
)
def test_a_damaged_or_newer_model_is_refused(model, churn_file, damage, message):
    damage(model)
    assert message in refused("evaluate", model, churn_file)
