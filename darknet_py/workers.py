"""Work spread over processes, with results in order and a bounded amount in flight."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from importlib import import_module
from typing import Self, TypeVar

from darknet_py.errors import DnpyError

T = TypeVar("T")
R = TypeVar("R")

MAX_HELPERS = 61
"""The most that a pool may have on Windows."""


class Workers:
    """This process and `count - 1` spawned helpers, which first import the module `preload`.

    Helpers get work only once one has started, so a short job never waits for them.
    """

    def __init__(self, count: int, preload: str) -> None:
        self._helpers = min(count - 1, MAX_HELPERS)
        self._pool = None
        if self._helpers > 0:
            context = multiprocessing.get_context("spawn")
            self._pool = ProcessPoolExecutor(self._helpers, context, _start_helper, (preload,))
            self._started = [self._pool.submit(int) for _ in range(self._helpers)]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)

    def map(self, work: Callable[[T], R], tasks: Iterable[T]) -> Iterator[R]:
        """A task should take some tens of milliseconds. `work` and the tasks must pickle."""
        pending: deque[Future[R]] = deque()
        try:
            for task in tasks:
                busy = sum(not future.done() for future in pending)
                if self._pool and self._started[0].done() and busy < 3 * self._helpers:
                    pending.append(self._pool.submit(work, task))
                else:
                    pending.append(Future())
                    pending[-1].set_result(work(task))
                while pending and (pending[0].done() or len(pending) > 16 * self._helpers):
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        except BrokenExecutor:
            fix = "run the command again, with fewer --workers if memory is short"
            raise DnpyError("a worker process was stopped", help=fix) from None


def _start_helper(preload: str) -> None:
    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    threading.Thread(target=end_with_parent, daemon=True).start()
    # Each helper has one core. These are read when NumPy and OpenCV load.
    os.environ.update(OPENBLAS_NUM_THREADS="1", OPENCV_FOR_THREADS_NUM="1")
    import_module(preload)
