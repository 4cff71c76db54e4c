import doctest
import re
from pathlib import Path

import numpy as np
import pytest

from darknet_py import Builder, Cfg, DnpyError, Network
from darknet_py.cfg import builder
from darknet_py.cfg.blocks import BLOCKS
from darknet_py.cfg.expand import expand
from tests.cfg.test_expand import structure


def test_the_docstring_runs():
    failed, attempted = doctest.testmod(builder)
    assert attempted
    assert not failed


def test_an_input_that_is_not_the_last_layer_gets_a_route():
    net = Builder(32, 32)
    x = net.conv(net.input, 8)
    left, right = net.fire(x, 2), net.conv(x, 4, 3)
    net.route(left, right)
    layers = Network.read(net.cfg()).layers
    assert [[source.index for source in layer.sources] for layer in layers[4:]] == [
        [0],
        [4],
        [3, 5],
    ]


def test_any_section_can_be_added_with_handles_as_values():
    net = Builder(32, 32)
    x = net.conv(net.input, 8)
    net.layer("sam", net.conv(x, 8, activation="logistic"), from_=x)
    assert net.cfg().text.endswith("[sam]\nfrom=-2\n")


def test_values_are_spelt_as_every_fork_reads_them():
    net = Builder(32, 32, learning_rate=1e-7, adam=True, steps=range(1, 3), burn_in=None)
    net.title("one\n\n[two]")
    net.conv(net.input, 8)
    assert net.cfg().text.startswith(
        "# one\n#\n# [two]\n[net]\nwidth=32\nheight=32\nchannels=3\n"
        "learning_rate=0.0000001\nadam=1\nsteps=1,2\n\n"
    )


@pytest.mark.parametrize(("keys", "activation"), [({}, "linear"), ({"new_coords": 1}, "logistic")])
def test_a_head_brings_the_convolution_that_it_needs(keys, activation, tmp_path):
    net = Builder(32, 32)
    net.yolo(net.input, 2, np.array([(4, 4), (8, 8), (9, 9)]), np.array([0, 2]), **keys)
    net.write(tmp_path / "net.cfg")
    feeder, head = Network.read(Cfg.read(tmp_path / "net.cfg")).layers
    assert (feeder.filters, feeder.activation, head.masked) == (14, activation, (0, 2))


@pytest.mark.parametrize(
    ("keys", "name"),
    [
        (builder.FireKeys, "fire"),
        (builder.IrcaKeys, "irca"),
        (builder.PyramidPoolKeys, "pyramid_pool"),
        (builder.MrfbKeys, "mrfb"),
    ],
)
def test_the_typed_keys_are_the_blocks_own(keys, name):
    assert {*keys.__annotations__, BLOCKS[name].required} == set(BLOCKS[name].options)


@pytest.mark.parametrize(
    ("slip", "message"),
    [
        (lambda net, x: net.route(x, net.maxpool(x)), r"in \[route\] layers=-2,-1: .* unequal"),
        (lambda net, x: net.fire(x, 2, expnad=3), r"in \[fire\] .*\n  help: write expand"),
        (lambda net, x: net.conv(net.input, 8), "only the first layer can read the image"),
        (lambda net, x: net.conv(Builder(8, 8).input, 8), "another network"),
        (lambda net, x: net.route(x, 0), "by its handle"),
        (lambda net, x: net.conv(x, 8, activation="leaky\n[cost]"), "one line"),
    ],
)
def test_a_slip_is_an_error_that_shows_its_section(slip, message):
    def build():
        net = Builder(32, 32)
        slip(net, net.conv(net.input, 8))
        net.cfg()

    with pytest.raises(DnpyError, match=message):
        build()


def examples(page, language):
    text = (Path(__file__).parents[2] / "docs" / page).read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def test_the_manuals_examples_do_what_it_says(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    [table_3], [hard] = examples("blocks.md", "python"), examples("papers/mip-my.md", "python")
    exec(table_3 + hard, {})
    assert len(table_3.splitlines()) <= 20
    assert structure("shrank.cfg") == structure("yolov3-tiny-fire")
    assert structure("mip-my-hard.cfg") == structure("mip-my")
    [blocks] = examples("blocks.md", "ini")
    assert expand(Cfg(blocks)).text.endswith("[route]\nlayers=-7,6\n")


@pytest.mark.parametrize("head", [Builder.yolo, Builder.region])
def test_a_flat_list_of_anchors_is_refused(head):
    net = Builder(64, 64)
    with pytest.raises(DnpyError, match="a width and a height"):
        head(net, net.input, 2, [10, 14, 23, 27])
