"""What a DICOM file holds: its CT slices, each with all that is needed to decode and place it."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from darknet_py.ct.geometry import Geometry
from darknet_py.errors import DnpyError
from darknet_py.files import StrPath

DICOM_SUFFIXES = frozenset({".dcm", ".dicom", ".dic", ".ima"})
"""For pairing by name, and for knowing a damaged file. Sound ones are known by their content."""


class NotASlice(DnpyError):
    """A sound file that is no CT slice: a scout, a report, a PET image, a stray document."""


class NotDicom(NotASlice):
    """A file of another format."""


class Origin(NamedTuple):
    """Whose slice it is, as the header says. Any of it may be empty; none may reach an output."""

    patient_id: str
    patient_name: str
    study_uid: str
    series_uid: str
    series_number: str
    frame_of_reference_uid: str
    sop_class_uid: str


class Encoding(NamedTuple):
    """How a file stores its pixels."""

    syntax: str
    frames: int
    bits_allocated: int
    bits_stored: int
    signed: bool
    padding: tuple[int, int] | None
    """The stored values, inclusive, that mark pixels outside the scan."""


@dataclass(frozen=True, slots=True)
class Slice:
    """One frame of one file."""

    path: str
    frame: int
    """From 0; DICOM's references count from 1."""
    sop_uid: str
    number: int | None
    """InstanceNumber, or the frame's own number."""
    phase: str
    """What tells repeated passes over the same positions apart."""
    origin: Origin
    geometry: Geometry
    encoding: Encoding
    offset: int
    """Where the value of PixelData starts."""
    slope: float
    intercept: float
    secret: bytes
    """A digest that only a holder of this file can compute. Pseudonyms derive from it."""

    @property
    def source(self) -> str:
        """The path, and the frame if the file has several, for messages."""
        return self.path if self.encoding.frames == 1 else f"{self.path}#{self.frame + 1}"

    def depth(self, normal: tuple[float, ...]) -> float:
        """The position along a direction, in mm."""
        return math.fsum(p * n for p, n in zip(self.geometry.position or (), normal, strict=True))


def is_dicom(path: StrPath) -> bool:
    """Whether a file begins like DICOM, with or without a preamble, whatever its name."""
    try:
        with open(path, "rb") as file:
            return begins_like_dicom(file.read(132))
    except OSError:
        return False


def begins_like_dicom(start: bytes) -> bool:
    if start[128:132] == b"DICM":
        return True
    # Without a preamble, a file opens with a low element of group 2 or 8, and a VR or short length.
    low_tag = start[:2] in (b"\2\0", b"\x08\0") and start[3:4] == b"\0"
    return len(start) == 132 and low_tag and (start[4:6].isupper() or start[5:8] == b"\0\0\0")
