"""Doing at the start what the first jobs would otherwise wait for."""

import gc

from fitwell_service import jobs
from fitwell_service.operations.context import Context

_DATA = {"x": [0, 1, 2, 3], "y": [1.0, 2.1, 3.9, 8.2]}
_MODELS = [{"kind": "polynomial", "degree": 1}, {"kind": "formula", "formula": "a*exp(b*x)"}]


def warm_up() -> None:
    """Build the schemas and the formula parser."""
    for model in _MODELS:
        jobs.run(jobs.Job("fit", jobs.encode({"data": _DATA, "model": model})), Context())
    gc.freeze()  # a full collection would otherwise walk every module, for tens of milliseconds
    gc.set_threshold(20_000)  # a table's rows and an answer's roots are many objects, and no garbage
