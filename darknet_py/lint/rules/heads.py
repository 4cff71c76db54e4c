"""Heads and anchors."""

import re
from collections.abc import Iterator

from darknet_py.cfg.document import Cfg
from darknet_py.errors import Finding
from darknet_py.layers.convolution import Convolutional
from darknet_py.layers.heads import Anchored, Masked, Yolo
from darknet_py.lint.rule import Advice, Lines, Rule
from darknet_py.network import Network


class HeadFilters(Rule):
    """The convolution before a head does not have the filters that the head needs.

    `[yolo]` needs (5 + classes) for each value of its `mask`, and `[region]` for each of its `num`
    anchors. `dnpy cfg set --classes` keeps them in step. `--fix` sets the filters if the head
    itself has no fault, and the other heads and the names agree with its `classes`.

    ```diff
    --- net.cfg
     [convolutional]
    -filters=255
    +filters=21
     activation=linear
     [yolo]
     mask=0,1,2
     anchors=8,8, 16,16, 32,32
     num=3
     classes=2
    ```
    """

    waits_for = ("head-classes", "class-count")

    @staticmethod
    def edit(lines: Lines, findings: list[Finding]) -> Lines:
        edits = {}
        for head in Network(Cfg.read(findings[0].file)).heads:
            before = head.previous
            if isinstance(before, Convolutional) and "classes" in head.given and not head.faults:
                number = before.line_of("filters")
                edits[number] = re.sub(r"(=\s*)\d+", rf"\g<1>{head.needed}", lines[number], count=1)
        return {found.line: edits[found.line] for found in findings if found.line in edits}


class HeadActivation(Advice):
    """The convolution before a head has an activation that the head does not expect.

    It must be `linear`, which is not the default; with `new_coords=1` it must be `logistic`. Any
    other bends the scores and limits the sizes of boxes.

    ```diff
    --- net.cfg
     [convolutional]
     filters=7
    -activation=leaky
    +activation=linear
     [yolo]
     anchors=16,16
     classes=2
    ```
    """

    @classmethod
    def check(cls, network: Network) -> Iterator[Finding]:
        for head in network.heads:
            before = head.previous
            needed = "logistic" if isinstance(head, Yolo) and head.new_coords else "linear"
            if not isinstance(head, Anchored) or not isinstance(before, Convolutional):
                continue
            line = before.line_of("activation")
            if before.activation != needed and all(fault.line != line for fault in before.faults):
                message = (
                    f"the [{head.kind}] on line {head.section.line} expects a {needed} input, "
                    f"and this layer is {before.activation}"
                )
                yield cls.at(network.cfg.source, line, message, f"write activation={needed}")


class HeadClasses(Rule):
    """The heads differ in `classes`, as when only one of them was edited.

    ```diff
    --- net.cfg
     [convolutional]
     [convolutional]
     filters=7
     activation=linear
     [yolo]
     anchors=32,32
     classes=2
     [route]
     layers=0
     [convolutional]
    -filters=85
    +filters=7
     activation=linear
     [yolo]
     anchors=16,16
    -classes=80
    +classes=2
    ```
    """

    @classmethod
    def check(cls, network: Network) -> Iterator[Finding]:
        heads = network.heads
        for head in heads[1:]:
            if head.classes != heads[0].classes:
                message = (
                    f"this head has {head.classes} classes, "
                    f"and the one on line {heads[0].section.line} has {heads[0].classes}"
                )
                help = "give them all the same, with `dnpy cfg set --classes`"
                yield cls.at(network.cfg.source, head.line_of("classes"), message, help)


class ClassCounters(Rule):
    """`counters_per_class` does not have one value for each class. AlexeyAB's fork stops.

    ```diff
    --- net.cfg
     [convolutional]
     filters=7
     activation=linear
     [yolo]
     anchors=16,16
     classes=2
    -counters_per_class=500,20,70
    +counters_per_class=500,20
    ```
    """

    @classmethod
    def check(cls, network: Network) -> Iterator[Finding]:
        for head in network.heads:
            if isinstance(head, Masked) and len(head.counters_per_class) not in (0, head.classes):
                message = f"counters_per_class needs {head.classes} values, one for each class"
                help = "give each class's number of boxes, or remove the key"
                yield cls.at(network.cfg.source, head.line_of("counters_per_class"), message, help)


