from itertools import combinations
from pathlib import Path
from xml.etree import ElementTree

import pytest

from darknet_py import shipped
from darknet_py.cfg.draw import draw
from darknet_py.cfg.layout import Layout
from darknet_py.network import Network
from tests.browser import open_page  # noqa: F401
from tests.cfg.samples import detector

PICTURE = Path(__file__).parents[2] / "docs/images/yolov3-tiny-fire.svg"

OVERLAPS = """() => {
  const page = document.documentElement.getBoundingClientRect();
  const texts = [...document.querySelectorAll("text")];
  const boxes = texts.map(text => text.getBoundingClientRect());
  const meet = (a, b) => a.left < b.right && b.left < a.right
    && a.top + 2 < b.bottom && b.top + 2 < a.bottom;
  return texts.filter((_, i) => boxes[i].right > page.right || boxes[i].bottom > page.bottom
    || boxes.slice(0, i).some(other => meet(other, boxes[i]))).map(text => text.textContent);
}"""


def texts(svg):
    return ["".join(e.itertext()) for e in ElementTree.fromstring(svg).findall(".//{*}text")]


def test_the_manuals_picture_is_in_step():
    """Redraw it with the command in docs/edit.md."""
    network = Network.read(shipped.FOLDER / "blocks/yolov3-tiny-fire.cfg")
    assert draw(network, columns=2) == PICTURE.read_text("utf-8")


def test_layers_shapes_and_costs_are_shown():
    shown = texts(draw(Network.read("yolov3-tiny-3c")))
    row = shown.index("conv 1024, 3×3/1")
    assert shown[row - 1 : row + 5] == [
        *("12", "conv 1024, 3×3/1", "BN leaky"),
        *("15×15×1024", "2.123", "4.72M"),
    ]
    assert "route 19, 8" in shown


def test_a_title_stays_text():
    assert texts(draw(Network.read(detector()), "<b>R&D\x01\udcff"))[0] == "<b>R&D\ufffd\ufffd"


@pytest.mark.parametrize("columns", [1, 2, 5, 99])
def test_every_layer_has_one_place(columns):
    network = Network.read(detector())
    layout = Layout(network, columns)
    assert [layer for column in layout.columns for layer in column] == network.layers
    assert all(layout.columns)
    assert texts(draw(network, columns=columns)).count("yolo 3 classes") == 2


def test_links_in_one_lane_do_not_overlap():
    layout = Layout(Network.read("yolov4"), 1)
    for (a, lane), (b, other) in combinations(layout.lanes[0].items(), 2):
        first, second = sorted((a, b), key=lambda layer: layer.index)
        assert lane != other or layout.readers[first][-1].index <= second.index


def test_no_text_overlaps_in_a_browser(tmp_path, open_page):  # noqa: F811
    path = tmp_path / "figure.svg"
    path.write_text(draw(Network.read(shipped.FOLDER / "blocks/mip-my.cfg")), "utf-8")
    assert open_page(path).evaluate(OVERLAPS) == []
