"""Runs the service under uvicorn, in one process or several."""

import gc
import ipaddress
import logging
import os
import signal
import socket
import sys
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import uvicorn
from fastapi import FastAPI
from uvicorn.config import STARTUP_FAILURE
from uvicorn.supervisors import Multiprocess

from hybridsearch.backends import open_backend
from hybridsearch.judgments.log import SearchLog
from hybridsearch.model.config import load_config
from hybridsearch.model.errors import ConfigError, HybridSearchError, UnavailableError
from hybridsearch.search.searcher import HybridSearcher
from hybridsearch.service.app import create_app
from hybridsearch.service.guard import KEY_VARIABLE, checked_key
from hybridsearch.service.metrics import SHARED_FOLDER_VARIABLE
from hybridsearch.service.protocol import BoundedProtocol
from hybridsearch.store.store import Store


@dataclass(frozen=True, slots=True)
class Service:
    """What a worker needs to make its application."""

    location: str = field(repr=False)
    config: Path | None
    log: Path | None
    judgments: Path | None
    timeout_s: float

    def app(self) -> FastAPI:
        logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
        log = SearchLog(self.log) if self.log else None
        searcher = HybridSearcher(self.location, config=self.config)
        # Threads help only while they wait for a cluster. Busy ones keep the GIL from the loop, and delay refusals.
        threads = 8 if "://" in self.location else 2
        app = create_app(
            searcher, key=_key(), log=log, judgments=self.judgments, threads=threads, timeout_s=self.timeout_s
        )
        with suppress(HybridSearchError):  # so that no shopper waits for what is loaded on first use
            searcher.search("a first search")
            searcher.suggest("a")
        gc.freeze()  # the lexicon lives on, and a full collection that walked it would stall every request
        return app


def run(service: Service, *, host: str, port: int, workers: int) -> None:
    """Serve until SIGTERM or SIGINT, and then finish the requests in hand."""
    with _listen(host, port) as listener:
        if workers > 1:
            _check_location(service)
        config = uvicorn.Config(
            partial(_worker_app, service) if workers > 1 else service.app(),
            factory=workers > 1,
            workers=workers,
            http=BoundedProtocol,
            loop="asyncio",  # uvloop accepts one connection a turn, so under load they queue where no limit sees them
            ws="none",
            lifespan="on",
            log_level="warning",
            access_log=False,  # it would hold shoppers' queries
            server_header=False,
            proxy_headers=False,
            timeout_keep_alive=75,  # longer than a load balancer's usual 60 s, so that it is the one to close
            timeout_graceful_shutdown=int(service.timeout_s) + 5,
            timeout_worker_healthcheck=30,
        )
        address, port = listener.getsockname()[:2]
        print(f"Serving on http://{f'[{address}]' if ':' in address else address}:{port}", file=sys.stderr, flush=True)
        if workers > 1:
            _supervise(config, listener)
            return
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # uvicorn raises the signal again once it is done
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])


def _key() -> str | None:
    return checked_key(os.environ.get(KEY_VARIABLE))


def _listen(host: str, port: int) -> socket.socket:
    try:
        choices = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        family, _, _, _, address = min(choices, key=lambda choice: choice[0] != socket.AF_INET)
        if not _key() and not ipaddress.ip_address(address[0]).is_loopback:
            raise ConfigError(f"{host} can be reached from other machines; set {KEY_VARIABLE}, or leave --host out")
        listener = socket.create_server(address, family=family, backlog=2048)
    except (OSError, UnicodeError) as error:
        reason = getattr(error, "strerror", None) or error
        raise ConfigError(f"cannot listen on {host}:{port}: {reason}; choose another --host or --port") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _check_location(service: Service) -> None:
    """Find the usual mistakes once, without loading a model into the process that only supervises."""
    with closing(open_backend(service.location, connection=load_config(service.config).connection)) as backend:
        store = Store(backend)
        store.live(store.head())


def _worker_app(service: Service) -> FastAPI:
    try:
        return service.app()
    except HybridSearchError as error:
        print(f"error: {error}", file=sys.stderr)
        # STARTUP_FAILURE stops the whole service. After any other status, the worker is started again.
        sys.exit(1 if isinstance(error, UnavailableError) else STARTUP_FAILURE)


class _Supervisor(Multiprocess):
    def init_processes(self) -> None:
        super().init_processes()
        for worker in self.processes:  # while this end is open, a ping to a dying worker waits out its whole timeout
            worker.child_conn.close()


def _supervise(config: uvicorn.Config, listener: socket.socket) -> None:
    with TemporaryDirectory(prefix="hybridsearch-metrics-") as folder:
        os.environ[SHARED_FOLDER_VARIABLE] = folder
        supervisor = _Supervisor(config, [listener])
        supervisor.run()
    if any(worker.exitcode == STARTUP_FAILURE for worker in supervisor.processes):
        raise ConfigError("a worker could not start; mend what it reported above")
