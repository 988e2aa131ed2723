"""Keeps a snapshot current. No thread polls: the search that finds a check due does it."""

import os
import threading
import time
from collections.abc import Callable

from hybridsearch.model.errors import HybridSearchError, LocationError, UnavailableError
from hybridsearch.search.clock import Clock
from hybridsearch.search.snapshot import Overrides, Snapshot
from hybridsearch.store.store import HEAD, Store

_RETRY_S = 2.0


class Follower:
    def __init__(self, store: Store, overrides: Overrides) -> None:
        self._store, self._overrides = store, overrides
        self._locks: dict[int, threading.Lock] = {}  # by process, since a fork may copy one that is held
        self._loader: threading.Thread | None = None
        self._loaded = b""
        self._due = 0.0
        self._fault: str | None = None
        self._snapshot = self._first()

    def run[T](self, clock: Clock, work: Callable[[Snapshot], T]) -> T:
        """Do `work` on the current snapshot, and once more if its generation was dropped meanwhile."""
        snapshot = self.current(clock)
        try:
            return work(snapshot)
        except LocationError as error:
            if isinstance(error, UnavailableError) or self.current(clock, now=True) is snapshot:
                raise
        return work(self._snapshot)

    def current(self, clock: Clock, *, now: bool = False) -> Snapshot:
        """While a new snapshot loads, and for as long as it cannot be loaded, searches use the old one."""
        loader = self._loader
        if not (loader and loader.is_alive()):
            loader = self._check(clock) if now or time.monotonic() >= self._due else None
        elif not now:
            loader = None
        if loader:  # usually quick enough that this very search sees the change
            loader.join(clock.stage_s())
        clock.degraded |= self._snapshot.notes
        if self._fault:
            clock.degraded["refresh"] = self._fault
        return self._snapshot

    def _first(self) -> Snapshot:
        head = self._store.head()
        try:
            return Snapshot(self._store, head, self._overrides)
        except LocationError:
            if head == (newer := self._store.head()):
                raise
        return Snapshot(self._store, newer, self._overrides)  # a writer replaced what the first head named

    def _check(self, clock: Clock) -> threading.Thread | None:
        """Start loading the location's head, if it has changed."""
        backend, budget_s = self._store.backend, clock.stage_s()
        self._due = time.monotonic() + backend.poll_s
        try:
            state = backend.read_state(HEAD, timeout_s=budget_s)
        except HybridSearchError as error:
            self._fault = str(error)
            return None
        if state is None or state.data == self._loaded:
            self._fault = None
            return None
        with self._locks.setdefault(os.getpid(), threading.Lock()):
            if not (self._loader and self._loader.is_alive()):
                self._loader = threading.Thread(target=self._load, args=[state.data], name="hybridsearch-load")
                self._loader.start()
            return self._loader

    def _load(self, data: bytes) -> None:
        try:
            head = self._store.parse_head(data)
            if head != self._snapshot.head:
                self._snapshot = Snapshot(self._store, head, self._overrides, self._snapshot)
            self._loaded, self._fault = data, None
        except HybridSearchError as error:
            self._fault, self._due = str(error), time.monotonic() + _RETRY_S
