"""Finding the CT series among whatever files a hospital exported."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from pydicom import uid

from darknet_py.ct.dicom import NotASlice, Slice
from darknet_py.ct.headers import read_slices
from darknet_py.ct.series import Series, assemble, patient_of
from darknet_py.errors import DnpyError
from darknet_py.files import StrPath, list_files

T = TypeVar("T")

_LOSSLESS = {
    *uid.UncompressedTransferSyntaxes,
    *(uid.JPEGLossless, uid.JPEGLosslessSV1, uid.JPEGLSLossless),
    *(uid.JPEG2000Lossless, uid.RLELossless),
}


@dataclass
class Archive:
    """Every file is in a series, skipped, damaged, or a copy."""

    series: list[Series]
    skipped: list[NotASlice]
    """Sound files that are not CT slices. `.file` is the path and `.message` the reason."""
    damaged: list[DnpyError]
    copies: list[tuple[Slice, Slice]]
    """Each repeated slice, with the one that is used in its place."""

    @classmethod
    def read(cls, paths: Iterable[StrPath]) -> "Archive":
        """The headers of all files in and under `paths`."""
        return cls.gather(map(examine, list_files(paths)))

    @classmethod
    def gather(
        cls,
        examined: Iterable[list[Slice] | DnpyError],
        patient: Callable[[Slice], str] = patient_of,
    ) -> "Archive":
        """From the results of `examine`, which workers may compute."""
        archive = cls([], [], [], [])
        slices: list[Slice] = []
        pool: dict[Any, Any] = {}
        for result in examined:
            if isinstance(result, NotASlice):
                archive.skipped.append(result)
            elif isinstance(result, DnpyError):
                archive.damaged.append(result)
            else:
                slices += (_compact(slice, pool) for slice in result)
        first: dict[Hashable, Slice] = {}
        slices.sort(key=lambda s: (s.encoding.syntax not in _LOSSLESS, s.path, s.frame))
        for slice in slices:
            kept = first.setdefault(_identity(slice), slice)
            if kept is not slice:
                archive.copies.append((slice, kept))
        archive.series = assemble(first.values(), patient)
        return archive


def examine(path: str) -> list[Slice] | DnpyError:
    """A file's slices, or why it has none."""
    try:
        return read_slices(path)
    except DnpyError as error:
        # Without its traceback, which would keep the header in memory.
        return type(error)(error.message, path, help=error.help)


def _identity(slice: Slice) -> Hashable:
    # The UID alone will not do: some anonymisers give one to every file.
    if slice.sop_uid and slice.geometry.position:
        return slice.origin, slice.sop_uid, slice.frame, slice.geometry.position
    return slice.origin, slice.secret


def _compact(slice: Slice, pool: dict[Any, Any]) -> Slice:
    """The slice, sharing what its series repeats: this halves the memory of a large archive."""

    def shared(value: T) -> T:
        kept: T = pool.setdefault(value, value)
        return kept

    geometry = slice.geometry
    return replace(
        slice,
        origin=shared(slice.origin),
        encoding=shared(slice.encoding),
        phase=shared(slice.phase),
        geometry=geometry._replace(
            spacing=shared(geometry.spacing), orientation=shared(geometry.orientation)
        ),
    )
