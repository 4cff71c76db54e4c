from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from darknet_py.dataset import ImageInfo, Label, Sample
from darknet_py.detect.images import write_image
from darknet_py.errors import DnpyWarning
from darknet_py.train import Scaling, Settings
from darknet_py.train.examples import Affine, Example, Images, warp
from darknet_py.train.loader import Loader
from darknet_py.train.method import choose_method
from darknet_py.train.schedule import Moment
from darknet_py.train.world import World
from tests.train import nets


@pytest.fixture(params=["grey", "colour"])
def samples(request, tmp_path):
    """One bright box, left of the middle."""
    image = np.zeros((200, 300, 3), np.uint8)
    image[80:110, 90:130] = 250, 250, 200
    write_image(tmp_path / "a.png", image if request.param == "colour" else image[..., 0].copy())
    label = Label.from_xyxy(1, (90, 80, 130, 110), 300, 200)
    return [Sample(tmp_path / "a.png", (label,), ImageInfo())]


def batches(samples, settings=None, steps=12, pool=None, **keys):
    network, settings = nets.network(size=256, **keys), settings or Settings()
    sampler = choose_method(network, samples, settings).sampler
    loader = Loader(sampler, network.shape.c, settings.seed, World(), pool)
    return [loader.order(Moment(n, n / steps))() for n in range(1, steps + 1)]


@pytest.mark.parametrize(
    ("settings", "keys"),
    [
        (None, {"net": "channels=3 hue=.1 saturation=1.2 exposure=1.2", "head": "resize=1.5"}),
        (None, {"net": "letter_box=1"}),
        (None, {"net": "mosaic=1"}),
        (None, {"net": "mosaic=1 channels=3"}),
        (Settings(scaling=Scaling(0.4, 0.8, 2)), {}),
        (Settings("fast", batch=4), {"net": "channels=3"}),
        (Settings("fast", batch=4), {}),
    ],
)
def test_boxes_stay_on_their_objects(samples, settings, keys):
    errors = []
    for batch in batches(samples, settings, **keys):
        images, truths = batch.parts[0]
        assert images.shape[1:3] == batch.plan.size[::-1]
        assert (truths.class_id == 1).all()
        for image, (x, y, w, h) in zip(truths.image, truths.boxes, strict=True):
            left, top = (max(int(edge) - 2, 0) for edge in (x - w / 2, y - h / 2))
            around = images[image, top : int(y + h / 2) + 3, left : int(x + w / 2) + 3]
            rows, columns = (around.max(2) > 120).nonzero()
            if min(w, h) > 8:
                errors.append((columns.mean() + left + 0.5 - x, rows.mean() + top + 0.5 - y))
                assert len(rows) == pytest.approx(w * h, rel=0.25)
    assert len(errors) > 20
    assert np.abs(errors).mean() < 0.35


def test_mirroring_is_exact_to_the_pixel():
    image = np.random.default_rng(0).integers(256, size=(6, 9), dtype=np.uint8)
    source = Example(image, np.array([[1.0, 2, 4, 5, 7]]))
    mirrored = warp(source, Affine(xx=-1, dx=9), (9, 6))
    assert (mirrored.image == image[:, ::-1]).all()
    assert mirrored.boxes.tolist() == [[5, 2, 8, 5, 7]]


@pytest.mark.parametrize("preset", [None, "fast"])
@pytest.mark.parametrize("flip", [0, 1])
def test_flip_is_honoured(samples, preset, flip):
    keys = {"net": f"flip={flip}", "head": "jitter=0"}
    (whole,) = batches(samples, Settings(preset, batch=256), steps=1, **keys)
    centres = np.concatenate([part.truths.boxes[:, 0] for part in whole.parts])
    # Zoom and slip alone carry a few past the middle.
    assert (centres > 128).mean() == pytest.approx(flip / 2, abs=0.15)


def test_sizes_change_every_ten_steps(samples):
    listed = batches(samples, Settings(sizes=(32, 64, 96), batch=1), steps=100)
    sides = np.array([batch.plan.size[0] for batch in listed]).reshape(10, 10)
    assert (sides == sides[:, :1]).all()
    assert set(sides.flat) == {32, 64, 96}
    keys = {"net": "max_batches=1000 batch=2", "head": "random=1"}
    sides = [batch.plan.size[0] for batch in batches(samples, steps=100, **keys)]
    assert sides[0] == sides[-1] == max(sides) == 384
    assert len(set(sides)) > 2


def test_fast_crops_grow_to_whole_images_and_suit_the_objects(samples):
    sizes = [batch.plan.size for batch in batches(samples, Settings("fast"))]
    assert list(dict.fromkeys(sizes)) == [(136, 136), (204, 204), (256, 256)]
    large = [Sample(samples[0].image, (Label(0, 0.5, 0.5, 0.25, 0.2),), ImageInfo())]
    assert batches(large, Settings("fast"))[0].plan.size == (224, 224)


def test_a_cfg_left_as_for_inference(samples):
    with pytest.warns(DnpyWarning, match="batch=1 is meant for inference"):
        batches(samples, steps=1, net="batch=1")
    (batch,) = batches(samples, Settings(batch=8), steps=1, net="batch=1")
    assert [len(part.images) for part in batch.parts] == [4, 4]


def test_cutmix_does_nothing_to_a_detector(samples):
    (plain,), (mixed,) = (batches(samples, steps=1, net=keys) for keys in ("", "cutmix=1"))
    assert (plain.parts[0].images == mixed.parts[0].images).all()


def test_threads_change_nothing(samples):
    with ThreadPoolExecutor(3) as pool:
        for a, b in zip(batches(samples), batches(samples, pool=pool), strict=True):
            assert (a.parts[0].images == b.parts[0].images).all()


def test_the_cache_keeps_to_its_budget(samples):
    images = Images(samples * 3, channels=1, budget=130_000)
    assert [images[n] is images[n] for n in range(3)] == [True, True, False]
