"""Reading the header of a DICOM file into slices."""

import hashlib
import io
import itertools
import math
import os
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

from pydicom import Dataset, filereader, uid
from pydicom.tag import BaseTag, Tag

from darknet_py.ct.dicom import Encoding, NotASlice, NotDicom, Origin, Slice, begins_like_dicom
from darknet_py.ct.geometry import Geometry, Vector
from darknet_py.ct.steps import MAX_SIDE
from darknet_py.errors import DnpyError
from darknet_py.files import MIB, StrPath

MAX_FRAMES = 20_000
MAX_ELEMENTS = 50_000
"""A header has a few hundred. A file of zeros reads as one every eight bytes."""
MAX_INFLATED_BYTES = 128 * MIB

_FRAME_GROUPS = """PixelMeasuresSequence PlanePositionSequence PlaneOrientationSequence
    PixelValueTransformationSequence FrameContentSequence"""
_ORIGIN = """PatientID PatientName StudyInstanceUID SeriesInstanceUID SeriesNumber
    FrameOfReferenceUID SOPClassUID"""
_KEYWORDS = """ImageType SOPInstanceUID Modality SliceThickness AcquisitionNumber InstanceNumber
    ImagePositionPatient ImageOrientationPatient SamplesPerPixel
    PhotometricInterpretation NumberOfFrames Rows Columns PixelSpacing BitsAllocated BitsStored
    PixelRepresentation PixelPaddingValue PixelPaddingRangeLimit BurnedInAnnotation StackID
    TemporalPositionIndex RescaleIntercept RescaleSlope ModalityLUTSequence
    SharedFunctionalGroupsSequence PerFrameFunctionalGroupsSequence"""
_TAGS = {keyword: Tag(keyword) for keyword in f"{_ORIGIN} {_KEYWORDS} {_FRAME_GROUPS}".split()}
_PIXEL_DATA = 0x7FE00010
_UNDEFINED_LENGTH = 0xFFFFFFFF
_CT_CLASSES = uid.CTImageStorage, uid.EnhancedCTImageStorage
_SCOUTS = "LOCALIZER", "SCOUT", "TOPOGRAM", "SURVIEW"
_CAPTURES = "SCREEN", "DOSE_INFO", "DOSE REPORT", "CT_SOM5 PROT"


def read_slices(path: StrPath) -> list[Slice]:
    """The frames of a CT file, without decoding them. Any other file raises `NotASlice`."""
    path = os.fspath(path)
    try:
        with warnings.catch_warnings(action="ignore"), open_dataset(path) as (file, syntax):
            return _read_slices(path, file, syntax)
    except DnpyError as error:
        raise type(error)(error.message, path, help=error.help) from None
    except Exception as error:  # pydicom has no one exception for a damaged file.
        denied = isinstance(error, OSError) and error.strerror
        cause = f"cannot be read: {denied}" if denied else "has a damaged DICOM header"
        raise DnpyError(cause, path) from error


@contextmanager
def open_dataset(path: str) -> Iterator[tuple[BinaryIO, str]]:
    """The file at the start of its data set, inflated if need be, and its transfer syntax."""
    with open(path, "rb") as file:
        start = file.read(132)
        if not begins_like_dicom(start):
            raise NotDicom("is not DICOM")
        file.seek(132 if start.endswith(b"DICM") else 0)
        meta = filereader.read_dataset(file, False, True, stop_when=lambda t, *_: t >> 16 != 2)
        syntax = _text(meta.get_item(0x00020010)) or uid.ImplicitVRLittleEndian
        if syntax != uid.DeflatedExplicitVRLittleEndian:
            yield file, str(syntax)
            return
        # pydicom would inflate it without a limit.
        data = zlib.decompressobj(-zlib.MAX_WBITS).decompress(
            file.read(MAX_INFLATED_BYTES), MAX_INFLATED_BYTES
        )
        if len(data) == MAX_INFLATED_BYTES:
            raise DnpyError(f"inflates to more than {MAX_INFLATED_BYTES // MIB} MiB")
        yield io.BytesIO(data), syntax


def _text(element: Any) -> str:
    value = element.value if element is not None else None
    return value.decode("latin-1").strip(" \0") if isinstance(value, bytes) else ""


