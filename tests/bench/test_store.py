import errno
import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import safetensors.numpy

from aucraft.bench.runs import Result, Run
from aucraft.bench.store import Store
from aucraft.errors import InputError

FORMAT_1 = Path(__file__).parent / "format-1"
RUN = Run("data", "split", {"model": "mlp", "seed": 0})


def test_format_1_stays_readable_and_its_ids_hold(tmp_path):
    with Store(shutil.copytree(FORMAT_1, tmp_path / "old")) as store:
        results = [store.result(path.stem) for path in (store.folder / "runs").iterdir()]
        first, second = sorted(results, key=lambda result: result.run["start"] is not None)
        start = Run(**first.run)
        assert start.id == first.run_id
        assert Run(**second.run | {"start": start}).id == second.run_id
        assert (second.valid_score, second.test_score, second.steps) == (0.875, 0.75, 8)
        assert safetensors.numpy.load(store.weights(start.id))["weight"].tolist() == [1, 2]
        assert store.layout("example").folds[0].id == second.run["split"]


@pytest.mark.parametrize(
    "change",
    [
        {"data": "other"},
        {"split": "other"},
        {"settings": {"model": "mlp", "seed": 1}},
        {"threads": 2},
        {"label_noise": 0.1},
        {"watch_surrogate": True},
        {"sigmoid_scores": True},
        {"start": RUN},
    ],
)
def test_whatever_changes_a_result_changes_the_id(change):
    assert replace(RUN, **change).id != RUN.id
    assert replace(RUN, settings={"seed": 0, "model": "mlp"}).id == RUN.id


def test_one_search_at_a_time(tmp_path):
    with Store(tmp_path) as store:
        with pytest.raises(InputError, match="Another search"):
            Store(tmp_path).__enter__()
        store.put(Result.failure(RUN, "why"))
        assert Store(tmp_path).result(RUN.id).error == "why"  # reading needs no lock
    with Store(tmp_path) as store:
        assert store.result(RUN.id).status == "failed"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("search.json", json.dumps({"format_version": 2}), "Upgrade aucraft"),
        ("search.json", "[", "damaged"),
        ("search.json", "[]", "damaged"),
        ("report.html", "a model's report", "which no search wrote"),
        ("results.csv", "someone's table", "which no search wrote"),
    ],
)
def test_a_folder_that_is_not_ours_is_left_alone(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=message):
        Store(tmp_path).__enter__()
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, content)]


def test_a_file_is_no_folder(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="Cannot write"):
        Store(tmp_path / "file" / "out").__enter__()


def test_damage_counts_as_missing_and_drafts_are_cleared(tmp_path):
    with Store(tmp_path) as store:
        store.put(Result.failure(RUN, "why"), b"not safetensors")
    (tmp_path / "runs" / f"{RUN.id}.json").write_text('{"run_id": ')
    (draft := tmp_path / "runs" / ".0123abcd-half.json").touch()
    with Store(tmp_path) as store:
        assert store.result(RUN.id) is None
        assert store.weights(RUN.id) is None
    assert not draft.exists()


def test_a_full_disk_harms_nothing(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with Store(tmp_path) as store:
        store.put(Result.failure(RUN, "first"))
        monkeypatch.setattr(os, "fsync", full)
        with pytest.raises(InputError, match="No space left"):
            store.put(Result.failure(RUN, "second"))
        assert store.result(RUN.id).error == "first"
    assert len(list((tmp_path / "runs").iterdir())) == 1
