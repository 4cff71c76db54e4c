import csv
import json
import statistics
from pathlib import Path

import numpy as np
import pytest
from lxml import etree

from darknet_py.dataset import ImageInfo, Label, Manifest, read_list, write_dataset, write_labels
from darknet_py.detect.darknet_format import json_chunks
from darknet_py.detect.detections import Detections
from darknet_py.detect.images import write_image
from darknet_py.model import Model, load
from tests.browser import open_page  # noqa: F401

ODD = '<b>&"x'
NAMES = ["liver", ODD, "=$结石$"]
LEFT, RIGHT = (0.1, 0.1, 0.4, 0.9), (0.6, 0.1, 0.9, 0.9)
# For each image: its fold, its truths, and what was found on it.
IMAGES = {
    "a/1.png": (1, [(0, LEFT), (1, RIGHT)], [(LEFT, 0.9, 0), (RIGHT, 0.5, 1)]),
    "a/2.png": (1, [], [(RIGHT, 0.8, 1)]),
    "b/1.png": (2, [(0, LEFT), (1, RIGHT)], [(LEFT, 0.9, 0), (RIGHT, 0.7, 1), (LEFT, 0.01, 2)]),
    "b/2.png": (2, [(1, LEFT)], []),
}
CFG = """[net]
width=32
height=32
channels=3
[convolutional]
filters=8
stride=16
activation=linear
[yolo]
anchors=10,24
classes=3
"""


