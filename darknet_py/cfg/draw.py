"""A network as an SVG figure: its layers, their links, shapes and costs.

It uses attributes and no style sheet, so that vector editors and converters to PDF read it too.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from xml.etree.ElementTree import Element, tostring

from darknet_py.cfg.layout import Layout
from darknet_py.layers.base import Layer
from darknet_py.layers.convolution import Convolutional
from darknet_py.layers.heads import Head
from darknet_py.layers.merging import Merge, Route
from darknet_py.layers.resampling import Upsample
from darknet_py.network import Network
from darknet_py.summary import label
from darknet_py.wording import printable

Point = tuple[float, float]

MARGIN, TOP, ROW, BOX_HEIGHT, LANE, RADIUS = 16, 96, 26, 18, 8, 4
# Across a column, from the left edge of its boxes.
BOX_WIDTH, SHAPE_END, BAR_START, BAR_WIDTH, COST_END, PARAMS_END = 190, 284, 296, 44, 376, 424
COLUMN_GAP = 20

INK, FAINT, RULE = "#1f2933", "#66727f", "#c9d0d8"
# Line and fill. The lines are from Okabe and Ito's palette, which suits colour-blind readers.
BLUE, ORANGE, GREEN = ("#0072b2", "#dcecf7"), ("#c98400", "#fdf0d3"), ("#008a64", "#d9f2e8")
RED, PURPLE, GREY = ("#d55e00", "#fbdcc7"), ("#b25a8c", "#f7e3ee"), (FAINT, "#eef1f4")


def draw(network: Network, title: str | None = None, columns: int | None = None) -> str:
    """The SVG text. A long network is set in several `columns`."""
    figure = _Figure(network, Layout(network, columns))
    name = Path(network.cfg.source).stem if title is None else title
    name = printable(name, lambda _: "\ufffd")
    width, height = figure.width, figure.height
    svg = _element(
        "svg",
        xmlns="http://www.w3.org/2000/svg",
        width=width,
        height=height,
        viewBox=f"0 0 {width} {height}",
        font_family="Helvetica, Arial, sans-serif",
        font_size=11,
        fill=INK,
    )
    svg.append(_element("title", name))
    svg.append(_element("rect", width=width, height=height, fill="#fff"))
    svg.extend(list(figure.elements(name)))
    for element in svg:
        element.tail = "\n"
    return tostring(svg, "unicode") + "\n"


class _Figure:
    def __init__(self, network: Network, layout: Layout) -> None:
        self.network, self.layout = network, layout
        self.lefts, right = [], MARGIN
        for lanes in layout.lanes:
            self.lefts.append(right + LANE * (max(lanes.values(), default=-1) + 2))
            right = self.lefts[-1] + PARAMS_END + COLUMN_GAP
        self.width = right - COLUMN_GAP + MARGIN
        self.floor = TOP + layout.rows * ROW
        self.height = self.floor + LANE * (max(layout.underpasses.values(), default=-2) + 2) + 8
        self.dearest = max(layer.bflops for layer in network.layers)

    def elements(self, title: str) -> Iterator[Element]:
        network = self.network
        yield _text(MARGIN, 28, title, font_size=16, font_weight="bold")
        costs = f"{network.total_bflops:.3f} BFLOPs · {network.params:,} parameters"
        yield _text(MARGIN, 46, f"{len(network.layers)} layers · {costs}", fill=FAINT)
        for left in self.lefts:
            yield from self._headings(left)
        middle = self.lefts[0] + BOX_WIDTH / 2
        yield _text(middle, TOP - 18, f"input {network.shape}", "middle")
        yield from _arrow([(middle, TOP - 14), (middle, TOP)], FAINT)
        for layer in network.layers:
            yield from self._box(layer)
            yield from self._figures(layer)
            if layer.previous in layer.sources:
                yield from self._step(layer)
        for source, readers in self.layout.readers.items():
            for reader in readers:
                yield from self._link(source, reader)
        for column in self.layout.columns:
            for block, members in groupby(column, lambda layer: layer.block):
                if block:
                    repeat = getattr(block, "repeat", 1)
                    name = block.section.name + (f" ×{repeat}" if repeat > 1 else "")
                    yield from self._bracket(name, list(members))

    def _corner(self, layer: Layer) -> Point:
        column, row = self.layout.place[layer]
        return self.lefts[column], TOP + row * ROW

    def _headings(self, left: int) -> Iterator[Element]:
        for end, heading in (SHAPE_END, "Output"), (COST_END, "BFLOPs"), (PARAMS_END, "Params"):
            yield _text(left + end, TOP - 12, heading, "end", fill=FAINT, font_size=10)
        yield _path([(left + BOX_WIDTH + 22, TOP - 7), (left + PARAMS_END, TOP - 7)], RULE)

    def _box(self, layer: Layer) -> Iterator[Element]:
        (x, y), (line, fill) = self._corner(layer), _colours(layer)
        yield _rect(x, y, BOX_WIDTH, BOX_HEIGHT, rx=3, fill=fill, stroke=line, stroke_width=0.8)
        yield _text(x + 21, y + 13, str(layer.index), "end", fill=FAINT, font_size=9)
        name, _, details = label(layer).partition(" ")
        activation = getattr(layer, "activation", "linear")
        notes = ["BN"] * bool(getattr(layer, "batch_normalize", False))
        notes += [activation.partition("_channels")[0]] * (activation != "linear")
        note = " ".join(notes)
        text = _text(x + 27, y + 13, "")
        text.append(_element("tspan", name, font_weight="bold"))
        room = 30 - len(name) - len(note) * 3 // 4
        text[0].tail = f" {details if len(details) <= room else details[: room - 1] + '…'}"
        yield text
        if note:
            yield _text(x + BOX_WIDTH - 5, y + 13, note, "end", fill=FAINT, font_size=9)

    def _figures(self, layer: Layer) -> Iterator[Element]:
        x, y = self._corner(layer)
        yield _text(x + SHAPE_END, y + 13, str(layer.out_shape), "end")
        if (length := layer.bflops and BAR_WIDTH * layer.bflops / self.dearest) >= 0.3:
            yield _rect(x + BAR_START, y + 5, length, 8, fill=_colours(layer)[0], opacity=0.75)
        if round(layer.bflops, 3):
            yield _text(x + COST_END, y + 13, f"{layer.bflops:.3f}", "end")
        if layer.params:
            yield _text(x + PARAMS_END, y + 13, _abbreviated(layer.params), "end")

    def _step(self, layer: Layer) -> Iterator[Element]:
        """The arrow from the layer before, which may end the column before."""
        assert layer.previous
        (x0, y0), (x1, y1) = self._corner(layer.previous), self._corner(layer)
        start, end = (x0 + BOX_WIDTH / 2, y0 + BOX_HEIGHT), (x1 + BOX_WIDTH / 2, y1)
        low, between, high = start[1] + 8, x0 + PARAMS_END + 12, y1 - 16
        turns = [(start[0], low), (between, low), (between, high), (end[0], high)]
        return _arrow([start, *(turns if x0 != x1 else []), end], FAINT)

    def _link(self, source: Layer, reader: Layer) -> Iterator[Element]:
        (x0, y0), (x1, y1) = self._corner(source), self._corner(reader)
        y0, y1 = y0 + BOX_HEIGHT - 5, y1 + 5
        down, up = (
            x - LANE * (self.layout.lanes[self.layout.place[layer][0]][source] + 1) - RADIUS
            for x, layer in ((x0, source), (x1, reader))
        )
        under = self.floor + LANE * (self.layout.underpasses.get(source, 0) + 1)
        turns = [(down, under), (up, under)] if x0 != x1 else []
        return _arrow([(x0, y0), (down, y0), *turns, (up, y1), (x1, y1)], _colours(reader)[0])

    def _bracket(self, name: str, members: list[Layer]) -> Iterator[Element]:
        (x, top), (_, last) = self._corner(members[0]), self._corner(members[-1])
        x, bottom = x + BOX_WIDTH + 3, last + BOX_HEIGHT
        yield _path([(x, top), (x + RADIUS, top), (x + RADIUS, bottom), (x, bottom)], FAINT)
        turn = f"translate({x + 8:g} {(top + bottom) / 2:g}) rotate(90)"
        # A block's stub in the next column may be too short for its name.
        if len(name) * 5 < len(members) * ROW:
            yield _text(0, 0, name, "middle", transform=turn, fill=FAINT, font_size=10)


def _colours(layer: Layer) -> tuple[str, str]:
    kinds = {Head: RED, Route: ORANGE, Merge: GREEN, Upsample: PURPLE, Convolutional: BLUE}
    other = BLUE if layer.stored else GREY
    return next((colours for kind, colours in kinds.items() if isinstance(layer, kind)), other)


def _abbreviated(count: int) -> str:
    """To three figures, as `4.72M`."""
    rounded = float(f"{count:.3g}")
    scale, unit = (1e6, "M") if rounded >= 1e6 else (1e3, "k") if rounded >= 1e3 else (1, "")
    return f"{rounded / scale:#.3g}".rstrip(".") + unit if unit else str(count)


def _arrow(points: Sequence[Point], colour: str) -> Iterator[Element]:
    """A line that ends in a head, pointing down or to the right."""
    x, y = points[-1]
    down = points[-2][0] == x
    yield _path([*points[:-1], (x, y - 3) if down else (x - 3, y)], colour)
    head = "l-2.6 -4.6h5.2z" if down else "l-4.6 -2.6v5.2z"
    yield _element("path", d=f"M{x:g} {y:g}{head}", fill=colour)


def _path(points: Sequence[Point], colour: str) -> Element:
    """Level and upright lines, with their corners rounded."""

    def toward(corner: Point, other: Point) -> str:
        x, y = (a + min(max(b - a, -RADIUS), RADIUS) for a, b in zip(corner, other, strict=True))
        return f"{x:g} {y:g}"

    steps = ["M{:g} {:g}".format(*points[0])]
    for before, (x, y), after in zip(points, points[1:], points[2:], strict=False):
        steps.append(f"L{toward((x, y), before)}Q{x:g} {y:g} {toward((x, y), after)}")
    steps.append("L{:g} {:g}".format(*points[-1]))
    return _element("path", d="".join(steps), fill="none", stroke=colour)


def _rect(x: float, y: float, width: float, height: float, **more: str | float) -> Element:
    return _element("rect", "", x=x, y=y, width=width, height=height, **more)


def _text(x: float, y: float, text: str, anchor: str = "", **more: str | float) -> Element:
    return _element("text", text, x=x, y=y, **more, **{"text_anchor": anchor} if anchor else {})


def _element(tag: str, text: str = "", /, **attributes: str | float) -> Element:
    element = Element(tag)
    element.text = text
    for name, value in attributes.items():
        written = value if isinstance(value, str) else f"{round(value, 1):g}"
        element.set(name.replace("_", "-"), written)
    return element
