"""What a workbook will take in memory, told before it is read.

The reader lays a sheet out as a full rectangle and copies a shared string into each cell that uses it,
so that two far-apart cells, or one long text, could make a few kilobytes ask for terabytes.
"""

import io
import re
import zipfile

from fitwell_core.errors import UnreadableError
from fitwell_service.tables.budget import Budget

_CELL_BYTES = 48
_MAX_PARTS = 10_000
_TAG = rb"<(?:[\w.-]+:)?"
_PLACE = rb"""[^<>]*?\sr\s*=\s*["']"""
_FILLED_CELL = re.compile(_TAG + rb"c(?=\s)" + _PLACE + rb"([A-Za-z]+)(\d++)[^<]*+(?!</|" + _TAG + rb"c[\s/>])")
_ANY_PLACE = re.compile(rb"""\sr\s*=\s*["']([A-Za-z]*)(\d+)""")
_UNPLACED_CELL = re.compile(_TAG + rb"c(?=[\s/>])(?!" + _PLACE + rb")")
_ROW = re.compile(_TAG + rb"row[\s/>]")
_SHARED_STRING = re.compile(_TAG + rb"si[\s/>]")
_SHARED_CELL = re.compile(rb"""\st\s*=\s*["']s["'][^<>]*>(?:\s*<[^<>]*>(\d{1,9})<)?""")
_DECLARED_COUNT = re.compile(rb"""uniqueCount\s*=\s*["']\+?(\d{1,30})""")


def unpack_within(content: bytes | memoryview, budget: Budget) -> bytes:
    """The workbook's XML in an uncompressed archive, so that the reader sees just the bytes that were measured."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = [part for part in archive.infolist() if part.filename.lower().endswith((".xml", ".rels"))]
        if not any(part.filename.lower().endswith("workbook.xml") for part in members) or len(members) > _MAX_PARTS:
            raise UnreadableError("The file is a zip archive, not an xlsx workbook. Save it as xlsx or CSV.", "/data")
        if any(part.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for part in members):
            raise zipfile.BadZipFile  # zipfile does not bound what the other methods unpack
        budget.spend(sum(part.file_size for part in members))
        parts = {part.filename: archive.open(part).read(part.file_size) for part in members}
    parts.pop("content.xml", None)  # it would be tried as an OpenDocument sheet
    lengths = [len(text) for xml in parts.values() if b"sst" in xml for text in _SHARED_STRING.split(xml)[1:]]
    unpacked = io.BytesIO()
    with zipfile.ZipFile(unpacked, "w") as archive:
        for name, xml in parts.items():
            budget.spend(_CELL_BYTES * max(map(int, _DECLARED_COUNT.findall(xml)), default=0))
            if b"sheetData" in xml:
                budget.spend(_CELL_BYTES * _area(xml) + _copied_text(xml, lengths))
            archive.writestr(name, xml)
    return unpacked.getvalue()


def _area(xml: bytes) -> int:
    """At least the number of cells in the rectangle from A1 to the sheet's last entry."""
    places, more_rows, more_columns = _FILLED_CELL.findall(xml), 0, 0
    if _UNPLACED_CELL.search(xml):  # such a cell follows the one before it
        rows = _ROW.split(xml)
        places, more_rows = _ANY_PLACE.findall(xml), len(rows)
        more_columns = max(len(_UNPLACED_CELL.findall(row)) for row in rows)
    last_row = max(map(int, {row for _, row in places}), default=0)
    last_column = max(map(_column_number, {letters for letters, _ in places}), default=0)
    return (last_row + more_rows) * (last_column + more_columns)


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(letters.upper()[:-9:-1]))


def _copied_text(xml: bytes, lengths: list[int]) -> int:
    longest = max(lengths, default=0)
    uses = _SHARED_CELL.findall(xml)
    return sum(lengths[int(index)] if index and int(index) < len(lengths) else longest for index in uses)
