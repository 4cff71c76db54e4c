"""The steps of a recipe: one class each, whose fields are its keys in the file.

Pixels are H×W or H×W×3: float32 HU before the window, uint8 after it.
"""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import cv2
import numpy as np
from numpy.typing import NDArray

from darknet_py.ct.geometry import Transform, Vector
from darknet_py.errors import DnpyError

AIR = -1000.0
MAX_SIDE = 4096
"""Of a slice, and of every image made from it. Scanners reach 2048."""

Array = NDArray[Any]
Size = tuple[int, int]


def within(low: float, high: float) -> dict[str, tuple[float, float]]:
    """Field metadata: the range of every number in a key's value."""
    return {"range": (low, high)}


@dataclass(frozen=True)
class Step:
    op: ClassVar[str]

    def place(self, before: Transform, spacing: Vector | None) -> Transform:
        """Where the slice lies after this step. `spacing` is the pixel's size before it, in mm."""
        return before

    def apply(self, pixels: Array, after: Transform, spacing: Vector | None) -> Array:
        """The pixels after this step. The argument is never changed."""
        return pixels


@dataclass(frozen=True)
class Slab(Step):
    """Average slices thinner than `thickness` mm with their neighbours."""

    op = "slab"
    thickness: float = field(metadata=within(0.1, 20))


@dataclass(frozen=True)
class Neighbours(Step):
    """Three channels: the slice about `distance` mm before, the slice, and the one after."""

    op = "neighbours"
    distance: float = field(default=0.0, metadata=within(0, 50))


@dataclass(frozen=True)
class Window(Step):
    """Map [low, high] HU to 0…255. Three windows give three channels."""

    op = "window"
    hu: tuple[tuple[float, float], ...] = field(metadata=within(-100_000, 100_000))

    def apply(self, pixels: Array, after: Transform, spacing: Vector | None) -> Array:
        planes = {bounds: _window(pixels, *bounds) for bounds in set(self.hu)}
        return cv2.merge([planes[bounds] for bounds in self.hu])


def _window(hu: Array, low: float, high: float) -> Array:
    grey = np.clip(hu, low, high)
    grey -= low
    # Multiplying first keeps halves exact, so that every machine rounds them alike.
    grey *= 255
    grey /= high - low
    return cv2.convertScaleAbs(grey)


@dataclass(frozen=True)
class Gaussian(Step):
    """Blur by `sigma` pixels."""

    op = "gaussian"
    sigma: float = field(metadata=within(0.1, 20))

    def apply(self, pixels: Array, after: Transform, spacing: Vector | None) -> Array:
        return cv2.GaussianBlur(pixels, (0, 0), self.sigma)


@dataclass(frozen=True)
class BodyMask(Step):
    """Turn the table and clothing into air.

    The body is what lies above `threshold` HU and is at least `opening` mm thick. Its convex
    hull is kept, since filling holes would erase a lung that the field of view cuts open.
    """

    op = "body_mask"
    threshold: float = field(default=-500.0, metadata=within(-1000, 3000))
    opening: float = field(default=7.0, metadata=within(0, 50))

    def apply(self, pixels: Array, after: Transform, spacing: Vector | None) -> Array:
        middle = pixels if pixels.ndim == 2 else pixels[..., 1]
        x, y = (min(int(self.opening / mm / 2), 100) * 2 + 1 for mm in spacing or (1, 1))
        dense = (middle > self.threshold).view(np.uint8)
        hull = _body_hull(cv2.morphologyEx(dense, cv2.MORPH_OPEN, np.ones((y, x), np.uint8)))
        if hull is None:
            return pixels
        mask = cv2.fillConvexPoly(np.zeros_like(dense), hull, 1)
        # The opening shaves curved skin.
        mask = cv2.dilate(mask, np.ones((y // 4 * 2 + 3, x // 4 * 2 + 3), np.uint8))
        return cv2.copyTo(pixels, mask, np.full_like(pixels, AIR))


def _body_hull(solid: Array) -> Array | None:
    """The outline of the large parts of a binary image, or None if no body stands out in it."""
    outlines = cv2.findContours(solid, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    if not outlines:
        return None
    areas = [cv2.contourArea(outline) for outline in outlines]
    least = max(areas) / 50
    points = np.concatenate([o[:, 0] for o, a in zip(outlines, areas, strict=True) if a >= least])
    height, width = solid.shape
    sides = [x for x in (0, width - 1) if x in points[:, 0]]
    ends = [y for y in (0, height - 1) if y in points[:, 1]]
    if len(ends) == 2:
        return None  # The field of view lies inside the body.
    corners = np.array([(x, y) for x in sides for y in ends], np.int32).reshape(-1, 2)
    return cv2.convexHull(np.concatenate([points, corners]))


class Scaling(Step):
    def apply(self, pixels: Array, after: Transform, spacing: Vector | None) -> Array:
        height, width = pixels.shape[:2]
        if (after.width, after.height) == (width, height):
            return pixels
        shrinks = after.width <= width and after.height <= height
        method = cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR
        return cv2.resize(pixels, (after.width, after.height), interpolation=method)


@dataclass(frozen=True)
class Resample(Scaling):
    """Make pixels squares of `spacing` mm; by default, of their shorter side."""

    op = "resample"
    spacing: float | None = field(default=None, metadata=within(0.01, 20))

    def place(self, before: Transform, spacing: Vector | None) -> Transform:
        if spacing is None:
            if self.spacing:
                raise DnpyError("has no pixel spacing, which the recipe needs")
            return before
        x, y = (mm / (self.spacing or min(spacing)) for mm in spacing)
        return before.resized(max(round(before.width * x), 1), max(round(before.height * y), 1))


@dataclass(frozen=True)
class Resize(Scaling):
    """Stretch to `size`."""

    op = "resize"
    size: Size = field(metadata=within(1, MAX_SIDE))

    def place(self, before: Transform, spacing: Vector | None) -> Transform:
        return before.resized(*self.size)


class Framing(Step):
    def apply(self, pixels: Array, after: Transform, spacing: Vector | None) -> Array:
        height, width = pixels.shape[:2]
        if (after.width, after.height) == (width, height):
            return pixels
        fill = 0 if pixels.dtype == np.uint8 else AIR
        framed = np.full((after.height, after.width, *pixels.shape[2:]), fill, pixels.dtype)
        x, y = (after.width - width) // 2, (after.height - height) // 2
        kept = pixels[max(-y, 0) : after.height - y, max(-x, 0) : after.width - x]
        framed[max(y, 0) : y + height, max(x, 0) : x + width] = kept
        return framed


@dataclass(frozen=True)
class Pad(Framing):
    """Grow to at least `size`, or by default to a square: with air, or black after the window."""

    op = "pad"
    size: Size | None = field(default=None, metadata=within(1, MAX_SIDE))

    def place(self, before: Transform, spacing: Vector | None) -> Transform:
        width, height = self.size or (before.height, before.width)
        return before.reframed(max(before.width, width), max(before.height, height))


@dataclass(frozen=True)
class Crop(Framing):
    """Keep at most `size` about the centre."""

    op = "crop"
    size: Size = field(metadata=within(1, MAX_SIDE))

    def place(self, before: Transform, spacing: Vector | None) -> Transform:
        return before.reframed(min(before.width, self.size[0]), min(before.height, self.size[1]))


STEPS: dict[str, type[Step]] = {
    step.op: step
    for step in (Slab, Neighbours, Resample, BodyMask, Window, Gaussian, Pad, Crop, Resize)
}
