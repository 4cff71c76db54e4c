"""`.data` and names files."""

import os
from collections.abc import Iterator
from contextlib import suppress

from darknet_py.dataset.datafile import PATH_KEYS, DataFile
from darknet_py.dataset.lines import numbered_lines
from darknet_py.errors import Finding
from darknet_py.lint.rule import Advice, Lines, Rule, Upstream, lift_comment, line_edit
from darknet_py.wording import quoted


class DataSyntax(Rule):
    """A line of a `.data` file is not `key=value`, or the classes are not given as a number.

    ```diff
    --- obj.data
    -classes: 2
    +classes=2
     train=train.txt
     backup=backup
    ```
    """


class DataKey(Advice):
    """A key of a `.data` file is unknown or repeated.

    Darknet uses a default path in place of a misspelt key, so a near miss is an error. Of two
    lines with one key, the first wins.

    ```diff
    --- obj.data
     classes=2
    -vaild=valid.txt
    +valid=valid.txt
    ```
    """


class DataComment(Rule):
    """A comment follows a path. Darknet takes it as part of the path.

    ```diff
    --- obj.data
    -names=obj.names # pets
    +# pets
    +names=obj.names
    ```
    """

    @staticmethod
    @line_edit
    def edit(line: str) -> str:
        return lift_comment(line, r"\s[#;]")


class MissingFile(Rule):
    """A `.data` file names a list or a names file that does not exist.

    A relative path is tried against the `.data` file's folder, then the working directory.

    ```diff
    --- obj.data
    -names=data/obj.names
    +names=obj.names
    ```
    """


class DataPath(Upstream):
    """A path in a `.data` file has a space, which Darknet deletes, or a backslash.

    ```diff
    --- obj.data
    -names=.\\obj.names
    +names=obj.names
    ```
    """

    @classmethod
    def check(cls, data: DataFile, fork: str | None) -> Iterator[Finding]:
        for key, (value, line) in data.entries.items():
            if key in PATH_KEYS and len(value.split()) > 1:
                message = (
                    f"Darknet deletes the spaces and looks for {quoted(''.join(value.split()))}"
                )
                yield cls.on(fork, data.path, line, message, "rename it, or use a relative path")
            elif key in PATH_KEYS and "\\" in value and os.sep == "/":
                message = "Darknet follows backslashes only on Windows"
                yield cls.on(fork, data.path, line, message, "write `/`, which works everywhere")


class BackupFolder(Upstream):
    """The folder for checkpoints is not named, is missing, or is read-only.

    Darknet finds out when it first saves, and stops with the training so far lost. `dnpy train`
    does not use this folder. A relative path counts from the folder where Darknet must be
    started to find the `train` list, and `--fix` creates a missing one directly in that folder.

    ```diff
    --- obj.data
     classes=2
     train=train.txt
    -backup=checkpoints
    +backup=backup
    ```
    """

    @classmethod
    def check(cls, data: DataFile, fork: str | None) -> Iterator[Finding]:
        if "train" not in data.entries:
            return
        if not (entry := data.entries.get("backup")):
            message = (
                "no `backup` folder is named, so Darknet would save its checkpoints in /backup/"
            )
            yield cls.on(fork, data.path, None, message, "add `backup=backup`, and create it")
        elif not os.path.isdir(folder := cls._place(data)):
            message = f"there is no folder {quoted(folder)} for Darknet's checkpoints"
            yield cls.on(fork, data.path, entry.line, message, "create it")
        elif not os.access(folder, os.W_OK | os.X_OK):
            message = f"Darknet cannot write its checkpoints in {quoted(entry.value)}"
            yield cls.on(
                fork, data.path, entry.line, message, "name a folder that you can write in"
            )

    @staticmethod
    def repair(finding: Finding) -> bool:
        data = DataFile.read(finding.file, report=lambda _: None)
        if not finding.line or os.path.lexists(folder := BackupFolder._place(data)):
            return False
        start = _start_folder(data)
        beside = os.path.dirname(os.path.abspath(folder)) == os.path.abspath(start)
        if beside and data.find("train"):
            with suppress(OSError):  # The finding then stands.
                os.mkdir(folder)
        return os.path.isdir(folder)

    @staticmethod
    def _place(data: DataFile) -> str:
        return os.path.join(_start_folder(data), data.entries["backup"].value.replace("\\", "/"))


class ClassCount(Rule):
    """The `.data` file, the names file and the cfg's heads disagree on the number of classes.

    Darknet trains with the cfg's number, and refuses to evaluate unless the names match it.

    ```diff
    --- obj.data
    -classes=3
    +classes=2
     names=obj.names
    ```
    """


class BlankName(Rule):
    """A names file is empty, or has a blank line before its last name.

    Darknet counts that line as a class, so the names after it belong to the wrong numbers.

    ```diff
    --- obj.names
     cat
    -
     dog
    ```
    """


class TrailingName(Upstream):
    """A names file ends in blank lines.

    Darknet counts them as classes, and `detector map` stops because the count is wrong.

    ```diff
    --- obj.names
     cat
     dog
    -
    ```
    """

    @classmethod
    def check(cls, file: str, fork: str | None) -> Iterator[Finding]:
        first_blank = None
        for number, line in numbered_lines(file):
            first_blank = None if line.strip() else first_blank or number
        if first_blank and first_blank > 1 and fork != "pjreddie":
            message = "Darknet counts the blank lines at the end as classes"
            yield cls.on(fork, file, first_blank, message, "remove them")

    @staticmethod
    def edit(lines: Lines, findings: list[Finding]) -> Lines:
        return dict.fromkeys(range(findings[0].line or len(lines), len(lines)), "")


class DuplicateName(Advice):
    """Two classes have the same name, or names that differ only in case.

    ```diff
    --- obj.names
     cat
    -Cat
    +dog
    ```
    """


def _start_folder(data: DataFile) -> str:
    """Where Darknet is started: it follows every relative path from its working directory."""
    train, backup = (data.entries[key].value.replace("\\", "/") for key in ("train", "backup"))
    clue = backup if os.path.isabs(train) else train
    fitting = (folder for folder in data.folders if os.path.exists(os.path.join(folder, clue)))
    return next(fitting, data.folders[0])
