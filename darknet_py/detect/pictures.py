"""The folder of pictures that `detect -o` writes."""

import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

from darknet_py.arrays import Pixels
from darknet_py.ct.keyfile import extend_key
from darknet_py.detect.darknet_format import shown
from darknet_py.detect.detections import Detections
from darknet_py.detect.draw import draw
from darknet_py.detect.images import write_image
from darknet_py.detect.inputs import Frame, Inputs
from darknet_py.detect.video import video_writer
from darknet_py.errors import DnpyError
from darknet_py.files import check_folder


class Pictures(ExitStack):
    """Images may be drawn on any thread. A video's frames are then appended in their order."""

    def __init__(self, folder: Path, inputs: Inputs, names: Sequence[str]) -> None:
        super().__init__()
        self.folder, self.names = folder, names
        self._video = ""
        self._append: Callable[[Pixels], None]
        _protect(inputs.files, [folder / name for name in inputs.outputs])
        check_folder(folder)
        folder.mkdir(parents=True, exist_ok=True)
        self.key = extend_key(folder, _slice_sources(inputs)) if inputs.series else None

    def draw(self, frame: Frame, pixels: Pixels, found: Detections) -> Pixels | None:
        """Write an image's picture, or give back a video's for `append`."""
        picture = draw(pixels, shown(found, self.names), self.names)
        if frame.video:
            return picture
        write_image(self.folder / frame.output, picture)
        return None

    def append(self, frame: Frame, picture: Pixels) -> None:
        if frame.video and frame.output != self._video:
            self.close()
            self._video = frame.output
            self._append = self.enter_context(
                video_writer(self.folder / frame.output, frame.video.fps)
            )
        self._append(picture)


def _slice_sources(inputs: Inputs) -> dict[str, str]:
    """Pictures of DICOM are named by pseudonym. The way back is kept beside the folder."""
    return {
        f"{series.stem(number)}.png": os.path.abspath(slice.source)
        for series in inputs.series
        for number, slice in enumerate(series.slices)
    }


def _protect(inputs: Sequence[str], outputs: Sequence[Path]) -> None:
    def identity(path: str | Path) -> tuple[int, int]:
        status = os.stat(path)
        return status.st_dev, status.st_ino

    existing = {identity(path) for path in outputs if path.exists()}
    for path in inputs if existing else ():
        if os.path.exists(path) and identity(path) in existing:
            raise DnpyError("is an input and would be overwritten", path, help="use another -o")
