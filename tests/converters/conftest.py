import json
from pathlib import Path

import pytest

from darknet_py.ct.keyfile import read_key
from darknet_py.dataset import Dataset
from darknet_py.detect.images import read_image


class Converted:
    """A finished `dnpy convert`, read back by the names of its sources."""

    def __init__(self, summary, root):
        self.summary, self.root = summary, root

    @property
    def out(self):
        return Path(self.summary["output"])

    @property
    def dataset(self):
        return Dataset.read(self.out / "obj.data")

    def samples(self, *splits):
        dataset = self.dataset
        return [s for split in splits or ("train", "valid", "test") for s in dataset.samples(split)]

    def by_source(self):
        sources = read_key(self.out)["sources"]
        return {
            self._short(sources[sample.image.relative_to(self.out).as_posix()]): sample
            for sample in self.samples()
        }

    def boxes(self):
        """For each source, its boxes in pixels of the written image."""
        names, boxes = self.dataset.names, {}
        for source, sample in self.by_source().items():
            size = read_image(sample.image).shape[1::-1]
            boxes[source] = [
                (names[label.class_id], *(round(edge, 2) for edge in label.xyxy(*size)))
                for label in sample.labels
            ]
        return boxes

    def reasons(self, kind="files_left_out"):
        """By `file` or `file:line`."""
        return {
            self._short(case["file"]) + (f":{case['line']}" if case["line"] else ""): entry[
                "reason"
            ]
            for entry in self.summary[kind]
            for case in entry["cases"]
        }

    def _short(self, path):
        path = Path(path)
        return path.relative_to(self.root).as_posix() if self.root in path.parents else path.name


@pytest.fixture
def src(tmp_path):
    (tmp_path / "src").mkdir()
    return tmp_path / "src"


@pytest.fixture
def convert(dnpy, src, tmp_path):
    """Convert `src`, and check that every file and box is accounted for."""

    def run(*options, sources=(src,), out="out", status=0):
        result = dnpy("convert", *sources, "-o", tmp_path / out, "--json", *options, status=status)
        summary = json.loads(result.stdout)
        files, boxes = summary["files"], summary["boxes"]
        left_out = [case["file"] for entry in summary["files_left_out"] for case in entry["cases"]]
        if not any("#" in file for file in left_out):
            assert len(left_out) == len(set(left_out)) == files["found"] - files["used"]
        assert boxes["found"] == boxes["used"] + boxes["left_out"]
        return Converted(summary, src)

    return run
