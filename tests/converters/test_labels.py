"""LabelImg XML as it is really saved."""

import struct

import cv2
import numpy as np
import pytest

from converters.voc import Annotation, Box, read_annotation, write_annotation
from darknet_py.detect.images import read_image, write_image
from darknet_py.errors import DnpyError
from tests.ct.samples import write_slice, write_xml

BOX = ("cyst", 10, 20, 16, 26)
WINDOW = "--window=0:255"


def picture(path, *boxes, seed=0, **options):
    write_image(path, np.random.default_rng(seed).integers(0, 255, (48, 64), np.uint8))
    write_xml(path.with_suffix(".xml"), *boxes, **options)


def test_coordinates_are_pixel_edges_unless_asked(src, convert):
    picture(src / "a.png", BOX)
    assert convert().boxes() == {"a.png": [BOX]}
    assert convert("--one-based", out="voc").boxes() == {"a.png": [("cyst", 9, 19, 16, 26)]}


@pytest.mark.parametrize("size", [None, (0, 0), ("", ""), (64.0, 48.0)])
def test_a_missing_size_is_the_images(src, convert, size):
    picture(src / "a.png", BOX, size=size)
    assert convert().boxes() == {"a.png": [BOX]}


def test_another_size_is_scaled_only_if_the_shape_agrees(src, convert):
    picture(src / "a.png", ("cyst", 20, 40, 32, 52), size=(128, 96))
    picture(src / "b.png", BOX, size=(64, 64))
    result = convert()
    assert result.boxes() == {"a.png": [BOX]}
    assert "resized copy" in result.reasons("boxes_changed")["a.xml:2"]
    assert "another shape" in result.reasons()["b.xml"]


@pytest.mark.parametrize(
    ("size", "box"),
    [((48, 64), (32, 8, 48, 24)), ((64, 48), (8, 0, 24, 16)), (None, (32, 8, 48, 24))],
)
def test_the_exif_rotation_that_fits_is_followed(src, convert, size, box):
    image = np.zeros((48, 64), np.uint8)
    image[:16, 8:24] = 255
    data = cv2.imencode(".jpg", image)[1].tobytes()
    exif = b"Exif\0\0II*\0" + struct.pack("<IHHHIII", 8, 1, 0x112, 3, 1, 6, 0) + b"Jane Doe"
    (src / "a.JPG").write_bytes(
        data[:2] + b"\xff\xe1" + (len(exif) + 2).to_bytes(2) + exif + data[2:]
    )
    write_xml(src / "a.xml", ("cyst", *box), size=size)
    result = convert()
    (sample,) = result.samples()
    assert result.boxes() == {"a.JPG": [("cyst", *box)]}
    assert b"Jane" not in sample.image.read_bytes()
    for upright in (True, False):
        assert read_image(sample.image, upright)[box[1] : box[3], box[0] : box[2]].min() > 240


def test_untidy_xml_gives_the_same_result(src, convert):
    picture(src / "a.png")
    text = """
        <?xml version="1.0"?><Annotation verified="yes"><!-- by hand -->
        <Object><part><name>wall</name><bndbox><xmin>1</xmin><ymin>1</ymin><xmax>2</xmax>
        <ymax>2</ymax></bndbox></part><BndBox><YMAX> 26.0 </YMAX><xmax>16.25</xmax><ymin>2e1</ymin>
        <Xmin>10</Xmin></BndBox><Name> renal\u00a0 cyst
        </Name></Object></Annotation>"""
    (src / "a.xml").unlink()
    (src / "A.XML").write_text(text, encoding="utf-8", newline="\r\n")
    assert convert().boxes() == {"a.png": [("renal cyst", 10, 20, 16.25, 26)]}


@pytest.mark.parametrize("encoding", ["GBK", "GB2312", "Shift_JIS", "UTF-16", "utf-8-sig"])
def test_declared_encodings(src, convert, encoding):
    picture(src / "a.png", ("胆石 1", *BOX[1:]))
    declaration = f'<?xml version="1.0" encoding="{encoding.removesuffix("-sig")}"?>'
    (src / "a.xml").write_bytes((declaration + (src / "a.xml").read_text("utf-8")).encode(encoding))
    assert convert().dataset.names == ["胆石 1"]


def test_small_faults_are_mended_and_reported(src, convert):
    empty = ("cyst", 5, 5, 5, 9)
    picture(src / "a.png", ("cyst", -1, 40, 9, 49), empty, BOX, BOX)
    picture(src / "b.png", empty)
    result = convert("--negatives")
    assert result.boxes() == {"a.png": [("cyst", 0, 40, 9, 48), BOX]}
    assert result.reasons("boxes_changed") == {"a.xml:2": "is clipped to the image"}
    assert result.reasons("boxes_left_out") == {
        "a.xml:3": "has no area",
        "a.xml:5": "repeats another box",
        "b.xml:2": "has no area",
    }
    assert result.reasons()["b.xml"] == "has lost all its boxes"


