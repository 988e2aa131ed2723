"""What a caller is told of a failure. A fault of the request is explained; the service's own goes to its log.

The library's messages name folders and clusters, which are no business of a caller's.
"""

import logging
import math
import time
from collections.abc import Mapping

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from starlette.exceptions import HTTPException

from hybridsearch.model.errors import HybridSearchError, QueryError, RankerError, UnavailableError
from hybridsearch.service.answers import json_response

# Starlette raises a plain Exception again once it is answered, so that the server logs its traceback.
ANSWERED = (HybridSearchError, HTTPException, RequestValidationError, ValidationError, Exception)

_MAX_MESSAGE_CHARS = 500
_QUIET_S = 10.0

_log = logging.getLogger("hybridsearch.service")
_logged_at: dict[str, float] = {}


def refusal(status: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
    retry = {"Retry-After": "1"} if status == 503 else {}
    return json_response(
        {"error": " ".join(message[:_MAX_MESSAGE_CHARS].split())}, status, {**retry, **(headers or {})}
    )


async def answer_fault(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        unrouted = error.status_code in (404, 405)
        message = f"{error.detail.lower()}; /openapi.json lists the routes" if unrouted else error.detail
        return refusal(error.status_code, message, error.headers)
    if isinstance(error, RequestValidationError | ValidationError):
        return refusal(400, _first_fault(error))
    if isinstance(error, QueryError | RankerError):
        return refusal(400, str(error))
    if not isinstance(error, HybridSearchError):
        return refusal(500, "the service failed; its log says why")
    report(type(error).__name__, str(error))
    if isinstance(error, UnavailableError):
        return refusal(503, "the index is not answering, or the search ran late; try again")
    return refusal(503, "the service cannot do this now; its log says why")


def public_reasons(degraded: Mapping[str, str]) -> dict[str, str]:
    for stage, reason in degraded.items():
        report(stage, reason)
    return {
        stage: reason if reason.startswith(("took more than", "raised")) else "failed; the service's log says why"
        for stage, reason in degraded.items()
    }


def report(kind: str, message: str) -> None:
    """Log a kind of fault now and then, so that an outage under load does not fill the disk."""
    if time.monotonic() - _logged_at.get(kind, -math.inf) > _QUIET_S:
        _logged_at[kind] = time.monotonic()
        _log.warning("%s: %s", kind, message)


def _first_fault(error: RequestValidationError | ValidationError) -> str:
    fault = error.errors()[0]
    if fault["type"] == "json_invalid":
        return f"the body is not JSON ({fault['ctx']['error']}); send an object in UTF-8"
    path = fault["loc"][1:] if isinstance(error, RequestValidationError) else fault["loc"]
    name = str(path[0])[:80] if path else "the body"
    if fault["type"] == "extra_forbidden":
        return f"unknown argument {name!r}; /openapi.json lists the arguments"
    return f"{name}: {fault['msg'].removeprefix('Value error, ')}"
