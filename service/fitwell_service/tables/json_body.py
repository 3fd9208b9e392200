"""A JSON request, split into its table and the rest.

simdjson turns a column of numbers into an array without making a Python object of each.
What it will not read (NaN, integers beyond 64 bits) goes to pydantic's reader, which also words the errors.
"""

import codecs
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import pydantic_core
import simdjson

from fitwell_core.errors import InvalidError, UnreadableError, pointer_to
from fitwell_service.tables.json_table import JsonColumns, JsonRows
from fitwell_service.tables.table import Table, quoted


def split_json(body: bytes, field: str) -> tuple[dict[str, Any], Table | None]:
    """The request without `field`, and the table that `field` holds, if any."""
    document = _parse(body)
    if not isinstance(document, simdjson.Object | dict):
        raise InvalidError("The request must be a JSON object.", "")
    request = _members(document, "")
    data = request.pop(field, None) if field else None
    table = None if data is None else _table_of(data, field, body, request.values())
    return {key: _plain(value) for key, value in request.items()}, table


def read_json_file(text: bytes) -> Table:
    """A file of columns or of rows, which may stand alone, under "data" as in a request, or one row a line."""
    if re.match(rb"\s*\{.*\}[ \r]*\n\s*\{", text):
        text = b"[%b]" % b",\n".join(line for line in text.splitlines() if line.strip())
    data = _parse(text)
    if isinstance(data, simdjson.Object | dict) and "data" in data and ("model" in data or len(data) == 1):
        data = data["data"]
    table = _table_of(data, "data", text)
    table.is_file, table.reading = True, {"format": "json", "columns": table.names}
    return table


def _parse(body: bytes) -> Any:
    try:
        return simdjson.Parser().parse(memoryview(body))
    except (ValueError, RuntimeError):
        try:
            return pydantic_core.from_json(bytes(body).removeprefix(codecs.BOM_UTF8))
        except ValueError as error:
            raise UnreadableError(f"The text is not valid JSON: {error}.") from None


def _table_of(data: Any, field: str, body: bytes, others: Iterable[Any] = ()) -> Table:
    """The table in `data`, which is a part of the parsed `body`."""
    if isinstance(data, simdjson.Object | dict):
        # simdjson would silently flatten a column that holds arrays.
        return JsonColumns(_members(_plain(data) if _nests_arrays(body, others) else data, field), field)
    if isinstance(data, simdjson.Array | list):
        return JsonRows(_plain(data), field)
    example = '{"x": [1, 2], "y": [3, 5]}'
    raise InvalidError(f"`{field}` must be named columns, such as {example}, or an array of rows.", pointer_to(field))


def _members(value: Any, field: str) -> dict[str, Any]:
    """An object as a dict, with its values still unconverted."""
    if isinstance(value, dict):
        return value
    names = list(value)
    if len(set(names)) < len(names):
        [(name, _)] = Counter(names).most_common(1)
        pointer = pointer_to(field, name) if field else pointer_to(name)
        raise InvalidError(f"The name {quoted(name)} is given twice. Remove or rename one.", pointer)
    if len(names) > 256 or "\0" in "".join(names):  # simdjson looks up a name by a linear search for a C string
        return dict(value.as_dict())
    return {name: value[name] for name in names}


def _plain(value: Any) -> Any:
    if isinstance(value, simdjson.Object):
        return value.as_dict()
    return value.as_list() if isinstance(value, simdjson.Array) else value


def _nests_arrays(body: bytes, others: Iterable[Any]) -> bool:
    """Whether the table may hold an array within an array. `others` are the body's other parts, such as a curve."""
    inner = _inner_brackets(body)
    if next(inner, None) is None:
        return False
    texts: list[Any] = [part.mini for part in others if isinstance(part, simdjson.Object)]
    elsewhere = len([place for text in texts for place in _inner_brackets(text)])
    return not elsewhere or next(islice(inner, elsewhere - 1, None), None) is not None


def _inner_brackets(text: bytes) -> Iterator[int]:
    """Where an array may open within another: one that follows a colon does not."""
    at = text.find(b"[")
    while at >= 0:
        if not text[max(at - 16, 0) : at].rstrip().endswith(b":"):
            yield at
        at = text.find(b"[", at + 1)
