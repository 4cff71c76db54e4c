import json
import shutil
import subprocess
from collections import Counter

import numpy as np
import pydicom
import pytest

import converters.convert
from converters import phantom, writing
from converters.voc import read_annotation
from darknet_py.ct.geometry import Placement
from darknet_py.ct.keyfile import read_key
from darknet_py.ct.prepare import prepare
from darknet_py.ct.recipe import SHIPPED, Recipe, load_recipe
from darknet_py.dataset import read_labels
from darknet_py.detect.images import read_image, write_image
from darknet_py.detect.png import encode_png
from darknet_py.workers import Workers
from tests.ct.samples import only_series, tissue, write_slice, write_xml

BOX = ("cyst", 10, 20, 16, 26)
WINDOW = "--window=0:255"
ONE_BATCH = """[net]
batch=2
subdivisions=1
width=32
height=32
channels=3
learning_rate=0.001
max_batches=1
[convolutional]
filters=6
size=8
stride=8
activation=linear
[yolo]
mask=0
anchors=5,5
num=1
classes=1
"""


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def labelled(src, count=3, patient="Doe"):
    for number in range(count):
        write_slice(src / patient / f"{number}.dcm", number=number, patient=patient)
        write_xml(src / patient / f"{number}.xml", BOX)


def test_voc_100_gives_its_recorded_labels(shared, convert):
    source = shared / "data/voc-100"
    result = convert(sources=[source])
    assert result.dataset.names == (source / "voc.names").read_text().split()
    assert len(result.samples()) == 100
    for name, sample in result.by_source().items():
        original = source / "pics" / name
        np.testing.assert_allclose(
            sample.labels, read_labels(original.with_suffix(".txt")), atol=2e-6
        )
        np.testing.assert_array_equal(read_image(sample.image), read_image(original))


def test_ct_sarcoma_is_split_by_patient_and_names_nobody(shared, convert):
    source = shared / "data/ct-sarcoma"
    result = convert("--recipe=abdomen", "--split=8:1:1", "--folds=3", sources=[source])
    assert Counter(bool(sample.labels) for sample in result.samples()) == {True: 198, False: 319}
    sources = json.loads(result.out.with_name("out.key.json").read_text())["sources"]
    places = {
        (sources[sample.image.relative_to(result.out).as_posix()][:-11], split, sample.info.fold)
        for split in ("train", "valid", "test")
        for sample in result.samples(split)
    }
    assert len(places) == len({patient for patient, _, _ in places}) == 10
    assert all(info.complete for info in result.dataset.manifest.series.values())

    header = pydicom.dcmread(source / "STS_003/000010.dcm")
    secrets = ["STS_0", "sarcoma", ".dcm", header.SeriesInstanceUID[:20], header.StudyDate]
    for path, data in contents(result.out).items():
        assert not any(word in str(path) or word.encode() in data for word in secrets), path


def test_ct_lung_trains_in_darknet_after_a_move(shared, convert, dnpy, program, tmp_path):
    result = convert("--window=-1350:150", sources=[shared / "data/ct-lung"])
    assert [len(sample.labels) for sample in result.samples()] == [1] * 11
    assert Counter(result.reasons().values())["matches no image"] == 9
    assert result.summary["boxes_changed"] == []
    moved = shutil.move(result.out, tmp_path / "moved")
    dnpy("lint", moved / "obj.data")
    (tmp_path / "net.cfg").write_text(ONE_BATCH)
    # It crashes after saving its last weights, on any dataset, which would lose buffered output.
    command = [
        program("stdbuf"),
        "-oL",
        program("darknet"),
        "detector",
        "train",
        "obj.data",
        tmp_path / "net.cfg",
    ]
    done = subprocess.run(command, cwd=moved, capture_output=True, text=True, timeout=60)
    assert "count: 2" in done.stdout
    assert " 2 images" in done.stdout
    assert (moved / "backup/net_final.weights").exists()


def test_a_recipe_that_blanks_the_lesions_is_reported(shared, convert):
    source = [shared / "data/ct-lung"]
    assert "blanks 11 of 11" in convert("--recipe=spine", sources=source).summary["warnings"][-1]
    assert convert("--recipe=lung", sources=source, out="lung").summary["boxes_changed"] == []


