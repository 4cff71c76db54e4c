import json
import subprocess
from pathlib import Path

import numpy as np
import pytest

import darknet_py as dn
from darknet_py.ct.recipe import load_recipe
from tests.cfg.samples import DETECTOR


@pytest.fixture(autouse=True)
def _model(dnpy, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("net.cfg").write_text(DETECTOR)
    dnpy("weights", "init", "net.cfg", "-o", "net.weights")


def test_init_is_seeded(dnpy):
    for seed in (0, 1):
        dnpy("weights", "init", "net.cfg", "--seed", seed, "-o", "b.weights")
        assert (Path("b.weights").read_bytes() == Path("net.weights").read_bytes()) == (seed == 0)
    assert Path("b.weights").stat().st_size == dn.Network.read("net.cfg").weights_bytes


def test_info_with_and_without_a_cfg(dnpy):
    dnpy("weights", "partial", "net.cfg", "-w", "net.weights", "-n", 4, "-o", "net.conv.4")
    assert "0.2.5" in dnpy("weights", "info", "net.conv.4").stdout
    assert "ends after layer 2" in dnpy("weights", "info", "net.cfg", "-w", "net.conv.4").stdout
    found = json.loads(dnpy("weights", "info", "net.cfg", "-w", "net.weights", "--json").stdout)
    assert [layer["index"] for layer in found["layers"]] == [0, 2, 4, 7, 8, 9, 14, 15]


@pytest.mark.parametrize("count", [1, 12, 21])
def test_partial_gives_darknets_floats(dnpy, shared, program, count):
    folder = shared / "data/models/tiny-darknet-imagenet"
    cfg, (weights,) = folder / "tiny.cfg", folder.glob("*.weights")
    command = [program("darknet"), "partial", cfg, weights, "theirs", str(count)]
    subprocess.run(command, check=True, capture_output=True)
    dnpy("weights", "partial", cfg, "-w", weights, "-n", count, "-o", "ours")
    assert Path("ours").read_bytes()[20:] == Path("theirs").read_bytes()[20:]
    assert dn.weights.read_header("ours").seen == 0


def test_a_model_cut_to_two_classes_finds_the_same_boxes(dnpy, shared):
    stem = shared / "data/models/yolo-fastest-1.1/yolo-fastest-1.1"
    cfg, weights = f"{stem}.cfg", f"{stem}.weights"
    dnpy("cfg", "set", cfg, "--classes", 2, "-o", "two.cfg")
    dnpy(
        "weights", "transfer", cfg, "two.cfg", "-w", weights, "--classes", "dog, person", "-o", "2"
    )
    whole, cut = dn.load(cfg, weights, engine="numpy"), dn.load("two.cfg", "2", engine="numpy")
    seen = set()
    for photo in ("dog", "person", "horses"):
        before, after = (m.detect(shared / f"data/photos/{photo}.png") for m in (whole, cut))
        before = before[np.isin(np.array(whole.names)[before.class_id], cut.names)]
        names = [cut.names[n] for n in after.class_id]
        assert names == [whole.names[n] for n in before.class_id]
        np.testing.assert_allclose(after.xyxy, before.xyxy, atol=1e-2)
        np.testing.assert_allclose(after.score, before.score, atol=1e-5)
        seen.update(names)
    assert seen == {"dog", "person"}


def test_names_and_recipe_travel_with_the_weights(dnpy):
    Path("net.names").write_text("cat\ndog\neel\n")
    Path("net.recipe.toml").write_text(load_recipe("abdomen").to_toml())
    dnpy("cfg", "set", "net.cfg", "--channels", 1, "-o", "new/grey.cfg")
    words = "weights transfer net.cfg new/grey.cfg -w net.weights -o new/a.weights --json"
    report = json.loads(dnpy(*words.split()).stdout)
    assert report["kept"] == report["params"]
    model = dn.load("new/grey.cfg", "new/a.weights", engine="numpy")
    assert (list(model.names), model.recipe) == (["cat", "dog", "eel"], load_recipe("abdomen"))


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("init net.cfg -o net.cfg", "is an input"),
        ("info net.cfg -w net.cfg", "is text"),
        ("partial net.cfg -w net.weights -n 3 -o net.weights", "is an input"),
        ("partial net.cfg -w net.weights -n 18 -o b", "use 1 to 17"),
        ("transfer net.cfg net.cfg -w net.weights -o net.weights", "is an input"),
        ("transfer net.cfg net.cfg -w net.weights --classes a,b,c -o b", "--names"),
        ("transfer net.cfg net.cfg -w net.weights --pair 0 1 -o b", "cannot be paired"),
        ("transfer net.cfg net.cfg -w net.weights --classes a,b,a -o b", "'a' twice"),
        ("transfer yolov3-tiny net.cfg -w net.weights -o b", "needs"),
    ],
)
def test_a_refusal_writes_nothing(dnpy, words, cause):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert cause in dnpy("weights", *words.split(), status=1).stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_transfer_overwrites_only_the_names_of_the_weights_that_it_replaces(dnpy):
    Path("net.names").write_text("cat\ndog\neel\n")
    Path("obj.names").write_text("my\nown\nclasses\n")
    words = ("weights", "transfer", "net.cfg", "net.cfg", "-w", "net.weights")
    assert "would be overwritten" in dnpy(*words, "-o", "obj.weights", status=1).stderr
    assert Path("obj.names").read_text() == "my\nown\nclasses\n"
    for classes in ("dog,cat,eel", "eel,cat,dog"):
        dnpy(*words, "--classes", classes, "-o", "b.weights")
        assert Path("b.names").read_text().split() == classes.split(",")
