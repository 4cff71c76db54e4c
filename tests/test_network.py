import json

import pytest

import darknet_py as dn

NET = "[net]\nwidth=32\nheight=32\nchannels=3\n"
CONV = "[convolutional]\nfilters=8\nsize=3\npad=1\nactivation=leaky\n"
HEAD = "[yolo]\nclasses=3\nnum=1\nanchors=4,5\n"


def faults(text, size=None):
    return [(f.line, f.code, f.effect) for f in dn.Network(dn.Cfg(text), size).faults]


def test_stock_cfgs_count_as_in_darknet(shared):
    recorded = json.loads((shared / "reference/upstream-cfg.json").read_text())
    assert len(recorded) == 83
    for name, expected in recorded.items():
        network = dn.Network.read(shared / "data/upstream-cfg" / name)
        assert network.weights_bytes == expected["weights_bytes"], name
        assert network.total_bflops == pytest.approx(expected["total_bflops"], abs=0.002), name
        for layer, row in zip(network.layers, expected["layers"], strict=True):
            if row:
                assert list(layer.out_shape) == row[:3], (name, layer.index)
                assert layer.bflops == pytest.approx(row[3], abs=1e-5), (name, layer.index)


def test_every_stock_cfg_can_be_counted(shared):
    for path in (shared / "data/upstream-cfg").glob("*.cfg"):
        assert dn.Network.read(path).params > 0


@pytest.mark.parametrize(
    ("name", "line", "what"),
    [
        ("gru", 14, r"\[gru\]"),
        ("crnn.train", 20, r"\[crnn\]"),
        ("tiny-yolo_xnor", 34, "xnor=1"),
        ("yolo9000", 217, "tree="),
        ("yolov4-tiny_contrastive", 447, r"\[contrastive\]"),
    ],
)
def test_what_cannot_run_is_refused_by_name_and_line(shared, name, line, what):
    with pytest.raises(dn.DnpyError, match=rf"{name}.cfg:{line}: .*{what}"):
        dn.load(shared / f"data/upstream-cfg/{name}.cfg", "unread.weights")


@pytest.mark.parametrize(
    ("layers", "fault"),
    [
        ("[convolutonal]\n", (5, "unknown-section", "shapeless")),
        ("[Maxpool]\n", (5, "unknown-section", "shapeless")),
        ("[maxpool] # half\n", (5, "unknown-section", "shapeless")),
        ("[conv]\nstride=0\n", (6, "out-of-range", "shapeless")),
        ("[conv]\nsize=99\n", (5, "shape-mismatch", "shapeless")),
        ("[conv]\nfilters=999999999\n", (6, "too-large", "shapeless")),
        ("[max]\n[route]\nlayers=1\n", (7, "bad-reference", "shapeless")),
        ("[max]\n[route]\n", (6, "bad-reference", "shapeless")),
        ("[max]\n[max]\nstride=2\n[route]\nlayers=0,1\n", (9, "shape-mismatch", "shapeless")),
        ("[conv]\nactivation=leeky\n", (6, "unknown-activation", "wrong")),
        ("[conv]\nactivation=leaky # note\n", (6, "comment-in-value", "wrong")),
        ("[max]\n[route]\nlayers=-1 # a, b\n", (7, "stray-comma", "wrong")),
        ("[max]\n[route]\nlayers=0 0\n", (7, "space-in-number", "wrong")),
        ("[conv]\npad=yes\n", (6, "not-a-number", "wrong")),
        ("[conv]\nsize=3\ndilation=2\n", (7, "dilation-padding", "wrong")),
        ("[conv]\nfilters=4\ngroups=2\n", (7, "uneven-groups", "wrong")),
        ("[conv]\nfilters=8\n[reorg3d]\nstride=2\nreverse=1\n", (9, "out-of-range", "wrong")),
        ("[max]\nmaxpool_depth=1\nantialiasing=1\n", (7, "out-of-range", "wrong")),
        ("[upsample]\nstride=-5\n", (6, "out-of-range", "wrong")),
        ("[max]\nsize=1000000\n", (5, "too-large", "shapeless")),
        ("[upsample]\nstride=1000000000\n" * 40 + CONV, (5, "too-large", "shapeless")),
        ("[conv]\nfilters=29\n[Gaussian_yolo]\nfocal_loss=1\n", (8, "unknown-key", "harmless")),
        ("[conv]\nfilters=9\n" + HEAD, (6, "head-filters", "wrong")),
        (CONV + HEAD + "mask=1\n", (14, "mask-beyond-anchors", "wrong")),
        (CONV + HEAD + "[max]\n", (14, "unsupported", "unsupported")),
        ("[conv]\nfilters=4\nfilters=5\n", (7, "duplicate-key", "harmless")),
        ("[conv]\nfliters=4\n", (6, "unknown-key", "harmless")),
        ("[conv]\nfilters=4s\n", (6, "junk-after-number", "harmless")),
    ],
)
def test_each_fault_has_its_line_and_effect(layers, fault):
    assert faults(NET + layers) == [fault]


def test_independent_faults_come_together_without_echoes():
    text = NET + "[max]\n[route]\nlayers=7\n[shortcut]\nfrom=0\n[conv]\nfilters=9\n" + HEAD
    assert [code for _, code, _ in faults(text)] == ["bad-reference", "head-filters"]


def test_a_size_that_does_not_halve_evenly_is_blamed(shared):
    text = (shared / "data/upstream-cfg/yolov3.cfg").read_text().replace("width=416", "width=392")
    with pytest.raises(dn.DnpyError, match=r"(?s):8: a width of 392 .* of 32.*use 384 or 416"):
        dn.Network.read(dn.Cfg(text))


@pytest.mark.parametrize(
    ("text", "size", "message"),
    [
        (NET.replace("width", "Width") + CONV, None, "(?s):2: .*'Width' is not a key.*write width"),
        (NET.replace("=32", '="32"') + CONV, None, ':2: .*"32".* is not a number'),
        (NET + "[conv]\nfilters=many\n", None, ":6: filters cannot be 'many'"),
        (NET + "[local]\nsize=31\npad=15\n" * 9000, None, "limit of 200,000 operations"),
        ("[net]\ninputs=9\n[connected]\n", (32, 32), "does not give the input's channels"),
    ],
    ids=["case", "quotes", "word", "operations", "size of a flat input"],
)
def test_the_error_names_the_cause(text, size, message):
    with pytest.raises(dn.DnpyError, match=message):
        dn.Network.read(dn.Cfg(text), size)


def test_weights_in_the_place_of_a_cfg(tmp_path):
    (tmp_path / "net.weights").write_bytes(bytes(24))
    with pytest.raises(dn.DnpyError, match="is not a cfg"):
        dn.load(tmp_path / "net.weights")


def test_lesser_faults_warn_and_still_run():
    with pytest.warns(dn.DnpyWarning, match=":6: 'sise' is not a key"):
        model = dn.load(dn.Cfg(NET + "[maxpool]\nsise=2\n"), engine="numpy")
    assert model.size == (32, 32)
