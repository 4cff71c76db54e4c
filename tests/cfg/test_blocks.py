import subprocess
import sys

import numpy as np
import pytest

import darknet_py as dn
from darknet_py import Cfg, DnpyError, Network
from darknet_py.cfg.blocks import BLOCKS
from darknet_py.lint import lint

NET = "[net]\nwidth=32\nheight=32\nchannels=3\n"
STEM = NET + "[convolutional]\nfilters=16\nactivation=leaky\n"  # The next line is number 8.
SAMPLES = {
    "fire": "[fire]\nsqueeze=4\n",
    "irca": "[irca]\nfilters=16\n",
    "pyramid_pool": "[pyramid_pool]\nfilters=8\n",
    "mrfb": "[mrfb]\nfilters=16\n",
}


def network(text, size=None):
    return Network(Cfg(text, "net.cfg"), size)


def outline(text):
    """Each layer after the stem: kind, channels, and the layers that it reads."""
    built = network(STEM + text)
    assert built.faults == []
    return [
        (layer.kind[:5], layer.out_shape.c, *(source.index for source in layer.sources))
        for layer in built.layers[1:]
    ]


def test_a_chain_fire_is_three_convolutions_without_batch_norm():
    layers = network(STEM + "[fire]\nsqueeze=4\n").layers[1:]
    assert [(layer.filters, layer.size) for layer in layers] == [(4, 1), (16, 1), (16, 3)]
    assert {(layer.batch_normalize, layer.activation) for layer in layers} == {(False, "leaky")}


def test_a_parallel_fire_joins_its_two_expansions():
    assert outline("[fire]\nsqueeze=4\nexpand=10\nstyle=parallel\n") == [
        ("convo", 4, 0),
        ("convo", 10, 1),
        ("route", 4, 1),
        ("convo", 10, 3),
        ("route", 20, 2, 4),
    ]


@pytest.mark.parametrize("style", ["chain", "parallel"])
def test_only_the_first_of_a_repeat_has_the_stride(style):
    built = network(NET + f"[fire]\nsqueeze=4\nstyle={style}\nstride=2\nrepeat=3\n", (31, 32))
    assert built.faults == []
    assert built.layers[-1].out_shape[:2] == (16, 16)
    assert len(built.layers) == {"chain": 9, "parallel": 15}[style]


def test_irca_expands_filters_attends_projects_and_adds():
    assert outline("[irca]\nfilters=16\n") == [
        ("convo", 64, 0),
        ("convo", 64, 1),
        ("avgpo", 64, 2),
        ("convo", 16, 3),
        ("convo", 64, 4),
        ("scale", 64, 5, 2),
        ("convo", 16, 6),
        ("short", 16, 7, 0),
    ]


@pytest.mark.parametrize(
    ("keys", "shortcuts"),
    [("filters=24", 0), ("filters=16\nstride=2", 0), ("filters=24\nstride=2\nrepeat=3", 2)],
)
def test_irca_has_a_shortcut_only_where_the_shape_stays(keys, shortcuts):
    assert [kind for kind, *_ in outline(f"[irca]\n{keys}\n")].count("short") == shortcuts


def test_mrfb_has_kernels_and_dilations_of_1_3_and_5():
    layers = network(STEM + "[mrfb]\nfilters=32\n").layers
    join = next(layer for layer in layers if len(layer.sources) == 3)
    reach = [(end.previous.size, end.dilation) for end in join.sources]
    assert reach == [(1, 1), (3, 3), (5, 5)]
    assert [source.out_shape.c for source in layers[-1].sources] == [32, 32]


def test_pyramid_pool_sees_past_its_widest_window():
    cfg = Cfg(STEM + "[pyramid_pool]\nfilters=8\nwindows=3\n")
    model = dn.load(cfg, dn.weights.initial(Network(cfg), seed=0), engine="numpy")
    images = np.zeros((2, 3, 32, 32), np.float32) + 0.5
    images[1, :, 16:, 16:] = 20
    first, second = model.forward(images)[0][:, :, 0, 0]
    assert np.abs(first - second).max() > 1e-3


