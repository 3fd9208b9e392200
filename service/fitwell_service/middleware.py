"""What happens around every request: its id, the access check, any failure, the metrics and the log line.

It is one plain ASGI layer, because a small fit takes only as long as a few layers of the usual kind.
"""

import logging
import os
import re
import time
from functools import cache
from http import HTTPMethod

from prometheus_client import Counter, Histogram
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from fitwell_service import logs, metrics
from fitwell_service.access import Access
from fitwell_service.problems import problem_from

_PLAIN_ID = re.compile(rb"[\w.:-]{1,64}")

log = logging.getLogger(__name__)


class AroundRequests:
    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app = app
        self._access = access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return

        began, status = time.perf_counter(), 0
        headers = dict(scope["headers"])
        offered = headers.get(b"x-request-id", b"")
        request_id = offered if _PLAIN_ID.fullmatch(offered) else os.urandom(8).hex().encode()
        added = [(b"x-request-id", request_id), (b"x-content-type-options", b"nosniff")]

        async def send_marked(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], *added]
            await send(message)

        token = logs.request_id.set(request_id.decode())
        try:
            self._access.check(scope["path"], headers)
            await self._app(scope, receive, send_marked)
        except Exception as error:
            if status:
                raise
            await problem_from(error).response()(scope, receive, send_marked)
        finally:
            _record(scope, status, time.perf_counter() - began)
            logs.request_id.reset(token)


def _record(scope: Scope, status: int, seconds: float) -> None:
    # The route's pattern, never the path: callers choose paths, and labels must be few.
    route = getattr(scope.get("route"), "path", "other")
    method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "other"
    count, duration = _series(method, route, status)
    count.inc()
    duration.observe(seconds)
    fields = {"method": method, "route": route, "status": status, "ms": round(seconds * 1e3, 2)}
    log.info("request", extra={"fields": fields})


@cache
def _series(method: str, route: str, status: int) -> tuple[Counter, Histogram]:
    return metrics.REQUESTS.labels(method, route, status), metrics.SECONDS.labels(route)
