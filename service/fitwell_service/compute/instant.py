"""Running a job right on the event loop, for as long as it proves to be small."""

import asyncio
import time

from fitwell_core.progress import Progress, watching
from fitwell_service.compute.task import Result, Task

MAX_BYTES = 256 * 2**10
MAX_SECONDS = 0.01
MAX_WORK = 5e7


class NotInstant(BaseException):
    """The job must start afresh in a child. This is no Exception, so that nothing in the job can catch it."""


async def run_instantly(task: Task[Result], body: bytes, turn: asyncio.Lock) -> Result:
    # One job in each round of the loop: however many wait, sockets are served between them.
    await turn.acquire()
    asyncio.get_running_loop().call_soon(turn.release)
    deadline = time.perf_counter() + MAX_SECONDS

    def stop_if_large(progress: Progress) -> None:
        if progress.work > MAX_WORK or time.perf_counter() > deadline:
            raise NotInstant

    with watching(stop_if_large):
        return task.run(body)
