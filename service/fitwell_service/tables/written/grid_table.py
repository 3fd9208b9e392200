"""The table in a text file or a sheet."""

import unicodedata
from typing import Any

import numpy as np

from fitwell_core.arrays import Floats
from fitwell_core.errors import InvalidError
from fitwell_service.schemas.files import FileOptions
from fitwell_service.tables.table import Keys, Table, keys_of
from fitwell_service.tables.written import strings
from fitwell_service.tables.written.column import Column
from fitwell_service.tables.written.grid import Grid
from fitwell_service.tables.written.header import column_names
from fitwell_service.tables.written.layout import Layout
from fitwell_service.tables.written.reader import ColumnReader


class GridTable(Table):
    is_file = True
    reading: dict[str, Any]

    def __init__(self, grid: Grid, options: FileOptions, source: dict[str, Any]) -> None:
        """`source` is what is already known of how the file was read."""
        layout = Layout(grid, options)
        names = column_names(layout.heading, len(layout.columns))
        given = [*layout.heading, *[""] * len(names)]
        self._columns = {
            name: column
            for name, column, heading in zip(names, layout.columns, given, strict=False)
            if heading or strings.filled(column.text).any()
        }
        super().__init__(list(self._columns))
        self._unnamed = {name for name, heading in zip(names, given, strict=False) if layout.heading and not heading}
        self._grid, self._rows, self._header = grid, layout.rows, layout.top.header
        self.first_line = int(grid.lines[layout.rows[0]])
        self.reading = source | {
            "columns": self.names,
            "rows": len(layout.rows),
            "header_line": 0 if self._header is None else int(grid.lines[self._header]),
            "skipped": layout.skipped(),
        }
        if layout.units:
            self.reading["units"] = {name: unit for name, unit in zip(names, layout.units, strict=False) if unit}
        self._reader = ColumnReader(self, self.reading, options, self._columns.values)

    def numbers(self, name: str) -> Floats:
        return self._reader.read(name, self._columns[name])

    def keys(self, name: str) -> Keys:
        codes, cells = self._columns[name].coded
        merged, labels = keys_of([unicodedata.normalize("NFC", cell) or None for cell in cells.to_pylist()])
        if alike := _lookalikes(labels):
            self.reading.setdefault("similar_labels", {})[name] = alike
        return merged[codes], labels

    def candidates(self) -> list[str]:
        found = [name for name, column in self._columns.items() if column.holds_values]
        central = [name for name in found if name not in self._unnamed or not _is_marginal(self._columns[name])]
        return central if len(central) > 1 else found

    def resolve(self, name: str, pointer: str) -> str:
        try:
            return super().resolve(name, pointer)
        except InvalidError as error:
            if self._header is None:
                origin = f"No {self._grid.line_word} was found to name them"
            else:
                origin = f"They were read from {self._grid.describe(self._header)}"
            raise InvalidError(f"{error.detail} {origin}; `file.header_line` chooses another.", pointer) from None

    def describe_row(self, row: int) -> str:
        return self._grid.describe(self._rows[row])

    def plain_decimal(self) -> str | None:
        """The decimal mark, if every line from the first row on has just plain numbers between its delimiters."""
        columns, delimiter = self._columns.values(), self.reading["delimiter"]
        if self.reading["encoding"] == "utf-16" or delimiter == " " or len(columns) != self._grid.width:
            return None
        if any(column.plain is None or not column.holds_values for column in columns):
            return None
        if any(self.numbers(name).dtype != float for name in self.names) or self._rows[-1] < len(self._grid.lines) - 1:
            return None
        marks = {column.mark for column in columns} - {None}
        return self.reading.get("decimal", ".") if len(marks) == 1 or delimiter == "," else None


def _lookalikes(labels: list[str | None]) -> list[list[str]]:
    """Labels that may be one, typed in two ways. They stay apart, since AA and Aa may well be two."""
    spellings: dict[str, list[str]] = {}
    for label in filter(None, labels):
        spellings.setdefault(" ".join(unicodedata.normalize("NFKC", label).casefold().rstrip(".").split()), []).append(
            label
        )
    return [alike for alike in spellings.values() if len(alike) > 1][:20]


def _is_marginal(column: Column) -> bool:
    """Whether a column without a name only counts the rows, or holds a few jottings."""
    if column.plain is not None and column.plain[0] in (0, 1) and np.all(np.diff(column.plain) == 1):
        return True
    return bool(column.present.mean() < 0.5)
