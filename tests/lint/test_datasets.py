"""The faults of datasets and weights that can be seen in their files."""

import os
import shutil
import struct
import subprocess
from pathlib import Path

import cv2
import pytest

from darknet_py.dataset import ImageInfo, Manifest, write_dataset
from darknet_py.errors import DnpyError, DnpyWarning
from darknet_py.lint import check, lint
from tests.lint.project import CFG, noise


def places(found):
    return [(finding.file, finding.line, finding.code) for finding in found]


def test_real_datasets(shared):
    kidney, voc = shared / "data/ct-kidney/obj.data", shared / "data/voc-100/voc.data"
    assert [finding.code for finding in lint([kidney, voc], decode=False)] == ["backup-folder"]


def test_real_weights(shared):
    for weights in (shared / "data/models").glob("*/*.weights"):
        found = lint(weights.parent.glob("*.cfg"), weights)
        assert [f for f in found if f.severity == "error"] == []


def test_all_faults_come_in_one_run_with_file_and_line(project, findings):
    Path("train.txt").write_text("a.png\ngone.png\nb.png\nunlabelled.png\n16-bit.png\n")
    box = "0.5 0.5 0.2 0.2"
    Path("a.txt").write_text(f"2 {box}\n0 {box} 0.9\n\n0.0 {box}\n0 32 32 8 8\n0 {box}\n")
    found = findings("obj.data", "net.cfg", "-w", "diverged.weights")
    assert set(places(found)) == {
        ("train.txt", 2, "missing-image"),
        ("train.txt", 4, "missing-label"),
        ("train.txt", 5, "bad-image"),
        ("a.txt", 1, "label-class"),
        ("a.txt", 2, "label-columns"),
        ("a.txt", 4, "label-class-float"),
        ("a.txt", 5, "label-pixels"),
        ("diverged.weights", None, "weights-nan"),
    }


def test_an_unreadable_file_does_not_end_the_run(project, findings):
    for name in ("obj.names", "a.txt", "valid.txt"):
        Path(name).write_text(Path(name).read_text(), encoding="utf-16")
    Path("dataset.json").write_text("{\n]")
    Path("b.txt").write_text("1 2 3\n")
    assert {(f.file, f.code) for f in findings("obj.data") if f.severity == "error"} == {
        *((name, "unreadable") for name in ("obj.names", "dataset.json", "a.txt", "valid.txt")),
        ("b.txt", "label-columns"),
    }


def test_untidy_lists_are_fixed_for_a_fork(project, findings):
    Path("train.txt").write_bytes(b"\xef\xbb\xbfa.png  \r\n\r\n.\\b.png\r\n")
    assert {finding.severity for finding in findings("obj.data")} == {"warning"}
    assert findings("--fix", "--fork", "pjreddie", "obj.data") == []
    assert Path("train.txt").read_bytes().replace(b"\\", b"/") == b"a.png\n./b.png\n"


def test_fix_leaves_alone_a_file_that_is_no_list(project, findings):
    script = "if ready:\n\n    print('a\\n')\n"
    Path("valid.txt").write_text(script)
    assert "missing-image" in [finding.code for finding in findings("--fix", "obj.data")]
    assert Path("valid.txt").read_text() == script


def test_numpy_savetxt_labels_are_fixed(project, findings):
    Path("b.txt").write_text("1.000000000000000000e+00 5.0e-01 5.0e-01 2.0e-01 2.0e-01\n" * 2)
    assert findings("--fix", "obj.data") == []
    assert Path("b.txt").read_text() == "1 5.0e-01 5.0e-01 2.0e-01 2.0e-01\n"


def test_the_label_path_of_each_fork_is_shown(project, findings):
    Path("train.txt").write_text("b.png\nstraw/b.png\n")
    (finding,) = findings("obj.data")
    assert "pjreddie's at 'stlabels/b.txt'" in finding.message
    assert "AlexeyAB's at 'straw/b.txt'" in finding.message
    assert findings("--fork", "hank-ai", "obj.data") == []


def test_darknet_looks_for_the_label_where_lint_says(project, program):
    Path("train.txt").write_text("straw/b.png\n")
    command = [program("darknet"), "detector", "train", "obj.data", "net.cfg"]
    ran = subprocess.run(command, capture_output=True, timeout=60)
    assert b"Couldn't open file: stlabels/b.txt" in ran.stderr


def test_the_folder_of_the_dataset_is_no_part_of_the_listed_path(project, findings):
    shutil.copytree(".", "../raw_images", dirs_exist_ok=True)
    assert findings("../raw_images/obj.data") == []


