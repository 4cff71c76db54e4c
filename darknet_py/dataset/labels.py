"""Label files: one box per line, `class x y width height`."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from darknet_py.dataset.faults import Report, strict
from darknet_py.errors import Finding
from darknet_py.files import StrPath, read_text, write_text
from darknet_py.wording import quoted

OVERHANG = 0.01
"""How far past an edge of the image, as a fraction of it, rounding may have put a box."""

LAYOUT = "write `class x y width height`, with the box's centre and size as fractions of the image"

_CLASS = r"[-+]?[0-9]{1,9}"
_NUMBER = r"[-+]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?"
_LINE = re.compile(rf"\s*+({_CLASS})" + rf"\s++({_NUMBER})" * 4 + r"\s*+")
_WHOLE_FLOAT = re.compile(r"[0-9]{1,9}(?:\.[0-9]*)?(?:[eE]\+?0?[0-9])?")
_LINE_END = re.compile(r"\r\n?|\n")

Fault = tuple[str, str, str]
"""Code, message and help."""


class Label(NamedTuple):
    """A box's centre and size, as fractions of the image."""

    class_id: int
    x: float
    y: float
    width: float
    height: float

    @classmethod
    def from_xyxy(
        cls, class_id: int, xyxy: Iterable[float], width: float, height: float
    ) -> "Label":
        """From pixel edges counted from 0, in an image of this width and height."""
        left, top, right, bottom = map(float, xyxy)
        x, y = (left + right) / 2, (top + bottom) / 2
        return cls(class_id, x / width, y / height, (right - left) / width, (bottom - top) / height)

    def xyxy(self, width: float = 1, height: float = 1) -> tuple[float, float, float, float]:
        """Pixel edges counted from 0, in an image of this width and height."""
        dx, dy = self.width / 2, self.height / 2
        return (
            (self.x - dx) * width,
            (self.y - dy) * height,
            (self.x + dx) * width,
            (self.y + dy) * height,
        )

    def __str__(self) -> str:
        return f"{self.class_id} {self.x:.6f} {self.y:.6f} {self.width:.6f} {self.height:.6f}"


def read_labels(path: StrPath, classes: int | None = None, report: Report = strict) -> list[Label]:
    """The valid boxes of a label file. Class ids are checked against `classes`, if given."""
    return parse_labels(read_text(path), str(path), classes, report)


def parse_labels(text: str, file: str, classes: int | None, report: Report) -> list[Label]:
    labels: list[Label] = []
    first_seen: dict[Label, int] = {}
    for number, line in enumerate(_LINE_END.split(text), 1):
        if not (match := _LINE.fullmatch(line)):
            if words := line.split():
                code, message, help = _syntax_fault(words)
                report(Finding(file, number, code, "error", message, help))
            continue
        class_id, *box = match.groups()
        label = Label(int(class_id), *map(float, box))
        if fault := _class_fault(label.class_id, classes) or _box_fault(label):
            code, message, help = fault
            report(Finding(file, number, code, "error", message, help))
            continue
        if fault := _doubt(label, first_seen.get(label)):
            code, message, help = fault
            report(Finding(file, number, code, "warning", message, help))
        first_seen.setdefault(label, number)
        labels.append(label)
    return labels


def write_labels(path: StrPath, labels: Iterable[Label]) -> None:
    write_text(path, format_labels(labels))


def format_labels(labels: Iterable[Label]) -> str:
    return "".join(f"{label}\n" for label in labels)


def _syntax_fault(words: list[str]) -> Fault:
    """Darknet reads a stream of numbers, and stops without a word at the first that is amiss."""
    if any("," in word or ";" in word for word in words):
        message = "Darknet stops reading the file at a comma or semicolon"
        return "label-syntax", message, "put spaces between values, and a point before decimals"
    if len(words) == 6:
        message = "there is a sixth column, which Darknet would read as the next box's class"
        return "label-columns", message, "remove it; if it is a score, these are detections"
    if len(words) > 6 and len(words) % 2:
        message = f"there are {len(words)} columns, as in a polygon for segmentation"
        return "label-columns", message, f"export boxes, one to a line: {LAYOUT}"
    if len(words) != 5:
        return "label-columns", f"a box has 5 columns, and this line has {len(words)}", LAYOUT
    if not words[0].isdigit() and _WHOLE_FLOAT.fullmatch(words[0]) and float(words[0]) % 1 == 0:
        message = (
            f"the class is written {quoted(words[0])}, and Darknet misreads the file from there"
        )
        return "label-class-float", message, f"write {int(float(words[0]))}"
    if not re.fullmatch(_CLASS, words[0]):
        message = f"the class is {quoted(words[0])}, not a whole number"
        return "label-syntax", message, "write the name's place in the names file, counting from 0"
    word = next(word for word in words[1:] if not re.fullmatch(_NUMBER, word))
    return "label-syntax", f"{quoted(word)} is not a number", LAYOUT


def _class_fault(class_id: int, classes: int | None) -> Fault | None:
    if class_id < 0:
        return "label-class", f"class {class_id} is negative", "classes count from 0"
    if classes is not None and class_id >= classes:
        message = f"class {class_id} is beyond the last class, {classes - 1}"
        return "label-class", message, "classes count from 0: renumber, or raise `classes`"
    return None


def _box_fault(label: Label) -> Fault | None:
    _, x, y, width, height = label
    if max(x, y, width, height) >= 2:
        help = "divide x and width by the image's width, and y and height by its height"
        return "label-pixels", "the box is in pixels, not in fractions of the image", help
    if width <= 0 or height <= 0:
        message = f"the box has no area: its size is {width:g} × {height:g}"
        return "label-box", message, "correct or remove the box"
    if not (0 <= x <= 1 and 0 <= y <= 1):
        return "label-box", f"the centre ({x:g}, {y:g}) is outside the image", LAYOUT
    return None


def _doubt(label: Label, same_as_line: int | None) -> Fault | None:
    if same_as_line:
        return "duplicate-box", f"the box repeats the one on line {same_as_line}", "remove it"
    _, x, y, width, height = label
    overhang = max(abs(x - 0.5) + width / 2, abs(y - 0.5) + height / 2) - 0.5
    if overhang > OVERHANG:
        message = f"the box reaches {overhang:.0%} of the image past its edge"
        return "box-overhang", message, "clip it; x and y are its centre, not a corner"
    return None