@pytest.mark.parametrize("recipe", SHIPPED)
@pytest.mark.parametrize(
    ("shape", "spacing"),
    [((512, 512), (0.74, 0.74)), ((301, 210), (0.9, 0.6)), ((96, 131), (2, 3))],
)
def test_a_bright_square_stays_in_its_box(src, convert, recipe, shape, spacing):
    # Both values lie within the window, so that blurred edges are cut off nowhere.
    (low, high), *_ = next(s.hu for s in load_recipe(recipe).steps if s.op == "window")
    hu = np.full(shape, max(low, -400))
    top, left = shape[0] // 3, shape[1] // 2 + 7
    hu[top : top + 13, left : left + 18] = high
    write_slice(src / "a.dcm", hu, spacing=spacing)
    write_xml(src / "a.xml", ("square", left, top, left + 18, top + 13), size=shape[::-1])
    samples = convert("--recipe", recipe, "--augment").samples()
    assert len({sample.image.read_bytes() for sample in samples}) == 6
    for sample in samples:
        image = np.atleast_3d(read_image(sample.image))[..., 0].astype(float)
        rows, columns = np.nonzero(image > 250)
        y, x = int(rows.mean()), int(columns.mean())
        ground = image[rows.min() - 12, x]
        bright = np.maximum(image - ground, 0) / (255 - ground)
        found = [x - bright[y, :x].sum(), y - bright[:y, x].sum()]
        found += [x + bright[y, x:].sum(), y + bright[y:, x].sum()]
        np.testing.assert_allclose(sample.labels[0].xyxy(*image.shape[::-1]), found, atol=0.25)


def test_inference_can_prepare_the_same_pixels_from_dataset_json(src, convert):
    phantom.write_study(src, slices=30, size=48, gap=1, tilt=10, uneven=True, lesions=0)
    result = convert("--recipe=bone", "--classes=cyst")
    prepared = prepare(only_series(src), Recipe.from_dict(result.dataset.recipe))
    for sample, item in zip(result.samples(), prepared, strict=True):
        np.testing.assert_array_equal(read_image(sample.image), item.image)
        placement = item.number, item.slice.geometry, item.transform
        assert Placement.from_dict(sample.info.geometry) == placement


def test_boxes_that_the_crop_cuts_are_reported(src, convert):
    write_slice(src / "a.dcm", spacing=(10, 10))
    write_xml(src / "a.xml", ("cyst", 1, 1, 5, 5), ("cyst", 12, 20, 20, 24))
    result = convert("--recipe=bone")
    assert result.boxes() == {"a.dcm": [("cyst", 0, 96, 32, 128)]}
    assert result.reasons("boxes_left_out") == {"a.xml:2": "lies outside what the recipe keeps"}


def test_dicom_without_a_recipe_lists_the_recipes(src, dnpy, tmp_path):
    labelled(src)
    assert (
        "abdomen, bone, lung, spine" in dnpy("convert", src, "-o", tmp_path / "o", status=1).stderr
    )
    assert list(tmp_path.iterdir()) == [src]


@pytest.mark.parametrize(
    "options",
    ["--window=9:0", "--window=40", "--recipe=lung --window=0:9", "--split=8", "--all --negatives"],
)
def test_wrong_usage(src, dnpy, tmp_path, options):
    assert "Error" in dnpy("convert", src, "-o", tmp_path / "o", *options.split(), status=2).stderr


def test_strict_writes_nothing_if_anything_is_left_out(src, convert, tmp_path):
    labelled(src)
    assert convert(WINDOW, "--strict", out="clean").summary["files"]["used"] == 6
    write_xml(src / "other.xml", BOX)
    assert convert(WINDOW, "--strict", status=1).reasons() == {"other.xml": "matches no image"}
    assert not (tmp_path / "out").exists()


def test_a_slice_that_cannot_be_decoded_is_left_out(shared, src, convert):
    labelled(src)
    shutil.copy(next(shared.glob("data/dicom/transfer-syntaxes/*.4.53.dcm")), src / "old.dcm")
    write_xml(src / "old.xml", BOX, size=(512, 512))
    result = convert(WINDOW)
    assert "has no decoder" in result.reasons()["old.dcm"]
    assert len(result.samples()) == len(list(result.out.glob("obj/*/*.txt"))) == 3


