"""Bounded queues. Jobs of each size have their own, so a crowd of one size never turns away another."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from fitwell_service import metrics
from fitwell_service.problems import Problem
from fitwell_service.settings import Settings


class Lane:
    def __init__(self, name: str, settings: Settings) -> None:
        self.turn = asyncio.Lock()
        self.jobs = 0
        self._bytes = 0
        self._settings = settings
        self._gauge = metrics.JOBS.labels(name)

    def enter(self, size: int) -> None:
        """An empty lane takes any job, so that no size is refused for ever."""
        too_many_bytes = self._bytes and self._bytes + size > self._settings.max_bytes_in_flight
        if too_many_bytes or self.jobs >= self._settings.max_queued_jobs:
            raise Problem(503, "busy", "The service has all the jobs of this size that it can hold. Try again shortly.")
        self._count(1, size)

    def leave(self, size: int) -> None:
        self._count(-1, -size)

    @contextmanager
    def holding(self, size: int) -> Iterator[None]:
        """Count bytes that exist already, and so cannot be refused."""
        self._count(0, size)
        try:
            yield
        finally:
            self._count(0, -size)

    def _count(self, jobs: int, size: int) -> None:
        self.jobs += jobs
        self._bytes += size
        self._gauge.set(self.jobs)


class Ticket:
    """A request's place, in one lane at a time."""

    def __init__(self) -> None:
        self.lane: Lane | None = None
        self.size = 0

    def move(self, lane: Lane, size: int) -> None:
        self.leave()
        lane.enter(size)
        self.lane, self.size = lane, size

    def leave(self) -> None:
        if self.lane:
            self.lane.leave(self.size)
            self.lane = None
