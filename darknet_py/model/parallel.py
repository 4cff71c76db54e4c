"""Work on many items at once, with the results in order.

Threads are enough: the runtimes, OpenCV and NumPy all let go of the GIL while they compute.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import chain, islice
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

AHEAD = 3
"""Items in hand per thread, so that one slow item does not leave the other threads idle."""

_thread = threading.local()


def team_size() -> int:
    """How many threads share the work that this one is doing."""
    return getattr(_thread, "team_size", 1)


def ordered_map(work: Callable[[T], R], items: Iterable[T], threads: int) -> Iterator[R]:
    """As `map`, errors included. The items are taken in the caller's thread, a few ahead.

    With too few items to give each thread one, the work is done in the caller's thread.
    """
    jobs = _jobs(work, items)
    first = list(islice(jobs, threads))
    if not 1 < threads <= len(first) or team_size() > 1:
        yield from (job() for job in chain(first, jobs))
        return
    pool = ThreadPoolExecutor(threads, "dnpy", lambda: setattr(_thread, "team_size", threads))
    try:
        pending: deque[Future[R]] = deque(map(pool.submit, first))
        del first
        for job in jobs:
            pending.append(pool.submit(job))
            while pending and (len(pending) >= AHEAD * threads or pending[0].done()):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def _jobs(work: Callable[[T], R], items: Iterable[T]) -> Iterator[Callable[[], R]]:
    """An error in taking an item becomes the last job, so that no earlier result is lost."""
    try:
        for item in items:
            yield partial(work, item)
    except Exception as error:
        failed: Future[R] = Future()
        failed.set_exception(error)
        yield failed.result
