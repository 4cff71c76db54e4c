import random

import numpy as np
import pytest

import darknet_py as dn
from darknet_py import weights
from darknet_py.cfg import edit
from darknet_py.cfg.document import Cfg
from darknet_py.cfg.fire import replace_with_fire
from darknet_py.errors import DnpyError, DnpyWarning
from darknet_py.layers.heads import Head
from darknet_py.network import Network
from tests.cfg.samples import DETECTOR, conv, detector
from weights_tools import first_layers, transfer

PETS = ["cat", "dog", "eel"]


def trained(network):
    """Every tensor differs in every channel, so that any mix-up shows."""
    noise = np.random.default_rng(1)
    return {
        name: tensor
        + noise.uniform(-0.2, 0.2, tensor.shape).astype(np.float32) * (tensor.ndim == 1)
        for name, tensor in weights.initial(network, 1).items()
    }


def forward(network, tensors, grey=False):
    width, height, channels = network.shape
    image = np.random.default_rng(2).random((1, 1 if grey else channels, height, width), np.float32)
    model = dn.load(network.cfg, tensors, engine="numpy")
    return model.forward(np.broadcast_to(image, (1, channels, height, width)).copy())


def carry(new, old=None, grey=False, **options):
    """The outputs before and after, and what became of the layers that were not simply kept."""
    old, new = Network.read(old or detector()), Network.read(new)
    tensors = trained(old)
    result = transfer(old, tensors, new, **options)
    notes = {o.layer.index: o.note or o.status for o in result.outcomes if o.status != "kept"}
    return forward(old, tensors, grey), forward(new, result.tensors, grey), notes


def assert_same(before, after, tolerance=1e-5):
    for a, b in zip(before, after, strict=True):
        np.testing.assert_allclose(b, a, atol=tolerance)


def identities(channels):
    return [
        "[route]\nlayers=-1",
        "[maxpool]\nsize=1\nstride=1",
        "[dropout]",
        conv(channels, 1, "activation=linear"),
        conv(channels, 3, f"groups={channels}\nactivation=linear"),
    ]


@pytest.mark.parametrize("kind", range(5))
def test_an_identity_layer_changes_no_output(kind):
    for layer in Network.read(detector()).layers:
        if not isinstance(layer, Head):
            text = identities(layer.out_shape.c)[kind]
            before, after, _ = carry(edit.insert(detector(), layer.index + 1, text))
            assert_same(before, after)


def test_identity_layers_in_a_trained_network(shared):
    path = shared / "data/models/yolo-fastest-1.1/yolo-fastest-1.1"
    old = Network.read(edit.change(Cfg.read(f"{path}.cfg"), size=(64, 64)))
    tensors, choose, cfg = weights.read(f"{path}.weights", old), random.Random(0), old.cfg
    places = [layer for layer in old.layers if not isinstance(layer, Head)]
    for layer in sorted(choose.sample(places, 12), key=lambda layer: -layer.index):
        text = choose.choice(identities(layer.out_shape.c))
        cfg = edit.insert(cfg, layer.index + 1, text, reroute=choose.random() < 0.5)
    new = Network.read(cfg)
    assert_same(forward(old, tensors), forward(new, transfer(old, tensors, new).tensors), 1e-3)


@pytest.mark.parametrize(
    ("values", "notes"),
    [
        ({"13.layers": "5,-1"}, {14: "inputs reordered"}),
        ({"13.layers": "1,-1,5"}, {14: "28 of 28 inputs kept, 8 new"}),
        (
            {"14.filters": 13},
            {14: "10 of 10 filters kept, 3 new", 15: "10 of 10 inputs kept, 3 new"},
        ),
        ({"7.batch_normalize": None}, {7: "batch norm folded in"}),
        ({"9.batch_normalize": 1}, {9: "batch norm added"}),
    ],
)
def test_edits_that_need_lose_nothing(values, notes):
    before, after, found = carry(edit.change(detector(), values))
    assert_same(before, after, 1e-4)
    assert found == notes


