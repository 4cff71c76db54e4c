import json
import subprocess
import sys

import pytest

from darknet_py import shipped
from darknet_py.network import Network
from tests.cfg.samples import DETECTOR, SAVED


@pytest.fixture(autouse=True)
def net(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = tmp_path / "net.cfg"
    path.write_bytes(SAVED["crlf"])
    return path


def test_without_an_output_the_cfg_alone_is_printed(dnpy):
    result = dnpy("cfg", "set", "net.cfg", "0.filters=9", "0.batch_normalize=")
    expected = SAVED["crlf"].replace(b"filters=8", b"filters=9")
    assert result.stdout_bytes == expected.replace(b"batch_normalize=1\r\n", b"", 1)


def test_insert_diff_and_remove(dnpy, net):
    dnpy("cfg", "insert", net, "--after", 7, "conv", "filters=16", "[dropout]", "-o", "b.cfg")
    layers = json.loads(dnpy("cfg", "diff", net, "b.cfg", "--json").stdout)["layers"]
    changed = [(row["new"], row["params_change"]) for row in layers if row["status"] != "same"]
    assert changed == [(8, 272), (9, 0)]
    dnpy("cfg", "remove", "b.cfg", "8-9", "--in-place")
    assert net.with_name("b.cfg").read_bytes() == SAVED["crlf"]
    assert "are the same" in dnpy("cfg", "diff", net, "b.cfg").stdout


def test_insert_from_a_file(dnpy, net):
    net.with_name("part.cfg").write_bytes(b"\xef\xbb\xbf[dropout]\nprobability=.1\n")
    result = dnpy("cfg", "insert", net, "--before", 0, "--from", "part.cfg")
    assert b"channels=3\r\n\r\n[dropout]\r\nprobability=.1\r\n\r\n[conv" in result.stdout_bytes
    dnpy("cfg", "insert", net, "--before", 0, "--from", "part.cfg", "-o", "part.cfg", status=1)


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        ("set net.cfg --classes 2 -o ./net.cfg", 1, "--in-place"),
        ("new net.cfg --classes 2 -o net.cfg", 1, "is an input"),
        ("set yolov3-tiny --classes 2 -i", 1, "comes with dnpy"),
        ("set net.cfg --size 34 -i", 1, "use 32 or 36"),
        ("remove net.cfg 6 -i", 1, "--force"),
        ("insert net.cfg --after 3 convolution -i", 1, "write [convolutional]"),
        ("insert net.cfg --after 3 filters=3 -i", 1, "must start with a layer"),
        ("insert net.cfg --after 17 dropout -i", 1, "use 0 to 16"),
        ("fire net.cfg -i", 1, "no convolution"),
        ("draw net.cfg -o net.png", 1, "name it net.svg"),
        ("set net.cfg -i", 2, "give --classes"),
        ("set net.cfg 0.filters 3 -i", 2, "LAYERS.KEY=VALUE"),
        ("insert net.cfg dropout -i", 2, "--after or --before"),
    ],
)
def test_a_refusal_writes_nothing(dnpy, net, words, status, cause):
    assert cause in dnpy("cfg", *words.split(), status=status).stderr
    assert [path.read_bytes() for path in net.parent.iterdir()] == [SAVED["crlf"]]


def test_a_file_without_net_is_not_edited(dnpy, net):
    net.write_text(DETECTOR[DETECTOR.index("[conv") :])
    assert "must be [net]" in dnpy("cfg", "set", net, "0.size=1", status=1).stderr


def test_fire_prints_the_saving(dnpy):
    result = dnpy("cfg", "fire", "yolov3-tiny-3c", "12", "14,21", "-o", "fire.cfg")
    assert f"8,680,864 → {Network.read('fire.cfg').params:,} (-" in result.stdout


def test_list_numbers_a_block_as_edits_do(dnpy):
    rows = dnpy("cfg", "list", shipped.FOLDER / "blocks/yolov3-tiny-fire.cfg").stdout.splitlines()
    index, line, *rest = rows[11].split()
    assert (index, rest[0], rest[-1][:3]) == ("10", "[fire]", "10-")
    text = (shipped.FOLDER / "blocks/yolov3-tiny-fire.cfg").read_text()
    assert text.splitlines()[int(line) - 1] == "[fire]"


def test_expand(dnpy):
    dnpy("cfg", "expand", shipped.FOLDER / "blocks/yolov3-tiny-fire.cfg", "-o", "plain.cfg")
    network = Network.read("plain.cfg")
    assert (network.blocks, network.weights_bytes) == ([], 12_964_756)


@pytest.mark.parametrize("template", ["yolov3-tiny", "yolov4-tiny", "yolov3-tiny-fire"])
def test_a_new_cfg_lints_without_error(dnpy, template):
    dnpy(
        "cfg", "new", template, "--classes", 4, "--size", "512x320", "--channels", 1, "-o", "a.cfg"
    )
    network = Network.read("a.cfg")
    assert (network.shape, network.heads[0].classes) == ((512, 320, 1), 4)
    dnpy("lint", "a.cfg")


def test_no_command_imports_numpy():
    script = """
import sys
from darknet_py.cli import main
for words in "set net.cfg --classes 2", "fire net.cfg 2", "diff net.cfg net.cfg", "draw net.cfg":
    main(["cfg", *words.split()], standalone_mode=False)
assert "numpy" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)


def test_a_section_may_be_quoted_with_its_keys(dnpy):
    start = ("cfg", "insert", "yolov3-tiny", "--after", 12)
    apart = dnpy(*start, "conv", "filters=8", "activation=leaky").stdout
    assert dnpy(*start, "[conv] filters=8 activation=leaky").stdout == apart


def test_an_edit_in_place_keeps_the_permissions(dnpy, tmp_path):
    path = tmp_path / "private.cfg"
    dnpy("cfg", "expand", "yolov3-tiny", "-o", path)
    path.chmod(0o640)
    before = path.stat().st_mode
    dnpy("cfg", "set", path, "net.batch=32", "--in-place")
    assert path.stat().st_mode == before
