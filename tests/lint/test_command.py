import json
import random
from pathlib import Path

import pytest

from darknet_py import shipped
from darknet_py.lint import lint
from darknet_py.lint.catalogue import rule_for
from darknet_py.lint.fixes import fix_all
from tests.dataset.mutations import mutated
from tests.lint.project import CFG, TEXT


def test_a_finding_shows_its_line_and_its_fix(project, dnpy):
    Path("net.cfg").write_text(CFG.replace("filters=7", "filters=255"))
    result = dnpy("lint", "net.cfg", status=1)
    first, source, help, _ = result.stdout.splitlines()
    assert first.startswith("net.cfg:14: error[head-filters] ")
    assert (source, help) == ("    14 | filters=255", "  help: write filters=7")
    assert result.stderr == "1 error, 0 warnings. --fix may mend head-filters.\n"
    assert dnpy("lint", "--fix", "net.cfg").stderr.startswith("fixed net.cfg:14: head-filters\n")


def test_json_has_the_documented_keys(project, dnpy):
    (finding,) = json.loads(dnpy("lint", "--json", "gone.cfg", status=1).stdout)
    assert list(finding) == ["file", "line", "code", "severity", "message", "help"]


def test_many_findings_of_a_rule_are_cut_short_unless_asked_for(project, dnpy):
    Path("a.txt").write_text("0 32 32 8 8\n" * 25)
    result = dnpy("lint", "a.txt", status=1)
    assert result.stdout.count("label-pixels") == 10
    assert result.stderr == "25 errors, 0 warnings. --all shows 15 more label-pixels.\n"
    assert dnpy("lint", "--all", "a.txt", status=1).stdout.count("label-pixels") == 25


def test_control_characters_are_shown_as_text(project, dnpy):
    Path("train.txt").write_bytes(b"a\x1b]0;title\x07\xff.png\n")
    shown = dnpy("lint", "train.txt", status=1).stdout
    assert "\\x1b]0;title\\x07" in shown
    assert shown.replace("\n", "").isprintable()


@pytest.mark.parametrize("name", ["net.cfg", "obj.data", "obj.names", "train.txt", "a.txt"])
@pytest.mark.parametrize("rounds", [40, pytest.param(1000, marks=pytest.mark.slow)])
def test_damaged_files_give_findings_and_fixing_comes_to_rest(name, rounds, project):
    rng = random.Random(name)
    for _ in range(rounds):
        Path(name).write_bytes(mutated(TEXT[name].encode(), rng))
        files, fork = ["net.cfg", "obj.data"], rng.choice([None, "pjreddie", "hank-ai"])
        assert all(rule_for(finding.code) for finding in lint(files, "net.weights", fork))
        if fix_all(files, fork=fork):
            assert fix_all(files, fork=fork) == []


def test_fix_does_not_undo_a_half_made_change_of_classes(project, dnpy):
    stock = shipped.find("yolov3-tiny").read_text().replace("filters=255", "filters=21")
    one_head = stock.replace("classes=80", "classes=2", 1)
    for text, others in ((one_head, []), (stock, ["obj.names"])):
        Path("net.cfg").write_text(text)
        dnpy("lint", "--fix", "net.cfg", *others, status=1)
        assert Path("net.cfg").read_text() == text


def test_fix_is_offered_for_line_ends_only_where_it_changes_them(project, dnpy):
    Path("net.cfg").write_bytes(CFG.replace("\n", "\r\n").encode())
    assert "--fix" not in dnpy("lint", "net.cfg").stderr
    assert "--fix" in dnpy("lint", "net.cfg", "--fork", "pjreddie", status=1).stderr


def test_a_layer_after_the_last_head_is_unused(project, findings):
    Path("net.cfg").write_text(CFG + "[route]\nlayers=0\n")
    assert [finding.code for finding in findings("net.cfg")] == ["unused-layer"]


def test_a_folder_gives_its_cfgs_in_any_case_but_no_hidden_ones(dnpy, tmp_path):
    folder = tmp_path / "share"
    folder.mkdir()
    (folder / "NET.CFG").write_text("[net]\n")
    (folder / "._NET.cfg").write_bytes(b"\0\5\x16\7")
    findings = json.loads(dnpy("lint", folder, "--json", status=1).stdout)
    assert {finding["file"] for finding in findings} == {str(folder / "NET.CFG")}
