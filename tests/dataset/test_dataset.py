import contextlib
import random
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from darknet_py.dataset import (
    Dataset,
    ImageInfo,
    Label,
    Manifest,
    SeriesInfo,
    read_labels,
    read_list,
    read_names,
    write_dataset,
    write_labels,
    write_names,
)
from darknet_py.dataset.paths import LABEL_PATH, find_label
from darknet_py.errors import DnpyError
from tests.dataset.mutations import mutated

CAT, DOG = Label(0, 0.5, 0.5, 0.25, 0.125), Label(1, 1 / 3, 0.25, 0.5, 0.25)
MANIFEST = Manifest(
    {"version": 1, "steps": []},
    {"s1": SeriesInfo(2, complete=False)},
    {
        "pics/a.png": ImageInfo("p1", "t1", "s1", {"number": 0}, fold=1, difficult=(DOG,)),
        "pics/a-turned.png": ImageInfo("p1", fold=1, augmented=True),
        "pics/b.png": ImageInfo("p2", fold=2, model_labelled=True),
        "pics/c.png": ImageInfo("p3"),
    },
)
SPLITS = {
    "train": ["pics/a.png", "pics/a-turned.png"],
    "valid": ["pics/b.png"],
    "test": ["pics/c.png"],
}
TEXT_FILES = ("obj.data", "obj.names", "train.txt", "pics/a.txt")


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "set"
    for image in MANIFEST.images:
        write_labels((folder / image).with_suffix(".txt"), [CAT, DOG] * ("/a" in image))
        (folder / image).touch()
    write_dataset(folder, ["cat", "hot dog 热狗"], SPLITS, MANIFEST)
    return folder


def stems(samples):
    return [sample.image.stem for sample in samples]


def test_a_written_dataset_reads_back_after_a_move(folder):
    dataset = Dataset.read(Path(shutil.move(folder, folder.with_name("moved"))) / "obj.data")
    assert (dataset.names, dataset.manifest) == (["cat", "hot dog 热狗"], MANIFEST)
    first, turned = dataset.samples("train")
    assert first.info == MANIFEST.images["pics/a.png"]
    np.testing.assert_allclose(first.boxes, [CAT[1:], DOG[1:]], atol=5e-7)
    assert first.classes.tolist() == [0, 1]
    assert (first.difficult.tolist(), turned.difficult.tolist()) == ([False, True], [False, False])
    (empty,) = dataset.samples("valid")
    assert (empty.boxes.shape, empty.classes.shape, empty.difficult.shape) == ((0, 4), (0,), (0,))


def test_folds_never_validate_on_copies_or_touch_the_test_images(folder):
    dataset = Dataset.read(folder / "obj.data")
    folds = [dataset.fold(number) for number in range(1, dataset.folds + 1)]
    assert [stems(fold.samples("valid")) for fold in folds] == [["a"], ["b"]]
    assert [stems(fold.samples("train")) for fold in folds] == [["b"], ["a", "a-turned"]]
    with pytest.raises(DnpyError, match="no fold 3"):
        dataset.fold(3)


def test_difficult_marks_follow_their_boxes_through_an_edit(folder):
    write_labels(folder / "pics/a.txt", [DOG, CAT._replace(x=0.6), CAT])
    sample = Dataset.read(folder / "obj.data").samples("train")[0]
    assert sample.difficult.tolist() == [True, False, False]


def test_the_manifest_is_found_under_any_spelling_of_a_path(folder):
    (folder / "valid.txt").write_text(f"{folder}/pics/b.png\n.\\pics\\c.png\n")
    samples = Dataset.read(folder / "obj.data").samples("valid")
    assert [sample.info.patient for sample in samples] == ["p2", "p3"]


def test_the_difficult_list_needs_only_its_label_files(folder):
    with open(folder / "obj.data", "a") as data:
        data.write("difficult=hard.txt\n")
    (folder / "hard.txt").write_text("pics/hard_b.png\n")
    with pytest.raises(DnpyError, match=r"hard.txt:1: there is no label file"):
        Dataset.read(folder / "obj.data").samples("valid")
    write_labels(folder / "pics/hard_b.txt", [CAT])
    (sample,) = Dataset.read(folder / "obj.data").samples("valid")
    assert (sample.labels, sample.ignored) == ((), (CAT,))


