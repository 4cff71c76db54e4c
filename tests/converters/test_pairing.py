import shutil

import numpy as np
import pytest

from converters.pairing import pair_by_stem
from darknet_py.detect.images import read_image, write_image
from tests.ct.samples import tissue, write_slice, write_xml

BOX = ("cyst", 10, 20, 16, 26)
WINDOW = "--window=0:255"


def pairs(xmls, images, numbered=True):
    found = pair_by_stem(xmls.split(), ((path, path) for path in images.split()), numbered)
    return [" ".join(sorted(path or "?" for path in paths)) for _, paths in found]


@pytest.mark.parametrize(
    ("xmls", "images", "expected"),
    [
        ("a/1.xml b/1.xml", "a/1.dcm b/1.dcm", ["a/1.dcm", "b/1.dcm"]),
        ("a/xml/1.xml", "a/ct/1.dcm b/ct/1.dcm", ["a/ct/1.dcm"]),
        ("xml/A/1.xml", "ct/a/s2/1.dcm ct/b/s2/1.dcm", ["ct/a/s2/1.dcm"]),
        ("xml/1.xml", "ct/a/1.dcm ct/b/1.dcm", ["ct/a/1.dcm ct/b/1.dcm"]),
        ("x/1.2.3.xml x/IM4.dcm.xml", "ct/1.2.3 ct/1.2 ct/im4.DCM", ["ct/1.2.3", "ct/im4.DCM"]),
        # An XML whose image is missing takes no other patient's.
        ("a/1.xml a/2.xml", "a/1.dcm b/2.dcm", ["a/1.dcm", ""]),
        ("a/1.xml b/2.xml", "b/1.dcm b/2.dcm", ["", "b/2.dcm"]),
        ("a/1.xml a/old/1.xml", "a/1.dcm", ["a/1.dcm", ""]),
        ("a/1.xml", "a/IM1 b/1.dcm", ["? b/1.dcm"]),
        ("xml/a/1.xml", "ct/a/2.dcm ct/b/1.dcm", ["? ct/b/1.dcm"]),
        ("xml/a/1.xml xml/c/1.xml", "ct/b/1.dcm ct/c/1.dcm", ["? ct/b/1.dcm", "ct/c/1.dcm"]),
        ("a/1.xml", "a/other.dcm a/ct/1.dcm", ["a/ct/1.dcm"]),
    ],
)
def test_stems_pair_within_the_nearest_folder(xmls, images, expected):
    assert pairs(xmls, images) == expected


def test_photos_with_names_of_their_own_pair_anywhere():
    assert pairs("p/a.xml x/b.xml", "p/a.jpg p/b.jpg", numbered=False) == ["p/a.jpg", "p/b.jpg"]


def test_a_uid_pairs_across_folders_and_copies_count_once(src, convert):
    uid = write_slice(src / "a/1.dcm").SOPInstanceUID
    write_xml(src / f"labels/{uid}.xml", BOX)
    write_slice(src / "a/2.dcm", number=2)
    write_slice(src / "b/copy.dcm", number=2)
    write_xml(src / "b/copy.xml", BOX)
    result = convert(WINDOW)
    assert result.boxes() == {"a/1.dcm": [BOX], "a/2.dcm": [BOX]}
    assert result.reasons() == {"b/copy.dcm": "is a copy of another slice"}


def test_doubtful_slices_never_become_negatives(src, convert):
    for patient in "ab":
        for number in (1, 2, 3):
            write_slice(src / f"ct/{patient}/{number}.dcm", number=number, patient=patient)
    write_xml(src / "xml/1.xml", BOX)
    write_xml(src / "xml/9.xml", BOX)
    result = convert(WINDOW, "--negatives", "--classes=cyst")
    assert sorted(result.boxes()) == ["ct/a/2.dcm", "ct/a/3.dcm", "ct/b/2.dcm", "ct/b/3.dcm"]
    assert result.reasons()["xml/1.xml"] == "matches several images"
    assert result.reasons()["xml/9.xml"] == "matches no image"
    assert "1 XML file with boxes matches no image" in result.summary["warnings"][0]


