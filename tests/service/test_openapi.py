"""The OpenAPI document, and the tools that callers point at it."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from topology import ROOT
from traffic import fuzz_from_schema

DOCUMENT = ROOT / "openapi/openapi.json"
BIN = Path(sys.executable).parent


def objects(value):
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    for part in value if isinstance(value, list) else ():
        yield from objects(part)


@pytest.fixture(scope="module")
def document(client):
    return client.get("/openapi.json").json()


def test_the_committed_document_is_the_served_one(document):
    assert json.loads(DOCUMENT.read_text(encoding="utf-8")) == document, "run `make openapi`"


def test_every_reference_is_defined_and_every_schema_is_used(document):
    used = {part["$ref"].rpartition("/")[2] for part in objects(document) if "$ref" in part}
    assert used == set(document["components"]["schemas"])


def test_every_number_is_a_double(document):
    assert {part.get("format") for part in objects(document) if part.get("type") == "number"} == {"double"}


def test_everything_is_described(document):
    described = {
        f"{method} {path}": it for path, methods in document["paths"].items() for method, it in methods.items()
    }
    for name, schema in document["components"]["schemas"].items():
        described |= {f"{name}.{key}": it for key, it in schema.get("properties", {}).items() if "const" not in it}
    assert [name for name, part in described.items() if not (part.get("description") or "$ref" in part)] == []


def test_every_error_is_a_problem(document):
    responses = [part["responses"] for part in objects(document["paths"]) if "responses" in part]
    kinds = {kind for each in responses for status in each if int(status) >= 400 for kind in each[status]["content"]}
    assert kinds == {"application/problem+json"}


def test_swagger_needs_nothing_from_elsewhere(client):
    page = client.get("/docs").text
    links = re.findall(r"""(?:src|href|url)\s*[=:]\s*["']([^"']+)""", page)
    assert len(links) >= 3
    assert all(link.startswith("/") and client.get(link).is_success for link in links)


def test_a_generated_client_runs_the_example_in_the_docs(server, tmp_path):
    command = ["openapi-python-client", "generate", "--path", DOCUMENT, "--meta", "none", "--fail-on-warning"]
    command += ["--config", ROOT / "openapi/python-client.yaml"]
    environment = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr

    [example] = re.findall(r"```python\n(from fitwell_client.*?)```", (ROOT / "docs/clients.md").read_text(), re.DOTALL)
    script = example.replace("http://127.0.0.1:8000", server.url)
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines() == re.findall(r"^# (.*)", example, re.MULTILINE)


def test_generated_requests_get_the_answers_that_the_document_promises(server, tmp_path):
    done = fuzz_from_schema(server, tmp_path, cases_each=8)
    assert done.returncode == 0, done.stdout[-8000:]
