"""What separates the columns of a text file, told from a sample of its lines."""

import csv
import re
from collections import Counter
from typing import NamedTuple

from fitwell_service.tables.table import MAX_COLUMNS
from fitwell_service.tables.written.spelling import is_value

_DELIMITERS = "\t;|, "
_EXCEL_HINT = re.compile(rb'"?sep=([\t;|,])"?\n')
_SAMPLED_LINES = 20  # at the start, and as many from all over


class Split(NamedTuple):
    """What one delimiter makes of the sample."""

    delimiter: str
    width: int  # the usual number of cells, in rows that hold values
    characters: int  # in cells that are values
    share: float  # of cells that are values


def find_split(text: bytes, delimiter: str | None) -> Split:
    """The right delimiter is the one that leaves the most in cells that are numbers or dates."""
    lines = _sample(text)
    if not delimiter and (hint := _EXCEL_HINT.match(text)):
        delimiter = hint[1].decode()
    if delimiter:
        return _split(lines, delimiter)
    present = [mark for mark in _DELIMITERS if any(mark in line for line in lines)]
    splits = {mark: _split(lines, mark) for mark in present}
    spaces = splits.pop(" ", None)
    best = max(splits.values(), key=lambda split: split.characters, default=None)
    if best is None:
        return spaces or _split(lines, ",")
    # Text has spaces too, so they must do better than a comma cell for cell, and cannot beat the other marks.
    if spaces and spaces.share > best.share and (best.delimiter == "," or 4 * best.characters < spaces.characters):
        return spaces
    return best


def split_line(line: str, delimiter: str) -> list[str]:
    if delimiter == " ":
        line = " ".join(line.split())
    if '"' not in line or len(line) > csv.field_size_limit():
        return [cell.strip() for cell in line.split(delimiter)]
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]


def _sample(text: bytes) -> list[str]:
    """Lines with a digit in them, which passes over any run of empty rows, but for comments."""
    digit, starts, end = re.compile(rb"\d"), {}, 0
    for step in range(2 * _SAMPLED_LINES):
        found = digit.search(text, max(end, len(text) * (step - _SAMPLED_LINES) // _SAMPLED_LINES))
        if not found:
            break
        end = text.index(b"\n", found.start())
        starts[text.rfind(b"\n", 0, found.start()) + 1] = end
    lines = [text[start:end].decode() for start, end in starts.items()] or [text[: text.index(b"\n")].decode()]
    return [line for line in lines if not line.startswith("# ")] or lines


def _split(lines: list[str], delimiter: str) -> Split:
    rows = [split_line(line[: 64 * MAX_COLUMNS], delimiter) for line in lines]
    characters: Counter[int] = Counter()
    values: Counter[int] = Counter()
    for row in rows:
        found = [cell for cell in row[:100] if is_value(cell)] if len(row) > 1 else []
        characters[len(row)] += sum(map(len, found))
        values[len(row)] += len(found)
    width = max(values, key=lambda width: (values[width], width))
    return Split(delimiter, width, characters.total(), values.total() / sum(min(len(row), 100) for row in rows))
