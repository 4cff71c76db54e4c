import numpy as np
import pytest

from converters.splits import deal, quotas
from darknet_py.detect.images import write_image
from tests.ct.samples import write_slice, write_xml

BOX = ("cyst", 10, 20, 16, 26)
WINDOW = "--window=0:255"


def patients(src, count, **tags):
    for patient in range(count):
        for number in (1, 2):
            write_slice(src / f"p{patient}/{number}.dcm", None, number, f"p{patient}", **tags)
            write_xml(src / f"p{patient}/{number}.xml", BOX)


@pytest.mark.parametrize(
    ("count", "shares", "sizes"),
    [
        (10, (8, 1, 1), [8, 1, 1]),
        (100, (70, 10, 20), [70, 10, 20]),
        (3, (8, 1, 1), [1, 1, 1]),
        (2, (8, 1, 1), [1, 1, 0]),
        (5, (1, 0, 0), [5, 0, 0]),
        (7, (1, 1, 1), [3, 2, 2]),
    ],
)
def test_quotas(count, shares, sizes):
    assert quotas(count, shares) == sizes


@pytest.mark.parametrize("seed", range(5))
def test_classes_are_balanced_and_rare_ones_are_placed(seed):
    rng = np.random.default_rng(seed)
    counts = rng.integers(1, 20, (100, 5)).astype(float)
    counts[20:, 2] = counts[3:, 3] = counts[1:, 4] = 0
    parts = np.array(deal(counts, (8, 1, 1), seed))
    shares = np.array([counts[parts == part].sum(axis=0) for part in range(3)]) / counts.sum(axis=0)
    assert abs(shares[:, :3] - [[0.8], [0.1], [0.1]]).max() < 0.045
    assert shares[:, 3].all()
    assert shares[0, 4] == 1
    assert deal(counts, (8, 1, 1), seed) == parts.tolist() != deal(counts, (8, 1, 1), seed + 1)


def test_too_few_patients_leave_a_split_empty(src, convert):
    patients(src, 2)
    result = convert(WINDOW)
    assert [len(result.samples(split)) for split in ("train", "valid", "test")] == [2, 2, 0]
    assert "test is left empty" in result.summary["warnings"][0]
    assert (
        "too few patients for 5 folds"
        in convert(WINDOW, "--folds=5", out="f").summary["warnings"][0]
    )


def test_a_patient_in_two_folders_and_studies_is_one(src, convert):
    patients(src, 3, PatientID="same")
    result = convert(WINDOW, "--group-by=folder")
    assert len(result.samples("train")) == 6
    assert "regular expression" in result.summary["warnings"][0]
    assert len(convert(WINDOW, r"--group-by=/(p\d)/", out="apart").samples("train")) == 2


def test_anonymised_patients_are_told_apart_only_when_asked(src, convert):
    patients(src, 3, PatientID="Anonymous")
    result = convert(WINDOW)
    assert len(result.samples("train")) == 6
    assert "--group-by" in result.summary["warnings"][0]
    assert len(convert(WINDOW, "--group-by=folder", out="apart").samples("train")) == 2


def test_copies_are_only_ever_trained_on(src, convert):
    patients(src, 5)
    result = convert(WINDOW, "--augment", "--split=3:1:1", "--folds=2")
    test = {sample.info.patient for sample in result.samples("test")}
    for dataset in (result.dataset, result.dataset.fold(1), result.dataset.fold(2)):
        train, valid = dataset.samples("train"), dataset.samples("valid")
        trained, validated = ({sample.info.patient for sample in part} for part in (train, valid))
        assert len(trained | validated | test) == len(trained) + len(validated) + len(test) == 5
        assert (len(train), len(valid)) == (12 * len(trained), 2 * len(validated))


@pytest.mark.parametrize("rule", ["folder", "^(.+?)_", r"(Smith\d)/"])
def test_ordinary_images_are_grouped_and_their_patients_not_named(src, convert, rule):
    for index in range(12):
        path = src / f"Smith{index % 4}" / f"smith{index % 4}_{index}.png"
        write_image(path, np.full((48, 64), index, np.uint8))
        write_xml(path.with_suffix(".xml"), BOX)
    result = convert("--group-by", rule, "--split=2:1:1")
    for split, count in (("train", 2), ("valid", 1), ("test", 1)):
        samples = result.samples(split)
        assert (len(samples), len({sample.info.patient for sample in samples})) == (
            3 * count,
            count,
        )
    assert "smith" not in (result.out / "dataset.json").read_text().lower()


def test_identical_images_stay_together_and_names_never_clash(src, convert):
    for index, name in enumerate(["a/x.png", "b/X.png", "c/x.bmp", "strawberry.png", "胆.png"]):
        write_image(src / name, np.full((48, 64), min(index, 2), np.uint8))
        write_xml((src / name).with_suffix(".xml"), BOX)
    result = convert("--split=1:1:1", "--keep-names", "--group-by=file")
    assert sorted(len(result.samples(split)) for split in ("train", "valid", "test")) == [1, 1, 3]
    assert len({sample.image.stem.lower() for sample in result.samples()}) == 5


def top_folders(result):
    """For each split, the first folders of its images' sources."""
    sources = {sample.image: source for source, sample in result.by_source().items()}
    return [
        {sources[sample.image].split("/")[0] for sample in result.samples(split)}
        for split in ("train", "valid", "test")
    ]


@pytest.mark.parametrize(
    ("folders", "classes", "whole"),
    [("a b c", "xxx", True), ("a b c", "xyz", False), ("train val test", "xxx", False)],
)
def test_folders_of_images_are_patients_unless_classes_or_splits(
    src, convert, folders, classes, whole
):
    for index in range(18):
        path = src / folders.split()[index % 3] / f"series{index % 2}" / f"{index}.png"
        write_image(path, np.full((48, 64), index, np.uint8))
        write_xml(path.with_suffix(".xml"), (classes[index % 3], *BOX[1:]))
    assert (list(map(len, top_folders(convert()))) == [1, 1, 1]) == whole
    assert len(convert("--group-by=file", out="apart").samples("train")) == 14


@pytest.mark.parametrize(("options", "studies"), [([], 2), (["--group-by=folder"], 1)])
def test_nameless_patients_in_several_folders_stay_whole(src, convert, options, studies):
    for patient in range(3):
        for visit in range(2):
            path = src / f"p{patient}/{visit}/1.dcm"
            study = f"1.2.{patient}.{visit % studies}"
            tags = {"PatientID": "", "PatientName": "", "StudyInstanceUID": study}
            write_slice(path, None, visit, f"p{patient}", **tags)
            write_xml(path.with_suffix(".xml"), BOX)
    assert list(map(len, top_folders(convert(WINDOW, *options)))) == [1, 1, 1]
