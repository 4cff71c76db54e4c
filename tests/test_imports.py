import re
from pathlib import Path

from importlinter.cli import lint_imports

ROOT = Path(__file__).parents[1]


def test_imports_run_one_way():
    assert lint_imports(config_filename=str(ROOT / "pyproject.toml"), no_cache=True) == 0


def test_one_module_loads_the_runtimes_that_report_usage():
    folders = ("darknet_py", "converters", "weights_tools", "benchmarks", "tests")
    pattern = re.compile(r"^\s*(import|from) (onnxruntime|openvino)\b", re.MULTILINE)
    files = (path for folder in folders for path in (ROOT / folder).rglob("*.py"))
    assert [path.name for path in files if pattern.search(path.read_text("utf-8"))] == [
        "runtimes.py"
    ]
