"""torch.compile, and steps that never wait for the device."""

import shutil

import pytest
import torch

from aucraft import losses
from aucraft.errors import InputError
from tests.losses.support import close, make, some_labels, some_scores, step

COMPILED = ("psq", "psh", "ph", "pl", "psm", "pbh", "csq", "csh", "ch", "cl", "soap")
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


def compiled_equals_eager(name, labels, backend="aot_eager", path="auto", sizes=(12, 12), given=None):
    torch.compiler.reset()
    eager, loss_fn = make(name, labels=given), make(name, path=path, labels=given)
    compiled = torch.compile(loss_fn, fullgraph=True, backend=backend)
    for seed, size in enumerate(sizes):
        index = torch.randint(len(labels), (size,), generator=torch.Generator().manual_seed(seed))
        batch = (some_scores(labels[index], seed).float(), labels[index], index)
        close(step(compiled, *batch), step(eager, *batch), 1e-5)
        close(loss_fn.state_dict(), eager.state_dict(), 1e-5)
    return compiled


@pytest.mark.parametrize("name", COMPILED)
def test_it_compiles_to_one_graph(name):
    labels = some_labels(tasks=2, missing=0.2)
    compiled_equals_eager(name, labels, given=labels)


@pytest.mark.parametrize("name", ["pbh", "pl"])
def test_the_fast_paths_compile(name):
    compiled_equals_eager(name, some_labels(), path="fast")


def test_it_compiles_without_labels_and_for_a_shorter_last_batch():
    compiled_equals_eager("csh", some_labels(tasks=3), sizes=(12, 9))


@pytest.mark.skipif(not shutil.which("g++"), reason="the default backend needs a C++ compiler")
def test_the_default_backend_gives_the_same_steps_and_still_checks_the_index():
    labels = some_labels()
    compiled = compiled_equals_eager("soap", labels, backend="inductor", given=labels)
    with pytest.raises(RuntimeError, match="index is out of range"):
        step(compiled, some_scores(labels[:12]).float(), labels[:12].clone(), torch.arange(12) + 100)


@pytest.mark.parametrize("name", losses.NAMES)
def test_a_step_reads_no_value_back(name):
    """A meta tensor has no values, so whatever would make CUDA wait is an error here."""
    labels = some_labels(tasks=2, missing=0.2)
    for path in ("dense", "fast"):
        loss_fn = make(name, path=path, labels=labels)
        loss_fn.check_inputs = False
        value, gradient = step(loss_fn, some_scores(labels).float().to("meta"), labels.to("meta"))
        assert value.is_meta and gradient.shape == labels.shape
        assert all(state.is_meta for state in loss_fn.state_dict().values())


@needs_cuda
@pytest.mark.parametrize("rows", [64, 2048])
@pytest.mark.parametrize("name", losses.NAMES)
def test_cuda_equals_the_cpu_and_waits_only_for_the_input_check(name, rows):
    labels = some_labels(rows, 2, missing=0.2)
    batch = (some_scores(labels), labels, torch.arange(rows))
    on_cpu, on_cuda = make(name, labels=labels).double(), make(name, labels=labels).double().cuda()
    moved = [tensor.cuda() for tensor in batch]
    try:
        torch.cuda.set_sync_debug_mode("warn")
        with pytest.warns(UserWarning) as caught:
            results = [step(on_cuda, *moved)]
        assert sum("called a synchronizing" in str(warning.message) for warning in caught) == 1
        torch.cuda.set_sync_debug_mode("error")
        on_cuda.check_inputs = False
        results.append(step(on_cuda, *moved))
    finally:
        torch.cuda.set_sync_debug_mode("default")
    for value, gradient in results:
        close((value.cpu(), gradient.cpu()), step(on_cpu, *batch), 1e-7)


@needs_cuda
def test_an_index_out_of_range_is_a_clear_error_on_cuda():
    labels = some_labels()
    with pytest.raises(InputError, match="out of range"):
        step(
            make("soap", labels=labels),
            some_scores(labels).cuda(),
            labels.cuda(),
            torch.arange(24).cuda() + 1,
        )
