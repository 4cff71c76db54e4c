"""The first pass over the sources: what each file is, from its header alone."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from converters.grouping import Grouping
from converters.layout import DATASET_FOLDER, MARKER, SHEET
from converters.options import Progress
from converters.voc import Annotation, NotAnAnnotation, read_annotation
from darknet_py.ct.archive import Archive, examine
from darknet_py.ct.dicom import DICOM_SUFFIXES, NotASlice, NotDicom, Slice
from darknet_py.ct.series import assemble
from darknet_py.detect.images import IMAGE_SUFFIXES
from darknet_py.errors import DnpyError
from darknet_py.files import suffix_of
from darknet_py.iterables import batches
from darknet_py.workers import Workers

Content = list[Slice] | Annotation | DnpyError | None
"""None stands for an ordinary image."""


class Stray(DnpyError):
    """A file that has nothing to do with the dataset."""


@dataclass
class Survey:
    archive: Archive = field(default_factory=lambda: Archive([], [], [], []))
    annotations: dict[str, Annotation | DnpyError] = field(default_factory=dict)
    """XML that cannot be read is kept: its image must not pass for one with no lesion."""
    pictures: list[str] = field(default_factory=list)
    strays: list[DnpyError] = field(default_factory=list)


def survey(paths: list[str], grouping: Grouping, workers: Workers, progress: Progress) -> Survey:
    found, copies = Survey(), _earlier_output(paths)

    def dicom() -> Iterator[list[Slice] | DnpyError]:
        contents = (one for many in workers.map(_examine_all, batches(paths, 64)) for one in many)
        with progress("Reading") as report:
            for done, (path, content) in enumerate(zip(paths, contents, strict=True), 1):
                report(done, len(paths))
                if content is None and path in copies:
                    found.strays.append(Stray("was written by an earlier conversion", path))
                elif content is None:
                    found.pictures.append(path)
                elif isinstance(content, Stray):
                    found.strays.append(content)
                elif isinstance(content, list):
                    yield content
                elif isinstance(content, Annotation) or suffix_of(path) == ".xml":
                    found.annotations[path] = content
                else:
                    yield content

    found.archive = Archive.gather(dicom(), grouping.of_slice)
    if grouping.pattern and len({series.patient for series in found.archive.series}) == 1:
        # Some anonymisers give every patient the same ID.
        slices = (slice for series in found.archive.series for slice in series.slices)
        found.archive.series = assemble(slices, lambda slice: grouping.of_path(slice.path))
    return found


def _earlier_output(paths: list[str]) -> set[str]:
    """Copies of the sources, which would pass for images with no lesion, unless XML was added."""
    outputs = {os.path.dirname(path) for path in paths if os.path.basename(path) in (SHEET, MARKER)}
    starts = tuple(os.path.join(o, n) for o in outputs for n in (SHEET, DATASET_FOLDER + os.sep))
    labelled = {
        path[:-4] for path in paths if path.startswith(starts) and suffix_of(path) == ".xml"
    }
    return {p for p in paths if p.startswith(starts) and os.path.splitext(p)[0] not in labelled}


def _examine_all(paths: Sequence[str]) -> list[Content]:
    return [_examine(path) for path in paths]


def _examine(path: str) -> Content:
    if os.path.basename(path).startswith("._"):
        return Stray("is a macOS resource file", path)
    if suffix_of(path) == ".xml":
        try:
            # <filename> is so often stale that it is never used.
            return read_annotation(path)._replace(filename="")
        except NotAnAnnotation as error:
            return Stray(error.message, path)
        except DnpyError as error:
            return DnpyError(*error.args)
    content = examine(path)
    if not isinstance(content, NotDicom):
        return content
    if suffix_of(path) in IMAGE_SUFFIXES:
        return None
    if suffix_of(path) in DICOM_SUFFIXES:
        return NotASlice("is not DICOM, despite its name", path)
    return Stray("is not DICOM, an image or XML", path)
