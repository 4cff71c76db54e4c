"""LabelImg's XML, the layout of PASCAL VOC. Coordinates are pixel edges counted from 0."""

import math
import sys
import unicodedata
from typing import NamedTuple

from lxml import etree

from darknet_py.errors import DnpyError
from darknet_py.files import MIB, StrPath, read_bytes, write_bytes
from darknet_py.wording import printable

MAX_BYTES = 16 * MIB
MODEL_LABELLED = "model-labelled"

_EDGES = "xmin", "ymin", "xmax", "ymax"

Element = etree._Element


class NotAnAnnotation(DnpyError):
    """Sound XML of another kind, such as a viewer's index."""


class Box(NamedTuple):
    name: str
    left: float
    top: float
    right: float
    bottom: float
    difficult: bool = False
    line: int | None = None

    @property
    def xyxy(self) -> tuple[float, float, float, float]:
        return self.left, self.top, self.right, self.bottom

    def at(self, left: float, top: float, right: float, bottom: float) -> "Box":
        return Box(self.name, left, top, right, bottom, self.difficult, self.line)


class Annotation(NamedTuple):
    filename: str
    size: tuple[int, int] | None
    """Width and height of the image that the boxes were drawn on, if recorded."""
    boxes: tuple[Box, ...]
    model_labelled: bool = False
    """LabelImg drops the mark when a person saves the file."""


def read_annotation(path: StrPath) -> Annotation:
    """Tags are read by name among direct children, in any order and letter case."""
    root = _parse(path)
    if _tag(root) != "annotation":
        raise NotAnAnnotation("is not LabelImg XML", path)
    top = _children(root)
    size = _children(top.get("size"))
    width, height = (_number(size.get(side)) or 0 for side in ("width", "height"))
    return Annotation(
        _text(top.get("filename")),
        (round(width), round(height)) if min(width, height) >= 1 else None,
        tuple(_box(child, path) for child in root if _tag(child) == "object"),
        _text(_children(top.get("source")).get("annotation")) == MODEL_LABELLED,
    )


def write_annotation(path: StrPath, annotation: Annotation, depth: int = 3) -> None:
    """Write XML that LabelImg opens. `depth` is the image's number of channels."""

    def add(parent: Element, tag: str, **children: object) -> Element:
        element = etree.SubElement(parent, tag)
        for name, value in children.items():
            etree.SubElement(element, name).text = str(value)
        return element

    root = etree.Element("annotation")
    etree.SubElement(root, "filename").text = printable(annotation.filename)
    if annotation.model_labelled:
        add(root, "source", annotation=MODEL_LABELLED)
    width, height = annotation.size or (0, 0)
    add(root, "size", width=width, height=height, depth=depth)
    for box in annotation.boxes:
        flags = {"pose": "Unspecified", "truncated": 0, "difficult": int(box.difficult)}
        edges = (f"{round(edge, 2) + 0.0:.10g}" for edge in box.xyxy)
        item = add(root, "object", name=printable(box.name), **flags)
        add(item, "bndbox", **dict(zip(_EDGES, edges, strict=True)))
    write_bytes(path, etree.tostring(root, encoding="utf-8", pretty_print=True))


def class_name(text: str) -> str:
    """One spelling for names that look alike: single spaces, and composed accents."""
    return sys.intern(unicodedata.normalize("NFC", " ".join(text.split())))


def _parse(path: StrPath) -> Element:
    parser = etree.XMLParser(
        resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True
    )
    data = read_bytes(path, MAX_BYTES)
    content = data.lstrip()
    try:
        root = etree.fromstring(content, parser)
    except etree.XMLSyntaxError as error:
        line = (error.lineno or 1) + data.count(b"\n", 0, len(data) - len(content))
        cause = error.msg.rsplit(", line ", 1)[0].strip()
        fix = "mend it; text that is not UTF-8 needs its encoding declared on the first line"
        raise DnpyError(f"is not well-formed XML: {cause}", path, line, fix) from None
    dtd = root.getroottree().docinfo.internalDTD
    if dtd is not None and dtd.entities():  # type: ignore[union-attr]
        raise DnpyError("declares XML entities, which are never expanded", path, help="remove them")
    return root


def _box(item: Element, path: StrPath) -> Box:
    line: int | None = item.sourceline  # type: ignore[assignment]
    fields = _children(item)
    name = class_name(_text(fields.get("name")))
    if not name:
        raise DnpyError("has an object with no <name>", path, line, "give it a class")
    if sum(_tag(child) == "bndbox" for child in item) != 1:
        fix = "give each object one upright rectangle"
        raise DnpyError("has an object without exactly one <bndbox>", path, line, fix)
    corners = _children(fields["bndbox"])

    def edge(tag: str) -> float:
        value = _number(corners.get(tag))
        if value is None:
            fix = f"write a number such as 12.5, not {_text(corners.get(tag))[:20]!r}"
            raise DnpyError(f"has a box with no number for <{tag}>", path, line, fix)
        return value

    left, top, right, bottom = map(edge, _EDGES)
    difficult = _text(fields.get("difficult")).lower() in ("1", "1.0", "true", "yes")
    return Box(name, left, top, right, bottom, difficult, line)


def _tag(element: Element) -> str:
    return str(element.tag).rpartition("}")[2].lower()


def _children(element: Element | None) -> dict[str, Element]:
    return {} if element is None else {_tag(child): child for child in reversed(element)}


def _text(element: Element | None) -> str:
    return "" if element is None else (element.text or "").strip()


def _number(element: Element | None) -> float | None:
    try:
        value = float(_text(element))
    except ValueError:
        return None
    return value if math.isfinite(value) else None
