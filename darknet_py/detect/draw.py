"""Labelled boxes on a picture."""

import colorsys
import threading
from collections.abc import Sequence
from functools import cache
from typing import Any

import cv2
import numpy as np

from darknet_py.arrays import Pixels
from darknet_py.detect.detections import Detections

Colour = tuple[int, int, int]

_UNICODE_TEXT = hasattr(cv2, "FontFace")
"""OpenCV 5 draws any script that its font has. OpenCV 4 has only ASCII."""

_thread = threading.local()


def class_colour(class_id: int) -> Colour:
    """A bright RGB colour. Steps of the golden ratio keep neighbouring classes far apart."""
    red, green, blue = colorsys.hsv_to_rgb((0.12 + class_id * 0.618034) % 1, 0.65, 1)
    return round(red * 255), round(green * 255), round(blue * 255)


def draw(
    image: Pixels,
    detections: Detections,
    names: Sequence[str],
    scores: bool = True,
    colour: Colour | None = None,
    zoom: float = 1,
) -> Pixels:
    """An RGB copy of the image with each box, its class and its score. The best lie on top.

    Boxes are scaled from `detections.image_size`, so the image may be a smaller or larger copy.
    Each class has its own colour, unless one is given for all. `zoom` enlarges the lines and the
    text, for a picture that will be shown smaller.
    """
    canvas = np.dstack([image] * 3) if image.ndim == 2 else image.copy()
    height, width = canvas.shape[:2]
    side = max(width, height) * zoom
    line, size = max(1, round(side / 400)), max(11, round(side / 55))
    shown = detections.best_first()[::-1]
    scale = np.tile(np.divide((width, height), shown.image_size), 2)
    boxes = np.clip(shown.xyxy * scale, 0, (width - 1, height - 1) * 2).round().astype(int).tolist()
    class_ids = shown.class_id.tolist()
    for box, class_id in zip(boxes, class_ids, strict=True):
        cv2.rectangle(canvas, box[:2], box[2:], colour or class_colour(class_id), line)
    for box, class_id, score in zip(boxes, class_ids, shown.score.tolist(), strict=True):
        text = _legible(names[class_id], class_id) + (f" {score:.0%}" if scores else "")
        _label(canvas, text, size, box[0], box[1], colour or class_colour(class_id))
    return canvas


def _legible(name: str, class_id: int) -> str:
    return name if all(map(_has_glyph, name)) else f"class {class_id}"


@cache
def _has_glyph(char: str) -> bool:
    """OpenCV draws a question mark for a character that its fonts lack."""
    if not char.isprintable() or char.isascii() or not _UNICODE_TEXT:
        return char.isprintable() and char.isascii()
    drawn, mark = (
        cv2.putText(np.zeros((32, 32), np.uint8), text, (4, 24), (255,), _font(), 20)[1]
        for text in (char, "?")
    )
    return not np.array_equal(drawn, mark)


def _label(canvas: Pixels, text: str, size: int, left: int, top: int, colour: Colour) -> None:
    """Black text on a tab above the corner (left, top), moved as needed to stay in the picture."""
    pad = size // 4
    width, height = _text_width(text, size) + 2 * pad, size + 2 * pad
    left, top = max(0, min(left, canvas.shape[1] - width)), max(0, top - height)
    cv2.rectangle(canvas, (left, top), (left + width, top + height), colour, cv2.FILLED)
    origin, black = (left + pad, top + size + pad // 3), (0, 0, 0)
    if _UNICODE_TEXT:
        cv2.putText(canvas, text, origin, black, _font(), size)
    else:
        font, weight = cv2.FONT_HERSHEY_SIMPLEX, max(1, size // 14)
        cv2.putText(canvas, text, origin, font, size / 30, black, weight, cv2.LINE_AA)


def _text_width(text: str, size: int) -> int:
    if _UNICODE_TEXT:
        return cv2.getTextSize((0, 0), text, (0, 0), _font(), size)[2]
    return cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, size / 30, max(1, size // 14))[0][0]


def _font() -> Any:
    """Drawing changes a font's state, so each thread has its own."""
    if not hasattr(_thread, "font"):
        _thread.font = cv2.FontFace("sans")
    return _thread.font
