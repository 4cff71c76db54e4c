"""Where a slice lies in the patient, and where its pixels land in a prepared image.

Image coordinates count pixel edges from 0, so the centre of the first pixel is (0.5, 0.5).
Patient coordinates are DICOM's, in mm: x to the left, y to the back, z to the head.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from darknet_py.arrays import Doubles
from darknet_py.errors import DnpyError

Vector = tuple[float, ...]


class Geometry(NamedTuple):
    """A slice's grid. What the header does not give is None."""

    width: int
    height: int
    spacing: Vector | None = None
    """Width and height of a pixel in mm: PixelSpacing, reversed."""
    position: Vector | None = None
    """The centre of the first pixel."""
    orientation: Vector | None = None
    """Six numbers: the directions of the image's x and y."""
    thickness: float | None = None

    @property
    def located(self) -> bool:
        """Whether pixels can be mapped to patient coordinates."""
        return bool(self.spacing and self.position and self.orientation)

    @property
    def normal(self) -> Vector:
        a, b, c, d, e, f = self.orientation or (1, 0, 0, 0, 1, 0)
        return b * f - c * e, c * d - a * f, a * e - b * d

    def to_patient(self, points: ArrayLike) -> Doubles:
        """Image points (…×2) in patient coordinates (…×3), if `located`."""
        return _doubles((_doubles(points) - 0.5) @ self._axes() + _doubles(self.position))

    def to_image(self, points: ArrayLike) -> Doubles:
        """Patient points (…×3) projected on this slice (…×2), if `located`."""
        offsets = _doubles(points) - _doubles(self.position)
        return _doubles(offsets @ np.linalg.pinv(self._axes()) + 0.5)

    def _axes(self) -> Doubles:
        if not self.located:
            raise ValueError("the slice has no position, orientation or pixel spacing")
        return _doubles(self.orientation).reshape(2, 3) * _doubles([self.spacing]).T


class Transform(NamedTuple):
    """From a slice to an image of `width` × `height`: x becomes x · scale_x + shift_x."""

    width: int
    height: int
    scale_x: float = 1.0
    scale_y: float = 1.0
    shift_x: float = 0.0
    shift_y: float = 0.0

    def to_image(self, xyxy: ArrayLike) -> Doubles:
        """Boxes on the slice (N×4) as boxes on the prepared image, unclipped."""
        return _doubles(xyxy).reshape(-1, 4) * self._scale() + self._shift()

    def to_source(self, xyxy: ArrayLike) -> Doubles:
        """Boxes on the prepared image (N×4) as boxes on the slice, unclipped."""
        return (_doubles(xyxy).reshape(-1, 4) - self._shift()) / self._scale()

    def resized(self, width: int, height: int) -> "Transform":
        x, y = width / self.width, height / self.height
        return Transform(
            width, height, self.scale_x * x, self.scale_y * y, self.shift_x * x, self.shift_y * y
        )

    def reframed(self, width: int, height: int) -> "Transform":
        """Padded or cropped about the centre, by whole pixels."""
        return self._replace(
            width=width,
            height=height,
            shift_x=self.shift_x + (width - self.width) // 2,
            shift_y=self.shift_y + (height - self.height) // 2,
        )

    def _scale(self) -> Doubles:
        return np.array((self.scale_x, self.scale_y) * 2)

    def _shift(self) -> Doubles:
        return np.array((self.shift_x, self.shift_y) * 2)


class Placement(NamedTuple):
    """What ties a dataset's image to the patient: the `geometry` of dataset.json."""

    number: int
    """The slice's index in its series."""
    geometry: Geometry
    transform: Transform

    def to_dict(self) -> dict[str, Any]:
        return {"number": self.number, **self.geometry._asdict(), "transform": self.transform}

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> "Placement":
        def vector(key: str, count: int) -> Vector | None:
            return (
                None
                if values[key] is None
                else tuple(_doubles(values[key]).reshape(count).tolist())
            )

        try:
            geometry = Geometry(
                int(values["width"]),
                int(values["height"]),
                vector("spacing", 2),
                vector("position", 3),
                vector("orientation", 6),
                values["thickness"] and float(values["thickness"]),
            )
            width, height, *affine = vector("transform", 6) or ()
            return cls(int(values["number"]), geometry, Transform(int(width), int(height), *affine))
        except (KeyError, TypeError, ValueError, OverflowError):
            raise DnpyError("a slice's geometry is damaged", help="convert again") from None


def _doubles(values: object) -> Doubles:
    return np.asarray(values, np.float64)
