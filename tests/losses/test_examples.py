import runpy
from pathlib import Path

import pytest
import torch

from tests.losses.support import close, make, some_labels, some_scores, step

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize(
    ("example", "needs"),
    [("plain_loop", "torch"), ("lightning_module", "lightning"), ("hf_trainer", "transformers")],
)
def test_the_example_learns_to_rank(example, needs, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.chdir(tmp_path)
    pytest.importorskip(needs)
    with torch.random.fork_rng():
        assert runpy.run_path(str(EXAMPLES / f"{example}.py"))["main"]() > 0.85


@pytest.mark.parametrize(
    ("name", "options", "peer", "arguments"),
    [
        ("psq", {"margin": 0.4}, "PairwiseAUCLoss", ("squared", 0.4)),
        ("psh", {"margin": 0.4}, "PairwiseAUCLoss", ("squared_hinge", 0.4)),
        ("ph", {"margin": 0.4}, "PairwiseAUCLoss", ("hinge", 0.4)),
        ("pl", {"scale": 3.0}, "PairwiseAUCLoss", ("logistic", 3.0)),
        ("soap", {"gamma": 1.0, "margin": 0.6}, "APLoss", (24, 1.0, 0.6, "squared_hinge", "cpu")),
    ],
)
def test_the_table_of_libauc_names_gives_the_same_gradients(name, options, peer, arguments):
    theirs = getattr(pytest.importorskip("libauc.losses"), peer)(*arguments)
    y = some_labels(24).float()
    h = some_scores(y).float().sigmoid()
    close(step(make(name, normalize="none", labels=y, **options), h, y)[1], step(theirs, h, y)[1], 1e-6)