def test_a_read_only_backup_folder(project, findings, monkeypatch):
    monkeypatch.setattr(os, "access", lambda path, mode: not mode & os.W_OK)  # Even for root.
    assert places(findings("obj.data")) == [("obj.data", 5, "backup-folder")]


def test_fix_makes_no_folder_elsewhere(project, findings):
    Path("obj.data").write_text("classes=2\ntrain=train.txt\nbackup=../elsewhere\n")
    assert places(findings("--fix", "obj.data")) == [("obj.data", 3, "backup-folder")]
    assert not Path("../elsewhere").exists()


@pytest.mark.parametrize("decode", ["--decode", "--no-decode"])
def test_bad_images(decode, project, findings):
    Path("train.txt").write_text("a.png\nb.png\n16-bit.png\n")
    Path("a.png").write_bytes(Path("a.png").read_bytes()[:5000])
    Path("c.png").write_bytes(b"")
    cut, deep, empty = findings(decode, "obj.data")
    assert (cut.line, deep.line, empty.file) == (1, 3, "valid.txt")
    assert "window" in deep.help


def test_equal_pixels_leak_in_any_encoding(project, findings):
    grey = noise(5)[..., 0]
    cv2.imwrite("b.png", grey)
    cv2.imwrite("c.bmp", cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR))
    Path("valid.txt").write_text("c.bmp\n")
    (leak,) = [finding for finding in findings("obj.data") if finding.code != "label-path"]
    assert leak.message == "the image has the same pixels as 'b.png' in `train`, on line 2"


def test_without_decoding_only_equal_files_leak(project, findings):
    pixels = noise(5)
    Path("train.txt").write_text("a.bmp\nb.png\n")
    Path("valid.txt").write_text("c.bmp\n")
    for name in ("a.bmp", "c.bmp"):
        cv2.imwrite(name, pixels)
    arguments = "--no-decode", "--fork", "alexeyab", "obj.data"
    assert places(findings(*arguments)) == [("valid.txt", 1, "pixel-leak")]
    pixels[32, 32] += 1  # Far from both ends of the file.
    cv2.imwrite("c.bmp", pixels)
    assert findings(*arguments) == []


def test_one_list_for_train_and_valid_is_one_finding(project, findings):
    Path("obj.data").write_text("classes=2\ntrain=train.txt\nvalid=./train.txt\nbackup=backup\n")
    assert places(findings("obj.data")) == [("obj.data", 3, "pixel-leak")]


def test_a_patient_in_two_lists(project, findings):
    images = {"a.png": ImageInfo("p1"), "b.png": ImageInfo("p2"), "c.png": ImageInfo("p2")}
    splits = {"train": ["a.png", "b.png"], "valid": ["c.png"]}
    write_dataset(".", ["cat", "dog"], splits, Manifest(images=images))
    (leak,) = findings(".")
    assert (leak.file, leak.line, leak.severity) == ("valid.txt", 1, "error")
    assert leak.message == "patient 'p2' is also in `train`, on line 2"


def test_a_classifiers_dataset_needs_no_label_files(project, findings):
    Path("obj.data").write_text("classes=2\nvalid=valid.txt\nlabels=obj.names\ntop=2\n")
    Path("valid.txt").write_text("unlabelled.png\n")
    assert findings("obj.data") == []


def test_single_files_are_checked_against_the_cfg(project, findings):
    Path("a.txt").write_text("2 0.5 0.5 0.2 0.2\n")
    Path("classes.txt").write_text("cat\ntype 2\n")
    assert findings("a.txt", "train.txt", "classes.txt")[0].code == "label-class"
    assert findings("a.txt", "b.png") == []
    assert places(findings("net.cfg", "train.txt")) == [("a.txt", 1, "label-class")]


def test_targets_per_head_are_shown(project, findings):
    head = "[convolutional]\nfilters=7\nactivation=linear\n[yolo]\nclasses=2\nnum=3\n"
    head += "anchors=12,12, 32,32, 60,60\nmask={}\n"
    stem = CFG[: CFG.index("[convolutional]\nfilters=7")]
    Path("net.cfg").write_text(f"{stem}{head.format(2)}[route]\nlayers=0\n{head.format(1)}")
    Path("b.txt").write_text("1 0.5 0.5 0.5 0.5\n1 0.4 0.4 0.5 0.4\n")
    _, idle, untrained = findings("net.cfg", "obj.data")
    assert idle.message.endswith("the heads get 0 / 2")
    assert untrained.message.startswith("1 of 3 training boxes")


