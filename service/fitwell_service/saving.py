"""The job behind `PUT /v1/fits/{name}`: a fit, and the record of it that is kept."""

import codecs
import hashlib
from typing import Any

import orjson
import pydantic_core

from fitwell_core.errors import LimitError
from fitwell_service import jobs
from fitwell_service.operations.context import Context
from fitwell_service.store.record import Record
from fitwell_service.tables.multipart import split_multipart


def fit_to_save(job: jobs.Job, context: Context) -> Record:
    answer = jobs.run(job, context).body
    if job.is_multipart:
        request_part, file, given_name = split_multipart(job.body, job.content_type)
        filename = "".join(filter(str.isprintable, given_name[:255]))
        request, data = _canonical(_parsed(request_part)), bytes(file)
    else:
        members, filename = _parsed(job.body), None
        data, request = _canonical(members.pop("data")), _canonical(members)
    fingerprint = hashlib.sha256(request)
    fingerprint.update(data)
    fitted = orjson.loads(answer)
    curve = orjson.dumps(fitted["curve"])
    return Record(fingerprint.hexdigest(), fitted["equation"], filename, curve, request, answer, data)


def _parsed(text: bytes) -> Any:
    try:
        return pydantic_core.from_json(bytes(text).removeprefix(codecs.BOM_UTF8))
    except ValueError:  # it has been read once, so only a column that the fit ignores can be at fault
        raise LimitError("The data nests too deeply to be saved. Leave out the columns that do.", "/data") from None


def _canonical(value: Any) -> bytes:
    """JSON that does not depend on the order of keys or on spacing. NaN, a missing value, becomes null."""
    return pydantic_core.to_json(_with_sorted_keys(value), inf_nan_mode="null")


def _with_sorted_keys(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_sorted_keys(value[key]) for key in sorted(value)}
    if isinstance(value, list) and value and isinstance(value[0], dict):  # columns, which are long, hold no objects
        return [_with_sorted_keys(item) for item in value]
    return value
