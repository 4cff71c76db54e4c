import random

import pytest

from darknet_py import Cfg, DnpyError, DnpyWarning, Network
from darknet_py.cfg.expand import expand
from tests.cfg.test_blocks import SAMPLES, STEM


def structure(cfg):
    return [
        (layer.kind, layer.out_shape, layer.params, [source.index for source in layer.sources])
        for layer in Network.read(cfg).layers
    ]


def test_a_plain_cfg_is_left_alone():
    cfg = Cfg(STEM)
    assert expand(cfg) is cfg


def test_comments_stay_and_references_are_renumbered():
    block = "\n# above\n[fire]\n# inside\nsqueeze = 2 # beside\n# below\n\n"
    route = "[route]\nlayers = -2, 1, 0 # both kinds\n"
    conv = "[convolutional]\nfilters={}\nsize={}\nstride=1\npad=1\nactivation=leaky\n\n"
    assert expand(Cfg(STEM + block + route)).text == (
        f"{STEM}\n# above\n# [fire]\n# inside\n# squeeze = 2 # beside\n"
        f"{conv.format(2, 1)}{conv.format(8, 1)}{conv.format(8, 3)}"
        "# below\n\n[route]\nlayers = -4, 3, 0 # both kinds\n"
    )


@pytest.mark.parametrize("end", [b"\r\n", b"\n"])
def test_line_ends_the_bom_and_foreign_bytes_survive(end):
    text = f"{STEM}[fire]\nsqueeze=2".encode()
    before = b"\xef\xbb\xbf# caf\xe9\n"
    clean = bytes(expand(Cfg.from_bytes(text + b"\n")))
    saved = bytes(expand(Cfg.from_bytes((before + text).replace(b"\n", end))))
    assert saved == (before + clean.rstrip()).replace(b"\n", end)


def test_a_misspelt_key_is_reported_before_it_becomes_a_comment():
    with pytest.warns(DnpyWarning, match="net.cfg:10: 'expnad'"):
        expand(Cfg(STEM + "[fire]\nsqueeze=2\nexpnad=3\n", "net.cfg"))


def test_a_wrong_activation_is_not_written_out_as_relu():
    with pytest.raises(DnpyError, match=r"net.cfg:10: unknown activation"):
        expand(Cfg(STEM + "[fire]\nsqueeze=2\nactivation=mush\n", "net.cfg"))


@pytest.mark.parametrize("seed", range(25))
def test_the_expanded_text_is_the_network_that_the_blocks_were_read_as(seed):
    rng = random.Random(seed)
    text = STEM
    for index in range(1, 10):
        first, second = (rng.randrange(-index, index) for _ in range(2))
        text += rng.choice(["", "\n", "# note\n"]) + rng.choice(
            [
                *SAMPLES.values(),
                "[fire]\nsqueeze=2\nstyle=parallel\nrepeat=2\n",
                f"[route]\nlayers={first},{second}\n",
                f"[route]\nlayers={first}\n",
                f"[shortcut]\nfrom={first}\n",
            ]
        )
    plain = expand(Cfg(text))
    assert Network(plain).blocks == []
    assert structure(plain) == structure(Cfg(text))
    assert plain.text.count("# note") == text.count("# note")
