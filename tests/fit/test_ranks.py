import json
import os
import socket
import subprocess
import sys

import pytest
import safetensors.torch
import torch

from tests.fit.samples import QUICK, run


@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
def test_two_ranks_under_torchrun_train_the_model_of_one_process(churn_file, tmp_path):
    # An odd batch makes the shards uneven, and dropout would differ by rank.
    options = (
        "--loss",
        "soap",
        "--dropout",
        "0",
        "--batch-size",
        "33",
        "--optimizer",
        "momentum",
        "--device",
        "cpu",
    )
    fit = ["fit", churn_file, "--target", "churn", *QUICK, *options, "--time-limit", "9999", "--out"]
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    launch = [
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        f"--master-port={port}",
        "--local-addr=127.0.0.1",
    ]
    ran = subprocess.run(
        [sys.executable, "-m", "torch.distributed.run", *launch, "-m", "aucraft", *fit, tmp_path / "two"],
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
        capture_output=True,
        text=True,
        timeout=600,
        check=False,
    )
    assert ran.returncode == 0, ran.stderr
    assert ran.stdout.count("On test rows") == ran.stderr.count("positive is") == 1
    run(*fit, tmp_path / "one")

    one, two = (
        safetensors.torch.load_file(tmp_path / name / "weights.safetensors") for name in ("one", "two")
    )
    torch.testing.assert_close(two, one, atol=1e-5, rtol=1e-4)
    one, two = (
        json.loads((tmp_path / name / "metrics.json").read_text())["history"] for name in ("one", "two")
    )
    for field in ("steps", "train_loss", "valid_score"):
        assert [entry[field] for entry in two] == pytest.approx([entry[field] for entry in one], rel=1e-4)
    assert {path.name for path in tmp_path.iterdir()} == {"one", "two"}
