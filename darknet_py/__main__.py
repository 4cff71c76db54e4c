"""The `dnpy` process. These settings are not the library's to make in another's program."""

import atexit
import gc
import os


def run() -> None:
    # Imports make objects that live to the end. Searching them for garbage, again and again and
    # once more at the exit, would take a tenth of a short run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # OpenBLAS's idle threads spin for 2ⁿ cycles. By default that is long enough to slow a start.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "22")

    from darknet_py.cli import main

    main()


if __name__ == "__main__":
    run()
