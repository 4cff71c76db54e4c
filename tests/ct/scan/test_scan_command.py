import csv
import json
import shutil

import numpy as np
import pytest

from converters.phantom import write_study
from darknet_py.ct.scan import findings
from tests.ct.scan.phantoms import (
    FOLDER,
    MODEL,
    SHAPES,
    assert_matches,
    edit_headers,
    scanned,
    small_study,
)

REUSED = "from an earlier run"


@pytest.mark.parametrize(("seed", "shape"), list(enumerate(SHAPES.values(), 9001)), ids=SHAPES)
def test_the_trained_model_finds_each_lesion_once_in_its_place(dnpy, tmp_path, seed, shape):
    study = write_study(tmp_path / "study", seed, labels=False, **shape)
    dnpy("scan", *MODEL, study.folder, "-o", tmp_path / "out")
    (series,) = scanned(tmp_path / "out")
    assert series["status"] == "found"
    assert_matches(study, [(x["class"], x["center_mm"], x["size_mm"]) for x in series["lesions"]])


def test_nothing_found_differs_from_not_read(dnpy, tmp_path):
    archive, out = tmp_path / "archive", tmp_path / "out"
    small_study(archive / "healthy", 9011, lesions=0)
    small_study(archive / "ill", 9012)
    small_study(archive / "one bad file", 9013, lesions=0)
    small_study(archive / "one empty file", 9014, lesions=0)
    small_study(archive / "one lost file", 9015, lesions=0)
    small_study(archive / "wrecked", 9016)
    for path in (archive / "one bad file" / "0012.dcm", *(archive / "wrecked").iterdir()):
        path.write_bytes(path.read_bytes()[:5000])
    (archive / "one empty file" / "0001.dcm").write_bytes(b"")
    (archive / "one lost file" / "0005.dcm").unlink()
    (tmp_path / "empty").mkdir()

    result = dnpy("scan", *MODEL, archive, tmp_path / "empty", "-o", out, "--json", status=1)
    series = json.loads(result.stdout)["series"]
    assert {entry["source"]: entry["status"] for entry in series} == {
        str(archive / "healthy"): "nothing-found",
        str(archive / "ill"): "found",
        str(archive / "one bad file"): "incomplete",
        str(archive / "one empty file"): "incomplete",
        str(archive / "one lost file"): "incomplete",
        str(archive / "wrecked"): "unreadable",
        str(tmp_path / "empty"): "unreadable",
    }
    assert "0012.dcm: is cut short" in result.stderr
    with open(out / "lesions.csv") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == sum(len(entry["lesions"]) or 1 for entry in series)
    assert (out / "report.html").read_text().count('href="series/') == 5

    again = dnpy("scan", *MODEL, archive, "-o", out, status=1)
    assert again.stdout.count(REUSED) == 5
    assert "0012.dcm: is cut short" in again.stderr
    dnpy("scan", *MODEL, archive / "one bad file", "-o", out)
    dnpy("scan", *MODEL, archive / "one bad file", "-o", out, "--strict", status=1)
    dnpy("scan", *MODEL, archive / "wrecked", "-o", out, status=1)
    assert [entry["status"] for entry in scanned(out)] == ["unreadable"]
    assert "Could not be read" in (out / "report.html").read_text()


def test_no_name_or_path_gets_into_the_folder(dnpy, tmp_path):
    study, out = small_study(tmp_path / "Zebedee Quux").folder, tmp_path / "out"
    edit_headers(study, PatientName="Quux^Zebedee", PatientID="Quux-0042")
    (study / "Quux 1.dcm").write_bytes((study / "0001.dcm").read_bytes()[:3000])
    dnpy("scan", *MODEL, study, "-o", out)
    for path in filter(lambda path: path.is_file(), out.rglob("*")):
        text = path.name + path.read_text()
        assert not any(word in text for word in ("Zebedee", "Quux-", "Quux ", str(tmp_path)))
    key = json.loads((tmp_path / "out.key.json").read_text())
    assert key["sources"] == {scanned(out)[0]["series"]: list(map(str, sorted(study.glob("0*"))))}


