"""The pages and the table that people read."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from darknet_py import pages, tables
from darknet_py.ct.scan.findings import INCOMPLETE, UNREADABLE, Entry, Findings
from darknet_py.ct.scan.pictures import viewing_window
from darknet_py.ct.stack import Stack
from darknet_py.detect.draw import class_colour
from darknet_py.wording import counted

_TEMPLATES = Path(__file__).with_name("templates")
_CSV_COLUMNS = (
    *("patient", "series", "status", "lesion", "class", "score", "x_mm", "y_mm", "z_mm"),
    *("size_x_mm", "size_y_mm", "size_z_mm", "first_slice", "last_slice", "key_slice", "key_image"),
)


def verdict(entry: Entry) -> str:
    """A series' result in a few words."""
    count = len(entry["lesions"])
    found = f"{counted(count, 'lesion')} found" if count else "Nothing found"
    if entry["status"] == INCOMPLETE:
        return f"Incomplete: {found.lower()} in what could be read"
    return "Could not be read" if entry["status"] == UNREADABLE else found


def series_page(findings: Findings, entry: Entry, settings: dict[str, Any]) -> bytes:
    geometries = [slice.geometry for slice in findings.series.slices]
    stack = Stack(geometries)
    colours = {name: _pale_colour(number) for number, name in enumerate(settings["names"])}
    low, high = viewing_window(findings.search.recipe)
    scene = {
        "width": geometries[0].width,
        "height": geometries[0].height,
        "located": stack.located,
        "pixel": stack.pixel.tolist(),
        "axes": stack.axes.tolist(),
        "corners": stack.corners.tolist(),
        "spans": stack.spans.tolist(),
        "imageNumbers": findings.image_numbers,
        "searchedArea": findings.searched_area,
        "lesions": [lesion | {"colour": colours[lesion["class"]]} for lesion in entry["lesions"]],
    }
    return _page(
        "series.html",
        entry=entry,
        settings=settings,
        scene=scene,
        pictures=findings.pictures,
        window=f"W {high - low:g}  L {(low + high) / 2:g}",
    )


def _pale_colour(class_id: int) -> tuple[int, ...]:
    """The class's colour in `detect`, lightened to be legible as text on black."""
    return tuple((2 * value + 255) // 3 for value in class_colour(class_id))


def index_page(entries: Sequence[Entry], settings: dict[str, Any]) -> bytes:
    statuses = Counter(entry["status"] for entry in entries)
    return _page("index.html", entries=entries, settings=settings, statuses=statuses)


def csv(entries: Sequence[Entry]) -> str:
    """A row for each lesion, and one for each series that has none."""
    rows = [row for entry in entries for row in _rows(entry)]
    return tables.render(_CSV_COLUMNS, rows, "csv") + "\n"


def _rows(entry: Entry) -> Iterator[Sequence[object]]:
    series = entry["patient"] or "", entry["series"], entry["status"]
    if not entry["lesions"]:
        yield *series, *[""] * (len(_CSV_COLUMNS) - len(series))
    for number, lesion in enumerate(entry["lesions"], 1):
        yield (
            *(*series, number, lesion["class"], lesion["score"]),
            *(lesion["center_mm"] or [""] * 3),
            *(lesion["size_mm"] or [""] * 3),
            *(lesion["slices"][0], lesion["slices"][-1], lesion["key_slice"], lesion["key_image"]),
        )


def _page(template: str, **values: object) -> bytes:
    page = pages.render(_TEMPLATES / template, verdict=verdict, **values)
    return page.encode("utf-8", "replace")
