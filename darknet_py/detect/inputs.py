"""What `detect` and `classify` are pointed at: images, folders, lists, video and DICOM."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from darknet_py.arrays import Pixels
from darknet_py.ct.dicom import DICOM_SUFFIXES, is_dicom
from darknet_py.detect.detections import Detections
from darknet_py.detect.images import IMAGE_SUFFIXES, read_image
from darknet_py.detect.video import VIDEO_SUFFIXES, Video
from darknet_py.errors import DnpyError
from darknet_py.files import StrPath, list_files, suffix_of

if TYPE_CHECKING:
    from darknet_py.ct.prepare import Prepared
    from darknet_py.ct.recipe import Recipe
    from darknet_py.ct.series import Series

LIST_SUFFIXES = frozenset({".txt", ".list", ".lst"})

# DICOM is found by content. Its suffixes are here so that a damaged file is reported.
_PICTURE_SUFFIXES = IMAGE_SUFFIXES | VIDEO_SUFFIXES | DICOM_SUFFIXES


@dataclass(frozen=True)
class Frame:
    source: str
    """The path, and `#n` for a frame of a file that holds several."""
    output: str
    """A file name for its picture. Only the frames of one video share it."""
    pixels: Pixels | None = None
    """None for an image file, which is left for a worker to decode."""
    video: Video | None = None
    slice: "Prepared | None" = None

    def read(self) -> Pixels:
        return read_image(self.source) if self.pixels is None else self.pixels

    def on_source(self, found: Detections) -> Detections:
        """Boxes on a prepared CT image, moved to the pixels of its DICOM slice."""
        if self.slice is None:
            return found
        geometry = self.slice.slice.geometry
        xyxy = self.slice.transform.to_source(found.xyxy).astype("float32")
        return replace(found, xyxy=xyxy, image_size=(geometry.width, geometry.height))


class Inputs:
    """Gives each frame, or the reason that a file has none: images and video first, then DICOM.

    Folders are searched to any depth, leaving out `skip`.
    """

    def __init__(
        self, paths: Iterable[StrPath], recipe: "Recipe | None", skip: Sequence[StrPath] = ()
    ) -> None:
        self.files: list[str] = []
        self.series: list[Series] = []
        self.left_out: Counter[str] = Counter()
        """DICOM files in folders that are sound but not used, by reason."""
        self._recipe, self._items = recipe, list[Frame | DnpyError]()
        self._taken: Counter[str] = Counter()
        dicom: list[str] = []
        self._named: set[str] = set()
        for path in paths:
            try:
                files = self._expand(os.fspath(path), skip)
            except DnpyError as error:
                self._items.append(error)
                continue
            for file in files:
                self.files.append(file)
                if suffix_of(file) not in IMAGE_SUFFIXES and is_dicom(file):
                    dicom.append(file)
                else:
                    self._add(file)
        if dicom:
            self._add_dicom(dicom)

    def __len__(self) -> int:
        """Roughly, as a video may misstate its length."""
        frames = (i.video.length if isinstance(i, Frame) and i.video else 1 for i in self._items)
        return sum(frames) + sum(len(series.slices) for series in self.series)

    def __iter__(self) -> Iterator[Frame | DnpyError]:
        for item in self._items:
            if isinstance(item, Frame) and item.video:
                yield from _video_frames(item, item.video)
            else:
                yield item
        for series in self.series:
            yield from self._slices(series)

    @property
    def outputs(self) -> list[str]:
        """The file names that the pictures of images and videos take."""
        return [item.output for item in self._items if isinstance(item, Frame)]

    def _expand(self, path: str, skip: Sequence[StrPath]) -> list[str]:
        known = len(self._items)
        if os.path.isdir(path):
            inner = [other for other in skip if os.path.realpath(other) != os.path.realpath(path)]
            files = [file for file in list_files([path], inner) if _is_picture(file)]
        elif suffix_of(path) in LIST_SUFFIXES:
            from darknet_py.dataset.lists import listed_images

            folders = (os.path.dirname(path), "")
            listed = listed_images(path, folders, lambda fault: self._items.append(fault.error()))
            files = [entry.image for entry in listed]
        else:
            files = [path]
            self._named.add(path)
        if not files and len(self._items) == known:
            raise DnpyError("holds no images, video or DICOM", path)
        return files

    def _add(self, file: str) -> None:
        suffix = suffix_of(file)
        if suffix in VIDEO_SUFFIXES and os.path.isfile(file):
            try:
                self._items.append(Frame(file, self._claim(file, ".mp4"), video=Video(file)))
            except DnpyError as error:
                self._items.append(error)
        else:
            kept = suffix if suffix in (".jpg", ".jpeg") else ".png"
            self._items.append(Frame(file, self._claim(file, kept)))

    def _claim(self, file: str, suffix: str) -> str:
        """A name that no other input has, even where letter case makes no difference."""
        stem = Path(file).stem
        wanted = name = stem + suffix
        while self._taken[name.casefold()]:
            self._taken[wanted.casefold()] += 1
            name = f"{stem}-{self._taken[wanted.casefold()]}{suffix}"
        self._taken[name.casefold()] = 1
        return name

    def _add_dicom(self, files: list[str]) -> None:
        from darknet_py.ct.archive import Archive
        from darknet_py.ct.recipe import missing_recipe

        if self._recipe is None:
            raise missing_recipe(files[0])
        archive = Archive.read(files)
        self.series = archive.series
        self._items += archive.damaged
        for skipped in archive.skipped:
            if skipped.file in self._named or not archive.series:
                self._items.append(skipped)
            else:
                self.left_out[skipped.message] += 1
        self.left_out.update("repeats another slice" for _ in archive.copies)

    def _slices(self, series: "Series") -> Iterator[Frame | DnpyError]:
        from darknet_py.ct.prepare import prepare

        for item in prepare(series, self._recipe) if self._recipe else ():
            if isinstance(item, DnpyError):
                yield item
            else:
                yield Frame(
                    item.slice.source, f"{series.stem(item.number)}.png", item.image, slice=item
                )


def _video_frames(whole: Frame, video: Video) -> Iterator[Frame | DnpyError]:
    try:
        for number, pixels in enumerate(video, 1):
            yield replace(whole, source=f"{whole.source}#{number}", pixels=pixels)
    except DnpyError as error:
        yield error


def _is_picture(path: str) -> bool:
    # macOS leaves a hidden ._photo.jpg beside each photo on a shared drive.
    if os.path.basename(path).startswith("."):
        return False
    # A folder comes up only if it could not be listed, and is kept so that this is reported.
    return suffix_of(path) in _PICTURE_SUFFIXES or is_dicom(path) or os.path.isdir(path)