@pytest.mark.parametrize("size", [(1, 1), (7, 13), (96, 64)])
@pytest.mark.parametrize("name", BLOCKS)
def test_a_block_works_at_every_size(name, size):
    built = network(STEM + SAMPLES[name], size)
    assert built.faults == []
    assert built.layers[-1].out_shape[:2] == size


def test_references_count_a_block_as_one_layer():
    built = network(STEM + SAMPLES["fire"] * 2 + "[route]\nlayers=0,1,-1,-3\n")
    assert [source.index for source in built.layers[-1].sources] == [0, 3, 6, 0]
    assert [layer.index for layer in built.outputs] == [0, 3, 6, 7]


@pytest.mark.parametrize(
    ("text", "line", "code", "words"),
    [
        ("[fire]\n", 8, "missing-value", "squeeze="),
        ("[fire]\nsqueeze=0\n", 9, "out-of-range", "from 1"),
        ("[fire]\nsqueeze=4\nstyle=serial\n", 10, "unknown-value", "chain or parallel"),
        ("[fire]\nsqueeze=4\nexpnad=8\n", 10, "unknown-key", "write expand"),
        ("[fire]\nsqueeze=4\nsqueeze=8\n", 10, "duplicate-key", "line 9"),
        ("[fire]\nsqueeze=4\nactivation=leakey\n", 10, "unknown-activation", "activation=leaky"),
        ("[Fire]\nsqueeze=4\n", 8, "unknown-section", "write [fire]"),
        ("[irca]\nfilters=8\nsize=4\n", 10, "out-of-range", "odd"),
        ("[pyramid_pool]\nfilters=8\nwindows=3,0\n", 10, "out-of-range", "from 1"),
        ("[fire]\nsqueeze=4\n[route]\nlayers=2\n", 11, "bad-reference", "use 0 to 1"),
        ("[fire]\nsqueeze=4\n[yolo]\nclasses=1\n", 10, "head-filters", "filters=6 ahead"),
        ("[fire]\nsqueeze=65536\n", 8, "too-large", "limit"),
    ],
)
def test_a_fault_is_found_on_the_users_own_line(text, line, code, words):
    [fault] = network(STEM + text).faults
    assert (fault.line, fault.code) == (line, code)
    assert words in f"{fault.message} {fault.help}"


def test_a_faulty_block_hides_no_later_fault_and_invents_none():
    built = network(STEM + "[irca]\nstride=2\n[shortcut]\nfrom=0\n[maxpool]\nsiz=2\n")
    assert [(fault.line, fault.code) for fault in built.faults] == [
        (8, "missing-value"),
        (13, "unknown-key"),
    ]


def test_a_block_that_branches_cannot_read_the_image():
    with pytest.raises(DnpyError, match=r"net.cfg:5: \[mrfb\] reads its input twice"):
        Network.read(Cfg(NET + SAMPLES["mrfb"], "net.cfg"))


def test_repeats_count_towards_the_limit_of_layers():
    [fault] = network(STEM + "[fire]\nsqueeze=1\nrepeat=64\n" * 5000).faults
    assert (fault.code, fault.line) == ("too-large", 8 + 52 * 3)


def test_lint_blames_the_key_that_a_fork_cannot_follow(tmp_path):
    path = tmp_path / "net.cfg"
    path.write_text(STEM + "[irca]\nfilters=16\ngate_activation=hard_sigmoid\n")
    assert [found.line for found in lint([path]) if found.code == "fork-activation"] == [10]


@pytest.mark.parametrize(("text", "loaded"), [(STEM, False), (STEM + SAMPLES["irca"], True)])
def test_blocks_load_only_when_used_and_never_numpy(text, loaded):
    code = (
        "import sys; from darknet_py import Cfg, Network; Network.read(Cfg(sys.argv[1]));"
        "print('darknet_py.cfg.blocks' in sys.modules, 'numpy' in sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", code, text], text=True)
    assert printed.split() == [str(loaded), "False"]
