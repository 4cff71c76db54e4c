"""Weights."""

import os
import shutil
import struct
from collections.abc import Iterator, Sequence
from pathlib import Path

from darknet_py.errors import Finding
from darknet_py.files import staged
from darknet_py.layers.convolution import Convolutional
from darknet_py.lint.rule import Advice, Rule, Upstream
from darknet_py.network import Network

_ZERO = bytes(4)


class WeightsFormat(Rule):
    """The file is a web page, a Git LFS pointer or an archive, or is too short for a header.

    ```diff
    -$ dnpy lint net.cfg -w page.weights
    +$ dnpy lint net.cfg -w net.weights
    ```
    """


class WeightsAlone(Advice):
    """No cfg was given. Weights hold no shapes, so only their header can be checked.

    ```diff
    -$ dnpy lint net.weights
    +$ dnpy lint net.cfg net.weights
    ```
    """


class WeightsHeader(Rule):
    """The version promises a header of 16 bytes and the length one of 20, or the reverse.

    Darknet then reads every value one place off. Some converters write such files. `--fix` changes
    the version and no other byte. A file that has merely lost or gained four bytes at its end is
    told apart by the word after `seen`, and is left alone.

    ```diff
    -$ dnpy lint net.cfg -w wrong-version.weights
    +$ dnpy lint net.cfg -w net.weights
    ```
    """

    @staticmethod
    def is_borne_out(file: str, promised: int) -> bool:
        """The fifth word is the high half of `seen`, so zero, or else the first bias."""
        with open(file, "rb") as stream:
            start = stream.read(24)
        untrained = start[20:] == _ZERO
        return start[16:20] == _ZERO if promised == 16 else start[16:20] != _ZERO or untrained

    @staticmethod
    def repair(finding: Finding) -> bool:
        from darknet_py.weights import read_header

        header = read_header(finding.file)
        if header.transposed:  # That version also says how connected layers are stored.
            return False
        with staged(finding.file) as temporary:
            shutil.copyfile(finding.file, temporary)
            with open(temporary, "r+b") as stream:
                stream.write(struct.pack("<2i", 0, 2 if header.size == 16 else 1))
            shutil.copymode(finding.file, temporary)
        return True


class WeightsSize(Rule):
    """The file is shorter or longer than the cfg needs.

    AlexeyAB's and pjreddie's forks load it without complaint, and find nothing or nonsense. The
    finding gives both sizes, the last whole layer, and the likely cause.

    ```diff
    -$ dnpy lint net.cfg -w cut-short.weights
    +$ dnpy lint net.cfg -w net.weights
    ```
    """


class WeightsPartial(Rule):
    """The file ends after a layer that is not the last, as a backbone such as `.conv.137` does.

    That is a sound start for training, so it passes if a `.data` file is given too, except with
    `--fork hank-ai`, which stops at it.

    ```diff
    -$ dnpy lint net.cfg -w net.conv.1
    +$ dnpy lint net.cfg obj.data -w net.conv.1
    ```
    """


class WeightsChannels(Rule):
    """The weights were trained on another number of input channels than the cfg has.

    ```diff
    --- net.cfg
     [net]
    -channels=1
    +channels=3
     $ dnpy lint net.cfg -w net.weights
    ```
    """

    @classmethod
    def check(cls, file: str, network: Network, header_bytes: int) -> Finding | None:
        first = network.layers[0]
        if not isinstance(first, Convolutional) or first.groups > 1:
            return None
        surplus = os.path.getsize(file) - header_bytes - 4 * network.params
        more, rest = divmod(surplus, 4 * first.filters * first.size**2)
        if rest or {network.shape.c, network.shape.c + more} != {1, 3}:
            return None
        message = f"would fit with channels={network.shape.c + more}, not {network.shape.c}"
        help = "use the cfg that it was trained with, or adapt it with `dnpy weights transfer`"
        return cls.at(file, None, message, help)


class WeightsNan(Rule):
    """A tensor holds NaN, infinity or a negative variance, as after training diverged.

    ```diff
    -$ dnpy lint net.cfg -w diverged.weights
    +$ dnpy lint net.cfg -w net.weights
    ```
    """


class WeightsSeen(Upstream):
    """The header counts more iterations than `max_batches`.

    Darknet takes up the count, so fine-tuning ends at once and saves the weights unchanged.
    `dnpy train -w` starts at zero. Without a `.data` file this is a warning, given only if the
    count is far past the end.

    ```diff
    -$ dnpy lint net.cfg obj.data -w long-trained.weights
    +$ dnpy lint net.cfg obj.data -w net.weights
    ```
    """

    @classmethod
    def check(
        cls, file: str, seen: int, network: Network, training: bool, fork: str | None
    ) -> Iterator[Finding]:
        batch, end = network.net.batch, network.net.max_batches
        # A cfg with batch=1 has been set up for inference, and no longer says what a step was.
        if batch > 1 and end > 0 and seen // batch >= (end if training else 2 * end):
            message = (
                f"is at iteration {seen // batch:,}, so Darknet would not train it "
                f"with max_batches={end}"
            )
            yield cls.on(fork if training else None, file, None, message, "give Darknet `-clear`")


def check_weights(
    file: str, networks: Sequence[Network], training: bool, fork: str | None
) -> Iterator[Finding]:
    """Against the cfg with the same stem, or else against each one."""
    from darknet_py import weights

    try:
        header = weights.read_header(file)
    except weights.WeightsError as error:
        yield error.finding()
        return
    if not networks:
        yield WeightsAlone.at(file, None, "only the header was checked", "give its cfg as well")
    namesakes = [x for x in networks if Path(x.cfg.source).stem == Path(file).stem]
    for network in namesakes or networks:
        if not network.complete:
            continue
        try:
            weights.read(file, network, partial=training and fork != "hank-ai")
        except weights.WeightsError as error:
            yield _diagnosed(error.finding(), network, header.size)
        else:
            yield from WeightsSeen.check(file, header.seen, network, training, fork)


def _diagnosed(finding: Finding, network: Network, header_bytes: int) -> Finding:
    file = finding.file
    if finding.code == WeightsHeader.code and not WeightsHeader.is_borne_out(file, header_bytes):
        actual, needed = os.path.getsize(file), header_bytes + 4 * network.params
        message = f"has {actual:,} bytes, but {network.cfg.source} needs {needed:,}"
        return WeightsSize.at(file, None, message, "its end is damaged: fetch or copy it again")
    if finding.code == WeightsSize.code:
        return WeightsChannels.check(file, network, header_bytes) or finding
    return finding
