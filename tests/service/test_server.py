"""Workers: their counts, their logs, and how they start and end."""

import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from servers import answers, have_ended, is_refused, serving, wait_until
from traffic import LINE, begun, metric, surface


@pytest.fixture(scope="module")
def pair():
    with serving(workers=2) as server:
        wait_until(lambda: server.log.read_text().count("startup complete") == 2)
        yield server


def test_metrics_add_up_across_workers(pair):
    def fit(_):
        return pair.client.post("/v1/fit", json=LINE, headers={"Connection": "close"}).raise_for_status()

    def fitters():
        return {
            line["pid"] for line in map(json.loads, pair.log.read_text().splitlines()) if line.get("route") == "/v1/fit"
        }

    sent = 0
    with ThreadPoolExecutor(8) as threads:
        while len(fitters()) < 2:
            sent += len(list(threads.map(fit, range(40))))
            assert sent < 4000
    wait_until(lambda: metric(pair, "fitwell_requests_total", route="/v1/fit", status="200") == sent)
    assert metric(pair, "fitwell_request_seconds_count", route="/v1/fit") == sent


def test_a_kept_connection_is_let_go_only_where_another_worker_could_take_it(pair, client):
    def closings(client):
        return sum("connection" in client.post("/v1/fit", json=LINE).headers for _ in range(100))

    assert 1 <= closings(pair.client) <= 3
    assert closings(client) == 0


def test_a_worker_that_dies_is_replaced_and_its_jobs_are_not_counted(pair):
    with begun(pair, 100):
        wait_until(lambda: metric(pair, "fitwell_jobs") == 1)
        old = [process for worker in pair.workers() for process in worker.children(recursive=True)]
        for worker in pair.workers():
            worker.kill()
    wait_until(lambda: answers(f"{pair.url}/healthz") and pair.log.read_text().count("startup complete") == 4)
    assert len(pair.workers()) == 2
    assert httpx.post(f"{pair.url}/v1/fit", content=surface(40_000, 1, 2), timeout=60).status_code == 200
    assert metric(pair, "fitwell_jobs") == 0
    wait_until(lambda: have_ended(old))


def test_nothing_outlives_a_killed_supervisor(pair):
    processes = pair.processes()
    pair.process.kill()
    wait_until(lambda: have_ended(processes))


def test_sigterm_finishes_what_is_in_flight_and_takes_nothing_new():
    body = surface(40_000, 1, 2)
    with serving() as server:
        [child] = server.children()
        forker = child.parent()
        child.suspend()
        with begun(server, len(body), body) as running, begun(server, len(body), body[:1000]) as arriving:
            wait_until(lambda: metric(server, "fitwell_jobs") == 2)
            processes = server.processes()
            os.killpg(server.process.pid, signal.SIGTERM)
            wait_until(lambda: "Shutting down" in server.log.read_text())
            wait_until(lambda: is_refused(server.port))
            assert not have_ended([forker])  # only it can tell when a child has ended
            child.resume()
            arriving.send(body[1000:])
            assert [connection.getresponse().status for connection in (running, arriving)] == [200, 200]
        assert server.process.wait(60) == 0
        wait_until(lambda: have_ended(processes))


def test_every_log_line_is_json_and_a_request_has_an_id(server):
    given = server.client.post("/v1/fit", json=LINE, headers={"X-Request-ID": "order-17"}).headers["x-request-id"]
    made = server.client.get("/v1/fits/nothing", headers={"X-Request-ID": 'a "b"'}).headers["x-request-id"]
    wait_until(lambda: made in server.log.read_text())
    lines = {line.get("request_id"): line for line in map(json.loads, server.log.read_text().splitlines())}
    assert given == "order-17"
    assert made.isalnum()
    assert lines[given].items() >= {"method": "POST", "route": "/v1/fit", "status": 200}.items()
    assert lines[made].items() >= {"route": "/v1/fits/{name}", "status": 404}.items()


def test_paths_and_methods_do_not_become_labels(client):
    client.request("PROPFIND", "/some/where")
    text = client.get("/metrics").text
    assert 'method="other",route="other",status="404"' in text
    assert "some/where" not in text