class MaskBeyondAnchors(Rule):
    """A mask names an anchor that is not listed. Anchors count from 0.

    ```diff
    --- net.cfg
     [convolutional]
     filters=14
     activation=linear
     [yolo]
    -mask=1,2
    +mask=0,1
     anchors=8,8, 16,16
     num=2
     classes=2
    ```
    """


class MaskCoverage(Advice):
    """An anchor is in no head's mask, or in two.

    A box whose best anchor is in no mask is not trained on. Stock yolov4-tiny does both. Trained
    weights depend on the masks, so they are never changed for you.

    ```diff
    --- net.cfg
     [convolutional]
    -filters=7
    +filters=14
     activation=linear
     [yolo]
    -mask=1
    +mask=0,1
     anchors=8,8, 16,16
     num=2
     classes=2
    ```
    """

    @classmethod
    def check(cls, network: Network) -> Iterator[Finding]:
        file = network.cfg.source
        help = "leave it for weights that were trained so; else put each anchor in one mask"
        owners: dict[tuple[float, float], Masked] = {}
        heads = [head for head in network.heads if isinstance(head, Masked) and head.anchors]
        if any(fault.code == MaskBeyondAnchors.code for head in heads for fault in head.faults):
            return
        for head in heads:
            for n in head.masked:
                if (owner := owners.setdefault(head.anchor_sizes[n], head)) is not head:
                    message = f"anchor {n} is also in the mask on line {owner.line_of('mask')}"
                    yield cls.at(file, head.line_of("mask"), message, help)
        if len({head.anchors for head in heads}) == 1:
            listed = heads[-1].anchor_sizes[: len(heads[-1].anchors) // 2]
            if unused := [str(n) for n, size in enumerate(listed) if size not in owners]:
                message = f"no mask holds anchor {', '.join(unused[:20])}"
                yield cls.at(file, heads[-1].line_of("mask"), message, help)


class AnchorCount(Advice):
    """`anchors` does not hold a width and a height for each of `num` anchors.

    AlexeyAB's and hank-ai's forks ignore the surplus, and pjreddie's writes it past the end of its
    array. A missing value is 0.5.

    ```diff
    --- net.cfg
     [convolutional]
     filters=7
     activation=linear
     [region]
    -anchors=1,1, 3,3
    +anchors=1,1
     num=1
     classes=2
     softmax=1
    ```
    """

    @classmethod
    def check(cls, network: Network) -> Iterator[Finding]:
        for head in network.heads:
            if isinstance(head, Anchored) and len(head.anchors) != 2 * head.num:
                message = f"num={head.num} takes {2 * head.num} values, not {len(head.anchors)}"
                help = "set num to the number of anchors in all heads together"
                yield cls.at(network.cfg.source, head.line_of("anchors"), message, help)


class AnchorsDiffer(Advice):
    """Heads that share out one list of anchors by their masks do not list the same anchors.

    Each head picks a box's best anchor from its own list, so a box can go to two heads or to none.

    ```diff
    --- net.cfg
     [convolutional]
     [convolutional]
     filters=7
     activation=linear
     [yolo]
     mask=1
     anchors=8,8, 16,16
     num=2
     classes=2
     [route]
     layers=0
     [convolutional]
     filters=7
     activation=linear
     [yolo]
     mask=0
    -anchors=10,14, 23,27
    +anchors=8,8, 16,16
     num=2
     classes=2
    ```
    """

    @classmethod
    def check(cls, network: Network) -> Iterator[Finding]:
        heads = [head for head in network.heads if isinstance(head, Masked)]
        sharing = [head for head in heads if head.slots < head.num]
        for head in sharing[1:]:
            if head.anchors != sharing[0].anchors:
                message = f"these are not the anchors on line {sharing[0].line_of('anchors')}"
                help = "list the same in every head, as `dnpy anchors -o` does"
                yield cls.at(network.cfg.source, head.line_of("anchors"), message, help)
