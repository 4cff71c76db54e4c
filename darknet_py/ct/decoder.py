"""Decoding compressed frames in a child process.

GDCM aborts or crashes on some damaged files, and prints about others. In a child, that costs one
slice and not the run. Each thread keeps one child, which ends when its pipe closes.
"""

import faulthandler
import os
import pickle
import subprocess
import sys
import threading
import weakref
from contextlib import suppress
from typing import Any

from numpy.typing import NDArray

from darknet_py.errors import DnpyError

SECONDS_PER_FRAME = 60
MAX_BYTES = 4 << 30

_local = threading.local()


class _Child:
    def __init__(self) -> None:
        self.owner = os.getpid()
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ
            | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path)), "OPENBLAS_NUM_THREADS": "1"},
        )
        self.stop = weakref.finalize(self, _stop, self.process, self.owner)

    def ask(self, request: object) -> Any:
        assert self.process.stdin
        assert self.process.stdout
        pickle.dump(request, self.process.stdin)
        self.process.stdin.flush()
        return pickle.load(self.process.stdout)


def _stop(process: "subprocess.Popen[bytes]", owner: int) -> None:
    if owner == os.getpid():
        with suppress(OSError), process:
            process.kill()


def decode(path: str, offset: int, syntax: str, options: dict[str, Any]) -> NDArray[Any]:
    """One frame of the pixel data at `offset`. `options` are those of pydicom's `as_array`."""
    child: _Child | None = getattr(_local, "child", None)
    if child is None or child.owner != os.getpid():
        child = _Child()
    _local.child = None  # A child that is interrupted in mid-answer must not be asked again.
    try:
        frame: NDArray[Any] | None = child.ask((os.path.abspath(path), offset, syntax, options))
    except (OSError, EOFError, pickle.UnpicklingError):
        raise DnpyError("has damaged pixel data, which crashed its decoder", path) from None
    _local.child = child
    if frame is None:
        raise DnpyError("has pixel data that cannot be decoded", path)
    return frame


def _serve() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever a decoder prints must stay out of the answers.
    from pydicom.pixels.decoders.base import get_decoder

    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        # A frame's own header may claim more pixels than the file's does. Address space is not
        # capped, as a decoder's threads reserve much that they never use.
        with suppress(ValueError):
            resource.setrlimit(resource.RLIMIT_DATA, (MAX_BYTES, MAX_BYTES))
    while True:
        path, offset, syntax, options = pickle.load(sys.stdin.buffer)
        faulthandler.dump_traceback_later(SECONDS_PER_FRAME, exit=True)
        frame = None
        with suppress(Exception), open(path, "rb") as file:
            file.seek(offset)
            frame = get_decoder(syntax).as_array(file, **options)[0]
        faulthandler.cancel_dump_traceback_later()
        pickle.dump(frame, answers, pickle.HIGHEST_PROTOCOL)
        answers.flush()


if __name__ == "__main__":
    _serve()
