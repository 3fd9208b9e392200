"""A file's bytes in, a table out. The format is told from the content, and each reader is imported when needed."""

import codecs
import re

from fitwell_core.errors import InvalidError, UnreadableError
from fitwell_service.limits import Limits
from fitwell_service.schemas.files import FileOptions
from fitwell_service.tables.budget import Budget
from fitwell_service.tables.json_body import read_json_file
from fitwell_service.tables.table import Table

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # in order of preference: nearly any bytes are valid cp1252
_LONG_TEXT = 2**18
_NUL_PADDING = re.compile(rb'(?<!\0)\0++(?![^\t\r\n,;|" ])')
_JSON = re.compile(rb'\s*(\{\s*["}]|\[\s*[\[\]{])')
_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old .xls workbook, or one with a password. Save it as .xlsx without a password, or as CSV",
    b"\x1f\x8b": "compressed with gzip. Unpack it first",
    b"%PDF-": "a PDF. Export its table as CSV",
}


def read_file(content: bytes | memoryview, filename: str, options: FileOptions, limits: Limits) -> Table:
    budget, start = Budget(limits.max_expanded_bytes), bytes(content[:8])
    if start.startswith(b"PK\x03\x04"):
        from fitwell_service.tables.written.workbook import read_workbook

        return read_workbook(content, options, budget)
    if options.sheet is not None:
        raise InvalidError("`file.sheet` is given, and the file is not an xlsx workbook.", "/file/sheet")
    if start.startswith(b"PAR1\x15") or (start.startswith(b"PAR1") and content[-4:] == b"PAR1"):
        from fitwell_service.tables.columnar import ParquetTable

        return ParquetTable(content, options, budget)
    if start.startswith((b"ARROW1\0\0", b"\xff\xff\xff\xff")):
        from fitwell_service.tables.columnar import IpcTable

        return IpcTable(content, options, budget)
    for signature, advice in _OTHER_FORMATS.items():
        if start.startswith(signature):
            raise UnreadableError(f"The file is {advice}.", "/data")
    if _LONG_TEXT < len(content) <= budget.limit // 8 and not options.last_line:  # each byte may be an empty cell
        from fitwell_service.tables.written.bulk import read_bulk

        if table := read_bulk(content, lambda part: _read_text(bytes(part), filename, options, Budget(budget.limit))):
            return table
    return _read_text(bytes(content), filename, options, budget)


def _read_text(content: bytes, filename: str, options: FileOptions, budget: Budget) -> Table:
    text, encoding = to_utf8(content)
    if _JSON.match(text) or filename.lower().endswith(".json"):
        return read_json_file(text)
    from fitwell_service.tables.written.delimited import read_grid
    from fitwell_service.tables.written.grid_table import GridTable

    grid = read_grid(text, options.delimiter, budget)
    return GridTable(grid, options, {"format": "text", "encoding": encoding, "delimiter": grid.delimiter})


def to_utf8(content: bytes) -> tuple[bytes, str]:
    """The text as UTF-8, and the name of the encoding that it had."""
    from charset_normalizer import from_bytes

    matches = from_bytes(content, cp_isolation=_ENCODINGS, threshold=10, preemptive_behaviour=False)
    match = min(matches, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
    text = b"\0" if match is None else content if match.encoding == "utf_8" else str(match).encode()
    if b"\0" in text:
        text = _NUL_PADDING.sub(b"", text)  # as fixed-width fields leave after their text
    if match is None or b"\0" in text:
        raise UnreadableError(
            "The file is not xlsx, Parquet or Arrow, nor text in UTF-8, Windows-1252 or UTF-16 with a byte-order mark. "
            "Save it as CSV in UTF-8.",
            "/data",
        )
    return text.removeprefix(codecs.BOM_UTF8), codecs.lookup(match.encoding).name
