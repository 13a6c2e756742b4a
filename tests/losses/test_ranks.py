"""Point 9 of the contract: two gloo ranks on the loopback address, started once for all the losses."""

import os
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import pytest
import torch
import torch.distributed as dist
from safetensors.torch import load_file, save_file
from torch.nn.parallel import DistributedDataParallel

from aucraft import losses
from aucraft.sampling import PositiveRateSampler
from tests.losses.support import close, make, some_labels, some_scores

Y = some_labels(20, 2, missing=0.2)
X = some_scores(torch.empty(20, 3))
CASES = {name: (name, {}) for name in losses.NAMES} | {
    "learned": ("csh", {"centers": "learned", "normalize": "batchnorm"}),
    "torch-route": ("soap", {"route": "torch", "normalize": "l2"}),
}
# Each batch, and where it is cut: unevenly, with one row on a rank, and with none.
STEPS = [([0, 1, 2, 3, 4, 5, 6, 7, 8, 2], 7), (list(range(12)), 1), (list(range(16)), 16), ([3, 2, 1, 0], 0)]


def train(case, rank=None):
    """The values, gradients and final state of a few steps, on one shard or on the whole of each batch."""
    name, options = CASES[case]
    torch.manual_seed(0)
    model, loss_fn = torch.nn.Linear(3, 2).double(), make(name, labels=Y, **options).double()
    forward = model if rank is None else DistributedDataParallel(model)
    weights = [p for p in (*model.parameters(), *loss_fn.parameters()) if p.requires_grad]
    optimizer, record = torch.optim.SGD(weights, lr=0.1), []
    for batch, cut in STEPS:
        index = torch.tensor(batch if rank is None else (batch[:cut], batch[cut:])[rank], dtype=torch.int64)
        optimizer.zero_grad()
        value = loss_fn(forward(X[index]), Y[index], index)
        value.backward()
        record += [value.detach(), *(p.grad.clone() for p in weights)]
        optimizer.step()
    if rank == 0:  # were either to communicate, this rank would wait for ever
        loss_fn.eval()(model(X), Y)
        alone = make(name, labels=Y)
        alone.join_ranks = False
        alone(model(X), Y, torch.arange(len(Y)))
    return torch.cat([x.double().flatten() for x in (*record, *loss_fn.state_dict().values())])


def one_rank(rank, folder):
    sampler = PositiveRateSampler(Y, 7)  # before the process group starts, as under Lightning
    store = dist.FileStore(str(folder / "store"), 2)
    dist.init_process_group("gloo", store=store, rank=rank, world_size=2, timeout=timedelta(seconds=120))
    results = {case: train(case, rank) for case in CASES}
    save_file(results | {"sampler": torch.tensor(list(sampler))}, folder / f"{rank}.safetensors")
    dist.barrier()
    dist.destroy_process_group()


@pytest.mark.skipif(sys.platform == "win32", reason="names the loopback interface as Unix does")
def test_two_ranks_give_the_gradients_and_state_of_one_process(tmp_path):
    environment = os.environ | {
        "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
        "OMP_NUM_THREADS": "1",
        "PYTHONPATH": str(Path(__file__).parents[2]),
    }
    ranks = [
        subprocess.Popen([sys.executable, __file__, str(r), tmp_path], env=environment) for r in range(2)
    ]
    try:
        assert [process.wait(300) for process in ranks] == [0, 0]
    finally:
        for process in ranks:
            process.kill()
    results = [load_file(tmp_path / f"{rank}.safetensors") for rank in range(2)]
    for case in CASES:
        expected = {case: train(case)}
        for result in results:
            close({case: result[case]}, expected)
    assert torch.cat([result["sampler"] for result in results], 1).tolist() == list(PositiveRateSampler(Y, 7))


if __name__ == "__main__":
    one_rank(int(sys.argv[1]), Path(sys.argv[2]))
