import os
import signal
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest
import torch

from aucraft.bench import runner
from aucraft.bench.executors import LocalExecutor, Task, WorkerLost
from tests.bench import tasks
from tests.bench.helpers import TINY, TINY_RUNS, load, rows, search, timeless


@pytest.fixture
def executor():
    with closing(LocalExecutor(2, threads=3, gpus=["4", "7"])) as executor:
        executor.share("ten", tasks.Counted(10))
        yield executor


def test_workers_are_reused_and_get_data_once(executor):
    values = tasks.run_all(executor, [Task(tasks.add, "ten", number) for number in range(10)])
    sums, pids, arrivals = zip(*values, strict=True)
    assert sums == tuple(range(10, 20))
    assert len(set(pids) - {os.getpid()}) == 2
    assert set(arrivals) == {1}

    def ask(name):
        return sorted(tasks.run_all(executor, [Task(tasks.environment, "ten", name) for _ in range(2)]))

    assert ask("CUDA_VISIBLE_DEVICES") == ["4", "7"]
    assert ask("OMP_NUM_THREADS") == ["3", "3"]


def test_a_dead_worker_costs_one_retry_and_touches_no_other_task(executor, tmp_path):
    once, always = Task(tasks.die, "ten", tmp_path / "died"), Task(tasks.die, "ten", None)
    first, second, *rest = tasks.run_all(
        executor, [once, always, *(Task(tasks.add, "ten", n) for n in range(4))]
    )
    assert first == 10
    assert isinstance(second, WorkerLost)
    assert [value[0] for value in rest] == [10, 11, 12, 13]


def test_a_whole_mapped_file_is_sent_by_name(executor, tmp_path):
    np.arange(6, dtype=np.uint8).tofile(tmp_path / "pixels")
    whole = np.asarray(np.memmap(tmp_path / "pixels", np.uint8, mode="r", shape=(3, 2)))
    executor.share("images", [whole, whole[1:], whole.T])
    [seen] = tasks.run_all(executor, [Task(tasks.describe, "images", None)])
    assert seen == [(True, whole.tolist()), (False, whole[1:].tolist()), (False, whole.T.tolist())]


def test_default_workers_fill_the_gpus_or_the_cores(monkeypatch):
    monkeypatch.setattr(runner.loky, "cpu_count", lambda: 8)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5,3")
    assert runner._gpus("auto") == ["5", "3"]
    assert [runner.default_workers(1, device) for device in ("auto", "cpu")] == [2, 8]
    assert [runner.default_workers(threads, "cpu") for threads in (4, 16)] == [2, 1]


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_after_kill_9_other_workers_finish_with_the_same_results(tmp_path, reference):
    psutil = pytest.importorskip("psutil")
    load(tmp_path, TINY)
    out = tmp_path / "out"
    command = ["bench", str(tmp_path / "recipe.toml"), "--out", str(out), "--workers", "1", "--device", "cpu"]
    with subprocess.Popen([sys.executable, "-m", "aucraft", *command]) as process:
        try:
            tasks.wait_for(lambda: len(list(out.glob("runs/[!.]*"))) >= 4 or process.poll() is not None)
            process.send_signal(signal.SIGSTOP)
            children = psutil.Process(process.pid).children()
        finally:
            process.kill()
    finished = {path.stem for path in out.glob("runs/[!.]*")}
    assert 4 <= len(finished) < TINY_RUNS

    def gone(child):
        try:
            return child.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    assert children
    tasks.wait_for(lambda: all(map(gone, children)))

    with closing(LocalExecutor(2)) as executor:
        _, resumed = search(tmp_path, executor=executor)
    assert resumed.executed == {row["run_id"] for row in rows(reference)} - finished
    assert timeless(out) == timeless(reference)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_runs_on_gpus(tmp_path):
    from aucraft.cli import main

    load(tmp_path, TINY)
    assert main(["bench", str(tmp_path / "recipe.toml"), "--out", str(tmp_path / "out")]) == 0
    assert {(row["status"], row["device"]) for row in rows(tmp_path / "out")} == {("ok", "cuda")}
