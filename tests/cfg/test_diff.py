import pytest

from darknet_py.cfg import edit
from darknet_py.cfg.align import align
from darknet_py.cfg.diff import Diff
from darknet_py.cfg.document import Cfg
from darknet_py.errors import DnpyError
from darknet_py.network import Network
from tests.cfg.samples import DETECTOR, SAVED, conv, detector


def differences(cfg):
    rows = Diff(Network.read(detector()), Network.read(cfg)).rows
    return [(r.status, r.layer.index, *map(str, r.changes)) for r in rows if r.status != "same"]


@pytest.mark.parametrize("saved", SAVED)
def test_spelling_is_no_difference(saved):
    assert differences(Cfg.from_bytes(SAVED[saved].replace(b"pad=1", b"pad=01"))) == []


@pytest.mark.parametrize("index", [1, 3, 5, 6, 13])
def test_an_insertion_is_one_row(index):
    assert differences(edit.insert(detector(), index, "[dropout]")) == [("added", index)]


def test_a_changed_value_and_what_it_reshapes():
    assert differences(edit.change(detector(), {"14.filters": 20})) == [
        ("changed", 14, "filters 10 → 20"),
        ("reshaped", 15, "input 16×16×10 → 16×16×20"),
    ]


def test_another_input_size_does_not_list_every_layer():
    diff = Diff(Network.read(detector()), Network.read(edit.change(detector(), size=(64, 32))))
    assert diff.table().splitlines()[1].endswith("width 32 → 64")
    assert [len(diff.table(everything).splitlines()) for everything in (False, True)] == [2, 19]


def test_a_link_that_leads_elsewhere():
    assert differences(Cfg(DETECTOR.replace("-1, 5", "-1, 2"))) == [
        ("changed", 13, "layers 12,5 → 12,2")
    ]


def test_rows_add_up_to_the_totals():
    old, new = Network.read("yolov3-tiny-3c"), Network.read("yolov3-tiny-fire")
    rows = Diff(old, new).rows
    assert [row.old for row in rows if row.old] == old.layers
    assert [row.new for row in rows if row.new] == new.layers
    assert sum(row.params for row in rows) == (12_964_756 - 34_723_476) // 4
    assert sum(row.bflops for row in rows) == pytest.approx(4.034 - 7.257, abs=1e-3)


def test_twins_are_doubtful_until_pinned():
    old = Network.read(edit.insert(detector(), 15, conv(10, 3)))
    new = Network.read(edit.insert(old.cfg, 15, conv(10, 3)))
    assert [layer.index for layer in align(old, new).doubtful] == [15, 16]
    pinned = align(old, new, {15: 16})
    assert not pinned.doubtful
    assert new.layers[15] not in pinned.origins
    with pytest.raises(DnpyError, match="old layer 1 cannot be paired with new layer 2"):
        align(old, new, {1: 2})
