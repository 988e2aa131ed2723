"""Puts the service together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import FastAPI

from hybridsearch.judgments.log import SearchLog
from hybridsearch.search.searcher import HybridSearcher
from hybridsearch.service.answers import Fault
from hybridsearch.service.api import add_api
from hybridsearch.service.faults import ANSWERED, answer_fault
from hybridsearch.service.grades import GradeFile
from hybridsearch.service.guard import Guard, checked_key
from hybridsearch.service.metrics import Metrics
from hybridsearch.service.playground import add_pages, add_playground
from hybridsearch.service.probes import add_probes
from hybridsearch.service.routing import StrictRoute
from hybridsearch.service.runner import Runner


def create_app(
    searcher: HybridSearcher,
    *,
    key: str | None = None,
    log: SearchLog | None = None,
    judgments: str | Path | None = None,
    threads: int = 4,
    timeout_s: float = 10.0,
) -> FastAPI:
    """The service as an ASGI application, round a searcher of your own.

    key        A bearer token of 16 or more characters. Without one, only this machine is served.
    log        Gets searches and events. Do not also give it to the searcher as `on_search`.
    judgments  The file that the playground's grades are added to.
    threads    The number of searches that run at once.
    timeout_s  Each request's deadline, waiting included.
    """
    key = checked_key(key)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        if log:
            log.flush()

    app = FastAPI(
        title="hybridsearch",
        version=version("hybridsearch"),
        docs_url=None,  # both pages load their scripts from a CDN
        redoc_url=None,
        redirect_slashes=False,
        lifespan=lifespan,
        exception_handlers=dict.fromkeys(ANSWERED, answer_fault),
        generate_unique_id_function=lambda route: route.name,
        responses={
            "4XX": {"model": Fault, "description": "The request is wrong, past a limit, or not allowed"},
            503: {"model": Fault, "description": "The service is overloaded, or the index is not answering"},
        },
    )
    app.router.route_class = StrictRoute
    routes: set[str] = set()
    runner, metrics = Runner(threads=threads, timeout_s=timeout_s), Metrics(routes)
    add_api(app.router, searcher, runner, metrics, log)
    add_probes(app.router, searcher, metrics)
    add_playground(app.router, searcher, runner, GradeFile(Path(judgments)) if judgments else None)
    routes.update(route.path for route in app.routes if isinstance(route, StrictRoute))
    app.add_middleware(Guard, key=key, pages=add_pages(app.router), metrics=metrics)
    if key:
        _describe_key(app.openapi())
    return app


def _describe_key(document: dict[str, Any]) -> None:
    document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    document["security"] = [{"key": []}]
