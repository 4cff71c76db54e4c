"""The pictures of slices that a report embeds."""

import cv2

from darknet_py.arrays import Floats
from darknet_py.ct.geometry import Transform
from darknet_py.ct.recipe import Recipe
from darknet_py.ct.steps import Window

MAX_SIDE = 512
MAX_BYTES = 64_000
"""With base64, 200 slices come to 17 MB at most."""

_QUALITIES = 92, 85, 75, 60, 40, 15


def viewing_window(recipe: Recipe) -> tuple[float, float]:
    """The lowest and highest HU of the recipe's first window."""
    window = recipe.find(Window)
    assert window, "a recipe always has a window"
    return window.hu[0]


def picture(hu: Floats, window: tuple[float, float]) -> bytes:
    """A whole slice as JPEG, without the masks, blur or crop that the model may have seen."""
    height, width = hu.shape
    grey = Window((window,)).apply(hu, Transform(width, height), None)
    if max(width, height) > MAX_SIDE:
        size = min(width, MAX_SIDE), min(height, MAX_SIDE)
        grey = cv2.resize(grey, size, interpolation=cv2.INTER_AREA)
    for quality in _QUALITIES:
        jpeg = cv2.imencode(".jpg", grey, (cv2.IMWRITE_JPEG_QUALITY, quality))[1]
        if jpeg.size <= MAX_BYTES:
            break
    return jpeg.tobytes()
