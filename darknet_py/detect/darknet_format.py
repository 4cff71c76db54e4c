"""Detections as Darknet prints them, and as it saves them with `-out`."""

import json
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from operator import itemgetter
from typing import Any

import numpy as np

from darknet_py.detect.boxes import to_centred, to_xyxy
from darknet_py.detect.detections import Detections
from darknet_py.errors import DnpyError
from darknet_py.files import MIB, StrPath, read_text

Frame = tuple[str, Detections]
"""An image's file name, and what was found on it."""

MAX_JSON_BYTES = 1024 * MIB

_COORDINATES = itemgetter("center_x", "center_y", "width", "height")
_DARKNETS_OWN = re.compile(r'\[\r?\n\{\r?\n "frame_id":\d+, \r?\n')
_RAW_STRING = re.compile(r'(name":)"(.{0,4096}?)"(, \r?\n|, "relative_coordinates")')
_OBJECT = (
    '  {{"class_id":{}, "name":{}, "relative_coordinates":{{"center_x":{:f}, "center_y":{:f}, '
    '"width":{:f}, "height":{:f}}}, "confidence":{:f}{}}}'
)


def shown(detections: Detections, names: Sequence[str]) -> Detections:
    """Without the classes that Darknet hides: those whose name starts with `dont_show`."""
    hidden = [names[class_id].startswith("dont_show") for class_id in detections.class_id.tolist()]
    return detections[~np.array(hidden)] if any(hidden) else detections


def text_lines(detections: Detections, names: Sequence[str], boxes: bool = True) -> list[str]:
    """A line per detection, from left to right. `boxes` is Darknet's `-ext_output`."""
    found = shown(detections, names)
    found = found[np.lexsort((-found.score, *found.xyxy.T[::-1]))]
    lines = []
    for row, (left, top, right, bottom) in enumerate(found.xyxy.tolist()):
        line = f"{names[found.class_id[row]]}: {found.score[row]:.0%}"
        if boxes:
            x, y, width, height = map(_round, (left, top, right - left, bottom - top))
            line += f"\t(left_x: {x:4}   top_y: {y:4}   width: {width:4}   height: {height:4})"
        if found.rule is not None and found.rule[row]:
            line += f"\t(raw: {found.raw_score[row]:.0%}   rule: {found.rule[row]})"
        lines.append(line)
    return lines


def _round(value: float) -> int:
    """C's rounding: halves go away from zero."""
    return int(value + (0.5 if value > 0 else -0.5))


def json_chunks(frames: Iterable[Frame], names: Sequence[str]) -> Iterator[str]:
    """Pieces of ASCII text that together are one JSON document: a piece per frame, as it comes.

    Where rules were applied, each object also has `raw_confidence` and `rule`.
    """
    quoted = [json.dumps(name) for name in names]
    opening = "[\n"
    for frame_id, (filename, detections) in enumerate(frames, 1):
        objects = ",\n".join(_json_objects(shown(detections, names), quoted))
        yield (
            f'{opening}{{\n "frame_id":{frame_id},\n "filename":{json.dumps(filename)},\n'
            f' "objects": [\n{objects}\n ]\n}}'
        )
        opening = ",\n"
    yield "[]\n" if opening == "[\n" else "\n]\n"


def _json_objects(found: Detections, quoted_names: Sequence[str]) -> Iterator[str]:
    boxes = to_centred(found.xyxy.astype(np.float64), found.image_size).tolist()
    rows = zip(found.class_id.tolist(), boxes, found.score.tolist(), strict=True)
    for row, (class_id, box, score) in enumerate(rows):
        extra = ""
        if found.rule is not None:
            rule = json.dumps(found.rule[row] or None)
            extra = f', "raw_confidence":{found.raw_score[row]:f}, "rule":{rule}'
        yield _OBJECT.format(class_id, quoted_names[class_id], *box, score, extra)


def read_json(path: StrPath, names: Sequence[str]) -> list[Frame]:
    """The frames of a saved file, with boxes in fractions of the image.

    A class that has another id in the file than in `names` is an error.
    """
    help = "give the whole of a file written by `dnpy detect --json` or by Darknet's `-out`"
    try:
        document = json.loads(_escaped(read_text(path, MAX_JSON_BYTES)), object_hook=_compact)
    except (ValueError, RecursionError) as error:
        message, line = getattr(error, "msg", error), getattr(error, "lineno", None)
        raise DnpyError(f"is not valid JSON: {message}", path, line, help) from error
    if not isinstance(document, list):
        raise DnpyError("is not a list of frames", path, help=help)
    frames = []
    for number, frame in enumerate(document, 1):
        for key, kind in (("filename", str), ("objects", list)):
            if not (isinstance(frame, dict) and isinstance(frame.get(key), kind)):
                raise DnpyError(f"frame {number} lacks {key!r}", path, help=help)
        try:
            frames.append((frame["filename"], _read_objects(frame["objects"], names)))
        except (TypeError, ValueError, OverflowError) as error:
            raise DnpyError(f"frame {number}: {error}", path, help=help) from error
    return frames


def _escaped(text: str) -> str:
    """Darknet does not escape its strings, so a Windows path makes its file invalid JSON."""
    if _DARKNETS_OWN.match(text):
        return _RAW_STRING.sub(lambda found: found[1] + json.dumps(found[2]) + found[3], text)
    return text


def _compact(table: dict[str, Any]) -> Any:
    """An object as one tuple, which takes a third of the memory of its two dicts."""
    try:
        box, score = _COORDINATES(table["relative_coordinates"]), table["confidence"]
        raw_score = table.get("raw_confidence", score)
        rule = sys.intern(str(table["rule"] or "")) if "rule" in table else None
        return *box, score, raw_score, table["class_id"], str(table.get("name")), rule
    except (KeyError, TypeError):
        return table


def _read_objects(objects: list[Any], names: Sequence[str]) -> Detections:
    if not all(isinstance(row, tuple) for row in objects):
        raise ValueError("every object needs class_id, relative_coordinates and confidence")
    for class_id, name in {row[6:8] for row in objects}:
        if type(class_id) is not int or not 0 <= class_id < len(names):
            raise ValueError(f"class_id {class_id!r} is not one of the {len(names)} classes")
        if name != names[class_id] and name != str(class_id) and name in names:
            raise ValueError(f"class {class_id} is named {name!r}, not {names[class_id]!r}")
    table = np.array([row[:7] for row in objects], np.float64).reshape(-1, 7)
    if not (np.abs(table) < 1e38).all():
        raise ValueError("a number is missing or not finite")
    if (table[:, 2:6] < 0).any() or (table[:, 4:6] > 1).any():
        raise ValueError("a size must be 0 or more, and a confidence from 0 to 1")
    ruled = any(row[8] is not None for row in objects)
    rule = [row[8] or "" for row in objects] if ruled else None
    return Detections(to_xyxy(table[:, :4]), table[:, 4], table[:, 6], (1, 1), table[:, 5], rule)
