"""A long file gives what its rows say, whether or not it can take the quick way."""

import numpy as np
import pytest

from table_files import columns, read, refusal

X, Y = np.random.default_rng(0).normal(5, 2, (2, 10_000)).tolist()
LINES = [f"{x},{y}" for x, y in zip(X, Y, strict=True)]


def long_file(middle=(), end=()):
    return "\n".join(["Run 4", "x,y", "s,°C", *LINES[:7000], *middle, *LINES[7000:], *end, ""])


@pytest.mark.parametrize(
    "text",
    [long_file(), long_file(end=["", ""]), long_file().replace(",", ";").replace(".", ",").replace("\n", "\r\n")],
)
def test_clean(text):
    table = read(text)
    assert columns(table) == {"x": X, "y": Y}
    assert (table.describe_row(9999), table.reading["rows"]) == ("line 10003", 10_000)


@pytest.mark.parametrize(
    "change",
    [{"middle": [line]} for line in ("", ",", "# pause", "x,y")]
    + [{"end": [line]} for line in (f"Total,{sum(Y)}", f",{sum(Y)}", "The end")],
)
def test_what_is_far_down_is_still_noticed(change):
    assert columns(read(long_file(**change))) == {"x": X, "y": Y}


@pytest.mark.parametrize("line", ["1,oops", "1,2,5", "1,inf"])
def test_a_fault_far_down_names_its_line(line):
    assert "ine 7004" in refusal(long_file([line])).detail


def test_missing_values_and_labels():
    table = read(long_file(["007,NA"]))
    assert columns(table)["y"] == [*Y[:7000], None, *Y[7000:]]
    codes, labels = table.keys("x")
    assert labels[codes[7000]] == "007"
