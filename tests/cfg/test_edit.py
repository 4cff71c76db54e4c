import random

import pytest

from darknet_py import shipped
from darknet_py.cfg import edit
from darknet_py.cfg.document import Cfg
from darknet_py.cfg.fire import replace_with_fire
from darknet_py.cfg.selection import select
from darknet_py.errors import DnpyError, DnpyWarning
from darknet_py.layers.heads import Head
from darknet_py.network import Network
from tests.cfg.samples import DETECTOR, SAVED, conv, detector

IDENTITY = "[maxpool]\nsize=1\nstride=1"


def changed_lines(old, new):
    return [b.strip() for a, b in zip(old.lines, new.lines, strict=True) if a != b]


def links(network):
    return [[source.index for source in layer.sources] for layer in network.layers]


def with_blocks():
    return Cfg(DETECTOR.replace(conv(16, 3), "[fire]\nsqueeze=2\nexpand=8\nstyle=parallel"))


@pytest.mark.parametrize("saved", SAVED)
def test_classes_change_heads_and_feeders_alone(saved):
    cfg = Cfg.from_bytes(SAVED[saved])
    edited = edit.change(cfg, classes=1)
    lines = ["".join(line.split()) for line in changed_lines(cfg, edited)]
    assert lines == ["filters=12", "classes=1#pets"] * 2
    assert bytes(edit.change(edited, classes=3)) == SAVED[saved]


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("yolov4-tiny", ["filters=21", "classes=2"] * 2),
        ("yolov2-tiny", ["filters=35", "classes=2"]),
        ("Gaussian_yolov3_BDD", ["filters=33", "classes=2"] * 3),
        ("yolov1-tiny-yolo", ["output= 588", "classes=2"]),
        ("darknet19", ["filters=2"]),
    ],
)
def test_classes_follow_each_kind_of_head(shared, name, lines):
    cfg = Cfg.read(shared / f"data/upstream-cfg/{name}.cfg")
    assert changed_lines(cfg, edit.change(cfg, classes=2)) == lines


def test_classes_mend_filters_that_were_forgotten():
    forgotten = Cfg(DETECTOR.replace("classes=3", "classes=1"))
    assert edit.change(forgotten, classes=1).text == edit.change(detector(), classes=1).text


def test_filters_follow_a_mask():
    edited = edit.change(detector(), {"16.mask": "0,1,2,3"})
    assert changed_lines(detector(), edited) == ["filters=32", "mask = 0,1,2,3"]


@pytest.mark.parametrize(
    ("values", "advice"),
    [
        ({"16.classes": 2}, "has 2 classes, and the one on line 66 has 3"),
        ({"net.width": 31}, "not a multiple of 4, the largest stride"),
        ({"net.batch": 8, "net.subdivisions": 0}, "divides the batch by 0"),
        ({"net.policy": "steps", "net.steps": "1,2", "net.scales": 1}, "2 steps and 1 scales"),
        ({"convolutional.activation": "mish"}, "expects a linear input"),
        ({"net.bacth": None}, "no net.bacth to remove"),
        ({"yolo.counters_per_class": "5,5"}, "needs 3 values"),
        ({"0.xnor": 1}, "not run it"),
    ],
)
def test_a_doubtful_setting_is_warned_of(values, advice):
    with pytest.warns(DnpyWarning, match=advice):
        edit.change(detector(), values)


def test_a_shorter_training_is_told_of_the_steps_that_it_would_miss():
    with pytest.warns(DnpyWarning, match="steps=4800,5400"):
        edit.change(Network.read("yolov3-tiny").cfg, {"net.max_batches": 6000})


def test_size_channels_and_new_keys():
    edited = edit.change(detector(), {"yolo.random": 1, "net.batch": 8}, size=(64, 32), channels=1)
    network = Network.read(edited)
    assert (network.shape, network.net.batch) == ((64, 32, 1), 8)
    assert [head.random for head in network.heads] == [1, 1]


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"net.width": 34}, "not a multiple of 4"),
        ({"9.filters": 17}, "gets 17 values"),
        ({"0.filtres": 4}, "write filters"),
        ({"0.filters": "8x"}, "reads '8x' as 8"),
        ({"0.activation": "leeky"}, "write activation=leaky"),
        ({"6.stride": 1}, "joins unequal sizes"),
        ({"11.layers": -1}, "reads the output of a head"),
        ({"17.size": 1}, "has no layer 17"),
        ({"filters": 1}, "does not name a layer and a key"),
        ({"0.size": "1\n[max]"}, "one line"),
    ],
)
def test_a_setting_that_breaks_the_network_is_refused(values, cause):
    with pytest.raises(DnpyError, match=cause):
        edit.change(detector(), values)


def test_force_lets_an_edit_be_made_in_steps():
    with pytest.warns(DnpyWarning, match="joins unequal sizes"):
        broken = edit.change(detector(), {"6.stride": 1}, force=True)
    assert not Network(edit.change(broken, {"12.stride": 1})).faults


