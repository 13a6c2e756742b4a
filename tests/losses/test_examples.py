import runpy
from pathlib import Path

import pytest
import torch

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
