"""What is kept of one version of a fit."""

from typing import NamedTuple


class Record(NamedTuple):
    fingerprint: str  # of the request and the data
    equation: str
    filename: str | None  # None where the data came as JSON in the request
    curve: bytes
    request: bytes  # without the data
    answer: bytes
    data: bytes
