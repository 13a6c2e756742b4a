"""The route that macOS takes, on whatever system runs the tests."""

import importlib
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from aucraft.errors import InputError
from aucraft.trees import boosted, child, fit_boosted
from tests.trees.samples import fingerprints, table

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Windows never uses the child process")


@pytest.fixture(scope="module", autouse=True)
def _no_child_left():
    yield
    child.stop_idle()


@pytest.mark.parametrize("data", [table(), fingerprints()])
def test_the_child_gives_the_same_trees(monkeypatch, data):
    options = {"valid": data, "rounds": 8, "categorical": [5]}
    here = fit_boosted(*data, **options).to_arrays()
    monkeypatch.setattr(boosted, "IN_CHILD", True)
    np.testing.assert_equal(fit_boosted(*data, **options, verbosity=1).to_arrays(), here)
    assert len(fit_boosted(*data, deadline=time.monotonic())) == 1
    assert len(fit_boosted(*data, rounds=5, deadline=time.monotonic() + 1000)) == 5


def test_errors_come_back_and_the_child_is_reused(monkeypatch):
    monkeypatch.setattr(boosted, "IN_CHILD", True)
    first = child.call(os.getpid)
    with pytest.raises(InputError, match="LightGBM refused"):
        fit_boosted(*table(), num_leaves=1)
    for name in ("torch", "sklearn.ensemble"):
        with pytest.raises(ImportError, match="may not share"):
            child.call(importlib.import_module, name)
    assert child.call(os.getpid) == first != os.getpid()


def test_a_child_that_dies_is_reported_and_replaced():
    with pytest.raises(RuntimeError, match="ended with status"):
        child.call(os._exit, 3)
    os.kill(idle := child.call(os.getpid), signal.SIGKILL)
    child._idle[os.getpid()][-1].wait()
    assert child.call(os.getpid) != idle


def test_threads_get_their_own_answers():
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(lambda value: child.call(abs, -value), range(20))) == list(range(20))


def test_ctrl_c_ends_the_call_and_the_child():
    busy = child.call(os.getpid)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.2, signal.pthread_kill, (threading.get_ident(), signal.SIGINT)).start()
            child.call(time.sleep, 60)
    finally:
        signal.signal(signal.SIGINT, previous)
    with pytest.raises(ProcessLookupError):
        os.kill(busy, 0)
    assert child.call(abs, -1) == 1


def test_a_busy_child_does_not_outlive_a_killed_parent():
    code = (
        "import os, threading, time; from aucraft.trees import child\n"
        "child.call(abs, 1); threading.Timer(0.2, os._exit, [9]).start(); child.call(time.sleep, 100)"
    )
    # The child shares the standard error, so reading that to its end waits for the child too.
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, timeout=50).returncode == 9


SCRIPT = """
import sys
import numpy as np

def work():
    from aucraft.trees import boosted
    boosted.IN_CHILD = True
    matrix = np.arange(200, dtype=np.float32)[:, None]
    trees = boosted.fit_boosted(matrix, matrix[:, 0] > 150, rounds=3)
    assert "lightgbm" not in sys.modules
    return len(trees)

"""
CALLERS = {
    "loky, with no main guard": "import loky; print(loky.get_reusable_executor(1).submit(work).result())",
    "dask": """
def stay_on_loopback(event, arguments):
    assert event != "socket.connect" or arguments[1][0] == "127.0.0.1", arguments

sys.addaudithook(stay_on_loopback)
if __name__ == "__main__":
    from distributed import Client, LocalCluster
    options = dict(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    local = dict(scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False})
    with LocalCluster(**options, **local, local_directory=".") as cluster, Client(cluster) as client:
        print(client.submit(work).result())
""",
}


@pytest.mark.parametrize("caller", CALLERS)
def test_it_works_from(caller, tmp_path):
    if caller == "dask":
        pytest.importorskip("distributed")
    (tmp_path / "script.py").write_text(SCRIPT + CALLERS[caller])
    done = subprocess.run(
        [sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True, timeout=200
    )
    assert done.stdout == "3\n", done.stderr
