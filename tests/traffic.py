"""Requests of known weight, and ways to watch a server deal with them."""

import http.client
import os
import signal
import subprocess
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import httpx
import numpy as np
import orjson
from prometheus_client.parser import text_string_to_metric_families

from servers import serving, wait_until

LINE = {"data": {"x": [0, 1, 2, 3, 4], "y": [1.1, 2.9, 5.2, 6.8, 9.1]}, "model": {"kind": "polynomial", "degree": 1}}


def surface(rows, inputs, degree, **rest):
    """The body of a polynomial fit."""
    rng = np.random.default_rng(rows)
    columns = rng.uniform(0, 1, (inputs, rows))
    data = {f"x{number}": column for number, column in enumerate(columns)}
    data["y"] = columns.sum(0) ** 2 + rng.normal(0, 0.1, rows)
    request = {"data": data, "response": "y", "model": {"kind": "polynomial", "degree": degree}, **rest}
    return orjson.dumps(request, option=orjson.OPT_SERIALIZE_NUMPY)


def problem(response, status, code):
    assert (response.status_code, response.headers["content-type"]) == (status, "application/problem+json")
    body = response.json()
    assert (body["status"], body["code"]) == (status, code), body
    assert body["detail"]
    return body


def metric(server, name, **labels):
    """The sum of the samples that have these labels."""
    families = text_string_to_metric_families(server.client.get("/metrics").text)
    samples = [sample for family in families for sample in family.samples if sample.name == name]
    return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())


@contextmanager
def begun(server, length, sent=b""):
    """A connection on which a fit of `length` bytes has been announced, and `sent` of it sent."""
    with closing(http.client.HTTPConnection("127.0.0.1", server.port, timeout=60)) as connection:
        connection.request("POST", "/v1/fit", sent, {"Content-Length": str(length)})
        yield connection


def fuzz_from_schema(server, folder, cases_each, *options):
    """Run schemathesis on every route, with `folder` for its files."""
    tests = Path(__file__).parent
    command = [Path(sys.executable).with_name("schemathesis"), "--config-file", tests / "schemathesis.toml", "run"]
    command += [f"{server.url}/openapi.json", f"--max-examples={cases_each}", *options]
    return subprocess.run(
        command, cwd=folder, env=os.environ | {"PYTHONPATH": str(tests)}, capture_output=True, text=True
    )


def save_through_a_crash(database_url, saves, clients=16, names=5):
    """Save different fits under a few names from two replicas, and kill -9 one of them halfway.

    Checks that every acknowledged version is there, once, and gives the count of each outcome.
    """
    acknowledged, outcomes, counting = {}, Counter(), threading.Lock()

    def save(replicas, number):
        name, data = f"name-{number % names}", {"x": [0, 1, 2], "y": [number, 1, 3]}
        for replica in replicas if number % 2 else replicas[::-1]:  # the other one, if the first is gone
            try:
                response = replica.client.put(f"/v1/fits/{name}", json=LINE | {"data": data})
            except httpx.TransportError as error:
                if isinstance(error, httpx.ConnectError):
                    continue
                response = None
            break
        with counting:
            outcomes[response.status_code if response else "cut off"] += 1
            if response and response.is_success:
                assert acknowledged.setdefault((name, response.json()["version"]), number) == number
            if outcomes.total() == saves // 2:
                os.killpg(replicas[0].process.pid, signal.SIGKILL)

    with serving(database_url=database_url) as doomed, serving(database_url=database_url) as survivor:
        with ThreadPoolExecutor(clients) as threads:
            list(threads.map(lambda number: save([doomed, survivor], number), range(saves)))
        wait_until(lambda: doomed.process.poll() is not None)
        stored = {
            (fit["name"], version): survivor.client.get(f"/v1/fits/{fit['name']}/data?version={version}").json()["y"][0]
            for fit in survivor.client.get("/v1/fits").json()["fits"]
            for version in range(1, fit["version"] + 1)
        }
    assert acknowledged.items() <= stored.items(), "an acknowledged version is lost"
    assert len(set(stored.values())) == len(stored), "a fit is saved twice"
    return outcomes
