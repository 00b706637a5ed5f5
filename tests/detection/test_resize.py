import numpy as np
import pytest

from facedetect.detection.pyramid import plan_levels
from facedetect.detection.resize import halve, kernel_ready, resize_region
from tests.detection import naive

SIZES = [(1, 1), (1, 40), (37, 1), (31, 33), (64, 64), (97, 131)]


def region(image, width, height, left, top, shape):
    out = np.empty(shape, np.uint8)
    resize_region(kernel_ready(image), width, height, left, top, out)
    return out


@pytest.mark.parametrize("shape", SIZES)
@pytest.mark.parametrize("target", SIZES)
def test_a_region_is_part_of_the_resized_image_with_its_edges_repeated(shape, target):
    rng = np.random.default_rng(0)
    image = naive.texture(rng, *shape)
    padded = np.pad(naive.resize(image, target[1], target[0]), 200, mode="edge")
    for left, top in rng.integers(-40, 60, (5, 2)).tolist():
        expected = padded[200 + top : 245 + top, 200 + left : 280 + left]
        assert (region(image, target[1], target[0], left, top, (45, 80)) == expected).all()


def test_resizing_matches_opencv():
    cv2 = pytest.importorskip("cv2", exc_type=ImportError)
    image = naive.texture(np.random.default_rng(1), 123, 217)
    for width, height in (160, 91), (48, 30), (320, 200):
        expected = cv2.resize(image, (width, height), interpolation=cv2.INTER_LINEAR_EXACT)
        assert (region(image, width, height, 0, 0, (height, width)) == expected).all()


@pytest.mark.parametrize("shape", [*SIZES, (1501, 1777)])
def test_halving_takes_the_mean_of_each_block(shape):
    image = naive.texture(np.random.default_rng(2), *shape)
    assert np.array_equal(halve(image), naive.halve(image))


def test_levels_step_evenly_and_come_from_the_nearest_larger_octave():
    levels = plan_levels(1001, 777, 0.8, 12, [3])
    for step, level in enumerate(levels):
        assert level.scale_x == pytest.approx(0.8 * 2 ** (step / 3), rel=0.01)
        assert level.scale_x < 2.02 * 2**level.octave
    assert 12 / 2 ** (1 / 3) < levels[-1].scale_x <= 12