def test_two_reconstructions_are_shown_apart(dnpy, tmp_path):
    for gap in (5, 4):
        small_study(tmp_path / "study" / str(gap), gap=gap, slices=60 // gap)
    dnpy("scan", *MODEL, tmp_path / "study", "-o", tmp_path / "out")
    first, second = scanned(tmp_path / "out")
    assert first["patient"] == second["patient"]
    assert first["report"] != second["report"]


def test_goes_on_after_an_interruption(dnpy, tmp_path, monkeypatch):
    for seed in (9020, 9021, 9022):
        small_study(tmp_path / "archive" / str(seed), seed)
    command = "scan", *MODEL, tmp_path / "archive", "-o"
    dnpy(*command, tmp_path / "whole")
    link, calls = findings.link, []

    def interrupted(*arguments):
        calls.append(1)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return link(*arguments)

    monkeypatch.setattr(findings, "link", interrupted)
    dnpy(*command, tmp_path / "out", status=1)
    assert dnpy(*command, tmp_path / "out").stdout.count(REUSED) == 2
    assert len(calls) == 4
    assert scanned(tmp_path / "out") == scanned(tmp_path / "whole")


@pytest.mark.parametrize(
    "change", ["--thresh=0.3", "--window=-150:250", "--nms=soft-linear", "--classes=cyst"]
)
def test_results_of_other_settings_are_not_reused(dnpy, tmp_path, change):
    command = "scan", *MODEL, small_study(tmp_path / "study").folder, "-o", tmp_path / "out"
    dnpy(*command)
    assert REUSED not in dnpy(*command, change).stdout
    assert REUSED in dnpy(*command, change).stdout


def test_results_of_other_weights_or_files_are_not_reused(dnpy, tmp_path):
    model, out = shutil.copytree(FOLDER, tmp_path / "model"), tmp_path / "out"
    study, weights = small_study(tmp_path / "study").folder, model / "phantom.weights"
    command = "scan", model / "phantom.cfg", "-w", weights, *MODEL[3:], study, "-o", out
    dnpy(*command)
    for change in (
        lambda: weights.write_bytes(weights.read_bytes()[:-4] + np.float32(0.01).tobytes()),
        lambda: edit_headers(study, RescaleIntercept=-1020),
        lambda: next(out.glob("series/*.html")).unlink(),
        lambda: next(out.glob(".done/*.json")).write_text("[]"),
    ):
        assert REUSED in dnpy(*command).stdout
        change()
        assert REUSED not in dnpy(*command).stdout


def test_classes_and_rules_decide_what_is_a_lesion(dnpy, tmp_path):
    study, out = small_study(tmp_path / "study").folder, tmp_path / "out"
    rules = tmp_path / "no-cysts.toml"
    rules.write_text('version = 1\n[[rule]]\nclasses = ["cyst"]\nfactor = 0\n')
    for option, expected in (
        ((), {"cyst", "stone"}),
        (("--classes", "cyst"), {"cyst"}),
        (("--rules", rules), {"stone"}),
    ):
        dnpy("scan", *MODEL, study, "-o", out, *option)
        assert {lesion["class"] for lesion in scanned(out)[0]["lesions"]} == expected


def test_says_what_was_not_searched_or_kept(dnpy, tmp_path):
    study, out = small_study(tmp_path / "study", slices=2).folder, tmp_path / "out"
    recipe = tmp_path / "middle.toml"
    steps = 'op = "crop"\nsize = 100', 'op = "window"\nhu = [-160, 240]'
    recipe.write_text("\n[[steps]]\n".join(["version = 1", *steps]))
    result = dnpy("scan", *MODEL, study, "-o", out, "--recipe", recipe, "--thresh", 0)
    assert "trained with another recipe" in result.stderr
    (series,) = scanned(out)
    assert ["crops" in series["notes"][0], "best 100 boxes" in series["notes"][1]] == [True] * 2
    edges = [box["xyxy"] for lesion in series["lesions"] for box in lesion["boxes"]]
    assert len(edges) == 200
    assert 30 <= np.min(edges) <= np.max(edges) <= 130


def test_refusals(dnpy, tmp_path):
    study, out = small_study(tmp_path / "study", slices=1).folder, tmp_path / "out"
    bare = [shutil.copy(path, tmp_path) for path in (MODEL[0], MODEL[2])]
    (tmp_path / "index.html").write_text("mine")
    for arguments, cause in (
        ((bare[0], "-w", bare[1], study, "-o", out), "needs a recipe"),
        ((*MODEL, study, "-o", out, "--classes", "stones"), "did you mean 'stone'"),
        ((*MODEL, tmp_path / "absent", "-o", out), "no such file"),
        ((*MODEL, study, "-o", tmp_path), "index.html: is not from dnpy"),
        ((*MODEL, study, "-o", bare[0]), "not a folder"),
    ):
        assert cause in dnpy("scan", *arguments, status=1).stderr
    assert not out.exists()


@pytest.mark.parametrize("name", ["IM0003", "00000003", "CT.1.2.840.3", "3.IMA"])
def test_a_wiped_slice_is_damage_under_any_usual_name(dnpy, tmp_path, name):
    archive = tmp_path / "archive"
    small_study(archive / "part", slices=2, lesions=0)
    (archive / "whole").mkdir()
    for folder in ("part", "whole"):
        (archive / folder / name).write_bytes(bytes(3000))
    result = dnpy("scan", *MODEL, archive, "-o", tmp_path / "out", status=1)
    assert [entry["status"] for entry in scanned(tmp_path / "out")] == ["incomplete", "unreadable"]
    assert "Left out" not in result.stderr


def test_stray_files_are_counted_but_labels_are_not(dnpy, tmp_path):
    study = small_study(tmp_path / "study", labels=True).folder
    command = "scan", *MODEL, study, "-o", tmp_path / "out", "--strict"
    assert "Left out" not in dnpy(*command).stderr
    for name in ("VERSION", "._0001.dcm", "0001.png", "more.zip"):
        (study / name).write_text("stray")
    assert "Left out 4 files, each of which is not DICOM." in dnpy(*command).stderr


@pytest.mark.parametrize(
    ("command", "name"),
    [
        (["scan"], "lesions.csv"),
        (["scan"], "lesions.json"),
        (["pick", "--require=cyst"], "predefined_classes.txt"),
        (["pick", "--require=cyst"], "pick.json"),
    ],
)
def test_the_users_own_files_are_not_replaced(dnpy, tmp_path, command, name):
    study, mine = small_study(tmp_path / "study", slices=1).folder, '{"settings": {}}'
    (tmp_path / name).write_text(mine)
    assert "would be lost" in dnpy(*command, *MODEL, study, "-o", tmp_path, status=1).stderr
    assert (tmp_path / name).read_text() == mine


def test_pick_tells_an_unreadable_study_from_one_with_nothing_to_pick(dnpy, tmp_path):
    small_study(tmp_path / "archive", slices=1)
    (tmp_path / "empty").mkdir()
    folders = tmp_path / "archive", tmp_path / "empty"
    result = dnpy("pick", *MODEL, *folders, "--require=cyst", "-o", tmp_path / "out", status=1)
    assert "unreadable-1: Could not be read" in result.stdout


def test_real_files_of_every_kind(dnpy, shared, tmp_path):
    folders = [shared / "data/dicom" / name for name in ("enhanced", "no-uids")]
    dnpy("scan", *MODEL, *folders, "-o", tmp_path / "out")
    assert sorted(entry["slices"] for entry in scanned(tmp_path / "out")) == [1, 2, 20]
