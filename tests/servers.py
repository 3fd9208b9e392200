"""Real servers on loopback, for tests and benchmarks."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil

FITWELL = os.environ.get("FITWELL_TESTS_COMMAND") or str(Path(sys.executable).with_name("fitwell"))


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def is_refused(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) != 0


def wait_until(condition, seconds=60):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still not so after {seconds} s"
        time.sleep(0.02)
    return value


def answers(url):
    try:
        return httpx.get(url, trust_env=False, verify=False, timeout=30).is_success
    except httpx.TransportError:
        return False


def have_ended(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.status() != psutil.STATUS_ZOMBIE:
                return False
    return True


@contextmanager
def running(command, log, **options):
    """Run a command in a process group of its own, which ends with the block."""
    with log.open("ab") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, start_new_session=True, **options)
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@dataclass
class Server:
    process: subprocess.Popen
    port: int
    log: Path
    client: httpx.Client

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def processes(self):
        supervisor = psutil.Process(self.process.pid)
        return [supervisor, *supervisor.children(recursive=True)]

    def workers(self):
        return [child for child in psutil.Process(self.process.pid).children() if _is_worker(child)]

    def children(self):
        """The processes that run large jobs: each worker starts a fork server, which starts them."""
        return [child for worker in self.workers() for forker in worker.children() for child in forker.children()]


def _is_worker(process):
    with suppress(psutil.Error):
        return "--multiprocessing-fork" in process.cmdline()
    return False


@contextmanager
def serving(**settings):
    """`fitwell serve` on an empty database. Each argument is a setting: `serving(api_keys="secret")`."""
    with tempfile.TemporaryDirectory() as folder:
        settings = {"port": free_port(), "workers": 1, "database_url": f"sqlite:///{folder}/fits.db"} | settings
        environment = {name: value for name, value in os.environ.items() if not name.startswith("FITWELL_")}
        environment |= {f"FITWELL_{name.upper()}": str(value) for name, value in settings.items()} | {"TMPDIR": folder}
        url, log = f"http://127.0.0.1:{settings['port']}", Path(folder, "log")
        with (
            running([FITWELL, "serve"], log, env=environment) as process,
            httpx.Client(base_url=url, timeout=120, trust_env=False) as client,
        ):
            wait_until(
                lambda: process.poll() is not None or answers(f"{url}/healthz") or "Traceback" in log.read_text()
            )
            assert answers(f"{url}/healthz"), log.read_text()
            yield Server(process, settings["port"], log, client)
