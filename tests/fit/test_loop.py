import time
import typing

import numpy as np
import pytest
import torch
from sklearn.metrics import average_precision_score, roc_auc_score

from aucraft import losses
from aucraft.config import FitOptions, LossName
from aucraft.errors import DivergenceError, InputError
from aucraft.training import loop
from aucraft.training.checkpoint import load_state, save_state
from aucraft.training.plan import resolve
from aucraft.training.scoring import score_rows
from aucraft.workflows.prepare import prepare

cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


@pytest.fixture(scope="module")
def dataset(churn_file):
    return prepare(churn_file, FitOptions(target="churn"))


def train(dataset, labels=None, arguments=(), **options):
    options = FitOptions(**{"model": "mlp", "width": 16, "epochs": 6, "device": "cpu"} | options)
    plan = resolve(options, "table", len(dataset.split.train))
    labels = dataset.labels if labels is None else labels
    return loop.train(dataset.features.inputs("mlp"), labels, dataset.split, plan, **dict(arguments))


def judge(dataset, trained, rows, measure=roc_auc_score):
    return measure(
        dataset.labels[rows, 0], score_rows(trained.network, dataset.features.inputs("mlp"), rows)[:, 0]
    )


def same(first, second):
    first, second = first.network.state_dict(), second.network.state_dict()
    return all(torch.equal(first[name], second[name]) for name in first)


def test_the_flag_offers_every_loss():
    assert typing.get_args(LossName) == tuple(losses.NAMES)


@pytest.mark.parametrize("loss", losses.NAMES)
def test_every_loss_learns_without_a_warm_up(dataset, loss):
    trained = train(dataset, loss=loss, warmup_epochs=0, epochs=10, lr=0.01)
    assert {entry.loss for entry in trained.history} == {loss}
    assert judge(dataset, trained, dataset.split.test) > 0.9


@pytest.mark.parametrize(
    "options",
    [
        {"optimizer": "pesg", "lr": 1.0, "cer": 0.002},
        {"optimizer": "pesg", "loss": "csq", "lr": 0.5},
        {"optimizer": "momentum", "lr": 0.2, "cer": 0.002, "schedule": "stages"},
        {"optimizer": "amsgrad", "loss": "csh", "centers": "learned"},
        {"metric": "pauc"},
        {"precision": "bf16"},
        {"precision": "fp16"},
        pytest.param({"device": "cuda"}, marks=cuda),
        pytest.param({"device": "cuda", "precision": "bf16", "loss": "soap"}, marks=cuda),
        pytest.param({"device": "cuda", "precision": "fp16", "cer": 0.002}, marks=cuda),
    ],
    ids=str,
)
def test_other_ways_to_train_learn_too(dataset, options):
    trained = train(dataset, **{"epochs": 15, "lr": 0.01} | options)
    assert judge(dataset, trained, dataset.split.test) > 0.9


def test_the_warm_up_comes_first_and_the_best_epoch_is_kept(dataset):
    trained = train(dataset, metric="ap", warmup_epochs=2, lr=0.3, schedule="constant", averaging=False)
    assert [entry.loss for entry in trained.history] == ["ce"] * 2 + ["soap"] * 4
    assert {entry.steps for entry in trained.history} == {-(-len(dataset.split.train) // 64)}
    best = max(entry.valid_score for entry in trained.history)
    assert judge(dataset, trained, dataset.split.valid, average_precision_score) == pytest.approx(best)


def test_stages_cut_the_learning_rate_at_the_milestones(dataset):
    history = train(dataset, loss="ce", epochs=5, lr=0.1, schedule="stages").history
    assert [entry.lr for entry in history] == pytest.approx([0.1, 0.1, 0.1, 0.01, 0.001])


def test_the_chosen_loss_gets_its_share_of_the_rate_after_a_warm_up(dataset):
    history = train(dataset, epochs=2, lr=0.1, lr_after_warmup=0.5, schedule="constant").history
    assert [(entry.loss, entry.lr) for entry in history] == [("ce", 0.1), ("psh", 0.05)]


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=cuda)])
def test_the_seed_alone_decides_the_model(dataset, device):
    first = train(dataset, device=device)
    before = torch.manual_seed(5).get_state()
    assert same(first, train(dataset, device=device))
    assert torch.equal(torch.get_rng_state(), before)
    assert not same(first, train(dataset, device=device, seed=1))


