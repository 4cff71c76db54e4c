"""Label files."""

import re
from collections.abc import Iterator, Sequence

from darknet_py.dataset.faults import Report
from darknet_py.dataset.labels import Label, parse_labels
from darknet_py.errors import Finding
from darknet_py.files import MIB, decode, read_bytes
from darknet_py.lint.rule import Advice, Lines, Rule, Upstream, each_line, line_edit
from darknet_py.lint.rules.text import Bom
from darknet_py.wording import quoted

_ODD_SPACE = re.compile(r"[^\S \t\r\n\f\v]")


class LabelSyntax(Rule):
    """A value is not a number that Darknet can read.

    Darknet stops reading the file there without a word, so this box and all after it are lost.

    ```diff
    --- a.txt
    -cat 0.5 0.5 0.2 0.2
    -0 0,3 0,3 0,1 0,1
    +0 0.5 0.5 0.2 0.2
    +0 0.3 0.3 0.1 0.1
    ```
    """


class LabelColumns(Rule):
    """A line does not have five columns.

    Darknet reads a stream of numbers and not lines, so a score or a polygon derails the rest.

    ```diff
    --- a.txt
    -0 0.5 0.5 0.2 0.2 0.97
    +0 0.5 0.5 0.2 0.2
    ```
    """


class LabelClassFloat(Rule):
    """The class has decimals, as `numpy.savetxt` writes it. Darknet misreads the file from there.

    ```diff
    --- a.txt
    -0.0 0.5 0.5 0.2 0.2
    +0 0.5 0.5 0.2 0.2
    ```
    """

    @staticmethod
    @line_edit
    def edit(line: str) -> str:
        return re.sub(r"\S+", lambda word: str(int(float(word[0]))), line, count=1)


class LabelClass(Rule):
    """A class is negative, or not below the number of classes. They count from 0.

    AlexeyAB's fork drops the box, pjreddie's trains the wrong outputs, and hank-ai's stops.

    ```diff
    --- b.txt
    -2 0.5 0.5 0.2 0.2
    +1 0.5 0.5 0.2 0.2
    ```
    """


class LabelPixels(Rule):
    """A box is in pixels, and not in fractions of the image's width and height.

    ```diff
    --- a.txt
    -0 32 32 16 16
    +0 0.5 0.5 0.25 0.25
    ```
    """


class LabelBox(Rule):
    """A box has no area, or its centre is outside the image.

    ```diff
    --- a.txt
    -0 0.5 0.5 0 0.2
    +0 0.5 0.5 0.2 0.2
    ```
    """


class BoxOverhang(Advice):
    """A box reaches more than 1% of the image past an edge.

    Training clips it and evaluation does not. If many boxes do, x and y are probably a corner.

    ```diff
    --- a.txt
    -0 0.0 0.0 0.4 0.4
    +0 0.2 0.2 0.4 0.4
    ```
    """


class DuplicateBox(Advice):
    """A label file has the same box twice. In evaluation one of the two is always a miss.

    ```diff
    --- a.txt
     0 0.5 0.5 0.2 0.2
    -0 0.5 0.5 0.2 0.2
    ```
    """

    @staticmethod
    @line_edit
    def edit(line: str) -> str:
        return ""


class LabelSpace(Upstream):
    """Values are set apart by a no-break space or the like, where Darknet stops reading the file.

    ```diff
    --- a.txt
    -0<NBSP>0.5 0.5 0.2 0.2
    +0 0.5 0.5 0.2 0.2
    ```
    """

    @classmethod
    def check(cls, text: str, file: str, fork: str | None) -> Iterator[Finding]:
        if space := _ODD_SPACE.search(text):
            line = text.count("\n", 0, space.start()) + 1
            message = f"Darknet stops reading at the character U+{ord(space[0]):04X}"
            yield cls.on(fork, file, line, message, "write plain spaces")

    @staticmethod
    def edit(lines: Lines, findings: list[Finding]) -> Lines:
        return each_line(lines, lambda text, end: _ODD_SPACE.sub(" ", text) + end)


class UnusedClass(Advice):
    """A class has no box in `train`, so it cannot be learnt.

    ```diff
    --- b.txt
    -0 0.5 0.5 0.2 0.2
    +1 0.5 0.5 0.2 0.2
    ```
    """

    @classmethod
    def check(cls, file: str, names: Sequence[str], used: set[int]) -> Iterator[Finding]:
        unused = [f"{quoted(name)} ({n})" for n, name in enumerate(names) if n not in used]
        if used and unused:
            listed = ", ".join(unused[:8]) + (f" and {len(unused) - 8:,} more" * (len(unused) > 8))
            help = "label some, or remove the class" if 0 in used else "classes count from 0"
            yield cls.at(file, None, f"no image has a box of class {listed}", help)


def check_labels(file: str, classes: int | None, fork: str | None, report: Report) -> list[Label]:
    """Report a label file's faults, and return its sound boxes."""
    data = read_bytes(file, 16 * MIB)
    text = decode(data, file)
    if not data.isascii():
        for finding in (*Bom.check(data, file, fork), *LabelSpace.check(text, file, fork)):
            report(finding)
    return parse_labels(text, file, classes, report)
