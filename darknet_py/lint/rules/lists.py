"""Image lists and images."""

import os
from collections.abc import Iterator

from darknet_py.dataset.lines import numbered_lines
from darknet_py.dataset.lists import Listed
from darknet_py.dataset.paths import LABEL_PATH
from darknet_py.errors import DnpyError, Finding
from darknet_py.lint.rule import (
    OWNERS,
    Advice,
    Lines,
    Rule,
    Upstream,
    each_line,
)
from darknet_py.wording import counted, quoted


class MissingImage(Rule):
    """A list names an image that does not exist.

    A relative path is tried against the `.data` file's folder, then the working directory.
    Darknet tries only the working directory.

    ```diff
    --- train.txt
     a.png
    -b.jpg
    +b.png
    ```
    """


class MissingLabel(Rule):
    """An image has no label file.

    AlexeyAB's fork trains on it as an image with no object; the others stop. An image that really
    shows no object has an empty label file.

    ```diff
    --- train.txt
     a.png
     b.png
    -unlabelled.png
    ```
    """


class ListSpelling(Upstream):
    """A list has blank lines, spaces around its paths, or backslashes.

    Darknet takes each line as it stands, and fails to open it when its turn comes. One finding
    covers the list.

    ```diff
    --- train.txt
    -a.png<SPACE>
    -
    -.\\b.png
    +a.png
    +./b.png
    ```
    """

    @classmethod
    def check(cls, file: str, fork: str | None) -> Iterator[Finding]:
        odd = ((n, line) for n, line in numbered_lines(file) if not line or line != _tidy(line))
        if not (first := next(odd, None)):
            return
        number, line = first
        if not line.strip():
            message = "Darknet tries to open a blank line as an image"
        elif line != line.strip():
            message = "Darknet takes the spaces around a path as part of it"
        else:
            message = "Darknet follows backslashes only on Windows"
        help = "write one path on each line, with `/` and nothing around it"
        yield cls.on(fork, file, number, message + and_more(sum(1 for _ in odd), "line"), help)

    @staticmethod
    def edit(lines: Lines, findings: list[Finding]) -> Lines:
        return each_line(lines, lambda text, end: _tidy(text) and _tidy(text) + end)


class LabelPath(Upstream):
    """A fork would look for an image's label file somewhere else than where it is.

    pjreddie's fork replaces `images`, `JPEGImages` and `raw` with `labels` wherever they stand in
    the path, and hank-ai's looks only beside the image. The finding shows the path that each fork
    derives, and one covers the list.

    ```diff
    --- train.txt
     a.png
    -straw/b.png
    +b.png
    ```
    """

    @staticmethod
    def is_broken(listed: Listed, label: str, fork: str | None) -> bool:
        written = listed.written.replace("\\", "/")
        folder = listed.image[: -len(written)]
        derived = (LABEL_PATH[name](written) for name in ([fork] if fork else OWNERS))
        return any(folder + path != label for path in derived)

    @classmethod
    def of(cls, file: str, listed: Listed, label: str, count: int, fork: str | None) -> Finding:
        derived = ", ".join(
            f"{owner} at {quoted(LABEL_PATH[name](listed.written))}"
            for name, owner in OWNERS.items()
        )
        message = f"the label is {quoted(label)}, and the forks look for it thus: {derived}"
        help = (
            "keep labels beside .jpg or .png images, "
            "in a path without `images`, `JPEGImages` or `raw`"
        )
        return cls.on(fork, file, listed.line, message + and_more(count - 1, "image"), help)


class BadImage(Rule):
    """An image cannot be decoded, or has 16-bit pixels.

    Darknet keeps the top 8 bits of a 16-bit image, which leaves a CT slice nearly black. Choose a
    window and convert it.

    ```diff
    --- train.txt
     a.png
    -16-bit.png
    +b.png
    ```
    """

    @classmethod
    def of(cls, error: DnpyError, file: str, listed: Listed) -> Finding:
        message = f"{quoted(listed.written)} {error.message}"
        return cls.at(file, listed.line, message, error.help or "replace it, or remove the line")


class EmptyList(Advice):
    """The `train` or `valid` list has no image, or none of its images has a box.

    ```diff
    --- valid.txt
    +c.png
    ```
    """

    @classmethod
    def check(cls, file: str, images: int, has_labels: bool) -> Iterator[Finding]:
        """For a list that gave no box."""
        if not images:
            yield cls.at(file, None, "lists no image that exists", "write one path on each line")
        elif has_labels:
            message = "none of its images has a box that can be used"
            yield cls.at(file, None, message, "export the labels in Darknet's (YOLO) format")


class RepeatedImage(Advice):
    """A list has an image twice, or two that share a label file, as `a.jpg` and `a.png` do.

    It weighs more in `train`, and is scored twice in `valid`. One finding covers the list.

    ```diff
    --- train.txt
     a.png
     b.png
    -a.png
    ```
    """


class PixelLeak(Advice):
    """Two of `train`, `valid` and `test` hold the same pixels, under any names.

    A score on images that were trained on says nothing about new ones. Up to 10,000 images, pixels
    are compared whatever the encoding. In larger datasets files are compared, unless `--decode` is
    given.

    ```diff
    --- valid.txt
     c.png
    -copy-of-a.png
    ```
    """


class PatientLeak(Rule):
    """By `dataset.json`, a patient has images in two of `train`, `valid` and `test`.

    Neighbouring slices are nearly the same image, so the score comes out too high.

    ```diff
    --- dataset.json
     {"version": 1, "images": {
       "a.png": {"patient": "p1"},
    -  "c.png": {"patient": "p1"}
    +  "c.png": {"patient": "p2"}
     }}
    ```
    """


def and_more(count: int, noun: str) -> str:
    return f" (and {counted(count, f'more {noun}')})" if count else ""


def _tidy(line: str) -> str:
    return line.strip().replace("\\", "/") if os.sep == "/" else line.strip()