@pytest.mark.parametrize("reroute", [False, True])
@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.filterwarnings("ignore::darknet_py.errors.DnpyWarning")
def test_insert_then_remove_gives_the_same_bytes(saved, reroute):
    cfg = Cfg.from_bytes(SAVED[saved])
    for index in range(len(cfg.sections)):
        longer = edit.insert(cfg, index, IDENTITY, reroute, force=True)
        assert len(longer.sections) == len(cfg.sections) + 1
        assert bytes(edit.remove(longer, [index])) == SAVED[saved]


@pytest.mark.parametrize("name", ["yolov3", "yolov4-tiny", "yolov7-tiny", "enet-coco"])
@pytest.mark.filterwarnings("ignore:.*now reads layer")
def test_stock_cfgs_keep_their_links_and_bytes(shared, name):
    cfg = Cfg.read(shared / f"data/upstream-cfg/{name}.cfg")
    network = Network.read(cfg)
    places = [layer.index + 1 for layer in network.layers if not isinstance(layer, Head)]
    for index in random.Random(0).sample(places, 3):
        longer = edit.insert(cfg, index, IDENTITY, reroute=True)
        expected = [[n + (n >= index - 1) for n in row] for row in links(network)]
        expected.insert(index, [index - 1])
        assert links(Network.read(longer)) == expected
        assert bytes(edit.remove(longer, [index])) == bytes(cfg)


def test_only_the_next_layer_reads_an_inserted_one():
    assert links(Network.read(edit.insert(detector(), 6, IDENTITY)))[14] == [13, 5]
    assert links(Network.read(edit.insert(detector(), 13, IDENTITY)))[14] == [13, 5]


def test_removing_a_named_layer_says_what_takes_its_place():
    with pytest.warns(DnpyWarning, match="layer 13 read layer 5, and now reads layer 2"):
        edited = edit.remove(detector(), [3, 4, 5])
    assert links(Network.read(edited))[10] == [9, 2]


@pytest.mark.filterwarnings("ignore:no mask holds")
def test_removing_a_head_names_what_is_left_over():
    with pytest.warns(DnpyWarning, match="nothing reads the result of layer 15"):
        edit.remove(detector(), [16])


@pytest.mark.parametrize("layers", [[6], [11], [15], [7, 8], range(17)])
def test_a_removal_that_breaks_the_network_is_refused(layers):
    with pytest.raises(DnpyError):
        edit.remove(detector(), layers)


def test_a_block_counts_as_one_layer():
    cfg = with_blocks()
    longer = edit.insert(cfg, 8, "[fire]\nsqueeze=4")
    assert longer.sections[13].find("layers").value == "-5"
    assert edit.remove(longer, [8]).text == cfg.text
    assert changed_lines(cfg, edit.change(cfg, {"7.squeeze": 3})) == ["squeeze=3"]
    assert changed_lines(cfg, edit.change(cfg, classes=1))[::2] == ["filters=12"] * 2


def test_selection():
    assert select(detector(), "3-1, YOLO,max,2") == [1, 2, 3, 6, 10, 16]
    with pytest.raises(DnpyError, match="has no layer 'region'"):
        select(detector(), "region")


@pytest.mark.parametrize(
    ("classes", "images", "batches"), [(1, 0, 6000), (5, 0, 10000), (5, 12345, 12345)]
)
def test_new_sets_the_advised_schedule(classes, images, batches):
    net = Network.read(edit.new(detector(), classes, images=images)).net
    assert (net.batch, net.subdivisions, net.max_batches) == (64, 16, batches)
    assert net.steps == (int(batches * 0.8), int(batches * 0.9))


def test_parallel_fire_keeps_shapes_and_links():
    cfg = Cfg.read(shipped.find("yolov3-tiny-3c"))
    old, new = Network.read(cfg), Network.read(replace_with_fire(cfg, [8, 12]))
    assert not new.blocks
    assert not new.faults
    # Equation 2, and four values of batch norm for each filter.
    module = new.layers[16:21]
    assert sum(layer.params for layer in module) == 128 * (512 + 512 + 9 * 512) + 4 * (128 + 1024)
    assert module[-1].out_shape == old.layers[12].out_shape
    assert links(new)[28] == [27, 12]


def test_fire_chooses_wide_layers_and_can_write_blocks():
    edited = replace_with_fire(Cfg.read(shipped.find("yolov3-tiny-3c")), blocks=True)
    assert select(edited, "fire") == [6, 8, 10, 12, 14, 21]


def test_fire_keeps_the_stride_of_a_convolution():
    old = Network.read("yolov3")
    new = Network.read(replace_with_fire(old.cfg, [12], blocks=True))
    assert new.outputs[12].out_shape == old.layers[12].out_shape != old.layers[12].in_shape


def test_fire_leaves_the_blocks_of_a_file_as_they_are():
    assert select(replace_with_fire(with_blocks(), [14], "chain"), "fire") == [7, 14]


@pytest.mark.parametrize(("layer", "cause"), [(1, "not a conv"), (8, "groups"), (9, "the classes")])
def test_fire_refuses_what_it_cannot_stand_for(layer, cause):
    with pytest.raises(DnpyError, match=cause):
        replace_with_fire(detector(), [layer])
