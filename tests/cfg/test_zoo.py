import functools
import re
import subprocess

import numpy as np
import pytest
from click.testing import CliRunner

import darknet_py as dn
from darknet_py import Builder, Cfg, Network, shipped
from darknet_py.cfg.expand import expand
from darknet_py.cfg.zoo.__main__ import main
from darknet_py.cfg.zoo.catalogue import DESIGNS
from darknet_py.cfg.zoo.papers import mip_my
from darknet_py.lint import lint

read = functools.cache(Network.read)
SOURCES = sorted((shipped.FOLDER / "blocks").iterdir())
FOR_PJREDDIE = [name for name in DESIGNS if name.startswith(("yolov2", "yolov3"))]

# Channels, side and BFLOPs of each convolution, as the paper prints them.
FIRE_64 = [(64, 15, 0.007), (256, 15, 0.007), (256, 15, 0.265)]
FIRE_32 = [(32, 30, 0.007), (128, 30, 0.007), (128, 30, 0.265)]
TABLE_3 = [
    (16, 480, 0.199),
    *[(32, 240, 0.531), (64, 120, 0.531), (128, 60, 0.531), (256, 30, 0.531)],
    *FIRE_64 * 4,
    *[(24, 15, 0.003), (128, 15, 0.015)],
    *FIRE_32 * 2,
    (24, 30, 0.006),
]


def test_the_shipped_files_are_in_step_with_their_sources(tmp_path):
    assert CliRunner().invoke(main, [str(tmp_path)]).exit_code == 0
    written = [path.relative_to(tmp_path) for path in tmp_path.rglob("*.cfg")]
    assert len(written) == len(DESIGNS) + len(SOURCES)
    for name in written:
        assert (shipped.FOLDER / name).read_text() == (tmp_path / name).read_text(), (
            f"{name} is stale: run `python -m darknet_py.cfg.zoo cfg`"
        )


@pytest.mark.parametrize("source", SOURCES, ids=lambda path: path.stem)
def test_a_block_source_expands_to_the_shipped_cfg(source):
    assert bytes(expand(Cfg.read(source))) == shipped.find(source.stem).read_bytes()


@pytest.mark.parametrize("name", DESIGNS)
def test_a_shipped_cfg_lints_clean(name):
    for fork in ["alexeyab", "hank-ai"] + ["pjreddie"] * (name in FOR_PJREDDIE):
        assert lint([shipped.find(name)], fork=fork) == []


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[] if "tiny" in name else pytest.mark.slow) for name in FOR_PJREDDIE],
)
def test_darknet_loads_it_with_the_same_shapes(name, program):
    command = [program("darknet"), "ops", shipped.find(name)]
    table = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    rows = re.findall(r"^ *(\d+) .*-> +(\d+) x *(\d+) x *(\d+)", table, re.MULTILINE)
    # It prints no shape for routes and heads.
    layers = [layer for layer in read(name).layers if layer.kind not in ("route", "yolo", "region")]
    assert [tuple(map(int, row)) for row in rows] == [
        (layer.index, *layer.out_shape) for layer in layers
    ]


@pytest.mark.parametrize(
    ("ours", "stock"),
    [(name, name.removesuffix("-custom")) for name in DESIGNS if DESIGNS[name].task.classes == 80],
)
def test_a_template_computes_what_the_stock_cfg_does(ours, stock, shared):
    keys = ("filters", "size", "stride", "groups", "group_id", "batch_normalize", "activation")
    keys += ("anchors", "scale_x_y", "nms_kind", "beta_nms", *["mask"] * (ours == stock))

    def facts(network):
        return [
            (
                layer.kind,
                layer.out_shape,
                [source.index for source in layer.sources],
                [getattr(layer, key, None) for key in keys],
            )
            for layer in network.layers
        ]

    path = shared / "data" / "upstream-cfg" / f"{stock}.cfg"
    assert facts(read(ours)) == facts(read(path, (416, 416)))


def test_table_3_row_by_row():
    layers = [layer for layer in read("yolov3-tiny-fire").layers if layer.kind == "convolutional"]
    rows = [(layer.out_shape.c, layer.out_shape.w, round(layer.bflops, 3)) for layer in layers]
    assert rows == TABLE_3
    assert [source.index for source in read("yolov3-tiny-fire").layers[24].sources] == [21]


@pytest.mark.parametrize(
    ("name", "layers", "total_bflops", "size"),
    [("yolov3-tiny-3c", 24, 7.257, 34_723_476), ("yolov3-tiny-fire", 35, 4.034, 12_964_756)],
)
def test_the_totals_that_alexeyabs_darknet_gives(name, layers, total_bflops, size):
    network = read(name)
    assert (len(network.layers), network.weights_bytes) == (layers, size)
    assert round(network.total_bflops, 3) == total_bflops


def test_the_sizes_in_tables_4_and_8():
    assert round(read("yolov3-tiny-fire-bn").weights_bytes / 1e6, 1) == 13.0
    assert round(read("yolov2-tiny-3c").weights_bytes / 1e6, 1) == 44.2
    layers = [layer for layer in read("yolov2-tiny-3c").layers if layer.kind == "convolutional"]
    assert sum(round(layer.bflops, 3) for layer in layers) == pytest.approx(11.408)


@pytest.mark.parametrize(
    ("inputs", "size", "outputs", "plain", "fire"),
    [
        (3, 3, 16, 448, 184),
        (16, 3, 32, 4640, 740),
        (32, 3, 64, 18496, 2888),  # The paper has 2880.
        (64, 3, 128, 73856, 11408),
        (128, 3, 256, 295168, 45344),  # The paper has 295618.
        (256, 3, 512, 1180160, 180800),
        (512, 3, 1024, 4719616, 722048),
        (1024, 1, 256, 262400, 74016),
        (384, 3, 256, 884992, 53536),
    ],
)
def test_table_2(inputs, size, outputs, plain, fire):
    before, after = Builder(8, 8, inputs), Builder(8, 8, inputs)
    before.conv(before.input, outputs, size, batch_normalize=False)
    after.fire(after.input, outputs // 8, style="parallel")
    assert [Network(net.cfg()).params for net in (before, after)] == [plain, fire]


def test_mip_my_against_its_baseline_and_ablations():
    ours, first = read("mip-my").params, read("mobilenetv3-yolov4").params
    assert 0.44 < 1 - ours / read("yolov4-2c").params < 0.50
    assert read("mip-my-mip-only").params - first == pytest.approx(0.93e6, abs=0.03e6)
    assert ours - first == pytest.approx(-4.73e6, abs=0.03e6)
    assert first < read("mip-my-mrfb-only").params < read("yolov4-2c").params


def test_mip_my_runs_with_the_papers_own_activations():
    net = Builder(96, 64)
    mip_my(net, 2, hard=True)
    network = Network(net.source())
    activations = {layer.activation for layer in network.layers if layer.kind == "convolutional"}
    assert activations == {"relu6", "hard_swish", "hard_sigmoid", "leaky", "linear"}
    model = dn.load(net.source(), dn.weights.initial(network, seed=0), engine="numpy")
    outputs = model.forward(np.full((1, 3, 64, 96), 0.5, np.float32))
    assert [output.shape[1:] for output in outputs] == [(21, 8, 12), (21, 4, 6), (21, 2, 3)]
    assert all(np.isfinite(output).all() for output in outputs)
