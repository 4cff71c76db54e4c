"""The faults that users make in cfgs, each in a stock cfg or a small one."""

import subprocess
import sys
from pathlib import Path

import pytest

from darknet_py import shipped
from darknet_py.layers.activations import ACTIVATIONS
from darknet_py.lint import lint
from tests.lint.project import CFG

FORKS = ("alexeyab", "pjreddie", "hank-ai")


@pytest.fixture
def stock(shared, tmp_path):
    """A stock cfg with some text replaced, once for each pair."""

    def write(name, *pairs):
        text = (shared / f"data/upstream-cfg/{name}.cfg").read_text()
        for old, new in pairs:
            assert old in text
            text = text.replace(old, new, 1)
        (tmp_path / "edited.cfg").write_text(text)
        return tmp_path / "edited.cfg"

    return write


def line(finding):
    return Path(finding.file).read_text().splitlines()[finding.line - 1]


def small(old, new):
    assert old in CFG
    Path("net.cfg").write_bytes(CFG.replace(old, new).encode("utf-8", "surrogateescape"))
    return "net.cfg"


@pytest.mark.parametrize("name", ["yolov3", "yolov3-tiny", "yolov4", "yolov4-tiny", "yolov7-tiny"])
@pytest.mark.parametrize("fork", [None, "alexeyab", "hank-ai"])
def test_stock_cfgs_have_no_error(name, fork, stock):
    assert {finding.code for finding in lint([stock(name)], fork=fork)} <= {"mask-coverage"}


@pytest.mark.parametrize("name", shipped.names())
def test_shipped_cfgs_are_found_by_name_and_have_no_error(name, findings):
    assert [finding for finding in findings(name) if finding.severity == "error"] == []


@pytest.mark.parametrize(
    ("edits", "needed"),
    [
        ([("classes=80", "classes=2")] * 2, [21, 21]),
        ([("classes=80", "classes=2"), ("filters=255", "filters=42")] * 2, [21, 21]),
        ([("mask = 3,4,5", "mask = 2,3,4,5"), ("mask = 0,1,2", "mask = 0,1")], [340, 170]),
    ],
    ids=["classes alone", "the region formula", "four masks"],
)
def test_filters_before_each_head(edits, needed, stock, findings):
    cfg = stock("yolov3-tiny", *edits)
    found, before = findings(cfg), cfg.read_text().splitlines()
    assert [finding.help for finding in found] == [f"write filters={n}" for n in needed]
    assert all(line(finding).startswith("filters=") for finding in found)
    assert findings("--fix", cfg) == []
    changed = [
        new for old, new in zip(before, cfg.read_text().splitlines(), strict=True) if old != new
    ]
    assert changed == [f"filters={n}" for n in needed]


def test_filters_are_not_fitted_to_a_head_that_is_itself_wrong(project, findings):
    cfg = small("classes=2", "clases=2")
    assert {finding.code for finding in findings("--fix", cfg)} == {"head-filters", "unknown-key"}
    assert "filters=7\n" in Path(cfg).read_text()


@pytest.mark.parametrize(
    ("name", "old", "width", "severity", "help"),
    [
        ("yolov3", 416, 408, "error", "use 384 or 416"),
        ("yolov3-tiny", 416, 408, "warning", "use 384 or 416"),
        ("yolov4-p6", 1280, 416, "error", "use 384 or 448"),
    ],
)
def test_the_width_line_is_blamed(name, old, width, severity, help, stock, findings):
    found = findings(stock(name, (f"\nwidth={old}", f"\nwidth={width}")))
    (finding,) = [finding for finding in found if finding.code != "mask-coverage"]
    assert (line(finding), finding.severity, finding.help) == (f"width={width}", severity, help)


def test_a_multiple_of_32_in_a_net_that_halves_seven_times(project, findings):
    halvings = "[convolutional]\nstride=2\n" * 7
    Path("deep.cfg").write_text(
        f"[net]\nwidth=416\nheight=512\nchannels=3\n{halvings}[upsample]\n[route]\nlayers=-1,5\n"
    )
    (finding,) = findings("deep.cfg")
    assert (finding.line, finding.help) == (2, "use 384 or 512")


