"""A real Dask cluster on loopback, for tests and benchmarks."""

import os
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from servers import free_port, running, wait_until

DASK = str(Path(sys.executable).with_name("dask"))
# Without these, Dask binds every interface, and probes an outside route to find its own address.
LOOPBACK = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
# By default Dask calls a dead worker for 30 s before it gives up.
SETTINGS = {"OPENBLAS_NUM_THREADS": "1", "DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "3s"}
SETTINGS |= {"MALLOC_TRIM_THRESHOLD_": "268435456", "MALLOC_MMAP_THRESHOLD_": "33554432"}  # as the docs advise


@dataclass
class Cluster:
    address: str
    scheduler: object
    workers: list


@contextmanager
def cluster(workers, protocol="tcp", environment=None):
    """Each worker is one process of one thread, which nothing restarts."""
    port = free_port()
    address = f"{protocol}://127.0.0.1:{port}"
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        log = Path(scratch, "log")
        variables = os.environ | SETTINGS | {"TMPDIR": scratch} | (environment or {})

        def start(*words):
            return stack.enter_context(running([DASK, *words, "--protocol", protocol, *LOOPBACK], log, env=variables))

        scheduler = start("scheduler", "--port", str(port))
        started = [start("worker", address, "--nthreads", "1", "--no-nanny") for _ in range(workers)]
        wait_until(lambda: "Scheduler at:" in (text := log.read_text()) and text.count("Registered to:") == workers)
        yield Cluster(address, scheduler, started)