def test_the_text_summary_and_contact_sheet(src, dnpy, tmp_path):
    labelled(src)
    (src / "notes.txt").write_text("x")
    text = dnpy("convert", src, WINDOW, "-o", tmp_path / "out").stdout
    assert "Files: 7 found, 6 used, 1 left out\nBoxes: 3 found, 3 used, 0 left out" in text
    assert str(src / "notes.txt") in text
    sheet = read_image(tmp_path / "out/contact-sheet.jpg").astype(int)
    assert np.ptp(sheet, axis=2).max() > 100  # Only a drawn box has colour.


def test_any_number_of_workers_gives_the_same_bytes(src, convert, monkeypatch):
    class Started(Workers):
        def __enter__(self):
            if self._pool:
                self._started[0].result()
            return self

    monkeypatch.setattr(converters.convert, "FILES_PER_WORKER", 1)
    monkeypatch.setattr(converters.convert, "Workers", Started)
    phantom.write_archive(src, 5, slices=16)
    options = "--recipe=bone", "--augment", "--folds=2"
    one, three = (convert(*options, "--workers", count, out=str(count)) for count in (1, 3))
    assert contents(one.out) == contents(three.out)


def interrupt(monkeypatch, after):
    """Count the images that are encoded, and stop as Ctrl-C would after some."""
    encoded = []

    def encode(image):
        if len(encoded) == after:
            raise KeyboardInterrupt
        encoded.append(image)
        return encode_png(image)

    monkeypatch.setattr(writing, "encode_png", encode)
    return encoded


@pytest.mark.parametrize("force", [[], ["--force"]])
def test_an_interrupted_run_goes_on(src, convert, dnpy, tmp_path, monkeypatch, force):
    labelled(src, 10)
    whole = convert(WINDOW, out="whole")
    interrupt(monkeypatch, after=4)
    dnpy("convert", src, WINDOW, "-o", tmp_path / "out", *force, status=1)
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["INCOMPLETE", "obj"]
    (tmp_path / "out/obj/.0123456789ab.partial.png").write_bytes(b"half")
    encoded = interrupt(monkeypatch, after=None)
    result = convert(WINDOW, *force)
    assert len(encoded) == 6
    assert contents(result.out) == contents(whole.out)
    assert result.summary["splits"] == whole.summary["splits"]


def test_an_interrupted_run_starts_again_if_anything_changed(
    src, convert, dnpy, tmp_path, monkeypatch
):
    labelled(src, 5)
    interrupt(monkeypatch, after=4)
    dnpy("convert", src, WINDOW, "-o", tmp_path / "out", status=1)
    monkeypatch.undo()
    hu = tissue(seed=0)
    hu[0, 0] = 200
    write_slice(src / "Doe/0.dcm", hu, 0)
    assert contents(convert(WINDOW).out) == contents(convert(WINDOW, out="whole").out)


def test_a_folder_that_holds_anything_else_is_not_touched(src, convert, dnpy, tmp_path):
    labelled(src)
    (tmp_path / "out").mkdir()
    (tmp_path / "out/notes.txt").write_text("mine")
    assert "--force" in dnpy("convert", src, WINDOW, "-o", tmp_path / "out", status=1).stderr
    assert len(contents(tmp_path / "out")) == 1

    result = convert(WINDOW, "--force", "--augment")
    result.samples()[0].image.with_suffix(".txt").write_text("")
    (result.out / "obj.data").write_text((result.out / "obj.data").read_text() + "# edited\n")
    before = contents(result.out)
    convert(WINDOW, "--augment")
    dnpy("convert", src, "--window=0:99", "-o", result.out, status=1)
    assert contents(result.out) == before

    convert(WINDOW, "--force")
    assert len(list(result.out.glob("obj/*/*"))) == 6
    assert (result.out / "notes.txt").read_text() == "mine"


def test_the_output_may_lie_in_a_source_but_not_hold_one(src, convert, dnpy):
    labelled(src)
    first = convert(WINDOW, out="src/out", sources=[src, src / "Doe", src / "Doe/0.xml"])
    assert convert(WINDOW, out="src/out").summary == first.summary
    before = contents(src)
    dnpy("convert", src / "Doe", WINDOW, "-o", src, "--force", status=1)
    assert contents(src) == before


