"""Child processes for large jobs. Threads would not do: parsing holds the GIL, and a thread cannot be stopped."""

import asyncio
import logging
import multiprocessing
import os
from multiprocessing.reduction import send_handle
from typing import BinaryIO, cast

from fitwell_service import logs, metrics
from fitwell_service.compute.child import serve_tasks
from fitwell_service.compute.spool import load
from fitwell_service.compute.task import Result, Task
from fitwell_service.problems import Problem

_IDLE_SECONDS = 60  # a child keeps the memory of its largest job, until it has had nothing to do for this long
_processes = multiprocessing.get_context("forkserver")

log = logging.getLogger(__name__)


class _Child:
    def __init__(self, log_level: str) -> None:
        self._connection, theirs = _processes.Pipe()
        self._process = _processes.Process(target=serve_tasks, args=(theirs, log_level))
        with theirs:
            self._process.start()

    def has_died(self) -> bool:
        """An idle child says nothing, so anything to read is the end of its pipe."""
        return self._connection.poll()

    async def run(self, task: Task[Result], spool: BinaryIO, size: int) -> bytes:
        self._connection.send((task, size, logs.request_id.get()))
        send_handle(self._connection, spool.fileno(), self._process.pid)
        loop, answered = asyncio.get_running_loop(), asyncio.Event()
        loop.add_reader(self._connection.fileno(), answered.set)
        try:
            await answered.wait()
        finally:
            loop.remove_reader(self._connection.fileno())
        os.set_blocking(self._connection.fileno(), True)  # uvloop undid this, and the rest may be on its way
        return self._connection.recv_bytes()

    def kill(self) -> None:
        if self._process.is_alive():
            self._process.kill()
        self._connection.close()


class Pool:
    """It grows as it is asked to: the lanes bound how many tasks run at once."""

    def __init__(self, log_level: str) -> None:
        self._log_level = log_level
        self._idle: dict[_Child, asyncio.TimerHandle] = {}

    async def start(self) -> None:
        self._rest(await self._take())

    async def run(self, task: Task[Result], spool: BinaryIO, size: int) -> Result:
        """Run a task on the first `size` bytes of the spool. Cancelling this kills the child."""
        child = await self._take()
        try:
            pickled = await child.run(task, spool, size)
        except BaseException as error:
            child.kill()
            metrics.CHILDREN_LOST.inc()
            if not isinstance(error, EOFError | OSError):
                raise
            log.warning("a child process died in a job", exc_info=error)
            detail = "The process that ran the job died, perhaps for want of memory. Try again, or send a smaller job."
            raise Problem(503, "job_lost", detail) from None
        self._rest(child)
        outcome = load(pickled, spool)
        if isinstance(outcome, BaseException):
            raise outcome
        return cast(Result, outcome)

    def close(self) -> None:
        for child in list(self._idle):
            self._retire(child)

    def _rest(self, child: _Child) -> None:
        self._idle[child] = asyncio.get_running_loop().call_later(_IDLE_SECONDS, self._retire, child)

    def _retire(self, child: _Child) -> None:
        self._idle.pop(child).cancel()
        child.kill()

    async def _take(self) -> _Child:
        while self._idle:
            child, retirement = self._idle.popitem()  # the one used last has its memory at hand
            retirement.cancel()
            if not child.has_died():
                return child
            child.kill()
        return await asyncio.to_thread(_Child, self._log_level)
