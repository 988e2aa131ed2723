"""One call's deadline, its stage timings, and what it had to leave out."""

import logging
import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextvars import copy_context
from functools import cache

from hybridsearch.model.errors import QueryError, UnavailableError, safe_reason

_log = logging.getLogger("hybridsearch")

PLUGIN_THREADS = 8  # for each stage
_STAGE_SHARE = 0.3  # of the whole time, so that a late encoder and a late ranker still leave time to fetch the page


@cache
def _pool(stage: str, pid: int) -> ThreadPoolExecutor:
    """One for each stage, so that a hung encoder does not starve the ranker, and a new one after a fork."""
    return ThreadPoolExecutor(PLUGIN_THREADS, thread_name_prefix=f"hybridsearch-{stage}")


def _start[T](stage: str, work: Callable[[], T]) -> Future[T]:
    return _pool(stage, os.getpid()).submit(copy_context().run, work)


class Clock:
    """With `strict`, a stage that fails is an error: training and evaluation must not run on fallbacks."""

    def __init__(self, timeout_s: float, *, strict: bool = False) -> None:
        if not isinstance(timeout_s, int | float) or not 0 < timeout_s <= 86_400:
            raise QueryError(f"timeout_s is a number of seconds above 0, not {timeout_s!r}")
        self.timings_ms: dict[str, float] = {}
        self.degraded: dict[str, str] = {}
        self._timeout_s, self._strict = timeout_s, strict
        self._started = self._last = time.perf_counter()
        self._laps: list[tuple[str, float, float]] = []

    def left_s(self) -> float:
        left = self._started + self._timeout_s - time.perf_counter()
        if left <= 0:
            raise UnavailableError(f"the search did not finish in {self._timeout_s} s; try again, or raise timeout_s")
        return left

    def stage_s(self) -> float:
        """How long a stage that can be left out may take."""
        return min(self._timeout_s * _STAGE_SHARE, self.left_s() / 2)

    def budget_s(self) -> float | None:
        """The same, for a stage that keeps its own time; None where nothing may be left out."""
        return None if self._strict else self.stage_s()

    def lap(self, stage: str) -> None:
        """Count the time since the last lap as this stage's."""
        now = time.perf_counter()
        self.timings_ms[stage] = self.timings_ms.get(stage, 0.0) + (now - self._last) * 1000
        self._laps.append((stage, self._last, now))
        self._last = now

    def attempt[T](self, stage: str, work: Callable[[], T], *, bounded: bool) -> T | None:
        """The work's result, or None if it fails or runs late.

        Work that is known to be `bounded` runs on this thread. A plugin's runs on another, so that it can be left.
        """
        if self._strict:
            return work()
        future = None
        try:
            if bounded:
                return work()
            budget_s, future = self.stage_s(), _start(stage, work)
            return future.result(budget_s)
        except Exception as error:
            late = future is not None and (future.cancel() or not future.done())
            self.degraded[stage] = f"took more than {budget_s:.3g} s" if late else safe_reason(error)
            _log.warning("left out the %s: %s", stage, self.degraded[stage])
            return None

    def require[T](self, stage: str, work: Callable[[], T]) -> T:
        """The result of a plugin's work that cannot be left out. It is waited for until the deadline."""
        if self._strict:
            return work()
        left_s, future = self.left_s(), _start(stage, work)
        if not wait([future], left_s).done:
            future.cancel()
            raise UnavailableError(f"the {stage} did not finish in {self._timeout_s} s; mend it, or raise timeout_s")
        return future.result()

    def trace(self, name: str, error: Exception | None = None) -> None:
        """Report the call and its stages as OpenTelemetry spans, if the application uses that."""
        if (trace := sys.modules.get("opentelemetry.trace")) is None:
            return
        tracer = trace.get_tracer("hybridsearch")
        origin_ns = time.time_ns() - int(time.perf_counter() * 1e9)
        call = tracer.start_span(f"hybridsearch.{name}", start_time=origin_ns + int(self._started * 1e9))
        if call.is_recording():
            call.set_attribute("hybridsearch.degraded", list(self.degraded))
            if error:  # only its kind, since a message may quote the shopper's query
                call.set_status(trace.StatusCode.ERROR, type(error).__name__)
            inside = trace.set_span_in_context(call)
            for stage, start, end in self._laps:
                span = tracer.start_span(stage, inside, start_time=origin_ns + int(start * 1e9))
                span.end(origin_ns + int(end * 1e9))
        call.end()
