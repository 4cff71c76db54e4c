"""The lines of a cfg."""

import re

from darknet_py.cfg.document import Cfg
from darknet_py.errors import Finding
from darknet_py.lint.rule import Advice, Lines, Rule, lift_comment, line_edit


class MissingNet(Rule):
    """The file does not start with `[net]`, or has a key ahead of it. Darknet crashes.

    ```diff
    --- net.cfg
    -batch=64
     [net]
    +batch=64
    ```
    """


class UnknownSection(Rule):
    """A section's name is misspelt, or a comment follows it. Names are case-sensitive.

    ```diff
    --- net.cfg
    -[convolutional] # stem
    -[Maxpool]
    +# stem
    +[convolutional]
    +[maxpool]
    ```
    """

    @staticmethod
    @line_edit
    def edit(line: str) -> str:
        return lift_comment(line, r"(?<=\])\s*[#;]")


class UnknownKey(Advice):
    """No fork reads this key in this section.

    AlexeyAB's and pjreddie's forks ignore it, in `[net]` without a word, and hank-ai's stops. A
    near miss of a real key is an error. It is not fixed for you, as weights that were trained with
    the misspelling depend on it.

    ```diff
    --- net.cfg
     [convolutional]
    -batch_normalise=1
    +batch_normalize=1
    ```
    """


class DuplicateKey(Advice):
    """A section sets a key twice.

    In AlexeyAB's and pjreddie's forks the first wins, and hank-ai's stops. `--fix` removes the
    second where both have the same value.

    ```diff
    --- net.cfg
     [convolutional]
     filters=16
    -filters=16
    ```
    """

    @staticmethod
    def edit(lines: Lines, findings: list[Finding]) -> Lines:
        repeats = set()
        for section in Cfg.read(findings[0].file).sections:
            firsts = {entry.key: entry for entry in reversed(section.entries) if entry.value}
            for entry in section.entries:
                first = firsts.get(entry.key, entry)
                if first is not entry and first.value == entry.value:
                    repeats.add(entry.line)
        return {found.line: "" for found in findings if found.line in repeats}


class MissingValue(Advice):
    """A key has no value, so its default is used.

    ```diff
    --- net.cfg
     [convolutional]
    -filters=
    +filters=8
    ```
    """


class JunkAfterNumber(Advice):
    """Something follows a number.

    AlexeyAB's and pjreddie's forks read the digits and drop the rest, so `0,001` is 0 and an
    integer `1e3` is 1. hank-ai's stops.

    ```diff
    --- net.cfg
     [convolutional]
    -filters=16s
    +filters=16
    ```
    """


class NotANumber(Rule):
    """A value that must be a number is not one. Darknet reads it as 0.

    ```diff
    --- net.cfg
     [convolutional]
    -batch_normalize=true
    +batch_normalize=1
    ```
    """


class SpaceInNumber(Rule):
    """Numbers are set apart by a space alone. Darknet deletes spaces, which joins them.

    ```diff
    --- net.cfg
     [net]
     max_batches=2000
     policy=steps
    -steps=1600 1800
    +steps=1600,1800
     scales=.1,.1
    ```
    """


class StrayComma(Rule):
    """A list ends in a comma, or its comment holds one.

    Darknet finds a list's length by counting commas, so a route gains layer 0 as a source. Where
    the length does not matter, this is a warning.

    ```diff
    --- net.cfg
     [convolutional]
     [route]
    -layers=-1,
    +layers=-1
    ```
    """

    @staticmethod
    @line_edit
    def edit(line: str) -> str:
        return re.sub(r"[ \t,]+(?=[\r\n]*\Z)", "", lift_comment(line, "#"))


class CommentInValue(Rule):
    """A comment follows a word.

    AlexeyAB's and pjreddie's forks keep it as part of the word, so `leaky # note` becomes ReLU.
    hank-ai's removes a comment that starts with `#`. `--fix` moves the comment up, so weights that
    were trained with the misreading need `activation=relu` instead.

    ```diff
    --- net.cfg
     [convolutional]
    -activation=leaky # note
    +# note
    +activation=leaky
    ```
    """

    @staticmethod
    @line_edit
    def edit(line: str) -> str:
        return lift_comment(line)


class UnknownActivation(Rule):
    """An activation is misspelt. AlexeyAB's and pjreddie's forks use ReLU, and hank-ai's stops.

    ```diff
    --- net.cfg
     [convolutional]
    -activation=leeky
    +activation=leaky
    ```
    """


class UnknownValue(Rule):
    """A key that takes one of a few words has another, and Darknet would use a default.

    ```diff
    --- net.cfg
     [net]
    -policy=cosine
    +policy=sgdr
    ```
    """


class OutOfRange(Rule):
    """A number is outside the values that give its layer a meaning.

    ```diff
    --- net.cfg
     [convolutional]
    -stride=0
    +stride=1
    ```
    """