def test_test_labels_have_no_influence(dataset):
    flipped = dataset.labels.copy()
    flipped[dataset.split.test] = 1 - flipped[dataset.split.test]
    assert same(train(dataset), train(dataset, flipped))


@pytest.mark.parametrize(
    "options",
    [
        {"loss": "soap", "reset_head": True},
        {"loss": "csh", "centers": "learned", "cer": 0.1, "optimizer": "momentum", "precision": "fp16"},
        {"optimizer": "pesg", "cer": 0.1},
        {"loss": "ldam", "averaging": False},
    ],
    ids=str,
)
def test_a_run_stopped_after_any_checkpoint_ends_with_the_same_weights(
    dataset, options, tmp_path, monkeypatch
):
    whole = train(dataset, **options)

    def save_and_stop(path, state):
        save_state(path, state)
        raise KeyboardInterrupt

    monkeypatch.setattr(loop, "save_state", save_and_stop)
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(loop, "_STEPS_BETWEEN_CHECKS", 3)
    stops, resumed = 0, None
    while resumed is None:
        try:
            resumed = train(dataset, arguments={"checkpoint": tmp_path / "state"}, **options)
        except KeyboardInterrupt:
            stops += 1
    assert stops == 12  # within each epoch, and at its end
    assert same(whole, resumed)
    assert [entry.valid_score for entry in resumed.history] == [entry.valid_score for entry in whole.history]


def test_a_checkpoint_keeps_types_and_notices_damage(tmp_path):
    state = {"a": {0: (1, 2.5), "b": [None, True, 2**100]}, "c": {"tensor": "0"}}
    save_state(tmp_path / "state", state | {"t": torch.ones(4, 2, dtype=torch.bfloat16).T})
    loaded = load_state(tmp_path / "state")
    assert torch.equal(loaded.pop("t"), torch.ones(2, 4, dtype=torch.bfloat16))
    assert loaded == state
    content = (tmp_path / "state").read_bytes()
    for damaged in (content[:-9], content.replace(b"2.5", b"3.5")):
        (tmp_path / "state").write_bytes(damaged)
        with pytest.raises(InputError, match="damaged"):
            load_state(tmp_path / "state")


def test_a_deadline_ends_training_with_a_usable_model(dataset):
    trained = train(dataset, arguments={"deadline": time.monotonic() - 1})
    assert trained.timed_out
    assert [entry.steps for entry in trained.history] == [1]
    assert np.isfinite(trained.valid_score)


def test_patience_counts_epochs_since_the_best(dataset):
    trained = train(dataset, epochs=60, warmup_epochs=0, patience=3, lr=0.1)
    assert len(trained.history) == trained.best_epoch + 3 < 60


@pytest.mark.parametrize("loss", ["ce", "psq", "soap"])
def test_divergence_stops_with_advice(dataset, loss):
    with pytest.raises(DivergenceError, match="--lr"):
        train(dataset, loss=loss, optimizer="sgd", lr=1e30, warmup_epochs=0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "gine"}, "does not read a table"),
        ({"loss": "ce", "margin": 1}, "ce has no --margin"),
        ({"pretrained": "x"}, "--pretrained does not apply"),
        ({"optimizer": "pesg", "loss": "psh"}, "pesg needs"),
        ({"epochs": 3, "warmup_epochs": 3}, "leaves none"),
    ],
)
def test_an_option_that_would_be_dropped_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        resolve(FitOptions(**options), "table", 1000)


@pytest.mark.parametrize(
    ("options", "normalize"),
    [({"metric": "ap"}, "batchnorm"), ({"loss": "soap", "normalize": "l2"}, "l2"), ({"loss": "psh"}, None)],
)
def test_soap_standardises_its_scores_unless_told_otherwise(options, normalize):
    assert resolve(FitOptions(**options), "table", 1000).normalize == normalize
