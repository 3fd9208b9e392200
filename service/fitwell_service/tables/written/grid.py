"""Every cell of a text file or a sheet, before the table among them is found."""

from abc import ABC, abstractmethod

from fitwell_core.arrays import Integers
from fitwell_service.tables.written.column import Column


class Grid(ABC):
    """Cells are trimmed text. Rows count from 0, and `lines` gives the number that a person sees for each."""

    line_word: str
    lines: Integers
    width: int  # the number of cells in a usual row

    @abstractmethod
    def row(self, row: int) -> list[str]: ...

    @abstractmethod
    def column(self, index: int) -> Column: ...

    @abstractmethod
    def filled_rows(self) -> Integers: ...

    def heading(self, row: int) -> list[str]:
        """The row's cells as the names of the columns; none if they cannot be."""
        return self.row(row)

    @abstractmethod
    def check_alignment(self, rows: Integers, width: int) -> None:
        """Refuse data rows whose cells may have slipped out of their `width` columns."""

    def describe(self, row: int) -> str:
        return f"{self.line_word} {self.lines[row]}"
