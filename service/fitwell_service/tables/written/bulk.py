"""A long text file of nothing but numbers, which pyarrow can turn into floats as it parses.

Its first lines are read with all care, to find the table. If anything below them is not a plain number in its place,
the whole file is read that way instead.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import pyarrow as pa
from pyarrow import csv

from fitwell_core.arrays import Floats
from fitwell_core.errors import FitwellError
from fitwell_service.tables.table import Keys, Table
from fitwell_service.tables.written.grid_table import GridTable
from fitwell_service.tables.written.totals import may_be_sum

_HEAD_BYTES, _HEAD_LINES = 2**15, 1_000
_MISSING = ["", "NA", "N/A", "n/a", "#N/A", "null", "NULL"]


class BulkTable(Table):
    is_file = True

    def __init__(self, head: GridTable, columns: list[Floats], read_whole: Callable[[], Table]) -> None:
        super().__init__(head.names)
        self._head, self._columns, self._read_whole = head, dict(zip(head.names, columns, strict=True)), read_whole
        self.reading = head.reading
        self.reading["rows"] = len(columns[0])

    def numbers(self, name: str) -> Floats:
        return self.finite(name, self._columns[name])

    def keys(self, name: str) -> Keys:
        return self._whole.keys(name)  # as a number, 007 has lost its spelling

    def candidates(self) -> list[str]:
        return self._head.candidates()

    def resolve(self, name: str, pointer: str) -> str:
        return self._head.resolve(name, pointer)

    def describe_row(self, row: int) -> str:
        return f"line {self._head.first_line + row}"

    @cached_property
    def _whole(self) -> Table:
        return self._read_whole()


def read_bulk(content: bytes | memoryview, read: Callable[[bytes | memoryview], Table]) -> Table | None:
    """`read` is the careful reader. None where the file needs it throughout."""
    lines = bytes(content[:_HEAD_BYTES]).splitlines(keepends=True)[:-1][:_HEAD_LINES]
    try:
        head = read(b"".join(lines))
        if not isinstance(head, GridTable) or not (decimal := head.plain_decimal()):
            return None
        start = sum(map(len, lines[: head.first_line - 1]))
        end = len(content) - len(tail := bytes(content[-100:])) + len(tail.rstrip(b"\r\n"))
        columns = _parse(memoryview(content)[start:end], head.names, head.reading["delimiter"], decimal)
    except (FitwellError, pa.ArrowInvalid):
        return None
    has_empty_rows = all(np.isnan(column).any() for column in columns) and np.isnan(columns).all(0).any()
    if has_empty_rows or all(map(may_be_sum, columns)):
        return None
    return BulkTable(head, columns, lambda: read(content))


def _parse(text: memoryview, names: list[str], delimiter: str, decimal: str) -> list[Floats]:
    table = csv.read_csv(
        pa.BufferReader(text),
        csv.ReadOptions(column_names=names),
        csv.ParseOptions(delimiter=delimiter, quote_char=False, ignore_empty_lines=False),
        csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.float64()), null_values=_MISSING, decimal_point=decimal
        ),
    )
    return [column.to_numpy() for column in table.columns]
