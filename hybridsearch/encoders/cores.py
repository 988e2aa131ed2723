"""Spreads single-threaded model calls over the cores.

Threads last for one call, so nothing idles between calls and a forked child inherits no dead pool.
"""

import os
import threading
from collections.abc import Callable


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _reset() -> None:
    global _spare_cores
    _spare_cores = threading.Semaphore(core_count() - 1)


# Shared by all callers, so that the number of extra threads in a process is bounded.
_spare_cores = threading.Semaphore(core_count() - 1)
os.register_at_fork(after_in_child=_reset)


def run_on_cores(job: Callable[[int], None], count: int) -> None:
    """Call `job(0)` to `job(count - 1)`, started in that order, on the calling thread and any spare cores."""
    pending = iter(range(count))
    failures: list[BaseException] = []
    spare = _spare_cores

    def work() -> None:
        try:
            while not failures and (position := next(pending, None)) is not None:
                job(position)
        except BaseException as error:  # an interrupt, too, must stop the other threads
            failures.append(error)

    threads: list[threading.Thread] = []
    try:
        while len(threads) < min(count, core_count()) - 1 and spare.acquire(blocking=False):
            threads.append(threading.Thread(target=work, name="hybridsearch-encoder"))
            threads[-1].start()
        work()
        for thread in threads:
            thread.join()
    finally:
        if threads:
            spare.release(len(threads))
    if failures:
        raise failures[0]