class _Header:
    """Values by keyword, from the first data set that has them.

    They are taken from the raw bytes: pydicom's conversion would double the time per file.
    """

    def __init__(self, datasets: list[Dataset], little_endian: bool) -> None:
        self.datasets, self.little_endian = datasets, little_endian

    def raw(self, keyword: str) -> Any:
        for dataset in self.datasets:
            element = dataset.get_item(_TAGS[keyword], keep_deferred=True)
            if element is not None and element.value:
                return element
        return None

    def text(self, keyword: str) -> str:
        return _text(self.raw(keyword))

    def short(self, keyword: str, signed: bool = False) -> int | None:
        element = self.raw(keyword)
        if element is None or isinstance(element.value, int):
            return element.value if element is not None else None
        order: Any = "little" if self.little_endian else "big"
        return int.from_bytes(element.value[:2], order, signed=signed)

    def numbers(self, keyword: str, count: int) -> Vector | None:
        try:
            values = tuple(map(float, self.text(keyword).split("\\")))
        except ValueError:
            return None
        return values if len(values) == count and all(abs(v) < 1e12 for v in values) else None

    def number(self, keyword: str) -> float | None:
        values = self.numbers(keyword, 1)
        return values[0] if values else None

    def frames(self, count: int) -> Iterator["_Header"]:
        """Each frame's view: its functional groups, the shared ones, then the file's values."""

        def items(dataset: Dataset, keywords: str) -> list[Dataset]:
            tags = (_TAGS[keyword] for keyword in keywords.split())
            return [item for tag in tags if tag in dataset for item in dataset[tag].value or ()]

        top = self.datasets[0]
        shared = items(top, "SharedFunctionalGroupsSequence")[:1]
        own = items(top, "PerFrameFunctionalGroupsSequence")
        for frame in range(count):
            groups = [i for g in own[frame : frame + 1] + shared for i in items(g, _FRAME_GROUPS)]
            yield _Header([*groups, top], self.little_endian)


