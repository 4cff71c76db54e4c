"""The manual is in step with the rules, and its examples are true."""

import inspect
import re
from pathlib import Path

import pytest

import darknet_py
from darknet_py.lint import manual
from darknet_py.lint.catalogue import groups
from tests.lint.project import LAYERS, NET

RULES = {rule.code: rule for _, rules in groups() for rule in rules}
ROOT = Path(darknet_py.__file__).parents[1]
INVISIBLE = {"<BOM>": "\ufeff", "<CR>": "\r", "<SPACE>": " ", "<NBSP>": "\xa0"}


def completed(cfg):
    """The examples leave out what is usual: the input's size, or the layers."""
    if "[net]" not in cfg:
        cfg = f"[net]\n{cfg}"
    usual = "".join(f"{key}={value}\n" for key, value in NET.items() if f"\n{key}=" not in cfg)
    return cfg.replace("[net]\n", f"[net]\n{usual}") + LAYERS * (cfg.count("[") == 1)


def write_example(rule, side):
    """Write the bad (`-`) or the good (`+`) files, and return the arguments to lint them with."""
    diff = re.search(r"```diff\n(.*)```", inspect.getdoc(rule), re.DOTALL)[1]
    for name, char in INVISIBLE.items():
        diff = diff.replace(name, char)
    files, arguments = {}, None
    for line in diff.split("\n")[:-1]:
        if line.startswith("--- "):
            lines = files[line[4:]] = []
        elif line[0] in (" ", side) and line[1:].startswith("$ "):
            arguments = line.split()[line.split().index("lint") + 1 :]
        elif line[0] in (" ", side):
            lines.append(f"{line[1:]}\n")
    for name, lines in files.items():
        text = "".join(lines)
        Path(name).write_bytes((completed(text) if name == "net.cfg" else text).encode())
    cfgs = [name for name in files if name.endswith(".cfg")]
    with_data = len(cfgs) < len(files) or rule.__module__.endswith("training")
    return arguments or cfgs + ["obj.data"] * with_data


@pytest.mark.parametrize("code", RULES)
def test_the_bad_example_fires_and_the_good_one_is_clean(code, project, findings):
    assert code in [finding.code for finding in findings(*write_example(RULES[code], "-"))]
    assert findings(*write_example(RULES[code], "+")) == []


@pytest.mark.parametrize("code", [code for code, rule in RULES.items() if rule.has_fix()])
def test_fix_mends_the_bad_example(code, project, findings):
    arguments = write_example(RULES[code], "-")
    if code == "line-ends":
        arguments += ["--fork", "pjreddie"]
    before = findings(*arguments)
    after = findings("--fix", *arguments)
    assert {finding.code for finding in after} <= {finding.code for finding in before}
    assert sum(f.code == code for f in after) < sum(f.code == code for f in before)


def test_the_page_is_in_step():
    page = (ROOT / "docs/lint.md").read_text(encoding="utf-8")
    assert page == manual.updated(page), "run `python -m darknet_py.lint.manual docs/lint.md`"


def test_every_code_that_is_reported_has_a_rule():
    code = r'"([a-z]+(?:-[a-z]+)*)"'
    reports = (
        rf'{code},\s*"(?:shapeless|wrong|harmless|error|warning)"',
        rf"_fail\(\s*[^\"]*?(?:\([^)]*\))?,\s*{code}",
        rf"(?:_error\(|return ){code}, (?:path|message|f?\")",
    )
    package = ROOT / "darknet_py"
    sources = [package / "network.py", package / "weights.py"]
    sources += [
        file for name in ("cfg", "layers", "dataset") for file in (package / name).rglob("*.py")
    ]
    text = "".join(file.read_text(encoding="utf-8") for file in sources)
    codes = {code for report in reports for code in re.findall(report, text) if "-" in code}
    assert len(codes) > 30
    assert codes <= RULES.keys()
