"""The service under load: `python benchmarks/load.py [mixed] [workers] [saves] [schema]`, by default all four.

Each run starts its own servers on loopback, and stops by itself. Timings need a machine with nothing else to do.
"""

import http.client
import json
import random
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import psutil

sys.path.append(str(Path(__file__).parent.parent / "tests"))

import topology
from servers import serving, wait_until
from traffic import fuzz_from_schema, metric, save_through_a_crash, surface

MIB = 2**20


def repeat(port, seconds, choose, pause=0.0):
    """Send requests on one connection for a while. Gives the kind, status and seconds of each."""
    outcomes, end = [], time.monotonic() + seconds
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=180)) as connection:
        while time.monotonic() < end:
            kind, body = choose()
            began = time.perf_counter()
            connection.request(*(("POST", "/v1/fit", body) if body else ("GET", "/healthz")))
            response = connection.getresponse()
            response.read()
            outcomes.append((kind, response.status, time.perf_counter() - began))
            time.sleep(pause)
    return outcomes


def probe_health(port, seconds):
    return repeat(port, seconds, lambda: ("/healthz", None), pause=0.02)


def crowd(clients, *arguments):
    with ThreadPoolExecutor(clients) as threads:
        runs = [threads.submit(repeat, *arguments) for _ in range(clients)]
    return [outcome for run in runs for outcome in run.result()]


def table(heading, rows):
    for row in [heading, ["---"] * len(heading), *rows]:
        print("|", " | ".join(map(str, row)), "|")
    print(flush=True)


def memory(server, shared_before):
    """What the processes hold of their own, and the bodies in flight, which are shared memory."""
    total = psutil.virtual_memory().shared - shared_before
    for process in server.processes():
        with suppress(psutil.Error):
            total += process.memory_full_info().pss
    return total / MIB


def mixed(clients=64, seconds=30):
    """Clients that pick a tiny or a million-row fit at random, and take no notice of Retry-After."""
    bodies = [("100 rows", surface(100, 1, 3)), ("1M rows", surface(1_000_000, 1, 10))]
    with serving() as server, ProcessPoolExecutor(1) as apart, ThreadPoolExecutor(1) as beside:
        shared = psutil.virtual_memory().shared
        sizes = [memory(server, shared)]
        health = apart.submit(probe_health, server.port, seconds)
        fits = beside.submit(crowd, clients, server.port, seconds, lambda: random.choice(bodies), 0.05)
        while not fits.done():
            time.sleep(1)
            sizes.append(memory(server, shared))
        outcomes = health.result() + fits.result()
        for kind, body in bodies:
            outcomes += repeat(server.port, 1, lambda kind=kind, body=body: (f"{kind}, straight afterwards", body))

    rows = []
    for kind in dict.fromkeys(kind for kind, _, _ in outcomes):
        statuses = Counter(status for it, status, _ in outcomes if it == kind)
        times = np.percentile([1e3 * took for it, status, took in outcomes if (it, status) == (kind, 200)], [50, 99])
        counts = ", ".join(f"{count:,} × {status}" for status, count in sorted(statuses.items()))
        rows.append([kind, counts, *(f"{took:,.1f}" for took in times)])
    print(f"{clients} clients for {seconds} s. Memory: {sizes[0]:,.0f} MiB before, {max(sizes):,.0f} MiB at most.\n")
    table(["Request", "Answers", "Median of the 200s, ms", "99th percentile, ms"], rows)
    assert {status for _, status, _ in outcomes} <= {200, 503, 504}


def cpu_seconds(worker):
    return sum(sum(process.cpu_times()[:2]) for process in [worker, *worker.children(recursive=True)])


def workers(clients=4, seconds=10):
    """Fits of 20,000 rows and 210 terms, in which nearly all the time is arithmetic."""
    body, rows, rates = surface(20_000, 4, 6), [], []
    for count in (1, 2):
        with serving(workers=count) as server:
            wait_until(lambda count=count: server.log.read_text().count("startup complete") == count)
            crowd(clients, server.port, 1, lambda: ("warming up", body))
            before, began = np.array([cpu_seconds(worker) for worker in server.workers()]), time.perf_counter()
            psutil.cpu_percent()
            outcomes = crowd(clients, server.port, seconds, lambda: ("fit", body))
            elapsed, busy = time.perf_counter() - began, psutil.cpu_percent() * psutil.cpu_count() / 100
            shares = ([cpu_seconds(worker) for worker in server.workers()] - before) / elapsed
        assert {status for _, status, _ in outcomes} == {200}
        rates.append(len(outcomes) / elapsed)
        each, rest = ", ".join(f"{share:.0%}" for share in shares), f"{max(busy - shares.sum(), 0):.0%}"
        rows.append([count, f"{rates[-1]:.1f}", f"{rates[-1] / rates[0]:.2f}×", each, rest])
    table(["Workers", "Fits a second", "Ratio", "Each worker's share of a core", "All else on the machine"], rows)


def saves(count=2000):
    with tempfile.TemporaryDirectory() as folder, topology.postgres() as postgres:
        urls = {"SQLite": f"sqlite:///{folder}/fits.db", "PostgreSQL": postgres.new_database()}
        outcomes = {name: save_through_a_crash(url, count) for name, url in urls.items()}
    print("Every acknowledged version is there, once.\n")
    rows = [[name, count, it[201], it["cut off"], count - it[201] - it["cut off"]] for name, it in outcomes.items()]
    table(["Database", "Saves", "Acknowledged", "Cut off by the kill", "Other answers"], rows)


def schema(cases_each=1000):
    with serving() as server, tempfile.TemporaryDirectory() as folder:
        done = fuzz_from_schema(server, folder, cases_each, "--continue-on-failure")
        lines = [json.loads(line) for line in server.log.read_text().splitlines()]
        lost = metric(server, "fitwell_children_lost_total")
    print(done.stdout if done.returncode else done.stdout.partition("Test cases:")[2])
    for place, count in Counter((line["error"], *line["stack"][-3:]) for line in lines if "stack" in line).items():
        print(count, "×", *place, sep="\n  ")
    requests = [line for line in lines if line.get("route", "").startswith("/v1")]
    print(
        f"The slowest answer took {max(line['ms'] for line in requests):,.0f} ms. Child processes lost: {lost:.0f}.\n"
    )
    table(["Status", "Answers"], sorted(Counter(line["status"] for line in requests).items()))
    assert done.returncode == 0


if __name__ == "__main__":
    runs = {run.__name__: run for run in (mixed, workers, saves, schema)}
    if not set(sys.argv[1:]) <= set(runs):
        sys.exit(__doc__)
    for name in sys.argv[1:] or runs:
        print(f"## {name}\n", flush=True)
        runs[name]()
