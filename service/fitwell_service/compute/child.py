"""The life of a child process: take a task and its spool, run it, send back the outcome."""

import os
import signal
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle
from typing import Any, BinaryIO

from fitwell_service import logs
from fitwell_service.compute.spool import dump, map_spool
from fitwell_service.compute.task import CurveNeeded, Task
from fitwell_service.problems import problem_from
from fitwell_service.processes import follow_parent


def serve_tasks(connection: Connection, log_level: str) -> None:
    # A signal to the whole process group asks the service to finish its work, and this is its work.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.SIG_IGN)
    follow_parent(then=signal.SIGKILL)
    logs.configure(log_level)
    with suppress(EOFError, ConnectionError):
        while True:
            task, size, request_id = connection.recv()
            logs.request_id.set(request_id)
            with os.fdopen(recv_handle(connection), "r+b") as spool:
                _answer(connection, task, spool, size)


def _answer(connection: Connection, task: Task[Any], spool: BinaryIO, size: int) -> None:
    try:
        body = map_spool(spool, size) if size else b""
        outcome = task.run(body)
    except CurveNeeded as need:
        outcome = CurveNeeded(*need.args)
    except Exception as error:
        outcome = problem_from(error)
    connection.send_bytes(dump(outcome, spool))
