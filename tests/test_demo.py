import subprocess
import sys

from tests.ct.scan.phantoms import scanned

WITHOUT_EXTRAS = """
import sys
from darknet_py.extras import EXTRAS
sys.modules.update(dict.fromkeys(EXTRAS))
from darknet_py.cli import main
main()
"""


def test_runs_with_no_extra_and_runs_again(dnpy, tmp_path):
    command = sys.executable, "-c", WITHOUT_EXTRAS, "demo"
    first = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert first.returncode == 0, first.stderr
    out = tmp_path / "dnpy-demo"
    assert [path.name for path in tmp_path.iterdir()] == [out.name]
    for text in (first.stdout, dnpy("demo", "-o", out).stdout):
        assert "4.034" in text
        assert text.endswith(f"{(out / 'scan' / 'report.html').resolve()}\n")
    assert len(scanned(out / "scan")[0]["lesions"]) == 3


def test_leaves_a_strangers_folder_alone(dnpy, tmp_path):
    (tmp_path / "dataset").mkdir()
    assert "something other than the demo" in dnpy("demo", "-o", tmp_path, status=1).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["dataset"]
