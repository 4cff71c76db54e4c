"""Reading and writing video files, as RGB frames."""

import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import cast

import cv2

from darknet_py.arrays import Pixels
from darknet_py.errors import DnpyError, DnpyWarning
from darknet_py.files import StrPath, staged

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv"}
)


COMPLETE = 0.9
"""The share of its stated length that a sound video reaches, as that length is an estimate."""


class Video:
    def __init__(self, path: str) -> None:
        self.path = path
        capture = self._open()
        self.length = max(int(capture.get(cv2.CAP_PROP_FRAME_COUNT)), 0)
        """As the file states it, which may be a little off, or 0."""
        self.fps = capture.get(cv2.CAP_PROP_FPS) or 25.0
        capture.release()

    def __iter__(self) -> Iterator[Pixels]:
        capture, count, seconds = self._open(), 0, 0.0
        try:
            while (frame := capture.read()[1]) is not None:
                count, seconds = count + 1, capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
                yield cast(Pixels, cv2.cvtColor(frame, cv2.COLOR_BGR2RGB))
        finally:
            capture.release()
        if not count:
            raise DnpyError("has no frame that can be decoded", self.path)
        # At a variable frame rate, the stated length is only the duration times the rate.
        if max(count, seconds * self.fps + 1) < COMPLETE * self.length:
            message = (
                f"{self.path}: ends after {count} of {self.length} frames; it may be cut short"
            )
            warnings.warn(message, DnpyWarning, stacklevel=2)

    def _open(self) -> cv2.VideoCapture:
        # A file can be a playlist in disguise, whose entries FFmpeg would fetch. This is not set on
        # import, which would cut off the streams of a program that never has us open a video.
        os.environ.setdefault("OPENCV_FFMPEG_CAPTURE_OPTIONS", "protocol_whitelist;file")
        capture = cv2.VideoCapture(os.path.abspath(self.path))
        if not capture.isOpened():
            raise DnpyError("cannot be decoded: it is damaged, or not a video", self.path)
        return capture


@contextmanager
def video_writer(path: StrPath, fps: float) -> Iterator[Callable[[Pixels], None]]:
    """A function that appends a frame to an MP4 file. The first frame sets the size."""
    with staged(path) as temporary:
        writer, count = cv2.VideoWriter(), 0

        def write(frame: Pixels) -> None:
            nonlocal count
            count += 1
            codec, size = cv2.VideoWriter.fourcc(*"mp4v"), (frame.shape[1], frame.shape[0])
            if not writer.isOpened() and not writer.open(str(temporary), codec, fps, size):
                raise DnpyError("cannot be written: this OpenCV has no MP4 encoder", path)
            writer.write(cv2.cvtColor(frame, cv2.COLOR_RGB2BGR))

        try:
            yield write
        finally:
            writer.release()
        # OpenCV reports no failure to write.
        if not _holds(str(temporary), count):
            raise DnpyError("could not be written in full", path, help="check the free disk space")


def _holds(path: str, frames: int) -> bool:
    try:
        return Video(path).length == frames
    except DnpyError:
        return False