def test_two_xml_files_for_one_slice_must_agree(src, convert):
    for number, second in ((1, BOX), (2, ("cyst", 1, 1, 9, 9))):
        write_slice(src / f"ct/{number}.dcm", number=number)
        write_xml(src / f"first/{number}.xml", BOX)
        write_xml(src / f"second/{number}.xml", second)
    result = convert(WINDOW)
    assert result.boxes() == {"ct/1.dcm": [BOX]}
    assert result.reasons()["second/2.xml"] == "contradicts another XML"


def test_xml_of_a_damaged_slice_stays_with_it(src, convert):
    for patient in "ab":
        write_slice(src / f"{patient}/1.dcm", patient=patient)
    write_slice(src / "b/2.dcm", number=2, patient="b")
    (src / "a/1.dcm").write_bytes(b"")
    write_xml(src / "a/1.xml", BOX)
    write_xml(src / "b/2.xml", BOX)
    assert list(convert(WINDOW).boxes()) == ["b/2.dcm"]


def test_xml_drawn_on_an_exported_png_labels_the_dicom(src, convert):
    write_slice(src / "ct/1.dcm", tissue())
    write_image(src / "png/1.png", np.zeros((96, 128), np.uint8))
    write_xml(src / "png/1.xml", ("cyst", 20, 40, 32, 52), size=(128, 96))
    result = convert(WINDOW)
    assert result.boxes() == {"ct/1.dcm": [BOX]}
    np.testing.assert_array_equal(read_image(result.samples()[0].image), tissue())


def test_xml_drawn_on_the_output_of_all_finds_its_slice(src, convert, tmp_path):
    for patient in "ab":
        for number in (1, 2):
            hu = tissue(seed=number)
            hu[20:26, 10:16] = 2000 * (patient == "b" and number == 2)
            write_slice(src / f"{patient}/{number}.dcm", hu, number, patient, spacing=(0.6, 0.6))
    first = convert("--recipe", "spine", "--all")
    assert not (first.out / "obj.data").exists()
    images = list(first.out.glob("unlabelled/*/*.png"))
    (bright,) = (path for path in images if read_image(path).max() > 200)
    assert (len(images), read_image(bright).shape) == (4, (48, 64))
    write_xml(bright.with_suffix(".xml"), BOX)

    # The archive changes, the key is lost and the recipe is another.
    (src / "b/1.dcm").unlink()
    (src / "b/2.dcm").rename(src / "renamed")
    labelled = shutil.copytree(first.out / "unlabelled", tmp_path / "labelled")
    second = convert(WINDOW, sources=[src, labelled], out="second")
    assert second.boxes() == {"renamed": [BOX]}

    alone = convert(sources=[labelled], out="alone")
    assert [sample.info.patient for sample in alone.samples()] == [bright.parent.name]

    unasked = convert(WINDOW, "--negatives", "--force")
    assert unasked.boxes() == {"renamed": [BOX], "a/1.dcm": [], "a/2.dcm": []}
    again = convert(WINDOW, "--force", sources=[src, first.out / "unlabelled"])
    assert again.boxes() == {"renamed": [BOX]}
    assert sorted(first.out.glob("unlabelled/*/*")) == [bright, bright.with_suffix(".xml")]


def test_frames_of_one_file_are_labelled_through_all(shared, src, convert):
    shutil.copy(shared / "data/dicom/enhanced/eCT_Supplemental.dcm", src / "ct.dcm")
    write_xml(src / "ct.xml", BOX, size=(512, 512))
    first = convert(WINDOW, "--all")
    assert first.reasons() == {"ct.xml": "matches several images"}
    _, last = sorted(first.out.glob("unlabelled/*/*.png"))
    write_xml(src / f"{last.stem}.xml", BOX, size=(512, 512))
    assert convert(WINDOW, out="second").boxes() == {"ct.dcm#1": [BOX]}


def test_xml_of_a_missing_patient_labels_nobody_else(src, convert):
    for patient in "bc":
        write_slice(src / f"ct/{patient}/1.dcm", patient=patient)
    for patient in "ac":
        write_xml(src / f"xml/{patient}/1.xml", BOX)
    result = convert(WINDOW, "--negatives")
    assert result.boxes() == {"ct/c/1.dcm": [BOX]}
    assert "missing" in result.reasons()["xml/a/1.xml"]


def test_thousands_of_parallel_folders_pair():
    images = [f"ct/p{patient}/series/1.dcm" for patient in range(3000)]
    xmls = " ".join(f"xml/p{patient}/series/1.xml" for patient in range(3000))
    assert pairs(xmls, " ".join(images)) == images