def test_to_voc_gives_back_the_xml(shared, dnpy, convert, tmp_path):
    source = shared / "data/voc-100"
    dnpy(
        "convert", convert("--keep-names", sources=[source]).out, "--to=voc", "-o", tmp_path / "voc"
    )
    for path in (source / "xml").iterdir():
        ours, theirs = (
            read_annotation(tmp_path / "voc/Annotations" / path.name),
            read_annotation(path),
        )
        assert [box[:6] for box in ours.boxes] == [box[:6] for box in theirs.boxes]
        assert (tmp_path / "voc/JPEGImages" / ours.filename).exists()
    assert len((tmp_path / "voc/ImageSets/Main/val.txt").read_text().split()) == 10
    dnpy("convert", source / "voc.data", "--to=voc", "-o", tmp_path / "voc", status=1)


def test_to_coco_straight_from_dicom_loads_in_pycocotools(src, convert, tmp_path):
    from pycocotools.coco import COCO

    labelled(src)
    coco = COCO(convert(WINDOW, "--to=coco").out / "annotations/train.json")
    assert [box["bbox"] for box in coco.anns.values()] == [[10, 20, 6, 6]] * 3
    assert coco.cats == {1: {"id": 1, "name": "cyst"}}
    assert all(
        (tmp_path / "out/images" / image["file_name"]).exists() for image in coco.imgs.values()
    )
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out", "out.key.json", "src"]
    assert read_key(tmp_path / "out")["sources"].keys() == {
        f"images/{image['file_name']}" for image in coco.imgs.values()
    }


@pytest.mark.parametrize("shape", [(1, 1), (7, 1, 3), (33, 50), (50, 33, 3)])
def test_png_reads_back_in_opencv(tmp_path, shape):
    image = np.random.default_rng(0).integers(0, 256, shape, np.uint8)[::-1]
    (tmp_path / "a.png").write_bytes(encode_png(image))
    np.testing.assert_array_equal(read_image(tmp_path / "a.png"), image)


def test_a_lesion_that_the_body_mask_erases_is_reported(src, convert):
    hu = np.full((128, 128), -1000)
    hu[10:70, 20:100] = hu[100:104, 60:64] = 100
    write_slice(src / "a.dcm", hu)
    write_xml(src / "a.xml", ("cyst", 60, 100, 64, 104), ("body", 20, 10, 100, 70), size=None)
    changes = convert("--recipe=lung").reasons("boxes_changed")
    assert changes == {"a.xml:2": "is blanked by the recipe"}


def photo(path, shade, *boxes):
    write_image(path, np.full((48, 64), shade, np.uint8))
    if boxes:
        write_xml(path.with_suffix(".xml"), *boxes)


@pytest.mark.parametrize("options", ["", "--group-by=folder", "--group-by=_(\\d+)_", "--to=voc"])
def test_ordinary_images_name_nobody(src, convert, options):
    for shade, name in enumerate(["Smith/John_7734001_1.jpg", "Jones/Mary_7734002_1.png"]):
        photo(src / name, shade, BOX)
    for path, data in contents(convert(*options.split()).out).items():
        for word in ("Smith", "John", "Jones", "Mary", "773400"):
            assert word.encode() not in bytes(path) + data, path


def test_an_earlier_output_among_the_sources_gives_no_negatives(src, convert):
    photo(src / "a.png", 0, BOX)
    photo(src / "b.png", 9)
    first = convert("--negatives", out="src/first").boxes()
    assert (
        convert("--negatives", out="src/second").boxes() == first == {"a.png": [BOX], "b.png": []}
    )


def test_an_image_labelled_in_yolo_format_is_no_negative(src, convert):
    photo(src / "a.png", 0, BOX)
    photo(src / "b.png", 9)
    (src / "b.txt").write_text("0 0.5 0.5 0.1 0.1\n")
    assert list(convert("--negatives").boxes()) == ["a.png"]


def test_unsigned_values_with_no_intercept_are_not_taken_for_hu(src, convert):
    labelled(src)
    write_slice(src / "Doe/0.dcm", number=0, RescaleIntercept=None, PixelRepresentation=0)
    assert "HU are unknown" in convert(WINDOW).reasons()["Doe/0.dcm"]