def test_a_layer_inserted_by_hand_ahead_of_a_route(stock, findings):
    pool = "[maxpool]\nsize=2\nstride=2\n"
    found = findings(stock("yolov3-tiny", (pool, pool + "[convolutional]\n" * 2)))
    assert [(f.code, line(f)) for f in found] == [("shape-mismatch", "layers = -1, 8")]


def test_masks_that_skip_and_share_are_warned_of_and_never_changed(stock, findings):
    cfg = stock("yolov4-tiny")
    before = cfg.read_bytes()
    shared, skipped = findings("--fix", cfg)
    assert shared.message.startswith("anchor 3 is also")
    assert skipped.message == "no mask holds anchor 0"
    assert {shared.severity, skipped.severity} == {"warning"}
    assert cfg.read_bytes() == before


@pytest.mark.parametrize(
    ("old", "new", "rejected_by"),
    [
        ("\n", "\r\n", ["pjreddie"]),
        ("\n", "\r", FORKS),
        ("[net]", "\ufeff[net]", FORKS),
        ("=", "\t=\t", []),
        ("[net]", "# caf\udce9\n[net]", []),
        ("classes=2\n", "classes=2", []),
    ],
    ids=["CRLF", "CR", "BOM", "tabs", "Latin-1", "no final newline"],
)
def test_ways_of_saving(old, new, rejected_by, project, findings):
    cfg = small(old, new)
    assert [finding.severity for finding in findings(cfg)] == ["warning"] * bool(rejected_by)
    assert [fork for fork in FORKS if findings("--fork", fork, cfg)] == list(rejected_by)


def test_fix_keeps_every_other_byte(project, findings):
    def saved(text):
        return text.replace("\n", "\r\n").rstrip().encode() + b" # caf\xe9"

    Path("net.cfg").write_bytes(
        saved(CFG.replace("=7", "\t= 255 # out").replace("=leaky", "=leaky ;x"))
    )
    Path("net.cfg").chmod(0o640)
    mode = Path("net.cfg").stat().st_mode
    assert [finding.code for finding in findings("--fix", "net.cfg")] == ["line-ends"]
    mended = CFG.replace("=7", "\t= 7 # out").replace("activation=leaky", "#x\nactivation=leaky")
    assert Path("net.cfg").read_bytes() == saved(mended)
    assert Path("net.cfg").stat().st_mode == mode


@pytest.mark.parametrize(
    ("new", "help", "severities"),
    [
        ("pad=1\nstrid=1", "write stride", "eee"),
        ("pad=1\ncolour=1", "remove it", "wwe"),
        ("pad=1\nstrides_are_fun", "remove it", "www"),
        ("pad=1\npad=0", "remove one of them", "wwe"),
        ("pad=1s", "write a whole number", "wwe"),
        ("pad=1\n[activation]\nactivation=leaky # note", "move it to a line of its own", "eew"),
    ],
)
def test_slips_are_judged_by_fork(new, help, severities, project, findings):
    cfg = small("pad=1\nbatch_normalize=1\nactivation=leaky", new)
    for fork, severity in zip(FORKS, severities, strict=True):
        (finding,) = [f for f in findings("--fork", fork, cfg) if f.code != "fork-layer"]
        assert (finding.help, finding.severity[0]) == (help, severity)


def test_no_fork_is_blamed_for_a_slip_in_a_block(project, findings):
    (finding,) = findings(small("=leaky\n", "=leaky\n[fire]\nsqueeze=4\nexpnad=8\n"))
    assert (line(finding), finding.severity, finding.help) == ("expnad=8", "error", "write expand")
    assert "fork" not in finding.message


def test_what_pjreddies_fork_would_replace(stock, findings):
    found = findings("--fork", "pjreddie", stock("yolov4-tiny", ("=leaky", "=mish")))
    errors = {line(finding).replace(" ", "") for finding in found if finding.severity == "error"}
    assert errors == {"activation=mish", "groups=2", "group_id=1", "scale_x_y=1.05"}


