"""Prometheus metrics. Each worker counts in a shared folder, and whichever is asked adds them up."""

import os
from contextlib import suppress
from pathlib import Path

import prometheus_client as prometheus
from prometheus_client import multiprocess

MEDIA_TYPE = prometheus.CONTENT_TYPE_LATEST

REQUESTS = prometheus.Counter("fitwell_requests", "Requests answered.", ["method", "route", "status"])
SECONDS = prometheus.Histogram(
    "fitwell_request_seconds",
    "Time from a request's first byte to its answer.",
    ["route"],
    buckets=(0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120),
)
JOBS = prometheus.Gauge("fitwell_jobs", "Jobs arriving, waiting or running.", ["lane"], multiprocess_mode="livesum")
CHILDREN_LOST = prometheus.Counter("fitwell_children_lost", "Child processes that died in a job, or were stopped.")


def exposition() -> bytes:
    folder = os.environ.get("PROMETHEUS_MULTIPROC_DIR")
    if folder is None:
        return prometheus.generate_latest()
    for file in Path(folder).glob("gauge_live*.db"):
        if not _is_alive(pid := int(file.stem.rpartition("_")[2])):
            with suppress(FileNotFoundError):  # another scrape was first
                multiprocess.mark_process_dead(pid)  # type: ignore[no-untyped-call]
    registry = prometheus.CollectorRegistry()
    multiprocess.MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    return prometheus.generate_latest(registry)


def _is_alive(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return True
