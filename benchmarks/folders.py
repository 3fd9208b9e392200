"""Folders of Parquet files: `python benchmarks/folders.py [rows] [groups]`, by default both.

Each figure times a whole command, imports included, with the files in the page cache. The data
goes in a temporary folder and the clusters are on loopback. Timings need Linux, 8 GiB, and nothing else running.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq

sys.path.append(str(Path(__file__).parent.parent / "tests"))

from clusters import cluster
from servers import FITWELL

FILE_ROWS = 5_000_000
SENSORS = 1_000_000

# A child's peak memory starts at its parent's size, so a small process stands between.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, file=sys.stderr)
"""
# One chunk for each row group, on a thread for each core. It is asked for the coefficients alone.
DASK_LSTSQ = """
import json, pathlib, sys
import dask, dask.array as da, numpy as np, pyarrow.parquet as pq

@dask.delayed(nout=2)
def read(path, group):
    table = pq.ParquetFile(path).read_row_group(group, use_threads=False)
    return np.polynomial.polynomial.polyvander(table["x"].to_numpy(), 5), table["y"].to_numpy()

powers, responses = [], []
for path in pathlib.Path(sys.argv[1]).iterdir():
    metadata = pq.read_metadata(path)
    for group in range(metadata.num_row_groups):
        rows, (a, b) = metadata.row_group(group).num_rows, read(path, group)
        powers.append(da.from_delayed(a, (rows, 6), float))
        responses.append(da.from_delayed(b, (rows,), float))
print(json.dumps(da.linalg.lstsq(da.concatenate(powers), da.concatenate(responses))[0].compute().tolist()))
"""


class Run(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mib: float
    worker_seconds: list
    output: str

    def __str__(self):
        return f"{self.seconds:5.1f} s, {self.cpu_seconds:5.1f} s of CPU, {self.peak_mib:5.0f} MiB"


def best(command, workers=(), runs=2):
    def busy():
        return np.array([sum(psutil.Process(worker.pid).cpu_times()[:2]) for worker in workers])

    def run():
        began, before = time.perf_counter(), busy()
        environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
        done = subprocess.run(
            [sys.executable, "-c", MEASURE, *command], capture_output=True, text=True, env=environment
        )
        assert done.returncode == 0, done.stderr
        usage = map(float, done.stderr.split()[-2:])
        return Run(time.perf_counter() - began, *usage, (busy() - before).tolist(), done.stdout)

    return min(run() for _ in range(runs))


def rows(folder):
    """Degree 5 on more and more rows, and then dask.array on the most. The files are hard links to one."""
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 2, FILE_ROWS)
    y = np.polyval([1, -2, 0.5, 3, -1, 2], x) + rng.normal(0, 0.1, len(x))
    pq.write_table(pa.table({"x": x, "y": y}), folder / "0.parquet")
    runs = {}
    for copies in (5, 10, 20, 40):
        runs[copies] = best([FITWELL, "fit", linked(folder, copies), "--degree", "5", "--json"])
        print(f"{copies * FILE_ROWS / 1e6:4.0f}M rows, fitwell:    {runs[copies]}")
    ours, theirs = runs[20], best([sys.executable, "-c", DASK_LSTSQ, linked(folder, 20)])
    values = [coefficient["value"] for coefficient in json.loads(ours.output)["coefficients"]]
    np.testing.assert_allclose(values, json.loads(theirs.output), 1e-9)
    print(f" 100M rows, dask.array: {theirs}; fitwell is {theirs.seconds / ours.seconds:.1f}× as fast")
    with cluster(1) as one:
        run = best([FITWELL, "fit", linked(folder, 20), "--degree", "5", "--scheduler", one.address], one.workers)
    print(f" 100M rows, one worker: {run.seconds:5.1f} s, {run.worker_seconds[0]:5.1f} s of its CPU")


def linked(folder, copies):
    if not (copy := folder / f"{copies} copies").exists():
        copy.mkdir()
        for number in range(copies):
            os.link(folder / "0.parquet", copy / f"{number}.parquet")
    return copy


def groups(folder):
    """Each of 20 files has readings of every sensor, so every row must be shuffled."""
    for readings, model in ((2, ["--formula", "a*exp(-k*x) + c"]), (1, ["--degree", "2"])):
        rng, data = np.random.default_rng(1), folder / f"{readings} readings a file"
        data.mkdir()
        sensor, rate = np.tile(np.arange(SENSORS), readings), rng.uniform(0.5, 2, SENSORS)
        for number in range(20):
            x = (number + rng.random(len(sensor))) / 5
            y = 3 * np.exp(-rate[sensor] * x) + 1 + rng.normal(0, 0.05, len(x))
            pq.write_table(pa.table({"sensor": sensor, "x": x, "y": y}), data / f"{number}.parquet")
        pq.write_table(pq.read_table(data / "0.parquet").slice(0, 100), folder / "warm-up.parquet")

        command = [FITWELL, "fit", data, *model, "--group-by", "sensor", "--output", folder / "fits.parquet"]
        print(f"{SENSORS:,} groups of {20 * readings} rows, {' '.join(model)}\n  no cluster: {best(command, runs=1)}")
        seconds = []
        for size in (1, 2):
            with cluster(size) as started:
                on_cluster = ["--scheduler", started.address]
                best([FITWELL, "fit", folder / "warm-up.parquet", *command[3:], *on_cluster], runs=1)
                run = best([*command, *on_cluster], started.workers, runs=1)
            seconds.append(run.seconds)
            shares = " and ".join(f"{busy / run.seconds:.0%}" for busy in run.worker_seconds)
            print(f"  {size} of Dask's workers: {run}; busy {shares} of the time")
        print(f"  two are {seconds[0] / seconds[1]:.2f}× as fast as one")


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the clusters end too
    sys.stdout.reconfigure(line_buffering=True)
    for name in sys.argv[1:] or ["rows", "groups"]:
        with tempfile.TemporaryDirectory() as scratch:
            {"rows": rows, "groups": groups}[name](Path(scratch))
