import json
import re
import shutil

import cv2
import numpy as np
import pytest

import darknet_py as dn
from darknet_py.ct.keyfile import read_key
from darknet_py.detect.images import read_image, write_image
from darknet_py.detect.video import Video, video_writer
from darknet_py.engines import ENGINES
from tests.ct.samples import write_slice
from tests.ct.scan.phantoms import MODEL


@pytest.fixture
def model(shared):
    def arguments(name="yolo-fastest-1.1"):
        folder = shared / "data/models" / name
        return next(folder.glob("*.cfg")), "-w", next(folder.glob("*.weights"))

    return arguments


@pytest.fixture
def photos(shared):
    return shared / "data/photos"


def table(frame):
    rows = [
        (one["class_id"], *one["relative_coordinates"].values(), one["confidence"])
        for one in frame["objects"]
    ]
    return np.array(sorted(rows, key=lambda row: (row[0], round(row[1], 2), row[2]))).reshape(-1, 6)


def frames(dnpy, *args, status=0):
    return json.loads(dnpy("detect", *args, "--json", status=status).stdout)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    "name", ["yolo-fastest-1.1", "mobilenetv2-yolov3-nano-voc", "yoloface-500k-v2"]
)
def test_darknets_boxes(dnpy, shared, model, name, engine):
    expected = json.loads((shared / f"reference/detections/{name}.json").read_text())
    paths = [shared / "data" / frame["filename"] for frame in expected]
    found = frames(dnpy, *model(name), *paths, "--thresh", 0.1, "--engine", engine)
    for ours, theirs in zip(found, expected, strict=True):
        assert ours["frame_id"] == theirs["frame_id"]
        assert {one["name"] for one in ours["objects"]} == {
            one["name"] for one in theirs["objects"]
        }
        np.testing.assert_allclose(table(ours), table(theirs), atol=1e-3, rtol=0)


def test_an_export_finds_the_same(dnpy, model, photos, tmp_path):
    dnpy("export", *model(), "-o", tmp_path / "m.onnx")
    ours, theirs = (
        frames(dnpy, *m, photos / "dog.png")[0] for m in (model(), [tmp_path / "m.onnx"])
    )
    assert "dog" in {one["name"] for one in theirs["objects"]}
    np.testing.assert_allclose(table(ours), table(theirs), atol=1e-4)


def test_text_is_darknets(dnpy, model, photos):
    result = dnpy("detect", *model(), photos / "dog.png")
    assert "dog: 65%\t(left_x:  122   top_y:  222   width:  243   height:  295)" in result.stdout
    assert "coco.names" in result.stderr


def test_letterbox_boxes_land_on_the_same_objects(dnpy, model, photos):
    def dog(*options):
        rows = table(frames(dnpy, *model(), photos / "dog.png", *options)[0])
        return rows[rows[:, 0] == 16][0, 1:5]

    assert 1e-4 < np.abs(dog("--letterbox") - dog()).max() < 0.08


def test_the_grey_relu6_model_finds_the_person(dnpy, model, photos, tmp_path):
    # It is far surer of a smoothly shrunk image than of the aliased one that Darknet makes.
    photo = read_image(photos / "person.png")
    write_image(tmp_path / "small.png", cv2.resize(photo, (160, 160), interpolation=cv2.INTER_AREA))
    images = (photos / "person.png", photos / "person-grey.png", tmp_path / "small.png")
    found = frames(dnpy, *model("himax-person-160-gray"), *images, "--thresh", 0.03)
    best = np.array([rows[rows[:, 5].argmax()] for rows in map(table, found)])
    np.testing.assert_allclose(best[:, 1:3], [[0.36, 0.56]] * 3, atol=0.03)
    assert best[2, 5] > 0.9


def test_the_classifier(dnpy, model, photos):
    cfg, *weights = model("tiny-darknet-imagenet")
    names = cfg.with_name("imagenet.shortnames.list")
    args = ("classify", cfg, *weights, "--names", names, photos / "eagle.png", photos / "dog.png")
    eagle, dog = json.loads(dnpy(*args, "--json").stdout)
    assert "bald eagle" in [one["name"] for one in eagle["classes"][:3]]
    assert "malamute" in [one["name"] for one in dog["classes"][:3]]
    assert len(dnpy(*args, "--top", 2).stdout.splitlines()) == 6
    assert "dnpy classify" in dnpy("detect", cfg, *weights, photos, status=1).stderr


def test_a_bad_image_is_reported_and_the_rest_are_drawn(dnpy, model, photos, tmp_path):
    for name in ("a/dog.png", "b/DOG.png", "b/dog-2.png", "b/._dog.png"):
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(photos / "dog.png", tmp_path / "in" / name)
    (tmp_path / "in/a/broken.jpg").write_bytes(b"not a picture")
    result = dnpy("detect", *model(), tmp_path / "in", "-o", tmp_path / "out", "--json", status=1)
    assert "broken.jpg: cannot be decoded" in result.stderr
    assert len(json.loads(result.stdout)) == 3
    pictures = list((tmp_path / "out").iterdir())
    assert len({path.name.lower() for path in pictures}) == 3
    assert (read_image(pictures[0]) != read_image(photos / "dog.png")).any()


