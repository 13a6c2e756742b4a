"""A Dask scheduler or worker on 127.0.0.1, as a process that can reach no other host.

Left to itself, Dask finds its own address by opening a socket towards a public one.
"""

import asyncio
import sys
from pathlib import Path

HOST = "127.0.0.1"


def guard(log):
    """Log the host of every socket call, and stop the call before it is made unless that is HOST.

    Returns a function that lifts the guard.
    """
    active = [True]

    def audit(event, arguments):
        if not active or not event.startswith("socket."):
            return
        if event in ("socket.connect", "socket.bind", "socket.sendto") and isinstance(arguments[1], tuple):
            host = arguments[1][0]
        elif event in ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"):
            host = arguments[0]
        else:
            return
        with log.open("a") as file:
            print(host, file=file)
        if host != HOST:
            raise RuntimeError(f"{event} towards {host!r}")

    sys.addaudithook(audit)
    return active.clear


async def serve(role, scheduler_file):
    from distributed import Scheduler, Worker

    local = {"host": HOST, "port": 0, "dashboard": False, "dashboard_address": f"{HOST}:0"}
    local["scheduler_file"] = scheduler_file
    if role == "scheduler":
        node = Scheduler(idle_timeout=900, **local)
    else:
        node = Worker(name=role, nthreads=1, memory_limit=0, local_directory=".", death_timeout=300, **local)
    async with node:
        await node.finished()


if __name__ == "__main__":
    guard(Path("hosts.log").resolve())
    asyncio.run(serve(*sys.argv[1:]))
