"""A real scheduler and two worker processes. One test has them all, since they are slow to start."""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
from contextlib import closing, suppress
from pathlib import Path

import pytest

from aucraft.bench.executors import Task
from aucraft.bench.runner import start_executor
from aucraft.errors import InputError
from tests.bench import node, tasks
from tests.bench.helpers import search, timeless

pytest.importorskip("distributed")
ROLES = ("scheduler", "first", "second")


@pytest.fixture
def guarded(tmp_path):
    lift = node.guard(tmp_path / "hosts.log")
    yield
    lift()


@pytest.fixture
def nodes(tmp_path):
    env = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2]), "OMP_NUM_THREADS": "1"}
    processes = {}
    for role in ROLES:
        (tmp_path / role).mkdir()
        command = [sys.executable, "-m", "tests.bench.node", role, str(tmp_path / "scheduler.json")]
        own = {"AUCRAFT_CACHE": str(tmp_path / role / "cache")}  # no disk is shared
        processes[role] = subprocess.Popen(command, cwd=tmp_path / role, env=env | own)
    yield processes
    for process in processes.values():
        process.kill()
        process.wait()


def test_a_search_survives_the_death_of_a_worker(tmp_path, nodes, guarded, reference):
    def address():
        with suppress(OSError, ValueError):
            return json.loads((tmp_path / "scheduler.json").read_text())["address"]

    with closing(start_executor(None, tasks.wait_for(address), 1, "cpu")) as executor:
        tasks.wait_for(lambda: executor.capacity() == 2)
        executor.share("ten", tasks.Counted(10))
        sums, pids, arrivals = zip(
            *tasks.run_all(executor, [Task(tasks.add, "ten", n) for n in range(8)]), strict=True
        )
        assert sums == tuple(range(10, 18))
        assert set(pids) == {nodes["first"].pid, nodes["second"].pid}
        assert set(arrivals) == {1}

        submit, submitted = executor.submit, []

        workers = executor._client.scheduler_info()["workers"]
        first = next(address for address, worker in workers.items() if worker["name"] == "first")

        def kill_once_it_holds_a_run():
            tasks.wait_for(lambda: executor._client.processing()[first])
            nodes["first"].kill()

        killer = threading.Thread(target=kill_once_it_holds_a_run)

        def submit_then_kill(task):
            submitted.append(task)
            if len(submitted) == 5:
                nodes["first"].send_signal(signal.SIGSTOP)  # so that it cannot finish the run first
                killer.start()
            submit(task)

        executor.submit = submit_then_kill
        search(tmp_path, executor=executor)
        killer.join()
        assert nodes["first"].wait() == -signal.SIGKILL
        assert executor.capacity() == 1
        assert timeless(tmp_path / "out") == timeless(reference)

        executor.submit = submit
        with pytest.raises(InputError, match=r"The cluster at .* failed: TypeError"):
            tasks.run_all(executor, [Task(tasks.add, "ten", None)])

    for folder in (tmp_path, *(tmp_path / role for role in ROLES)):
        assert set((folder / "hosts.log").read_text().splitlines()) == {node.HOST}


def test_a_scheduler_that_does_not_answer(guarded):
    from aucraft.bench.cluster import ClusterExecutor

    with socket.socket() as unheard:
        unheard.bind((node.HOST, 0))
        with pytest.raises(InputError, match="No Dask scheduler answers"):
            ClusterExecutor(f"tcp://{node.HOST}:{unheard.getsockname()[1]}", timeout=0.3)


@pytest.mark.parametrize(("workers", "message"), [(2, "Leave --workers out"), (None, "needs an address")])
def test_options_that_cannot_work(guarded, workers, message):
    with pytest.raises(InputError, match=message):
        start_executor(workers, "", 1, "cpu")
