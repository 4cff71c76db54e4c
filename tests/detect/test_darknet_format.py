import json

import pytest

from darknet_py.dataset import read_names
from darknet_py.detect.darknet_format import json_chunks, read_json, text_lines
from darknet_py.detect.detections import Detections
from darknet_py.errors import DnpyError

NAMES = ['<b>&"x', "结石", "dont_show_me"]
FOUND = Detections(
    [[50, 10, 90, 30], [-2.5, 0, 20, 40], [50, 10, 90, 30], [0, 0, 1, 1]],
    [0.3, 0.984, 0.6, 0.9],
    [0, 1, 1, 2],
    (100, 50),
)


def saved(tmp_path, text):
    (tmp_path / "found.json").write_text(text)
    return tmp_path / "found.json"


def test_text_runs_from_left_to_right_with_the_best_class_first():
    assert text_lines(FOUND, NAMES, boxes=False) == ["结石: 98%", "结石: 60%", '<b>&"x: 30%']
    assert text_lines(FOUND, NAMES)[0] == (
        "结石: 98%\t(left_x:   -3   top_y:    0   width:   23   height:   40)"
    )


def test_darknets_own_file_is_written_back_the_same(shared):
    path = shared / "reference/detections/yolo-fastest-1.1.json"
    names = read_names(shared / "data/models/yolo-fastest-1.1/coco.names")
    written = "".join(json_chunks(read_json(path, names), names))
    assert json.loads(written) == json.loads(path.read_text())


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_darknets_unescaped_strings_are_read(shared, tmp_path, line_end):
    text = (shared / "reference/detections/yolo-fastest-1.1.json").read_text()
    text = text.replace("photos/dog", r"data\test\dog").replace('"dog"', '"a "dog""')
    path = tmp_path / "windows.json"
    path.write_text(text, newline=line_end)
    name, found = read_json(path, [str(number) for number in range(80)])[0]
    assert (name, found.class_id[0]) == (r"data\test\dog.png", 16)


def test_users_text_stays_text(tmp_path):
    text = "".join(json_chunks([('C:\\a "b".png', FOUND), ("empty", Detections())], NAMES))
    (name, found), (_, nothing) = read_json(saved(tmp_path, text), NAMES)
    assert (name, len(nothing)) == ('C:\\a "b".png', 0)
    assert found.centred() == pytest.approx(FOUND.centred()[:3], abs=1e-6)
    assert json.loads("".join(json_chunks([], NAMES))) == []


def test_a_rule_and_the_raw_score_are_kept(tmp_path):
    ruled = Detections([[0, 0, 1, 1]], [0.198], [1], raw_score=[0.33], rule=["liver only"])
    text = "".join(json_chunks([("a.png", ruled)], NAMES))
    assert json.loads(text)[0]["objects"][0]["rule"] == "liver only"
    [(_, read)] = read_json(saved(tmp_path, text), NAMES)
    assert (read.raw_score[0], read.rule[0]) == (pytest.approx(0.33), "liver only")
    assert text_lines(ruled, NAMES, boxes=False) == ["结石: 20%\t(raw: 33%   rule: liver only)"]


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("a.png", "C:\\images\\a.png", "found.json:4: is not valid JSON"),
        ('"class_id":1', '"class_id":7', "class_id 7 is not one of the 3"),
        ('"class_id":1', '"class_id":0', "class 0 is named '结石'"),
        ('"confidence":0.300000', '"confidence":NaN', "not finite"),
        ('"confidence":0.300000', '"confidence":null', "missing"),
        ('"confidence":0.300000', '"confidence":30', "from 0 to 1"),
        ('"confidence"', '"score"', "every object needs"),
        ('"filename"', '"file"', "frame 1 lacks 'filename'"),
        ("[\n{", "[1, {", "frame 1 lacks 'filename'"),
        ('"objects": [', '"objects": {}, "others": [', "frame 1 lacks 'objects'"),
    ],
)
def test_bad_files(tmp_path, old, new, said):
    text = "".join(json_chunks([("a.png", FOUND)], NAMES)).replace(old, new)
    with pytest.raises(DnpyError, match=said):
        read_json(saved(tmp_path, text), NAMES)
