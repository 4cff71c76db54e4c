"""From the boxes of an XML file to boxes that lie on the written image."""

from collections.abc import Container
from typing import NamedTuple

from converters.voc import Annotation, Box
from darknet_py.ct.geometry import Transform
from darknet_py.errors import DnpyError

Size = tuple[int, int]

SLACK_PIXELS = 2
SLACK_SHARE = 0.01
"""A box may overhang the image by the larger of these, and is clipped."""


class Fitted(NamedTuple):
    boxes: list[Box]
    dropped: list[tuple[Box, str]]
    changed: list[tuple[Box, str]]


def same_aspect(a: Size, b: Size) -> bool:
    """Whether one is the other resized, to within the rounding of the smaller."""
    (width, height), (big_width, big_height) = sorted((a, b))
    return abs(width * big_height - height * big_width) <= max(big_width, big_height)


def fit(
    annotation: Annotation,
    size: Size,
    transform: Transform,
    classes: Container[str],
    one_based: bool = False,
) -> Fitted:
    """The boxes on an image of `size`, after `transform`.

    Raises where a box may mark an object but cannot be trusted: without it, the image would teach
    that the object is background.
    """
    drawn_on = annotation.size or size
    if annotation.boxes and not same_aspect(drawn_on, size):
        sizes = "the XML says {} × {}, and the image is {} × {}".format(*drawn_on, *size)
        raise DnpyError("was drawn on an image of another shape", help=sizes)
    scaling = Transform(*drawn_on).resized(*size)
    fitted = Fitted([], [], [])
    seen = set()
    for box in annotation.boxes:
        if box.name not in classes:
            fitted.dropped.append((box, "is of a class that --classes does not list"))
            continue
        _check(box, drawn_on)
        edges = box.at(box.left - 1, box.top - 1, box.right, box.bottom) if one_based else box
        inside = clipped(edges, *drawn_on)
        moved = _moved(_moved(inside, scaling), transform)
        final = clipped(moved, transform.width, transform.height)
        if not _has_area(inside):
            fitted.dropped.append((box, "has no area"))
        elif not _has_area(final):
            fitted.dropped.append((box, "lies outside what the recipe keeps"))
        elif (box.name, box.xyxy) in seen:
            fitted.dropped.append((box, "repeats another box"))
        else:
            seen.add((box.name, box.xyxy))
            fitted.boxes.append(box if final == box else final)
            changes = {
                "is clipped to the image": inside != edges,
                "is scaled, as it was drawn on a resized copy": drawn_on != size,
                "is cut by the recipe's crop": _differs(final, moved),
            }
            fitted.changed.extend((box, change) for change, made in changes.items() if made)
    return fitted


def _check(box: Box, size: Size) -> None:
    edges = "xmin {:g}, ymin {:g}, xmax {:g}, ymax {:g}".format(*box.xyxy)
    if box.right < box.left or box.bottom < box.top:
        fix = f"{edges}; some tools store a width and height there"
        raise DnpyError("has a box whose far edge lies before its near one", None, box.line, fix)
    x, y = (max(SLACK_PIXELS, SLACK_SHARE * side) for side in size)
    if box.left < -x or box.top < -y or box.right > size[0] + x or box.bottom > size[1] + y:
        where = f"{edges}, on an image of {size[0]} × {size[1]}"
        raise DnpyError("has a box far outside its image", None, box.line, where)
    if 0 < min(box.right, box.bottom) <= max(box.xyxy) <= 1 and any(e % 1 for e in box.xyxy):
        raise DnpyError("has a box in fractions of the image", None, box.line, "write pixels")


def _moved(box: Box, transform: Transform) -> Box:
    if transform[2:] == (1, 1, 0, 0):
        return box
    return box.at(*transform.to_image(box.xyxy)[0].tolist())


def clipped(box: Box, width: int, height: int) -> Box:
    limits = zip(box.xyxy, (width, height) * 2, strict=True)
    return box.at(*(min(max(edge, 0), limit) for edge, limit in limits))


def _has_area(box: Box) -> bool:
    """In a label file's six decimals, a box thinner than this may round to nothing."""
    return min(box.right - box.left, box.bottom - box.top) >= 0.05


def _differs(a: Box, b: Box) -> bool:
    return any(abs(x - y) > 1e-6 for x, y in zip(a.xyxy, b.xyxy, strict=True))
