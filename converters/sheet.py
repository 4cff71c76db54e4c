"""The contact sheet: a few written images with their boxes, as Darknet will see them."""

from itertools import zip_longest
from pathlib import Path

import numpy as np

from converters.items import Item
from converters.plan import Plan
from darknet_py.arrays import Pixels
from darknet_py.detect.detections import Detections
from darknet_py.detect.draw import draw
from darknet_py.detect.images import read_image, scaled_to

COLUMNS, ROWS, TILE, MARGIN = 6, 4, 256, 4


def contact_sheet(plan: Plan, folder: Path) -> Pixels:
    chosen = _choose(list(plan.samples) or plan.items)
    columns, cell = min(len(chosen), COLUMNS), TILE + MARGIN
    rows = -(-len(chosen) // columns)
    sheet = np.full((rows * cell + MARGIN, columns * cell + MARGIN, 3), 48, np.uint8)
    for index, item in enumerate(chosen):
        tile = _tile(read_image(folder / item.path), item, plan.names)
        height, width = tile.shape[:2]
        top = index // columns * cell + MARGIN + (TILE - height) // 2
        left = index % columns * cell + MARGIN + (TILE - width) // 2
        sheet[top : top + height, left : left + width] = tile
    return sheet


def _choose(items: list[Item]) -> list[Item]:
    """Each class in turn, rarest first, with examples spread evenly over the patients."""
    by_class: dict[int | None, list[Item]] = {}
    for item in items:
        for class_id in dict.fromkeys(label.class_id for label in item.labels):
            by_class.setdefault(class_id, []).append(item)
    count = COLUMNS * ROWS
    pools = sorted(by_class.values(), key=len) or [items]
    spreads = [_spread(pool, -(-count // len(pools))) for pool in pools]
    turns = (item for row in zip_longest(*spreads) for item in row if item)
    filling = _spread([item for item in items if item.labels], count)
    return list(dict.fromkeys([*turns, *filling]))[:count]


def _spread(items: list[Item], count: int) -> list[Item]:
    count = min(count, len(items))
    return [items[(2 * index + 1) * len(items) // (2 * count)] for index in range(count)]


def _tile(image: Pixels, item: Item, names: list[str]) -> Pixels:
    detections = Detections(
        np.array([label.xyxy() for label in item.labels], np.float32).reshape(-1, 4),
        np.ones(len(item.labels), np.float32),
        np.array([label.class_id for label in item.labels], np.int64),
        image_size=(1, 1),
    )
    return draw(scaled_to(image, TILE), detections, names, scores=False)