def test_check_warns_and_raises_but_not_for_upstreams_sake(project):
    Path("backup").rmdir()
    Path("valid.txt").write_bytes(b"copy-of-a.png\r\n")
    with pytest.warns(DnpyWarning) as warned:
        check(["obj.data", "net.cfg"])
    assert ["same pixels" in str(warning.message) for warning in warned] == [True]
    Path("valid.txt").write_text("".join(f"{n}.png\n" for n in range(25)) + "c.png")
    with pytest.raises(DnpyError, match=r"25 faults(.|\n)*valid.txt:10: ") as raised:
        check(["obj.data"])
    assert "valid.txt:11" not in str(raised.value)


@pytest.mark.parametrize("minor", [1, 2])
def test_a_header_is_read_by_version_and_repaired(minor, project, findings):
    body = Path("net.weights").read_bytes()[20:]
    seen = struct.pack("<I" if minor == 1 else "<Q", 64)
    sound = struct.pack("<3i", 0, minor, 5) + seen + body
    Path("x.weights").write_bytes(sound)
    assert findings("net.cfg", "x.weights") == []
    Path("x.weights").write_bytes(struct.pack("<3i", 0, 3 - minor, 5) + seen + body)
    assert [finding.code for finding in findings("net.cfg", "x.weights")] == ["weights-header"]
    assert findings("--fix", "net.cfg", "x.weights") == []
    assert Path("x.weights").read_bytes() == sound


def test_four_bytes_lost_or_gained_at_the_end_are_not_repaired(project, findings):
    sound = Path("net.weights").read_bytes()
    for damaged in (sound[:-4], struct.pack("<4i", 0, 1, 0, 0) + sound[20:] + b"junk"):
        Path("x.weights").write_bytes(damaged)
        assert [f.code for f in findings("--fix", "net.cfg", "x.weights")] == ["weights-size"]
        assert Path("x.weights").read_bytes() == damaged


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (
            lambda sound: sound[:-40],
            "has 616 bytes, but net.cfg needs 656; the last whole layer is 0",
        ),
        (lambda sound: sound + bytes(12), "12 are left over"),
        (lambda sound: sound[:516], "backbone"),
        (lambda sound: b"<html>" + sound, "web page"),
        (lambda sound: b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ],
)
def test_weights_that_do_not_fit(change, words, project, findings):
    Path("x.weights").write_bytes(change(Path("net.weights").read_bytes()))
    (finding,) = findings("net.cfg", "-w", "x.weights")
    assert finding.severity == "error"
    assert words in f"{finding.message} {finding.help}"


def test_a_backbone_is_a_start_for_training_except_in_hank_ai(project, findings):
    assert findings("net.cfg", "obj.data", "net.conv.1") == []
    (finding,) = findings("--fork", "hank-ai", "net.cfg", "obj.data", "net.conv.1")
    assert finding.code == "weights-partial"


def test_weights_past_max_batches(project, findings):
    (finding,) = findings("net.cfg", "long-trained.weights")
    assert (finding.severity, finding.help) == ("warning", "give Darknet `-clear`")


def test_each_weights_file_goes_with_its_namesake(project, findings):
    Path("grey.cfg").write_text(CFG.replace("channels=3", "channels=1"))
    assert findings("grey.cfg", "net.cfg", "net.weights") == []
    (finding,) = findings("grey.cfg", "net.weights")
    assert "dnpy weights transfer" in finding.help


def _move_into_data_folder():
    """The layout of Darknet's manual, whose paths start a folder above the .data file."""
    Path("data").mkdir()
    Path("backup").rmdir()
    Path("obj.data").rename("data/obj.data")


def test_the_backup_folder_is_where_darknet_is_started(project, findings):
    _move_into_data_folder()
    Path("data/backup").mkdir()
    assert places(findings("data/obj.data")) == [("data/obj.data", 5, "backup-folder")]
    assert findings("--fix", "data/obj.data") == []
    assert Path("backup").is_dir()


def test_the_wrong_working_directory_is_named_as_the_cause(project, findings, monkeypatch):
    _move_into_data_folder()
    start = Path.cwd()
    monkeypatch.chdir("data")
    missing = [found for found in findings("--fix", "obj.data") if found.code == "missing-file"]
    assert [f"run dnpy from {start}," in found.help for found in missing] == [True] * 3
    assert not Path("backup").exists()


@pytest.mark.parametrize(
    ("name", "text", "codes"),
    [
        ("classes_12.txt", "0 32 32 8 8\n", ["label-pixels"]),
        ("labels.txt", "grade 1\ngrade 2\n", []),
        ("list.txt", '"a.png"\n', ["missing-image", "empty-list"]),
    ],
)
def test_a_text_file_is_known_by_its_content(project, findings, name, text, codes):
    Path(name).write_text(text)
    assert [found.code for found in findings(name)] == codes
