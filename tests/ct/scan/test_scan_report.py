import cv2
import numpy as np
import pytest

from converters.phantom import ct_dataset
from darknet_py.ct.geometry import Geometry
from darknet_py.ct.scan.pictures import MAX_BYTES, picture
from tests.browser import open_page  # noqa: F401
from tests.ct.scan.phantoms import MODEL, edit_headers, scanned, small_study


@pytest.fixture
def view(dnpy, open_page, tmp_path):  # noqa: F811
    def run(*arguments):
        dnpy("scan", *MODEL, *arguments, "-o", tmp_path / "out")
        page = open_page(tmp_path / "out" / "report.html")
        page.wait_for_selector("body[data-ready]")
        return page

    return run


def pixels(canvas):
    return cv2.imdecode(np.frombuffer(canvas.screenshot(), np.uint8), cv2.IMREAD_COLOR)


def test_scrolling_and_choosing_a_lesion(view, tmp_path):
    names = tmp_path / "odd.names"
    names.write_text("</script><img src=x onerror=alert(1)>\n结石\n", encoding="utf-8")
    page = view(small_study(tmp_path / "study").folder, "--names", names)
    lesions = scanned(tmp_path / "out")[0]["lesions"]
    canvas = page.locator("#slice")

    def image():
        return int(page.locator("#position").inner_text().removeprefix("Image "))

    assert image() == lesions[0]["key_image"]
    page.locator("#slider").fill("5")
    assert image() == 6
    before = pixels(canvas)
    canvas.hover()
    page.mouse.wheel(0, 100)
    page.get_by_text("Image 5", exact=True).wait_for()
    assert (pixels(canvas) != before).any()
    for key, expected in (("ArrowUp", 6), ("End", 12), ("ArrowUp", 12), ("PageDown", 2)):
        page.keyboard.press(key)
        assert image() == expected

    page.locator("#lesions tbody tr").nth(1).click()
    assert image() == lesions[1]["key_image"]
    assert lesions[1]["class"] in page.locator("#chosen").inner_text()
    page.keyboard.press("n")
    assert image() == lesions[0]["key_image"]

    page.locator(".reformat").first.click(position={"x": 150, "y": 2})
    assert image() == 12
    page.locator("#lesions tbody tr").first.press("Enter")
    assert image() == lesions[0]["key_image"]

    def coloured():
        return [np.ptp(pixels(one), axis=2).max() > 80 for one in page.locator("canvas").all()]

    assert coloured() == [True] * 3
    page.keyboard.press("b")
    assert coloured() == [False] * 3
    text = page.locator("body").inner_text()
    assert all(word in text for word in ("research", "phantom.weights", "abdomen", "0.25"))
    assert "Synthetic" not in text


@pytest.mark.parametrize(
    "orientation",
    [(1, 0, 0, 0, 1, 0), (-1, 0, 0, 0, 1, 0), (1, 0, 0, 0, 0.94, -0.3412)],
    ids=["plain", "feet first", "tilted"],
)
def test_reformats_have_the_right_way_up_and_shape(view, tmp_path, orientation):
    """A ball lies at the cursor, with a smaller one to its left, back and head."""
    (tmp_path / "study").mkdir()
    balls = {(0, 0, 0): 22, (35, 0, 35): 8, (0, 35, 35): 8}
    grid = np.dstack(np.meshgrid(np.arange(120), np.arange(80))) + 0.5
    for number, z in enumerate([*range(-60, 0, 4), *range(0, 61, 4)]):
        geometry = Geometry(120, 80, (1, 1.5), (0, 0, 0), orientation, 4)
        position = (0, 0, z) - geometry.to_patient((60, 40))
        geometry = geometry._replace(position=tuple(position))
        points = geometry.to_patient(grid)
        inside = [np.linalg.norm(points - at, axis=2) < radius for at, radius in balls.items()]
        dataset = ct_dataset(np.any(inside, axis=0) * 1300 - 1000, geometry, number + 1, "balls")
        dataset.save_as(tmp_path / "study" / f"{number}.dcm", enforce_file_format=True)
    page = view(tmp_path / "study", "--thresh=1")
    assert page.locator("h1").inner_text() == "Nothing found"

    for canvas in page.locator(".reformat").all():
        bright = (pixels(canvas).min(axis=2) > 127).view(np.uint8)
        _, _, stats, centres = cv2.connectedComponentsWithStats(bright)
        _, large, small = np.argsort(-stats[:, cv2.CC_STAT_AREA])[:3]
        width, height = stats[large, 2:4]
        assert height / width == pytest.approx(1, abs=0.1)
        # The patient's left and back are both on the right of the screen.
        assert (centres[small] - centres[large]) * 44 / width == pytest.approx((35, -35), abs=4)


def test_slices_with_no_place_have_no_reformats(view, tmp_path):
    study = small_study(tmp_path / "study").folder
    edit_headers(study, ImagePositionPatient=None)
    page = view(study)
    page.locator("#lesions tbody tr").last.click()
    assert page.locator("canvas").count() == 1
    assert "nothing is measured" in page.locator(".note").inner_text()


def test_the_index_names_every_series(dnpy, open_page, tmp_path):  # noqa: F811
    small_study(tmp_path / "a", 9011, lesions=0)
    (tmp_path / "b").mkdir()
    dnpy("scan", *MODEL, tmp_path / "a", tmp_path / "b", "-o", tmp_path / "out", status=1)
    page = open_page(tmp_path / "out" / "index.html")
    first, second = page.locator("#series tbody tr").all_inner_texts()
    assert ["Nothing found" in first, "Could not be read" in second] == [True, True]
    assert (tmp_path / "out" / page.locator("a").get_attribute("href")).is_file()


def test_even_noise_keeps_to_the_budget():
    noise = np.random.default_rng(0).normal(40, 100, (1024, 512)).astype(np.float32)
    assert len(picture(noise, (-160, 240))) <= MAX_BYTES
