import pytest

from darknet_py.cfg.document import Cfg
from darknet_py.cfg.splice import Setting, Splice, replace_lines, set_values, splice
from darknet_py.errors import DnpyError


def layers(*sections):
    return Cfg("\n\n".join(["[net]", *sections]) + "\n")


@pytest.mark.parametrize(
    ("before", "value", "after"),
    [
        ("[net]\r\n\tw = 1  # one\r\n", 22, "[net]\r\n\tw = 22  # one\r\n"),
        ("[net]\nw=1\nw=2", 3, "[net]\nw=3\nw=2"),
        ("[net]\nw=\nw=2\n", 3, "[net]\nw=\nw=3\n"),
        ("[net]\r\n  h = 1", 3, "[net]\r\n  h = 1\r\n  w = 3"),
        ("[net]\n#w=1\n\n[max]\n", 3, "[net]\nw=3\n#w=1\n\n[max]\n"),
        ("[net]\nw=1\nh=1\nw=2", None, "[net]\nh=1"),
    ],
)
def test_setting_a_value_keeps_the_rest(before, value, after):
    cfg = Cfg(before)
    assert set_values(cfg, [Setting(cfg.sections[0], "w", value)]).text == after


def test_new_lines_take_the_line_end_of_their_place():
    cfg = Cfg("a\r\nb\nc\rd", bom=True)
    edited = replace_lines(cfg, {1: ["x", "y"], 2: [], 4: ["d", "e"]})
    assert bytes(edited) == b"\xef\xbb\xbfx\r\ny\r\nc\rd\re"


def test_every_kind_of_reference_is_renumbered():
    def network(route, shortcut, share, embedding, *added):
        return layers(
            "[conv]",
            *added,
            "[conv]",
            f"[route]\nlayers = {route} # both",
            f"[shortcut]\nfrom={shortcut}",
            f"[conv]\nshare_index={share}",
            f"[yolo]\nembedding_layer={embedding}",
        )

    edited = splice(network("-1, -2, 0, 1", -3, 1, -5), [Splice(1, 1, "[max]\n\n[avg]\n")])
    assert edited.text == network("-1, -4, 0, 3", -5, 3, -7, "[max]", "[avg]").text


def test_splices_apply_together_in_the_old_numbering():
    cfg = layers("[conv]", "[fire]", "[max]", "[fire]", "[route]\nlayers=1,-1,0")
    body = "[conv]\n\n[route]\nlayers=-1,-2"
    edited = splice(cfg, [Splice(3, 4, body), Splice(1, 2, body), Splice(2, 3)])
    assert edited.text == layers("[conv]", body, body, "[route]\nlayers=2,-1,0").text


def test_a_bad_reference_does_not_come_to_name_a_layer():
    edited = splice(layers("[fire]", "[route]\nlayers=1,-2"), [Splice(0, 1, "[max]\n[max]\n[max]")])
    assert edited.sections[-1].find("layers").value == "3,-4"


def test_a_reference_into_a_removed_run_is_refused():
    cfg = layers("[conv]", "[conv]", "[conv]", "[route]\nlayers=1")
    with pytest.raises(DnpyError, match="layer 3 reads a layer that would be gone") as caught:
        splice(cfg, [Splice(1, 3)])
    assert caught.value.line == 10


def test_comments_between_layers_outlive_them():
    cfg = Cfg("[net]\n\n# Stage 1\n[conv]\nsize=3\n#size=1\n\n# Stage 2\n[max]\n")
    assert splice(cfg, [Splice(0, 1)]).text == "[net]\n\n# Stage 1\n\n# Stage 2\n[max]\n"