@pytest.mark.parametrize(
    ("box", "reason"),
    [
        (("cyst", 50, 10, 90, 20), "far outside"),
        (("cyst", 30, 30, 6, 6), "far edge lies before"),
        (("cyst", 0.1, 0.2, 0.5, 0.6), "fractions"),
        (("cyst", "1,5", 2, 8, 9), "no number for <xmin>"),
        (("cyst", "nan", 2, 8, 9), "no number for <xmin>"),
        (("", 1, 2, 8, 9), "no <name>"),
        (("a & b", 1, 2, 8, 9), "not well-formed"),
    ],
)
def test_an_image_is_never_kept_with_a_lesion_missing(src, convert, box, reason):
    picture(src / "good.png", BOX)
    picture(src / "bad.png", BOX, box)
    result = convert("--negatives")
    assert list(result.boxes()) == ["good.png"]
    assert reason in result.reasons()["bad.xml:3"]


def test_empty_xml_is_a_negative_and_no_xml_is_unlabelled(src, convert):
    for number in (1, 2, 3):
        write_slice(src / f"{number}.dcm", number=number)
    write_xml(src / "1.xml", BOX)
    write_xml(src / "2.xml")
    result = convert(WINDOW)
    assert result.boxes() == {"1.dcm": [BOX], "2.dcm": []}
    assert result.reasons() == {"3.dcm": "has no XML"}
    assert [info.complete for info in result.dataset.manifest.series.values()] == [False]
    result = convert(WINDOW, "--negatives", out="all")
    assert result.boxes()["3.dcm"] == []
    assert [info.complete for info in result.dataset.manifest.series.values()] == [True]


def test_difficult_boxes_are_kept_and_marked(src, convert):
    picture(src / "a.png", BOX, extra="<Difficult>1</Difficult>")
    samples = convert("--augment").samples()
    assert [sample.difficult.tolist() for sample in samples] == [[True]] * 6


def test_class_numbers_do_not_depend_on_files_and_case_is_reported(src, convert):
    for stem, name in zip("abcd", ["stone", "Cyst", "cyst", "cyst"], strict=True):
        picture(src / f"{stem}.png", (name, *BOX[1:]))
    result = convert()
    assert result.dataset.names == ["cyst", "stone"]
    assert result.boxes()["b.png"] == [BOX]
    assert "1 box of class 'Cyst' is taken as 'cyst'" in result.summary["warnings"][0]
    apart = convert("--classes", "stone, cyst,Cyst", out="apart")
    assert [apart.by_source()[f"{stem}.png"].classes[0] for stem in "abc"] == [0, 2, 1]


def test_classes_that_are_not_listed_are_reported(src, convert):
    picture(src / "a.png", BOX, ("stone", 1, 1, 9, 9))
    picture(src / "b.png", ("cysts", 1, 1, 9, 9))
    result = convert("--classes", "cyst")
    assert result.boxes() == {"a.png": [BOX]}
    assert "is it 'cyst', misspelt?" in result.summary["warnings"][0]


def test_sixteen_bit_images_need_a_window(src, convert):
    cv2.imwrite(str(src / "a.png"), np.full((48, 64), 1100, np.uint16))
    write_xml(src / "a.xml", BOX)
    assert "16-bit" in convert(status=1).reasons()["a.png"]
    result = convert("--window", "1000:1255")
    assert read_image(result.samples()[0].image).max() == 100
    assert result.dataset.recipe is None


def test_entities_are_never_expanded(tmp_path):
    (tmp_path / "other.txt").write_text("private")
    laughs = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
    outside = f'<!ENTITY e9 SYSTEM "{(tmp_path / "other.txt").as_uri()}">'
    for entities in ('<!ENTITY e9 "cyst">', f'<!ENTITY e0 "ha">{laughs}', outside):
        path = tmp_path / "a.xml"
        write_xml(path, ("x&e9;", *BOX[1:]))
        path.write_text(f"<!DOCTYPE annotation [{entities}]>{path.read_text()}")
        with pytest.raises(DnpyError, match="entit"):
            read_annotation(path)


def test_written_xml_reads_back(tmp_path):
    written = Annotation("a.png", (64, 48), (Box("<a> & 胆", 1.25, 2, 30, 40, True),), True)
    write_annotation(tmp_path / "a.xml", written)
    read = read_annotation(tmp_path / "a.xml")
    assert read._replace(boxes=(read.boxes[0]._replace(line=None),)) == written
