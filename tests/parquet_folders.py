"""Folders of Parquet files, and the check that one gives the answer of a single file with the same rows."""

import io
import json
import re
from contextlib import redirect_stderr, redirect_stdout

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fitwell_service.cli import main


def sensors(count, rows):
    """Decays, with every sensor's rows scattered through the table."""
    rng = np.random.default_rng(0)
    sensor, x = rng.permutation(np.repeat(np.arange(count), rows)), rng.uniform(0, 4, count * rows)
    y = (2 + sensor / count) * np.exp(-rng.uniform(0.1, 1, count)[sensor] * x) + rng.normal(0, 0.02, len(x))
    return {"x": x, "y": y, "sensor": sensor}


def write(path, columns, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path, **options)


def write_parts(folder, columns, parts=5, **options):
    """Unequal files in `folder`, and all the rows in whole.parquet beside it."""
    table = pa.table(columns)
    write(folder.with_name("whole.parquet"), table)
    edges = (len(table) * np.linspace(0, 1, parts + 1) ** 1.5).astype(int)
    for number, (start, length) in enumerate(zip(edges, np.diff(edges), strict=False)):
        write(folder / f"part-{number}.parquet", table.slice(start, length), **options)
    return folder


def run(*words):
    """The status, output and errors of `fitwell fit`."""
    out, err = io.TextIOWrapper(io.BytesIO(), write_through=True), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err):
        status = main(["fit", *map(str, words)])
    return status, out.buffer.getvalue().decode(), err.getvalue()


def answer(*words):
    status, out, err = run(*words, "--json")
    assert status == 0, err
    return json.loads(out)


def refusal(*words):
    status, out, err = run(*words)
    assert (status, out) == (1, "")
    return err


def same_as_in_memory(folder, *words, scheduler=None, tolerance=1e-7):
    streamed = answer(folder, *words, *(["--scheduler", scheduler] if scheduler else []))
    assert_alike(streamed, answer(folder.with_name("whole.parquet"), *words), tolerance)
    return streamed


# The path to a minimum may differ by a step. Numbers that are spelt out, or that are a factor's, are checked elsewhere.
_FREE = {"history", "iterations", "reason", "reweightings", "equation", "curve", "curves", "p_value"}


def assert_alike(got, wanted, tolerance, place=""):
    if isinstance(wanted, dict):
        assert list(got) == list(wanted), place
        for field in wanted.keys() - _FREE:
            assert_alike(got[field], wanted[field], tolerance, f"{place}/{field}")
    elif isinstance(wanted, list) and any(isinstance(value, float) for value in wanted):
        got, wanted = np.array(got, float), np.array(wanted, float)
        np.testing.assert_allclose(got, wanted, tolerance, 1e-3 * tolerance * np.nanmax(np.abs(wanted)), err_msg=place)
    elif isinstance(wanted, list) and wanted and isinstance(wanted[0], dict | list):
        for index, pair in enumerate(zip(got, wanted, strict=True)):
            assert_alike(*pair, tolerance, f"{place}/{index}")
    elif place.endswith("/message"):
        assert re.sub(r"row \d+ of [^ ,]+\.parquet", "row", got) == re.sub(r"row \d+", "row", wanted), place
    else:
        assert got == (pytest.approx(wanted, rel=tolerance) if isinstance(wanted, float) else wanted), place
