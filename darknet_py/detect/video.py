"""Reading and writing video files, as RGB frames."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import cast

import cv2

from darknet_py.arrays import Pixels
from darknet_py.errors import DnpyError
from darknet_py.files import StrPath, staged

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv"}
)

# A file can be a playlist in disguise, whose entries FFmpeg would fetch.
os.environ.setdefault("OPENCV_FFMPEG_CAPTURE_OPTIONS", "protocol_whitelist;file")


class Video:
    def __init__(self, path: str) -> None:
        self.path = path
        capture = self._open()
        self.length = max(int(capture.get(cv2.CAP_PROP_FRAME_COUNT)), 0)
        """As the file states it, which may be a little off, or 0."""
        self.fps = capture.get(cv2.CAP_PROP_FPS) or 25.0
        capture.release()

    def __iter__(self) -> Iterator[Pixels]:
        capture = self._open()
        try:
            while (frame := capture.read()[1]) is not None:
                yield cast(Pixels, cv2.cvtColor(frame, cv2.COLOR_BGR2RGB))
        finally:
            capture.release()

    def _open(self) -> cv2.VideoCapture:
        capture = cv2.VideoCapture(os.path.abspath(self.path))
        if not capture.isOpened():
            raise DnpyError("cannot be decoded: it is damaged, or not a video", self.path)
        return capture


@contextmanager
def video_writer(path: StrPath, fps: float) -> Iterator[Callable[[Pixels], None]]:
    """A function that appends a frame to an MP4 file. The first frame sets the size."""
    with staged(path) as temporary:
        writer = cv2.VideoWriter()

        def write(frame: Pixels) -> None:
            codec, size = cv2.VideoWriter.fourcc(*"mp4v"), (frame.shape[1], frame.shape[0])
            if not writer.isOpened() and not writer.open(str(temporary), codec, fps, size):
                raise DnpyError("cannot be written: this OpenCV has no MP4 encoder", path)
            writer.write(cv2.cvtColor(frame, cv2.COLOR_RGB2BGR))

        try:
            yield write
        finally:
            writer.release()