@pytest.fixture(autouse=True)
def _dataset(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, (_, truths, _) in IMAGES.items():
        write_image(Path("set", name), np.full((40, 60), 90, np.uint8))
        labels = [Label.from_xyxy(class_id, box, 1, 1) for class_id, box in truths]
        write_labels(Path("set", name).with_suffix(".txt"), labels)
    infos = {name: ImageInfo(patient=name[0], fold=fold) for name, (fold, _, _) in IMAGES.items()}
    lists = {"train": [], "valid": list(IMAGES), "test": []}
    write_dataset(Path("set"), NAMES, lists, Manifest(None, {}, infos))
    save({name: name for name in IMAGES})
    Path("net.cfg").write_text(CFG)
    for fold in (1, 2):
        values = np.random.default_rng(fold).normal(0, 0.3, 32).astype("<f4")
        Path(f"{fold}.weights").write_bytes(np.int32([0, 2, 5, 0, 0]).tobytes() + values.tobytes())


def save(written):
    frames = [
        (path, Detections(*zip(*IMAGES[name][2], strict=True))) for name, path in written.items()
    ]
    Path("found.json").write_text("".join(json_chunks(frames, NAMES)))


@pytest.fixture
def saved(dnpy):
    return lambda *args, **status: dnpy(
        "eval", "set/obj.data", "--detections", "found.json", *args, **status
    )


@pytest.fixture
def network_runs(monkeypatch):
    """The (size, file) of each image that a network is run on."""
    runs, candidates = [], Model.candidates

    def counted(model, image, floor):
        if isinstance(image, Path):
            runs.append((model.size, image))
        return candidates(model, image, floor)

    monkeypatch.setattr(Model, "candidates", counted)
    return runs


def test_map_is_darknets_on_voc(dnpy, shared):
    stem = shared / "data/models/mobilenetv2-yolov3-nano-voc/MobileNetV2-YOLOv3-Nano-voc"
    model, data = (f"{stem}.cfg", "-w", f"{stem}.weights"), shared / "data/voc-100/voc.data"
    expected = json.loads((shared / "reference/map-voc-100.json").read_text())
    direct = json.loads(dnpy("eval", data, *model, "--json").stdout)
    assert direct["map"] == pytest.approx(expected["points=0"]["map"], abs=0.003)

    images = read_list(data.with_name("valid.txt"))
    network = load(f"{stem}.cfg", f"{stem}.weights")
    frames = zip(map(str, images), network.stream(images, thresh=0.005), strict=True)
    Path("voc.json").write_text("".join(json_chunks(frames, network.names)))
    for points in (0, 11, 101):
        result = dnpy("eval", data, "--detections", "voc.json", "--points", points, "--json")
        figures, darknet = json.loads(result.stdout), expected[f"points={points}"]
        assert figures["map"] == pytest.approx(darknet["map"], abs=0.003)
        # The recording used another JPEG decoder, which tips a few boxes over the IoU threshold.
        gaps = [abs(row["ap"] - darknet["ap"][row["name"]]) for row in figures["classes"]]
        assert statistics.median(gaps) < 0.001


def test_saved_detections(saved):
    result = saved("--json", "--group", ODD)
    figures = json.loads(result.stdout)
    assert [row["ap"] for row in figures["classes"]] == pytest.approx([1, 2 / 3 * 2 / 3, 0])
    assert figures["group_map"] == pytest.approx(4 / 9)
    assert (figures["protocol"]["resampled"], figures["protocol"]["units"]) == ("patients", 2)
    assert "No truths of =$结石$" in result.stderr


@pytest.mark.parametrize("prefix", ["./set/", "/another/machine/", "D:\\data\\"])
def test_frames_are_paired_by_the_end_of_their_path(saved, prefix):
    expected = saved("--json").stdout
    save({name: prefix + name for name in reversed(IMAGES)})
    assert saved("--json").stdout == expected


def test_frames_that_do_not_fit_the_list(saved):
    save({"a/1.png": "1.png"})
    assert "cannot tell" in saved(status=1).stderr
    save({"a/1.png": "other.png"})
    assert "no frame for 4 of the 4" in saved(status=1).stderr
    save({"a/1.png": "a/1.png", "b/1.png": "b/1.png"})
    assert "no frame for 2 of the 4" in saved().stderr
    save({"b/1.png": "b/1.png"})
    assert "no frame for 3 of the 4" in saved().stderr
    save({})
    assert "no detections" in saved().stderr


def test_a_frame_of_another_file_with_the_same_name(saved):
    Path("set/valid.txt").write_text("a/1.png")
    write_image("train/1.png", np.zeros((4, 4), np.uint8))
    save({"a/1.png": "train/1.png"})
    assert "cannot tell" in saved(status=1).stderr
    write_image("set/b/1.png", np.zeros((4, 4), np.uint8))
    save({"a/1.png": "/another/machine/b/1.png"})
    assert "cannot tell" in saved(status=1).stderr
    save({"a/1.png": "/another/machine/copies/1.png"})
    assert json.loads(saved("--json").stdout)["tp"] == 2


def test_an_image_with_two_frames(saved):
    save({name: name for name in IMAGES} | {"b/2.png": "a/1.png"})
    assert "several frames for 'a/1.png'" in saved(status=1).stderr
    Path("found.json").write_text("".join(json_chunks([("a/1.png", Detections())] * 2, NAMES)))
    saved()


def test_detections_saved_with_rules_are_not_passed_off_as_without(saved):
    found = Detections([LEFT], [0.9], [0], rule=[""])
    Path("found.json").write_text("".join(json_chunks([("a/1.png", found)], NAMES)))
    Path("my.toml").write_text("version = 1\n[[rule]]\nclasses = 'liver'\nfactor = 0")
    assert "saved with rules" in saved("--rules", "my.toml", status=1).stderr
    assert json.loads(saved("--json").stdout)["tp"] == 1


def test_counts_name_the_score_that_they_start_from(saved):
    figures = json.loads(saved("--min-score", 0.6, "--json").stdout)
    assert (figures["protocol"]["threshold"], figures["tp"]) == (0.6, 3)


def test_with_and_without_rules(saved):
    rule = f"[[rule]]\nclasses = '{ODD}'\nmissing = 'liver'\nfactor = 0"
    Path("my.toml").write_text(f"version = 1\n{rule}")
    ruled, plain = json.loads(saved("--rules", "my.toml", "--group", ODD, "--json").stdout)[
        "comparison"
    ]
    assert (ruled["protocol"]["rules"], plain["protocol"]["rules"]) == (True, False)
    assert (ruled["group_map"], plain["group_map"]) == pytest.approx((2 / 3, 4 / 9))
    assert [row["lesion_free"]["with_false_box"] for row in (ruled, plain)] == [0, 1]
    assert "no class 'granular stone'" in saved("--rules", "gallstones", status=1).stderr


def test_mean_and_spread_over_folds(saved):
    folds = json.loads(saved("--folds", "--json").stdout)["folds"]
    maps = [(1 + 1 / 2) / 3, (1 + 1 / 2) / 3]
    assert [fold["map"] for fold in folds["each"]] == pytest.approx(maps)
    assert folds["mean"]["precision"] == pytest.approx((2 / 3 + 1) / 2)
    assert folds["std"]["precision"] == pytest.approx(statistics.stdev([2 / 3, 1]))
    assert "83.33 ± 23.57" in saved("--folds").stdout


def test_one_saved_file_is_read_once_for_all_folds(saved):
    save({name: name for name in IMAGES if name.startswith("a")})
    assert saved("--folds").stderr.count("no frame for 2 of the 4") == 1


def test_folds_numbered_from_0_keep_their_numbers(dnpy):
    for number, images in enumerate(("a/2.png", "b/1.png")):
        Path(f"set/my{number}.txt").write_text(images)
        Path(f"set/my{number}.data").write_text(f"names=obj.names\nvalid=my{number}.txt")
    result = dnpy("eval", "set/my{fold}.data", "--detections", "found.json")
    assert "Fold 0 has no truths of liver" in result.stderr


def test_the_best_threshold_is_printed_whole(saved):
    found = Detections([LEFT, LEFT], [1, 0.5], [0, 1])
    text = "".join(json_chunks([("a/1.png", found)], NAMES))
    Path("found.json").write_text(text.replace('"confidence":0.500000', '"confidence":0.9999996'))
    assert "at threshold 0.9999998\n" in saved().stdout


def test_the_network_runs_once_per_size_and_each_row_is_as_if_alone(dnpy, network_runs):
    def rows(*options):
        result = dnpy(
            "eval", "set/obj.data", "net.cfg", "-w", "1.weights", "--iou", 0.1, "--json", *options
        )
        return [row | {"ms_per_image": None} for row in json.loads(result.stdout)["comparison"]]

    together = rows("--size", "32,96x64", "--nms", "hard", "--nms", "soft-gaussian")
    assert len(network_runs) == len(set(network_runs)) == 2 * len(IMAGES)
    assert len(together) == 4
    assert together[3]["map"] > 0
    assert together[3:] == rows("--size", "96x64", "--nms", "soft-gaussian")


def test_each_fold_gets_its_own_weights(dnpy):
    def figures(data, weights):
        result = dnpy(
            "eval", data, "net.cfg", "-w", weights, "--iou", 0.1, "--resamples", 0, "--json"
        )
        return json.loads(result.stdout)

    alone = [figures(f"set/fold{n}.data", f"{n}.weights")["classes"] for n in (1, 2)]
    for data in ("set/obj.data", "set/fold{fold}.data"):
        assert [
            fold["classes"] for fold in figures(data, "{fold}.weights")["folds"]["each"]
        ] == alone


@pytest.mark.parametrize(
    ("file", "text", "said"),
    [
        ("set/b/2.txt", "\n1 0.5 0.5 0.2", "2.txt:2"),
        ("set/fold2-valid.txt", "b/1.png\nb/gone.png", "fold2-valid.txt:2"),
        ("set/fold2-valid.txt", "", "list is empty"),
        ("2.weights", None, "2.weights: there is no such file"),
        ("net.cfg", CFG.replace("=8", "=6").replace("classes=3", "classes=1"), "1.weights"),
        ("net.names", "\n".join(NAMES[::-1]), "its class 0 is"),
    ],
)
def test_bad_input_stops_the_run_before_inference(dnpy, network_runs, file, text, said):
    Path(file).unlink() if text is None else Path(file).write_text(text, "utf-8")
    assert said in dnpy("eval", "set/obj.data", "net.cfg", "-w", "{fold}.weights", status=1).stderr
    assert not network_runs


def test_folds_at_different_sizes_are_not_averaged(dnpy):
    Path("1.cfg").write_text(CFG)
    Path("2.cfg").write_text(CFG.replace("width=32", "width=64"))
    command = ("eval", "set/obj.data", "{fold}.cfg", "-w", "{fold}.weights")
    assert "cannot be averaged" in dnpy(*command, status=1).stderr
    assert "over 2 folds" in dnpy(*command, "--size", 64).stdout


def test_wrong_usage(dnpy, saved):
    dnpy("eval", "set/obj.data", status=2)
    saved("net.cfg", status=2)
    saved("--size", 64, status=2)
    assert "need --nms" in saved("--nms-thresh", 0.7, status=2).stderr
    assert "did you mean 'liver'" in saved("--group", "livver", status=1).stderr


def test_the_page_in_a_browser(saved, open_page):  # noqa: F811
    saved("-o", "out", "--nms", "hard,soft-linear")
    page = open_page(Path("out/eval.html"))
    assert page.locator("#boxes td:first-child").all_inner_texts() == [*NAMES, "all"]
    assert page.locator("#misses b, #false-boxes b").all_inner_texts() == [ODD, ODD]
    assert page.locator("#comparison tbody tr").count() == 2
    assert page.locator("td b, b b").count() == 0
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 5

    chart = etree.parse("out/confusion.svg")
    assert set(NAMES) <= {text.text for text in chart.iter("{*}text")}
    rows = list(csv.reader(Path("out/boxes.csv").read_text("utf-8").splitlines()))
    assert [row[0] for row in rows[1:4]] == ["liver", ODD, "'=$结石$"]


def test_a_name_that_cannot_be_drawn_shows_its_own_class_number(saved, monkeypatch):
    labels = set()
    monkeypatch.setattr("darknet_py.detect.draw._has_glyph", lambda char: False)
    monkeypatch.setattr("darknet_py.detect.draw._label", lambda _, text, *rest: labels.add(text))
    saved("-o", "out")
    assert labels == {"class 1"}


def test_an_earlier_runs_froc_does_not_stay(saved):
    Path("out").mkdir()
    Path("out/eval.json").write_text('{"version": 1, "froc": {}}')
    for name in ("froc.csv", "froc.svg"):
        Path("out", name).write_text("old")
    saved("-o", "out")
    assert not list(Path("out").glob("froc.*"))
    Path("out/froc.csv").write_text("the user's own")
    saved("-o", "out")
    assert Path("out/froc.csv").exists()


def test_an_input_is_not_overwritten(dnpy):
    before = Path("found.json").rename("eval.json").read_text()
    dnpy("eval", "set/obj.data", "--detections", "eval.json", "-o", ".", status=1)
    assert Path("eval.json").read_text() == before
