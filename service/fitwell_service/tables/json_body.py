"""A JSON request, split into its table and the rest."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import simdjson

from fitwell_core.errors import InvalidError, pointer_to
from fitwell_service.tables.json_table import JsonColumns, JsonRows
from fitwell_service.tables.json_text import most_members, parse, plain
from fitwell_service.tables.table import Table, quoted

_OBJECT, _ARRAY = (simdjson.Object, dict), (simdjson.Array, list)


def split_json(body: bytes, field: str) -> tuple[dict[str, Any], Table | None]:
    """The request without `field`, and the table that `field` holds, if any."""
    document = parse(body)
    if not isinstance(document, _OBJECT):
        raise InvalidError("The request must be a JSON object.", "")
    parts = _members(document)
    data = parts.pop(field, None) if field else None
    request = {key: plain(value) for key, value in parts.items()}
    table = None if data is None else _table_of(data, field, body, parts.values())
    if isinstance(document, dict) or isinstance(table, JsonRows):
        _refuse_merged_names(body, field, _count_members(request) + (table.members + 1 if table else 0))
    return request, table


def read_json_file(text: bytes) -> Table:
    """A file of columns or of rows, which may stand alone, under "data" as in a request, or one row a line."""
    if re.match(rb"\s*\{.*\}[ \r]*\n\s*\{", text):
        text = b"[%b]" % b",\n".join(line for line in text.splitlines() if line.strip())
    data = parse(text)
    is_request = isinstance(data, _OBJECT) and "data" in data and ("model" in data or len(data) == 1)
    table = _table_of(data["data"] if is_request else data, "data", text)
    if isinstance(data, dict) or isinstance(table, JsonRows):
        _refuse_merged_names(text, "data" if is_request else None, table.members)
    table.is_file, table.reading = True, {"format": "json", "columns": table.names}
    return table


def _table_of(data: Any, field: str, body: bytes, others: Iterable[Any] = ()) -> JsonColumns | JsonRows:
    """The table in `data`, which is a part of the parsed `body`."""
    if isinstance(data, _OBJECT):
        columns = _members(data, field)
        if _nests_arrays(body, others):  # simdjson would silently flatten a column that holds arrays
            columns = {name: plain(column) for name, column in columns.items()}
        return JsonColumns(columns, field)
    if isinstance(data, _ARRAY):
        return JsonRows(plain(data), field)
    example = '{"x": [1, 2], "y": [3, 5]}'
    raise InvalidError(f"`{field}` must be named columns, such as {example}, or an array of rows.", pointer_to(field))


def _members(value: Any, *path: str) -> dict[str, Any]:
    """An object as a dict, with its values still unconverted."""
    if isinstance(value, dict):
        return value
    names = list(value)
    _refuse_repeats(names, *path)
    if len(names) > 256 or "\0" in "".join(names):  # simdjson looks up a name by a linear search for a C string
        return dict(value.as_dict())
    return {name: value[name] for name in names}


def _refuse_repeats(names: list[str], *path: str | int) -> None:
    if len(set(names)) < len(names):
        [(name, _)] = Counter(names).most_common(1)
        raise InvalidError(f"The name {quoted(name)} is given twice. Remove or rename one.", pointer_to(*path, name))


def _refuse_merged_names(body: bytes, field: str | None, kept: int) -> None:
    """A dict keeps one value of a name that is given twice. So look again if the body may have more than were `kept`.

    `field` holds the table, or is None where the body is the table.
    """
    if most_members(body) <= kept:
        return
    try:
        data = json.loads(bytes(body), object_pairs_hook=tuple, parse_float=len, parse_int=len)
    except RecursionError:
        raise InvalidError("The JSON nests too deeply. Leave out the columns that do.", "") from None
    if field is not None:
        _refuse_repeats([name for name, _ in data])
        data = dict(data).get(field) or ()
    if isinstance(data, tuple):
        _refuse_repeats([name for name, _ in data], field or "data")
    else:
        for row, pairs in enumerate(data):
            _refuse_repeats([name for name, _ in pairs], field or "data", row)


def _count_members(value: Any) -> int:
    """Those of all the objects in a request. An array that starts with a number is not searched."""
    count, pending = 0, [value]
    for part in pending:
        if isinstance(part, dict):
            count += len(part)
            pending += part.values()
        elif isinstance(part, list) and part and isinstance(part[0], dict):
            pending += part
    return count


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
