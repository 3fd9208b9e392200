"""Sending an answer of any size."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from fitwell_service.compute.worker import Worker

_SLICE_BYTES = 4 * 2**20


def respond(
    request: Request,
    body: bytes | memoryview,
    media_type: str = "application/json",
    status: int = 200,
    headers: Mapping[str, str] | None = None,
) -> Response:
    worker: Worker = request.app.state.worker
    if worker.should_shed_connection():
        headers = {**(headers or {}), "Connection": "close"}
    return (_LargeResponse if len(body) > _SLICE_BYTES else Response)(body, status, headers, media_type)


class _LargeResponse(Response):
    """It counts against the long lane until it is sent, and a caller who will not read it is dropped."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        worker: Worker = scope["app"].state.worker
        body = memoryview(self.body)
        with worker.long_lane.holding(len(body)), suppress(TimeoutError):
            async with asyncio.timeout(worker.settings.timeout_seconds):
                await send({"type": "http.response.start", "status": self.status_code, "headers": self.raw_headers})
                for start in range(0, len(body), _SLICE_BYTES):
                    end = start + _SLICE_BYTES
                    await send({"type": "http.response.body", "body": body[start:end], "more_body": end < len(body)})