def _read_slices(path: str, file: BinaryIO, syntax: str) -> list[Slice]:
    header, offset, length = _parse(file, syntax)
    _check_kind(header, has_pixels=length > 0)
    width, height = header.short("Columns") or 0, header.short("Rows") or 0
    encoding = _encoding(header, syntax)
    if not 0 < min(width, height) <= max(width, height) <= MAX_SIDE:
        raise DnpyError(f"claims {width} × {height} pixels; the limit is {MAX_SIDE} a side")
    if not 0 < encoding.frames <= MAX_FRAMES:
        raise DnpyError(f"claims {encoding.frames} frames; the limit is {MAX_FRAMES}")
    stored = min(length, file.seek(0, os.SEEK_END) - offset)
    needed = width * height * encoding.frames * encoding.bits_allocated // 8
    if length != _UNDEFINED_LENGTH and stored < needed:
        raise DnpyError("is cut short: its pixel data is incomplete", help="copy it again")
    file.seek(offset + stored // 2)
    sample = file.read(min(4096, stored // 2))

    origin = Origin(*map(header.text, _ORIGIN.split()))
    sop_uid, instance = header.text("SOPInstanceUID"), header.number("InstanceNumber")
    slices = []
    for frame, view in enumerate(header.frames(encoding.frames)):
        geometry = _geometry(view, width, height, own_position=encoding.frames == 1)
        number = frame + 1 if encoding.frames > 1 else None if instance is None else int(instance)
        phase = view.text("AcquisitionNumber"), view.text("StackID"), _temporal(view)
        identity = repr((sop_uid, frame, instance, geometry.position)).encode()
        secret = hashlib.blake2b(identity + sample, digest_size=16).digest()
        slope, intercept = _rescale(view)
        slices.append(
            Slice(
                path,
                frame,
                sop_uid,
                number,
                "/".join(phase),
                origin,
                geometry,
                encoding,
                offset,
                slope,
                intercept,
                secret,
            )
        )
    return slices


def _parse(file: BinaryIO, syntax: str) -> tuple[_Header, int, int]:
    """The header, and the offset and length of the pixel data: 0 long if there is none."""
    found, elements = [0, 0], itertools.count()

    def at_pixels(tag: BaseTag, vr: str | None, length: int) -> bool:
        if next(elements) > MAX_ELEMENTS:
            raise DnpyError("has a damaged DICOM header")
        if int(tag) != _PIXEL_DATA:
            return False
        found[:] = file.tell(), length
        return True

    little = syntax != uid.ExplicitVRBigEndian
    implicit = syntax == uid.ImplicitVRLittleEndian
    wanted: list[BaseTag | int] = list(_TAGS.values())
    dataset = filereader.read_dataset(
        file, implicit, little, stop_when=at_pixels, specific_tags=wanted
    )
    return _Header([dataset], little), found[0], found[1]


def _check_kind(header: _Header, has_pixels: bool) -> None:
    sop_class, modality = header.text("SOPClassUID"), header.text("Modality").upper()
    kind = header.text("ImageType").upper()
    if not has_pixels:
        if sop_class in _CT_CLASSES:
            raise DnpyError("is cut short: it has no pixel data", help="copy it again")
        raise NotASlice("holds no image (a DICOMDIR, report or the like)")
    if modality != "CT" and (modality or sop_class not in _CT_CLASSES):
        named = modality if modality.isalnum() and len(modality) <= 16 else "unknown"
        raise NotASlice(f"is not CT (modality {named})")
    if any(word in kind for word in _SCOUTS):
        raise NotASlice("is a scout")
    photometric = header.text("PhotometricInterpretation") or "MONOCHROME2"
    if (header.short("SamplesPerPixel") or 1) != 1 or not photometric.startswith("MONOCHROME"):
        raise NotASlice("is a colour image")
    # Some tools save true slices as secondary captures, but then with their place and scale.
    placed = header.raw("ImagePositionPatient") and header.raw("RescaleIntercept")
    captured = sop_class.startswith(uid.SecondaryCaptureImageStorage) and not placed
    if captured or any(word in kind for word in _CAPTURES):
        raise NotASlice("is a screen capture or dose report")
    if header.text("BurnedInAnnotation").upper() == "YES":
        raise NotASlice("has text burned into its pixels")


def _encoding(header: _Header, syntax: str) -> Encoding:
    allocated = header.short("BitsAllocated") or 16
    signed = bool(header.short("PixelRepresentation"))
    if allocated not in (8, 16, 32):
        raise DnpyError(f"claims {allocated} bits a pixel")
    ends = [header.short(k, signed) for k in ("PixelPaddingValue", "PixelPaddingRangeLimit")]
    given = [end for end in ends if end is not None]
    padding = (min(given), max(given)) if given else None
    frames = int(header.number("NumberOfFrames") or 1)
    stored = header.short("BitsStored") or allocated
    return Encoding(syntax, frames, allocated, stored, signed, padding)


def _temporal(view: _Header) -> str:
    element = view.raw("TemporalPositionIndex")
    return repr(element.value) if element else ""


def _rescale(view: _Header) -> tuple[float, float]:
    slope, intercept = view.number("RescaleSlope"), view.number("RescaleIntercept")
    if slope == 0 or (slope is None and view.text("RescaleSlope")):
        raise DnpyError("has no usable rescale slope, so its HU are unknown")
    # Unsigned values cannot be HU as they stand, since air is −1000.
    shifted = view.raw("ModalityLUTSequence") or not view.short("PixelRepresentation")
    if intercept is None and (view.text("RescaleIntercept") or shifted):
        raise DnpyError("has no usable rescale intercept, so its HU are unknown")
    return slope or 1.0, intercept or 0.0


def _geometry(view: _Header, width: int, height: int, own_position: bool) -> Geometry:
    """`own_position`: whether a position at the top of the file is this frame's."""
    spacing = view.numbers("PixelSpacing", 2)
    orientation = view.numbers("ImageOrientationPatient", 6)
    groups = view if own_position else _Header(view.datasets[:-1], view.little_endian)
    thickness = view.number("SliceThickness")
    geometry = Geometry(
        width,
        height,
        spacing[::-1] if spacing and min(spacing) > 1e-6 else None,
        groups.numbers("ImagePositionPatient", 3),
        orientation,
        thickness if thickness and thickness > 0 else None,
    )
    sound = abs(math.hypot(*geometry.normal) - 1) < 0.05
    return geometry if sound else geometry._replace(orientation=None)
