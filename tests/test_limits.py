"""Input that asks for far too much is refused before anything is allocated."""

import struct
import subprocess
import sys
import zlib

import pytest

from darknet_py.files import staged, write_text

resource = pytest.importorskip("resource")

NET = "[net]\nwidth=32\nheight=32\nchannels=3\n"


def refusal(*args, limit=(resource.RLIMIT_AS, 1 << 30)):
    kind, most = limit
    done = subprocess.run(
        [sys.executable, "-m", "darknet_py", *map(str, args)],
        preexec_fn=lambda: resource.setrlimit(kind, (most, most)),
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 1
    assert "Traceback" not in done.stderr
    return done.stderr


@pytest.mark.parametrize(
    "text",
    [
        NET + "[conv]\nfilters=1000000\n[conv]\nfilters=250000\n",
        NET.replace("32", "300000") + "[max]\n",
        NET + "[upsample]\nstride=10000\n",
        NET + "[max]\n" * 10_001,
        NET + "[conv]\n" + "".join(f"filter{n}=1\n" for n in range(190_000)),
    ],
    ids=["weights", "input", "output", "layers", "keys"],
)
def test_a_cfg_that_asks_for_a_terabyte(tmp_path, text):
    (tmp_path / "big.cfg").write_text(text)
    assert "limit" in refusal("weights", "init", tmp_path / "big.cfg", "-o", tmp_path / "w")


def test_a_line_of_two_gigabytes(tmp_path):
    with open(tmp_path / "long.cfg", "wb") as file:
        file.truncate(2 << 30)
    assert "limit" in refusal("flops", tmp_path / "long.cfg")


def test_an_image_that_claims_billions_of_pixels(tmp_path):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = chunk(b"IHDR" + struct.pack(">2I5B", 30_000, 30_000, 8, 2, 0, 0, 0))
    (tmp_path / "big.png").write_bytes(
        b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT") + chunk(b"IEND")
    )
    (tmp_path / "net.cfg").write_text(NET + "[avgpool]\n")
    assert "too large" in refusal("classify", tmp_path / "net.cfg", tmp_path / "big.png")


def test_a_full_disk_leaves_the_old_file(tmp_path):
    (tmp_path / "w.weights").write_bytes(b"old")
    command = ("weights", "init", "yolov3-tiny-fire", "-o", tmp_path / "w.weights")
    assert "too large" in refusal(*command, limit=(resource.RLIMIT_FSIZE, 1 << 20))
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_ctrl_c_leaves_the_old_file(tmp_path):
    def interrupted():
        with staged(tmp_path / "out.txt") as temporary:
            temporary.write_text("half")
            raise KeyboardInterrupt

    write_text(tmp_path / "out.txt", "old")
    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
