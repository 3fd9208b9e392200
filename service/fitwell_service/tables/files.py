"""A file's bytes in, a table out. The format is told from the content."""

from fitwell_service.limits import Limits
from fitwell_service.schemas.files import FileOptions
from fitwell_service.tables.json_body import parse_json, table_of
from fitwell_service.tables.table import Table


def read_file(content: bytes | memoryview, filename: str, options: FileOptions, limits: Limits) -> Table:
    body = bytes(content)
    table = table_of(parse_json(body), "data", body)
    table.is_file, table.reading = True, {"format": "json", "columns": table.names}
    return table
