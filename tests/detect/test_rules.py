import pytest

from darknet_py import shipped
from darknet_py.detect.detections import Detections
from darknet_py.detect.postprocess import Postprocess
from darknet_py.detect.rules import Rules
from darknet_py.errors import DnpyError

NAMES = ["spine", "liver", "gall", "granular stone", "muddy stone"]
FILE = shipped.find("gallstones", ".rules.toml")
GALLSTONES = Rules.read(FILE, NAMES)

LIVER, GALL = ([0, 0, 90, 90], 0.9, 1), ([40, 40, 60, 60], 0.8, 2)
SPINE = ([0, 0, 9, 9], 0.7, 0)
INSIDE, OUTSIDE = [55, 55, 64, 64], [56, 56, 65, 65]


def slice_with(*rows):
    return Detections(*zip(*rows, strict=True))


@pytest.mark.parametrize("stone", [3, 4])
@pytest.mark.parametrize(
    ("context", "box", "raw", "score", "rule"),
    [
        ([LIVER, GALL], INSIDE, 0.4, 0.5, "inside gall"),
        ([LIVER, GALL], INSIDE, 0.9, 1, "inside gall"),
        ([LIVER, GALL], OUTSIDE, 0.4, 0.4, ""),
        ([GALL], INSIDE, 0.4, 0.4, ""),
        ([LIVER], INSIDE, 0.33, 0.198, "liver only"),
        ([SPINE], INSIDE, 0.9, 0, "no liver or gall"),
        ([LIVER, (GALL[0], 0.25, 2)], INSIDE, 0.5, 0.3, "liver only"),
    ],
)
def test_the_papers_table(stone, context, box, raw, score, rule):
    before = slice_with(*context, (box, raw, stone))
    after = GALLSTONES(before)
    assert after.score == pytest.approx([*before.score[:-1], score])
    assert after.raw_score.tolist() == before.score.tolist()
    assert after.rule.tolist() == [""] * len(context) + [rule]


def test_rules_come_before_the_threshold():
    post = Postprocess(0.25, rules=GALLSTONES)
    assert post.floor == 0.2
    assert post(slice_with(LIVER, (INSIDE, 0.33, 3))).class_id.tolist() == [1]
    assert post(slice_with(LIVER, GALL, (INSIDE, 0.21, 3))).class_id.tolist() == [1, 2, 3]
    assert len(post(Detections())) == 0


@pytest.mark.parametrize(("threshold", "liver", "stone"), [(0.5, 0.3, [0.54]), (0.005, 0.2, [])])
def test_presence_does_not_depend_on_the_threshold(threshold, liver, stone):
    found = Postprocess(threshold, rules=GALLSTONES)(
        slice_with((LIVER[0], liver, 1), (INSIDE, 0.9, 3))
    )
    assert found[found.class_id == 3].score == pytest.approx(stone)


def test_a_box_is_not_inside_itself(tmp_path):
    path = tmp_path / "nested.toml"
    path.write_text('version = 1\n[[rule]]\nclasses = "gall"\ninside = "gall"\nfactor = 0.5')
    found = Rules.read(path, NAMES)(slice_with(GALL, (INSIDE, 0.6, 2)))
    assert found.score == pytest.approx([0.8, 0.3])


def test_a_file_saved_on_windows(tmp_path):
    path = tmp_path / "rules.toml"
    path.write_text(FILE.read_text(), "utf-8-sig", newline="\r\n")
    assert Rules.read(path, NAMES) == GALLSTONES


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ('missing = ["gall"]', 'missing = ["gal"]', "no class 'gal'.*\n.*did you mean 'gall'"),
        ("factor = 0.6", "facter = 0.6", "unknown key 'facter'.*\n.*did you mean 'factor'"),
        ("factor = 0.6", 'factor = "0.6"', "without quotes"),
        ("factor = 0.6", "factor = -1", "factor is -1"),
        ("factor = 0.6", "factor = nan", "factor is nan"),
        ("factor = 0.6", "factor = 0,6", "not valid TOML"),
        ('missing = ["gall"]', 'missing = ["liver"]', "both found and missing"),
        ("presence = 0.25", "presence = 25", "from 0 to 1"),
        ("version = 1", "version = 2", "has the version 2"),
    ],
)
def test_faults_name_their_line(tmp_path, old, new, said):
    path, text = tmp_path / "rules.toml", FILE.read_text()
    path.write_text(text.replace(old, new))
    with pytest.raises(DnpyError, match=said) as caught:
        Rules.read(path, NAMES)
    assert caught.value.line == text.splitlines().index(old) + 1


def test_inside_is_the_same_however_many_boxes_are_taken_at_once(monkeypatch):
    monkeypatch.setattr("darknet_py.detect.rules.PAIRS_AT_ONCE", 1)
    far = [200, 200, 210, 210]
    stones = [(box, 0.4, 3) for box in (INSIDE, OUTSIDE, far)]
    found = GALLSTONES(slice_with(LIVER, GALL, (far, 0.8, 2), *stones))
    assert found.score[3:] == pytest.approx([0.5, 0.4, 0.5])


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("[[rules]]\nclasses = 'gall'", "my.toml:2: unknown key 'rules'"),
        ("[rule]\nclasses = 'gall'", "my.toml:2: has no rules"),
        (
            "[[rule]]\nclasses = 'gall'\ninside = 'liver'\nmissing = 'liver'\nfactor = 0",
            "my.toml:5: no box can be inside 'liver'",
        ),
    ],
)
def test_a_wrong_header_and_a_rule_that_cannot_match(tmp_path, text, said):
    (tmp_path / "my.toml").write_text(f"version = 1\n{text}")
    with pytest.raises(DnpyError, match=said):
        Rules.read(tmp_path / "my.toml", NAMES)
