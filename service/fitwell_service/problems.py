"""Every failure as an RFC 9457 problem: one table from exception to status and code."""

import errno
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from http import HTTPMethod, HTTPStatus
from typing import Any

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Match

from fitwell_core.errors import MAX_FAULTS, Fault, FitwellError, UnreadableError, pointer_to
from fitwell_service.jobs import encode

MEDIA_TYPE = "application/problem+json"
CLIENT_CLOSED = 499  # nginx's status for a caller who left: only logs and metrics see it

_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}
_ROUTING = {
    404: ("not_found", "There is no such route. /docs lists them."),
    405: ("method_not_allowed", "The route does not take this method. The Allow header lists those that it takes."),
}

log = logging.getLogger(__name__)


@dataclass(eq=False)
class Problem(Exception):
    """A failure in the form in which it is sent. It can be raised, and passed between processes."""

    status: int
    code: str
    detail: str
    faults: Sequence[Fault] = ()
    extras: Mapping[str, Any] = field(default_factory=dict)

    def __reduce__(self) -> tuple[Any, ...]:
        return Problem, (self.status, self.code, self.detail, self.faults, self.extras)

    def response(self) -> Response:
        body = {
            "title": HTTPStatus(self.status).phrase,
            "status": self.status,
            "code": self.code,
            "detail": self.detail,
        }
        if self.faults:
            body["errors"] = [fault._asdict() for fault in self.faults[:MAX_FAULTS]]
        return Response(encode({**body, **self.extras}), self.status, _HEADERS.get(self.status), MEDIA_TYPE)


def problem_from(error: Exception) -> Problem:
    match error:
        case Problem():
            return error
        case FitwellError():
            status = 400 if isinstance(error, UnreadableError) else 422
            return Problem(status, error.code, error.detail, error.faults, error.extras)
        case RequestValidationError():
            faults = [Fault(pointer_to(*fault["loc"][:2]), fault["msg"]) for fault in error.errors()]
            return Problem(422, FitwellError.code, f"{faults[0].pointer}: {faults[0].detail}.", faults)
        case HTTPException():
            code, detail = _ROUTING.get(error.status_code, ("refused", error.detail))
            return Problem(error.status_code, code, detail)
        case MemoryError():
            return Problem(422, "limit_exceeded", "The job needs more memory than there is. Send a smaller one.")
        case OSError(errno=errno.EMFILE | errno.ENFILE | errno.ENOMEM | errno.ENOSPC):
            log.warning("out of memory, disk or file descriptors", exc_info=error)
            return Problem(503, "busy", "The machine has no room for another job. Try again shortly.")
        case _:
            log.error("unexpected error", exc_info=error)
            return Problem(500, "internal_error", "This is a fault in fitwell. Report it with the X-Request-ID header.")


async def answer_error(request: Request, error: Exception) -> Response:
    if isinstance(error, ClientDisconnect):
        return Response(status_code=CLIENT_CLOSED)
    response = problem_from(error).response()
    if response.status_code == 405:  # the router lists the methods of only the first route with this path
        response.headers["Allow"] = ", ".join(method for method in HTTPMethod if _is_routed(request, method))
    return response


def _is_routed(request: Request, method: str) -> bool:
    scope = {"type": "http", "path": request.scope["path"], "method": method}
    return any(route.matches(scope)[0] is Match.FULL for route in request.app.routes)
