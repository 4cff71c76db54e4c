import json
import shutil

import pytest

from converters.voc import Annotation, read_annotation, write_annotation
from darknet_py.dataset import Dataset
from darknet_py.detect.images import read_image
from tests.ct.scan.phantoms import MODEL, small_study


@pytest.fixture
def pick(dnpy, tmp_path):
    def run(*options, require="stone", status=0):
        arguments = tmp_path / "archive", "--require", require, "-o", tmp_path / "picked", "--json"
        result = dnpy("pick", *MODEL, *arguments, *options, status=status)
        return result.stderr if status else json.loads(result.stdout)

    return run


@pytest.fixture
def studies(tmp_path):
    return [small_study(tmp_path / "archive" / f"Name{seed}", seed) for seed in (9030, 9031)]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def test_keeps_the_slices_that_show_every_class(pick, studies, tmp_path):
    summary = pick(require="stone, cyst")
    key = json.loads((tmp_path / "picked.key.json").read_text())["sources"]
    assert set(key.values()) == {
        str(study.folder / f"{number:04}.dcm")
        for study in studies
        for number, boxes in enumerate(study.boxes, 1)
        if len({box.name for box in boxes}) == 2
    }
    assert summary["picked"] == len(key) > 0
    for name in key:
        annotation = read_annotation((tmp_path / "picked" / name).with_suffix(".xml"))
        assert annotation.model_labelled
        assert annotation.size == read_image(tmp_path / "picked" / name).shape == (160, 160)
    assert not any(b"Name903" in content for content in contents(tmp_path / "picked").values())


@pytest.mark.parametrize("sources", [["archive", "picked"], ["picked"]])
def test_convert_takes_them_back_by_patient(dnpy, pick, studies, tmp_path, sources):
    count = pick()["picked"]
    folders = [tmp_path / name for name in sources]
    dnpy("convert", *folders, "--recipe", "abdomen", "--split", "1:1", "-o", tmp_path / "set")
    dataset = Dataset.read(tmp_path / "set" / "obj.data")
    train, valid = dataset.samples("train"), dataset.samples("valid")
    assert len(train) + len(valid) == count
    assert [len({sample.info.patient for sample in part}) for part in (train, valid)] == [1, 1]
    assert all(sample.info.model_labelled for sample in train + valid)

    def stones(boxes):
        return [box.xyxy for box in boxes if box.name == "stone"]

    truths = [box for study in studies for boxes in study.boxes for box in stones(boxes)]
    for label in (label for sample in train + valid for label in sample.labels):
        if dataset.names[label.class_id] == "stone":
            assert pytest.approx(label.xyxy(160, 160), abs=2.1) in truths


def test_corrections_survive_every_later_run(pick, studies, tmp_path):
    pick()
    folder = tmp_path / "picked"
    corrected, rejected, *_ = sorted(folder.glob("*.xml"))
    write_annotation(corrected, Annotation(corrected.name, (160, 160), ()))
    rejected.unlink()
    before = contents(folder)
    pick()
    assert "another model, recipe or setting" in pick("--thresh=0.3", status=1)
    assert "another model, recipe or setting" in pick(require="cyst", status=1)
    assert contents(folder) == before

    shutil.rmtree(folder / ".done")
    pick()
    assert rejected.exists()
    assert corrected.read_bytes() == before[corrected.name]


def test_a_patient_keeps_one_name_as_the_archive_grows(pick, tmp_path):
    for slices in range(12, 17):
        small_study(tmp_path / "archive" / str(slices), slices=slices)
        pick()
    names = {tuple(path.name.split("_")[:2]) for path in tmp_path.glob("picked/*.xml")}
    assert (len({patient for patient, _ in names}), len(names)) == (1, 5)


def test_a_damaged_study_is_reported_and_passed(dnpy, studies, tmp_path):
    for path in studies[0].folder.iterdir():
        path.write_bytes(path.read_bytes()[:5000])
    folders = studies[0].folder.parent, "-o", tmp_path / "picked"
    result = dnpy("pick", *MODEL, *folders, "--require=cyst", "--json", status=1)
    sound, damaged = json.loads(result.stdout)["series"]
    assert sound["picked"]
    assert (damaged["source"], len(damaged["faults"])) == (str(studies[0].folder), 12)
    assert "1 of 2 series" in result.stderr


def test_an_unknown_class(pick, studies):
    assert "the model has no class 'liver'" in pick(require="liver", status=1)
