import random

import pytest

import darknet_py as dn
from darknet_py.cfg.document import MAX_BYTES

PLAIN = b"# tiny\n[net]\nwidth=8\nheight=8\nchannels=3\n\n[convolutional]\nfilters=4\nsize=3\n"


def test_stock_cfgs_are_written_back_byte_for_byte(shared, tmp_path):
    paths = list((shared / "data/upstream-cfg").glob("*.cfg"))
    assert len(paths) == 95
    for path in paths:
        dn.Cfg.read(path).write(tmp_path / "copy.cfg")
        assert (tmp_path / "copy.cfg").read_bytes() == path.read_bytes()


def test_any_bytes_survive():
    rng = random.Random(0)
    pieces = [b"[net]", b"a=1", b" ", b"\t", b"\r", b"\n", b"#", b"=", b"\xff", b"\xef\xbb\xbf"]
    for _ in range(500):
        data = b"".join(rng.choices([*pieces, "é\u2028".encode()], k=rng.randrange(12)))
        cfg = dn.Cfg.from_bytes(data)
        assert bytes(cfg) == data
        assert "".join(cfg.lines) == cfg.text


@pytest.mark.parametrize(
    "data",
    [
        PLAIN.replace(b"\n", b"\r\n"),
        PLAIN.replace(b"\n", b"\r"),
        b"\xef\xbb\xbf" + PLAIN,
        PLAIN.replace(b"=", b"\t= ").replace(b"[c", b"  [ c"),
        PLAIN.replace(b"tiny", "网络".encode("gbk")),
        PLAIN.rstrip(),
    ],
    ids=["crlf", "cr", "bom", "blanks", "gbk-comment", "no-final-newline"],
)
def test_ways_of_saving_read_alike(data):
    assert dn.Cfg.from_bytes(data).sections == dn.Cfg.from_bytes(PLAIN).sections


def test_every_value_knows_its_line_and_the_first_duplicate_wins():
    section = dn.Cfg.from_bytes(PLAIN + b"filters=9\n").sections[1]
    assert (section.name, section.line) == ("convolutional", 7)
    assert [(entry.key, entry.line) for entry in section.entries][::2] == [
        ("filters", 8),
        ("filters", 10),
    ]
    assert section.find("filters").value == "4"


def test_utf16_is_named():
    with pytest.raises(dn.DnpyError, match="UTF-16"):
        dn.Cfg.from_bytes(PLAIN.decode().encode("utf-16"))


def test_a_file_past_the_limit_is_refused(tmp_path):
    (tmp_path / "long.cfg").write_bytes(b"#" * (MAX_BYTES + 1))
    with pytest.raises(dn.DnpyError, match="limit of 4 MiB"):
        dn.Cfg.read(tmp_path / "long.cfg")