def test_paths_are_tried_from_the_data_file_then_the_working_directory(folder, monkeypatch):
    monkeypatch.chdir(folder.parent)
    (folder / "obj.data").write_text("classes=2\ntrain=set/train.txt\n")
    (folder / "train.txt").write_text("set/pics/a.png\npics/b.png\n")
    Path("pics").mkdir()
    Path("pics/b.png").touch()
    dataset = Dataset.read("set/obj.data")
    assert dataset.names == ["0", "1"]
    expected = [Path("set/pics/a.png"), Path("set/pics/b.png")]
    assert [sample.image for sample in dataset.samples("train")] == expected
    assert read_list("set/train.txt") == expected


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", " \t\n ").replace("=", " = "),
        lambda text: text.rstrip(),
        lambda text: text + "\n\n",
        lambda text: text.replace("/", "\\"),
    ],
)
def test_untidy_files_give_the_same_samples(save, folder):
    def read():
        dataset = Dataset.read(folder / "obj.data")
        return dataset.names, dataset.samples("train")

    clean = read()
    for name in TEXT_FILES:
        (folder / name).write_bytes(save((folder / name).read_text("utf-8")).encode())
    assert read() == clean


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("pics/a.txt", "\n2 .5 .5 .1 .1", "a.txt:2: class 2 is beyond the last class, 1"),
        ("pics/a.txt", "0 .5 .5 .1 .1 .9", "a.txt:1: there is a sixth column"),
        ("pics/a.txt", "0.0 .5 .5 .1 .1", "a.txt:1: the class is written '0.0'"),
        ("pics/a.txt", "0 120 80 30 30", "a.txt:1: the box is in pixels"),
        ("pics/a.txt", "0 .5 nan .1 .1", "a.txt:1: 'nan' is not a number"),
        ("pics/a.txt", "0 .1 .1 .9 .1 .5 .9", "a.txt:1: there are 7 columns, as in a polygon"),
        ("train.txt", "pics/a.png\n\npics/z.png", "train.txt:3: there is no image 'pics/z.png'"),
        ("train.txt", "x" * 10_000, "train.txt:1: the line is longer than the limit"),
        ("obj.names", "cat\n\ndog", "obj.names:2: Darknet counts a blank line"),
        ("obj.names", "cat\ncaf\udce9", "obj.names:2: the name is not UTF-8"),
        ("obj.names", "cat", "obj.data:1: classes=2, but 'obj.names' names 1"),
        ("obj.data", "classes=2", "obj.data: names no `train` list"),
        ("obj.data", "classes=99999999", "obj.data:1: classes is '99999999'"),
        ("dataset.json", '{"version": 2}', "its version is '2'"),
        ("dataset.json", '{"version": 1, "images": {"a": {"fold": "1"}}}', "fold is"),
    ],
)
def test_the_first_fault_is_named_with_its_place(name, text, message, folder):
    (folder / name).write_bytes(text.encode("utf-8", "surrogateescape"))
    with pytest.raises(DnpyError) as raised:
        Dataset.read(folder / "obj.data").samples("train")
    assert message in str(raised.value)


@pytest.mark.parametrize(
    ("image", "alexeyab", "hank_ai", "pjreddie"),
    [
        ("d/1.2.3.png", "d/1.2.3.txt", "d/1.2.3.txt", "d/1.2.3.txt"),
        ("v/JPEGImages/a.jpg", "v/labels/a.txt", "v/JPEGImages/a.txt", "v/labels/a.txt"),
        (
            "c/images/val2017/a.jpg",
            "c/labels/val2017/a.txt",
            "c/images/val2017/a.txt",
            "c/labels/val2017/a.txt",
        ),
        ("images/drawn.jpg", "images/drawn.txt", "images/drawn.txt", "labels/dlabelsn.txt"),
        ("a.jpeg", "a.txt", "a.txt", "a.jpeg"),
        ("a.tif", "a.tif", "a.txt", "a.tif"),
        ("a.png.rf.jpg", "a.png.rf.txt", "a.png.rf.txt", "a.txt.rf.txt"),
    ],
)
def test_label_paths_by_fork(image, alexeyab, hank_ai, pjreddie):
    derived = {fork: derive(image) for fork, derive in LABEL_PATH.items()}
    assert derived == {"alexeyab": alexeyab, "hank-ai": hank_ai, "pjreddie": pjreddie}


def test_labels_in_a_parallel_folder_are_found(tmp_path):
    label = tmp_path / "images_raw/labels/train/a.txt"
    write_labels(label, [])
    assert find_label(str(tmp_path / "images_raw/images/train/a.webp")) == str(label)


def test_nothing_is_written_that_a_fork_would_misread(tmp_path):
    with pytest.raises(DnpyError, match="would not find the label"):
        write_dataset(tmp_path, ["a"], {"train": ["raw/a.png"]}, Manifest())
    with pytest.raises(DnpyError, match="cannot be a class name"):
        write_names(tmp_path / "obj.names", ["two\nlines"])
    assert list(tmp_path.iterdir()) == []


def test_boxes_survive_the_trip_through_a_label_file(tmp_path):
    corners = np.sort(np.random.default_rng(0).uniform(0, 300, (200, 2, 2)), axis=1).reshape(-1, 4)
    write_labels(tmp_path / "a.txt", [Label.from_xyxy(0, box, 640, 300) for box in corners])
    back = [label.xyxy(640, 300) for label in read_labels(tmp_path / "a.txt")]
    np.testing.assert_allclose(back, corners, atol=1e-3)


def test_real_datasets(shared):
    kidney = Dataset.read(shared / "data/ct-kidney/obj.data")
    for split, images, boxes in (("train", 914, 1998), ("valid", 134, 280)):
        samples = kidney.samples(split)
        assert (len(samples), sum(len(sample.labels) for sample in samples)) == (images, boxes)
    assert (
        len(read_names(shared / "data/models/tiny-darknet-imagenet/imagenet.shortnames.list")) > 999
    )


@pytest.mark.parametrize("name", [*TEXT_FILES, "dataset.json"])
@pytest.mark.parametrize("rounds", [200, pytest.param(10_000, marks=pytest.mark.slow)])
def test_damaged_files_raise_nothing_but_our_error(name, rounds, folder):
    rng, sound, accepted = random.Random(name), (folder / name).read_bytes(), 0
    for _ in range(rounds):
        (folder / name).write_bytes(mutated(sound, rng))
        with contextlib.suppress(DnpyError):
            dataset = Dataset.read(folder / "obj.data")
            for sample in dataset.samples("train"):
                assert ((sample.boxes >= 0) & (sample.boxes < 2)).all()
                assert (sample.classes < len(dataset.names)).all()
                assert len(sample.difficult) == len(sample.labels)
            accepted += 1
    assert 0 < accepted < rounds


def test_reading_needs_no_numpy():
    script = "import sys, darknet_py.dataset; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
