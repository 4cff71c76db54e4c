import csv
import json
import re
import subprocess
import sys

import pytest


def flops(dnpy, *args):
    return json.loads(dnpy("flops", *args, "--json").stdout)


@pytest.mark.parametrize(
    ("name", "table", "layers", "bflops", "size"),
    [("yolov3-tiny-fire", 3, 35, 4.034, 12_964_756), ("yolov3-tiny-3c", 1, 24, 7.257, 34_723_476)],
)
def test_the_papers_tables(dnpy, shared, name, table, layers, bflops, size):
    counts = flops(dnpy, name)
    assert (len(counts["layers"]), counts["weights_bytes"]) == (layers, size)
    assert round(counts["total_bflops"], 3) == bflops

    paper = (shared / "papers/shrank-yolov3-tiny.txt").read_text("utf-8")
    printed = paper.split(f"\nTable {table}\n")[1].split("\n\n")[1].splitlines()[1:]
    ours = dnpy("flops", name).stdout.splitlines()[1:]
    assert len(printed) == layers - 1
    for theirs, row in zip(printed, ours, strict=False):
        words = theirs.replace("2x", "2×").split()
        assert row.split()[: len(words)] == words


def test_size_strides_and_receptive_fields(dnpy):
    counts = flops(dnpy, "yolov3-tiny-3c", "--size", "640x320")
    assert counts["layers"][0]["input"] == [640, 320, 3]
    # Five 3×3 convolutions and pools see 94 pixels; at stride 32, three more and a pool add 224.
    assert counts["heads"][0] == {"index": 16, "stride": [32, 32], "receptive_field": [318, 318]}
    assert counts["heads"][1]["stride"] == [16, 16]


def test_several_cfgs_side_by_side(dnpy):
    text = dnpy("flops", "yolov3-tiny-3c", "yolov3-tiny-fire").stdout
    assert re.search(r"Total BFLOPs +7\.257 +4\.034 +0\.56×", text)


def test_formats(dnpy):
    def output(format):
        return dnpy("flops", "yolov3-tiny-fire", "--format", format).stdout.splitlines()

    assert list(csv.reader(output("csv")))[-1][-2:] == ["4.034", "3241184"]
    assert output("markdown")[2].split()[:4] == ["|", "0", "|", "conv"]
    assert output("latex")[4].startswith(r"0 & conv & 16 & 3$\times$3/1")


def test_faults_warn_or_stop(dnpy, tmp_path):
    cfg = tmp_path / "net.cfg"
    cfg.write_text("[net]\nwidth=8\nheight=8\nchannels=1\n[conv]\nactivation=leeky\n")
    assert "net.cfg:6: unknown activation" in dnpy("flops", cfg).stderr
    cfg.write_text("[net]\nwidth=8\nheight=8\nchannels=1\n[rout]\n")
    assert "write [route]" in dnpy("flops", cfg, status=1).stderr
    assert "did you mean yolov3-tiny-fire" in dnpy("flops", "yolov3-tiny-fier", status=1).stderr
    dnpy("flops", cfg, "--size", "big", status=2)


@pytest.mark.parametrize(
    "args",
    [["--help"], ["detect", "--help"], ["flops", "yolov3-tiny-fire"], ["lint", "yolov3-tiny-fire"]],
)
def test_nothing_heavy_is_imported(args):
    command = [sys.executable, "-X", "importtime", "-m", "darknet_py", *args]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = set(re.findall(r"\| +(\w+)", done.stderr))
    assert "click" in imported
    assert not imported & {"numpy", "cv2", "rich", "onnx", "pydicom", "jinja2"}
