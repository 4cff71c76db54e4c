"""Runs every `sh` and `python` block of the manual, page by page, on small stand-in files."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import darknet_py as dn
from converters.phantom import write_archive
from darknet_py import shipped
from darknet_py.cfg.edit import change
from darknet_py.detect.images import write_image
from darknet_py.layers import LAYERS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)

GALLSTONES = ["spine", "liver", "gall", "granular stone", "muddy stone"]
PAPERS = {
    "mip-my": ["cavity", "tree-in-bud"],
    "shrank-yolov3-tiny": ["cfracture", "tfracture", "lfracture"],
    "yolov3-arch": GALLSTONES,
}


def write_scans(folder, names, patients=10):
    """Phantoms whose lesions take the given names in turn."""
    write_archive(folder, patients, slices=14)
    for number, path in enumerate(sorted(Path(folder).rglob("*.xml"))):
        path.write_text(re.sub("cyst|stone", names[number % len(names)], path.read_text()))


@pytest.fixture(scope="session")
def stand_ins(tmp_path_factory, dnpy):
    """The files that the pages speak of: a detector, a classifier, a dataset and photos."""
    folder, scans = tmp_path_factory.mktemp("manual"), tmp_path_factory.mktemp("scans")
    write_scans(scans, GALLSTONES, patients=4)
    options = ("--split", "2:1:1", "--folds", 2, "--classes", ",".join(GALLSTONES))
    dnpy("convert", scans, "--recipe", "abdomen", *options, "-o", folder)

    net = dn.Builder(320, 320, channels=3)
    net.yolo(net.conv(net.input, 8, size=3, stride=32), classes=5, anchors=[(20, 20)], mask=(0,))
    net.write(folder / "net.cfg")
    (folder / "tiny.cfg").write_text("[net]\nwidth=8\nheight=8\nchannels=3\n[avgpool]\n[softmax]\n")
    shutil.copy(folder / "obj.names", folder / "net.names")
    for name in ("net", "tiny"):
        dnpy("weights", "init", folder / f"{name}.cfg", "-o", folder / f"{name}.weights")
    dnpy("export", folder / "net.cfg", "-w", folder / "net.weights", "-o", folder / "net.onnx")
    for fold in (1, 2):
        (folder / f"runs/fold{fold}").mkdir(parents=True)
        shutil.copy(folder / "net.weights", folder / f"runs/fold{fold}/best.weights")
    (folder / "result.json").write_text("[]")
    for name in ("photos/dog.png", "slice.png"):
        write_image(folder / name, np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8))
    shutil.copytree(shipped.FOLDER, folder / "cfg")
    return folder


def prepare_for_training(page, dnpy):
    """A file hides the shipped cfg of the same name, so the large networks are made small."""
    for name in ("mip-my", "yolov3-5c"):
        change(dn.Network.read(name).cfg, size=(64, 64)).write(name)
    write_scans("SCANS", PAPERS.get(page.stem, ["cyst", "stone"]))
    if page.stem == "yolov3-arch":
        write_scans("FIRST", GALLSTONES[:3])
        for name in ("ARCHIVE", "STUDY"):
            shutil.copytree("SCANS/phantom-0", name)
    if page.stem == "train":
        dnpy("convert", "SCANS", "--recipe", "abdomen", "-o", "data")
        dnpy("cfg", "new", "yolov4-tiny", "--classes", 2, "--size", 96, "-o", "yolov4-tiny.cfg")
        dnpy("weights", "init", "yolov4-tiny.cfg", "-o", "whole")
        dnpy(
            "weights",
            "partial",
            "yolov4-tiny.cfg",
            "-w",
            "whole",
            "-n",
            29,
            "-o",
            "yolov4-tiny.conv.29",
        )


def run_command(line, dnpy):
    command, _, redirect = line.partition(" > ")
    program, *args = shlex.split(re.sub(r" --minutes \d+", "", command), comments=True)
    if "train" in args[:5] and "--help" not in args:
        args += ["--steps", "2", "--batch", "2", "--overwrite"]
    if program == "dnpy":
        output = dnpy(*args).stdout
        if redirect:
            Path(redirect).write_text(output)
    elif program != "make":
        subprocess.run([Path(sys.executable).with_name(program), *args], check=True)


def cases():
    for page in PAGES:
        if blocks := BLOCK.findall(page.read_text("utf-8")):
            trains = any("dnpy train" in code for _, code in blocks)
            marks = [pytest.mark.slow] * trains
            yield pytest.param(page, blocks, trains, marks=marks, id=page.stem)


@pytest.mark.parametrize(("page", "blocks", "trains"), list(cases()))
def test_examples_run(page, blocks, trains, stand_ins, dnpy, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(stand_ins, tmp_path / "work"))
    if any("-o net.cfg" in code for _, code in blocks):
        Path("net.names").unlink()  # The page makes a network of its own.
    if trains:
        prepare_for_training(page, dnpy)
    namespace = {}
    for language, code in blocks:
        if language == "python":
            exec(re.sub(r"minutes=\d+", "steps=2, batch=2", code), namespace)
            continue
        for line in code.replace("\\\n", "").splitlines():
            if line.strip() and not line.startswith("#"):
                run_command(line, dnpy)


def test_the_example_of_a_new_layer_works(monkeypatch):
    namespace = {}
    exec(BLOCK.findall((ROOT / "docs/architecture.md").read_text("utf-8"))[0][1], namespace)
    monkeypatch.setitem(LAYERS, "l2norm", namespace["L2Norm"])
    cfg = dn.Cfg("[net]\nwidth=1\nheight=1\nchannels=2\n[l2norm]\n")
    model = dn.load(cfg, {"0.scale": np.full((2, 1, 1), 10, np.float32)})
    np.testing.assert_allclose(model.forward([[[[3]], [[4]]]])[0].ravel(), [6, 8], rtol=1e-5)


def test_the_readmes_lint_message_is_the_tools(dnpy, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = dn.Network.read("yolov3-tiny-fire").cfg.text
    Path("net.cfg").write_text(
        text.replace("classes=3", "classes=1", 1).replace("=leaky", "=leeky", 1)
    )
    shown = re.search(r"\$ dnpy lint net.cfg\n(.*?)```", PAGES[0].read_text("utf-8"), re.DOTALL)[1]
    assert dnpy("lint", "net.cfg", status=1).output == shown


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([^)#:]+)[#)]", page.read_text("utf-8"))
    assert [target for target in targets if not os.path.exists(page.parent / target)] == []
