"""What a data row of this file looks like, and so what any other row is."""

import re
from collections import Counter
from dataclasses import dataclass

from fitwell_core.arrays import Integers
from fitwell_service.tables.written.column import spread
from fitwell_service.tables.written.grid import Grid
from fitwell_service.tables.written.spelling import is_missing, is_unit, is_value, is_word

COMMENT_MARK = r"(?:#+|//|%+)"
_MORE_OFTEN_NAMES = {"t", "a", "b", "c", "f", "n", "u", "v", "w"}


@dataclass(frozen=True)
class Shape:
    value_columns: tuple[int, ...]  # where data rows usually hold numbers or dates

    @classmethod
    def of(cls, grid: Grid, rows: Integers) -> "Shape":
        sample = (grid.row(row) for row in spread(rows, 40))
        counts = Counter(
            tuple(index for index, cell in enumerate(cells) if is_value(cell))
            for cells in sample
            if cells[0] != "#" and not cells[0].startswith("# ")
        )
        # Squared, so that a few data rows outweigh many lines such as "Temperature,25" above them.
        return cls(max(counts, key=lambda columns: counts[columns] * len(columns) ** 2, default=()))

    def pick(self, cells: list[str]) -> list[str]:
        return [cells[index] if index < len(cells) else "" for index in self.value_columns]

    def count_values(self, cells: list[str]) -> int:
        return sum(map(is_value, self.pick(cells)))

    def has_words(self, cells: list[str]) -> bool:
        return any(map(is_word, self.pick(cells)))

    def is_comment(self, cells: list[str]) -> bool:
        """A label such as #3, in a text column and beside values, starts no comment."""
        first = cells[0]
        if not re.match(COMMENT_MARK, first) or is_missing(first):
            return False
        return 0 in self.value_columns or first.split()[0] == "#" or not self.count_values(cells)

    def is_data(self, cells: list[str]) -> bool:
        enough = self.count_values(cells) >= min(2, len(self.value_columns))
        return enough and not self.has_words(cells) and not self.is_comment(cells)

    def is_covered(self, cells: list[str]) -> bool:
        """Whether the row spans the table as a header does and a title does not. An index may go unnamed."""
        filled = [bool(cell) for cell in self.pick(cells)]
        return 2 * sum(filled) + filled[-1] > len(filled) and self.has_words(cells)

    def is_names(self, cells: list[str]) -> bool:
        return self.is_covered(cells) and not self.count_values(cells)

    def is_units(self, cells: list[str]) -> bool:
        words = [cell for cell in self.pick(cells) if is_word(cell)]
        units = sum(is_unit(word) and word not in _MORE_OFTEN_NAMES for word in words)
        return not self.count_values(cells) and (units == len(words) > 0 or 2 * units > len(words))

    def leads_with_word(self, cells: list[str]) -> bool:
        """Whether the row's first entry is a word where a value belongs."""
        index = next(index for index, cell in enumerate(cells) if cell)
        return index in self.value_columns and is_word(cells[index])

    def is_note(self, cells: list[str]) -> bool:
        """Prose below the table, as against a last row with a label and no values."""
        entries = [cell for cell in cells if cell]
        if self.count_values(cells) or not is_word(entries[0]) or any(map(is_missing, entries)):
            return False
        if len(entries) == 1 and (len(cells) == 1 or " " in entries[0]):
            return True
        return not entries[0][0].isdigit() and (self.leads_with_word(cells) or ":" in entries[0])