def test_inputs_are_never_overwritten(dnpy, model, photos, tmp_path):
    shutil.copy(photos / "dog.png", tmp_path)
    for source in (tmp_path / "dog.png", tmp_path):
        assert "overwritten" in dnpy("detect", *model(), source, "-o", tmp_path, status=1).stderr
    assert (tmp_path / "dog.png").read_bytes() == (photos / "dog.png").read_bytes()


def test_a_list_saved_on_windows_with_a_missing_image(dnpy, model, photos, tmp_path):
    write_image(tmp_path / "sub/dog.png", read_image(photos / "dog.png"))
    (tmp_path / "list.txt").write_bytes(b"\xef\xbb\xbfgone.png\r\n\r\nsub\\dog.png \r\n")
    result = dnpy("detect", *model(), tmp_path / "list.txt", status=1)
    assert "list.txt:1" in result.stderr
    assert "dog: 65%" in result.stdout


def test_video(dnpy, model, photos, tmp_path):
    with video_writer(tmp_path / "clip.mp4", 10) as write:
        for _ in range(3):
            write(read_image(photos / "dog.png"))
    found = frames(dnpy, *model(), tmp_path / "clip.mp4", "-o", tmp_path / "out")
    assert [frame["filename"][-10:] for frame in found] == [f"clip.mp4#{n}" for n in (1, 2, 3)]
    assert all(16 in table(frame)[:, 0] for frame in found)
    assert len(list(Video(str(tmp_path / "out/clip.mp4")))) == 3


def test_a_damaged_video_is_reported(dnpy, model, photos, tmp_path):
    writer = cv2.VideoWriter(
        str(tmp_path / "whole.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 10, (768, 576)
    )
    for _ in range(6):
        writer.write(read_image(photos / "dog.png"))
    writer.release()
    data = (tmp_path / "whole.avi").read_bytes()
    (tmp_path / "half.avi").write_bytes(data[: len(data) // 2])
    (tmp_path / "none.avi").write_bytes(data[: data.index(b"movi") + 100])
    result = dnpy("detect", *model(), tmp_path, "--size", 64, status=1)
    assert re.search(r"half.avi: ends after \d of 6 frames", result.stderr)
    assert "error: " + str(tmp_path / "none.avi") in result.stderr
    assert "whole.avi#6" in result.stdout
    assert "whole.avi" not in result.stderr


def test_a_full_disk_leaves_no_video(tmp_path):
    resource = pytest.importorskip("resource")

    def write_noise():
        with video_writer(tmp_path / "clip.mp4", 10) as write:
            for frame in np.random.default_rng(0).integers(0, 256, (20, 256, 256, 3), np.uint8):
                write(frame)

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        with pytest.raises(dn.DnpyError, match="could not be written in full"):
            write_noise()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("bad", ["gone.txt", "empty", "scans"])
def test_a_bad_list_or_folder_does_not_stop_the_rest(dnpy, model, photos, tmp_path, bad):
    (tmp_path / "empty").mkdir()
    write_image(tmp_path / "scans/fine.png", np.zeros((8, 8), np.uint8))
    (tmp_path / "scans/zeroed.dcm").write_bytes(bytes(500))
    result = dnpy("detect", *model(), tmp_path / bad, photos / "dog.png", status=1)
    assert f"error: {tmp_path / bad}" in result.stderr
    assert "dog: 65%" in result.stdout


def test_a_file_in_the_place_of_the_output_folder(dnpy, model, photos, tmp_path):
    (tmp_path / "out.png").write_bytes(b"kept")
    result = dnpy("detect", *model(), photos / "dog.png", "-o", tmp_path / "out.png", status=1)
    assert "give -o a folder" in result.stderr


def test_dicom_needs_a_recipe_and_is_drawn_under_pseudonyms(dnpy, model, shared, tmp_path):
    study = shared / "data/ct-sarcoma/STS_003"
    assert "abdomen" in dnpy("detect", *model(), study, status=1).stderr
    found = frames(dnpy, *model(), study, "--window", "-160:240", "-o", tmp_path / "out")
    sources = {str(path) for path in study.glob("*.dcm")}
    assert {frame["filename"] for frame in found} == sources
    names = [path.name for path in (tmp_path / "out").iterdir()]
    assert len(names) == len(sources)
    assert not any("STS" in name for name in names)
    (key,) = (path for path in tmp_path.iterdir() if path.is_file())
    assert "STS_003" in key.read_text()


def test_the_key_has_whole_paths_and_a_damaged_slice_is_reported(dnpy, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_slice(tmp_path / "study" / "1.IMA")
    (tmp_path / "study" / "2.IMA").write_bytes(bytes(200))
    result = dnpy("detect", *MODEL, "study", "-o", "out", status=1)
    assert "2.IMA" in result.stderr
    assert list(read_key("out")["sources"].values()) == [str(tmp_path / "study" / "1.IMA")]


def test_overflowing_boxes_are_not_written(dnpy, photos, tmp_path):
    network = dn.Network.read("yolov3-tiny-fire")
    tensors = dn.weights.initial(network)
    tensors["22.bias"][:8] = 200
    dn.weights.write(tmp_path / "w.weights", network, tensors)
    args = ("yolov3-tiny-fire", "-w", tmp_path / "w.weights", photos / "dog.png", "--size", 64)
    assert frames(dnpy, *args, "-o", tmp_path / "out")[0]["objects"] == []
