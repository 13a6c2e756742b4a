"""The executor for a Dask cluster. Importing this module needs `distributed`."""

import pickle
import threading
import uuid
from concurrent import futures
from contextlib import suppress
from typing import Any

from distributed import Client, KilledWorker, WorkerPlugin, get_worker

from aucraft.bench.executors import Task, WorkerLost
from aucraft.console import note
from aucraft.errors import InputError

_POLL_SECONDS = 2  # how soon a worker that joins gets work


class _Parcel(WorkerPlugin):
    """Data for every worker. The scheduler keeps a plugin and hands it to workers that join or restart,
    whereas scattered data is lost with the last worker that holds it."""

    def __init__(self, content: bytes) -> None:
        self.content = content
        self.data: Any = None

    def open(self) -> Any:
        # Not on arrival: importing torch there would stall the worker's heartbeat.
        if self.content:
            self.data, self.content = pickle.loads(self.content), b""
        return self.data


# Runs seed torch's global generators, so a worker with several threads must still take them one by one.
_one_at_a_time = threading.Lock()


def _call(task: Task, name: str) -> Any:
    with _one_at_a_time:
        parcel: Any = get_worker().plugins[name]
        return task.function(parcel.open(), task.argument)


class ClusterExecutor:
    def __init__(self, address: str, timeout: float = 30) -> None:
        self._address = address
        if not address.strip():  # Dask would start a cluster of its own
            raise InputError("--scheduler needs an address, such as tcp://HOST:8786.")
        try:
            self._client = Client(address, timeout=timeout, set_as_default=False, direct_to_workers=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"No Dask scheduler answers at {address}: {error}. Check the address, and that it is running."
            ) from None
        self._pool = self._client.get_executor(pure=False)
        self._prefix = f"aucraft-{uuid.uuid4().hex[:8]}-"  # searches may share a scheduler
        self._keys: set[str] = set()
        self._running: dict[futures.Future[Any], Task] = {}
        if not self._client.nthreads():
            note(f"The scheduler at {address} has no workers yet. Waiting for them.")

    def capacity(self) -> int:
        # No queue on the workers: Dask blames a worker's death on every task that waits there.
        try:
            return max(1, len(self._client.nthreads()))
        except Exception as error:
            raise self._broken(error) from error

    def share(self, key: str, data: Any) -> None:
        self._keys.add(key)
        parcel = _Parcel(pickle.dumps(data, pickle.HIGHEST_PROTOCOL))
        try:
            self._client.register_plugin(parcel, name=self._prefix + key)
        except Exception as error:
            raise self._broken(error) from error

    def forget(self, key: str) -> None:
        self._keys.discard(key)
        if self._client.status == "running":
            with suppress(OSError, KeyError, ValueError):  # a worker that never received it, or has gone
                self._client.unregister_worker_plugin(self._prefix + key)

    def submit(self, task: Task) -> None:
        self._running[self._pool.submit(_call, task, self._prefix + task.key)] = task

    def collect(self) -> list[tuple[Task, Any]]:
        done, _ = futures.wait(self._running, _POLL_SECONDS, futures.FIRST_COMPLETED)
        ended = []
        for future in done:
            task = self._running.pop(future)
            try:
                ended.append((task, future.result()))
            except KilledWorker:  # the scheduler has already tried it on other workers
                ended.append((task, WorkerLost()))
            except Exception as error:
                raise self._broken(error) from error
        return ended

    def _broken(self, error: Exception) -> InputError:
        return InputError(
            f"The cluster at {self._address} failed: {error!r}. Check that the scheduler is up, and that it and "
            "its workers have this version of aucraft. Finished runs are kept, so start again."
        )

    def close(self) -> None:
        for key in list(self._keys):
            self.forget(key)
        self._client.close()
