import shutil

import pytest

import darknet_py as dn
from darknet_py.card import Card
from darknet_py.ct.recipe import load_recipe
from tests.reference.cases import CASES


@pytest.fixture
def card(tmp_path):
    """The card of a two-class net.cfg with best.weights, among other files."""

    def find(files, names=None):
        shutil.copy(CASES[0].with_stem("yolo"), tmp_path / "net.cfg")
        for name, text in files.items():
            (tmp_path / name).write_text(text)
        network = dn.Network.read(tmp_path / "net.cfg")
        return Card.find(network, tmp_path / "best.weights", names and tmp_path / names)

    return find


@pytest.mark.parametrize(
    ("files", "names"),
    [
        ({"best.names": "a\nb", "net.names": "c\nd"}, "ab"),
        ({"other.names": "a\nb", "net.names": "c\nd"}, "cd"),
        ({"other.names": "a\nb"}, "ab"),
        ({"OTHER.NAMES": "a\nb"}, "ab"),
        ({"other.names": "a\nb", "._other.names": "\0"}, "ab"),
        ({"other.names": "a\nb\nc"}, "01"),
        ({"other.names": "a\n\n\nb\nc"}, "01"),
        ({"one.names": "a\nb", "two.names": "c\nd"}, "01"),
        ({"one.names": "a\nb", "two.names": "c\nd", "two.weights": ""}, "ab"),
    ],
)
def test_names_are_found_by_stem_then_by_folder(card, files, names):
    assert card(files).names == tuple(names)


def test_only_explicit_names_may_be_longer(card):
    assert card({"long.txt": "a\nb\nc"}, "long.txt").names == ("a", "b")
    with pytest.raises(dn.DnpyError, match="has 1 names, but the model has 2"):
        card({"short.txt": "a"}, "short.txt")
    with pytest.raises(dn.DnpyError, match="has 3 names"):
        card({"net.names": "a\nb\nc"})


def test_a_recipe_is_never_guessed_and_travels_in_metadata(card):
    text = load_recipe("lung").to_toml()
    assert card({"other.recipe.toml": text}).recipe is None
    found = card({"net.recipe.toml": text, "net.names": '"é\n<b>'})
    back = Card.from_metadata(found.to_metadata(), "m.onnx")
    assert (back.recipe.steps, back.names) == (load_recipe("lung").steps, ('"é', "<b>"))
    with pytest.raises(dn.DnpyError, match="upgrade dnpy"):
        Card.from_metadata(found.to_metadata() | {"dnpy_format": "2"}, "m.onnx")