def test_channels_are_followed_through_a_depthwise_layer():
    wider = edit.change(detector(), {"7-8.filters": 20, "8.groups": 20})
    before, after, notes = carry(wider)
    assert_same(before, after)
    assert list(notes) == [7, 8, 9, 14]


def test_a_fire_module_starts_afresh_and_the_rest_is_kept():
    _, _, notes = carry(replace_with_fire(detector(), [14]))
    assert notes == {14: "new", 15: "new", 17: "its inputs are all new"}


def test_a_removed_layer_is_dropped():
    before, after, notes = carry(edit.remove(detector(), [8]))
    assert_same(before[1:], after[1:])
    assert notes == {8: "dropped"}


@pytest.mark.parametrize(("old", "new"), [(3, 1), (1, 3)])
def test_a_grey_image_gives_the_same_in_one_channel_or_three(old, new):
    old_cfg, new_cfg = (edit.change(detector(), channels=count) for count in (old, new))
    before, after, notes = carry(new_cfg, old_cfg, grey=True)
    assert_same(before, after)
    assert notes == {0: f"{old} image channels to {new}"}


def test_classes_are_followed_by_name():
    with pytest.warns(DnpyWarning, match="start untrained: fox"):
        before, after, _ = carry(detector(), old_names=PETS, new_names=["Eel", "fox", "cat"])
    for a, b in zip(before, after, strict=True):
        a, b = a.reshape(2, 8, -1), b.reshape(2, 8, -1)
        assert_same([a[:, [0, 1, 2, 3, 4, 7, 5]]], [b[:, [0, 1, 2, 3, 4, 5, 7]]])
        assert not np.allclose(a[:, 6], b[:, 6])


def test_classes_are_not_guessed_without_names():
    with pytest.warns(DnpyWarning, match="every class starts untrained"):
        _, _, notes = carry(edit.change(detector(), classes=2))
    assert notes[9] == "10 of 16 filters kept, 4 new"


def test_names_must_fit():
    with pytest.raises(DnpyError, match="has 3 classes, but 2 names"):
        carry(detector(), old_names=PETS, new_names=PETS[:2])


def test_a_classifier_keeps_its_classes_by_name():
    body = DETECTOR[: DETECTOR.index("[route]")]
    old = Cfg(body + "[connected]\noutput=3\nactivation=linear\n\n[softmax]\n")
    new = edit.change(old, {"2.filters": 14}, classes=2)
    (before,), (after,), _ = carry(new, old, old_names=PETS, new_names=["eel", "cat"])
    assert_same([before[:, [2, 0]] / before[:, [2, 0]].sum()], [after])


def test_a_backbone_gives_whole_weights():
    network = Network.read(detector())
    backbone = first_layers(network, trained(network), 7)
    result = transfer(network, backbone, network)
    assert [outcome.status for outcome in result.outcomes] == ["kept"] * 3 + ["new"] * 5
    assert_same(backbone.values(), [result.tensors[name] for name in backbone], 0)
    assert len(result.tensors) == len(network.stored)


def test_an_edit_among_twins_is_warned_of_and_can_be_placed():
    old = edit.insert(detector(), 15, f"{conv(10)}\n\n{conv(10)}")
    new = edit.remove(old, [15])
    with pytest.warns(DnpyWarning, match="give --pair"):
        assert carry(new, old)[2] == {16: "dropped"}
    assert carry(new, old, pinned={16: 15})[2] == {15: "dropped"}


@pytest.mark.filterwarnings("ignore:no mask holds")
@pytest.mark.parametrize(("mask", "slots"), [("1", [1]), ("1,0", [1, 0])])
def test_each_anchor_keeps_its_own_filters(mask, slots):
    before, after, _ = carry(edit.change(detector(), {"16.mask": mask}))
    by_anchor = before[1].reshape(2, 8, -1)
    assert_same([by_anchor[slots]], [after[1].reshape(len(slots), 8, -1)])


def test_refitted_anchors_keep_their_filters():
    before, after, notes = carry(edit.change(detector(), {"yolo.anchors": "1,2,3,4,5,6,7,9"}))
    assert_same(before, after)
    assert not notes