def test_hank_ai_stops_at_the_keys_of_another_policy(project, findings):
    cfg = small("batch=2", "batch=2\npolicy=poly\nsteps=10\nB1=0.8\nmax_crop=96")
    assert findings(cfg) == []
    assert [line(f) for f in findings("--fork", "hank-ai", cfg)] == [
        "steps=10",
        "B1=0.8",
        "max_crop=96",
    ]


def test_angle_and_flip(project, findings):
    Path("obj.names").write_text("LeftKidney\ncleft\n")
    flip, angle = sorted(findings(small("batch=2", "batch=2\nangle=7"), "obj.names"))
    assert "angle does nothing" in angle.message
    assert "flip is on by default" in flip.message
    Path("obj.names").write_text("bright\ncleft\n")
    assert findings(small("batch=2", "batch=2\nangle=0"), "obj.names") == []


def test_schedule_and_subdivisions_are_warnings(stock, findings):
    edits = ("max_batches = 500200", "max_batches = 6000"), ("\nbatch=1", "\nbatch=64")
    found = findings(stock("yolov3-tiny", *edits, ("\nsubdivisions=1", "\nsubdivisions=24")))
    assert [(f.code, f.severity) for f in found] == [
        ("subdivisions", "warning"),
        ("schedule", "warning"),
    ]
    assert "48 images" in found[0].message
    assert found[1].help.endswith("steps=4800,5400")


def test_several_errors_come_in_one_run(stock, findings):
    edits = ("=leaky", "=leeky"), ("[maxpool]", "[maxpol]"), ("filters=255", "filters=18")
    found = findings(stock("yolov3-tiny", *edits, ("layers = -1, 8", "layers = -1, 80")))
    codes = ["unknown-activation", "unknown-section", "head-filters", "bad-reference"]
    assert [finding.code for finding in found] == codes


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("", ""),
        ("\n", "\r\n"),
        ("[net]", "\ufeff[net]"),
        ("=leaky", "=mish"),
        ("=leaky", "=leaky#x"),
        ("=leaky", "=selu"),
        ("pad=1", "pad=1 # one"),
        ("batch=2", "batch=2\nsubdivisions=0"),
        ("batch=2", "batch=2\npolicy=steps\nsteps=10,20\nscales=.1"),
        ("classes=2", "classes=2\nmask=0 # 1,2"),
        ("classes=2", "classes=2\nmask=0 # one"),
        ("[yolo]", "[local_avgpool]\n[yolo]"),
        ("[yolo]", "[yolo] # head"),
    ],
)
def test_errors_for_pjreddie_are_what_darknet_trips_over(old, new, project, program, findings):
    cfg = small(old, new)
    ran = subprocess.run([program("darknet"), "ops", cfg], capture_output=True, timeout=60)
    tripped = ran.returncode != 0 or b"Couldn't find" in ran.stderr or b"not recogn" in ran.stderr
    assert any(f.severity == "error" for f in findings("--fork", "pjreddie", cfg)) == tripped


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_pjreddies_activations_are_those_of_darknet(name, project, program, findings):
    cfg = small("=leaky", f"={name}")
    ran = subprocess.run([program("darknet"), "ops", cfg], capture_output=True, timeout=60)
    assert bool(findings("--fork", "pjreddie", cfg)) == (b"going with ReLU" in ran.stderr)


def test_a_cfg_is_linted_without_heavy_imports(project):
    script = (
        "import sys; from darknet_py.cli import main\n"
        "main(['lint', sys.argv[1]], standalone_mode=False)\n"
        "print({'numpy', 'rich', 'cv2'} & set(sys.modules))"
    )
    cfg = small("filters=7", "filters=8")
    ran = subprocess.run([sys.executable, "-c", script, cfg], capture_output=True, text=True)
    assert "head-filters" in ran.stdout
    assert ran.stdout.endswith("set()\n")
