import numpy as np
import pytest
from PIL import Image

from facedetect.detection.cascade import Cascade, Stages, Window
from facedetect.detection.resize import kernel_ready
from facedetect.training.data.dataset import Photo
from facedetect.training.sampling import distortion as d
from facedetect.training.sampling.hits import soft_finder
from facedetect.training.sampling.mining import mine_negatives
from tests.detection import naive


def pose(x, y, zoom_x=1.0, zoom_y=1.0, angle=0.0):
    distortion = d.plain_distortions(1)[0]
    distortion[[d.CENTRE_X, d.CENTRE_Y, d.ZOOM_X, d.ZOOM_Y, d.ANGLE, d.GAIN]] = x, y, zoom_x, zoom_y, angle, 1
    return distortion


def distorted(source, distortion, shape):
    out = np.empty(shape, np.uint8)
    d.distort(Photo(kernel_ready(source), np.empty((0, 5)), ""), distortion, 0, out, len(out))
    return out


def test_the_plain_pose_changes_nothing_and_a_negative_zoom_mirrors():
    image = naive.texture(np.random.default_rng(0), 31, 45)
    assert (distorted(image, pose(22.5, 15.5), image.shape) == image).all()
    assert (distorted(image, pose(22.5, 15.5, -1), image.shape) == image[:, ::-1]).all()


def test_turning_matches_pillow():
    image = naive.texture(np.random.default_rng(1), 60, 60)
    expected = np.asarray(Image.fromarray(image).rotate(-25, Image.Resampling.BILINEAR), int)[15:45, 15:45]
    assert abs(distorted(image, pose(30, 30, angle=np.radians(25)), (30, 30)) - expected).max() <= 1


def test_blur_spreads_a_point_by_its_variance():
    image, distortion = np.zeros((15, 15), np.uint8), pose(7.5, 7.5)
    image[:, 7], distortion[d.BLUR] = 255, 0.9
    profile = distorted(image, distortion, (15, 15))[7]
    assert np.average((np.arange(15) - 7) ** 2, weights=profile) == pytest.approx(0.9, abs=0.02)


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9, 1), (2, 2)])
def test_edge_pixels_repeat_however_small_the_source(shape):
    assert (distorted(np.full(shape, 99, np.uint8), pose(0, 0, 0.3, 0.3, 1), (20, 20)) == 99).all()


@pytest.mark.parametrize("seed", range(5))
def test_boxes_move_with_the_pixels(seed):
    rng, image = np.random.default_rng(seed), np.zeros((100, 100), np.uint8)
    image[30:40, 60:70] = 255
    distortion = pose(50, 50, rng.choice([-1.3, 0.8]), 1.1, rng.uniform(-3, 3))
    rows, columns = np.nonzero(distorted(image, distortion, (120, 140)) > 127)
    [(x, y, width, height)] = d.move_boxes(np.array([[60.0, 30, 10, 10]]), distortion, (120, 140))
    assert (x + width / 2, y + height / 2) == pytest.approx((columns.mean() + 0.5, rows.mean() + 0.5), abs=0.4)


def test_mining_takes_no_negative_from_a_labelled_object():
    image = np.zeros((120, 120), np.uint8)
    image[20:50, 70:100] = 255
    everything = Cascade(Window(32, 32, 24, 24), Stages.empty(), (Stages.empty(),))

    def n_framing_the_object(boxes):
        [patches], _ = mine_negatives(
            soft_finder(everything), [Photo(kernel_ready(image), boxes, "")], [20_000], 1, np.random.default_rng(0)
        )
        bright = patches > (patches.min(axis=(1, 2), keepdims=True) + 40.0)
        return (bright[:, 8:26, 8:26].all(axis=(1, 2)) & (bright.mean(axis=(1, 2)) < 0.7)).sum()

    assert n_framing_the_object(np.empty((0, 5))) > 10
    assert n_framing_the_object(np.array([[70.0, 20, 30, 30, 0]])) == 0
    assert n_framing_the_object(np.array([[0.0, 0, 120, 120, 0]])) > 10  # a part of a larger object
    assert n_framing_the_object(np.array([[0.0, 0, 120, 120, 1]])) == 0  # one of a crowd


@pytest.mark.parametrize("tint", ["#32ff32", "#ff3232", "#3232ff", "#ffff32"])
def test_casts_come_as_deep_as_a_tinted_print_in_every_hue(tint):
    grey, *differences = Image.new("RGB", (1, 1), tint).convert("YCbCr").getpixel((0, 0))
    wanted = (np.array(differences) - 128) / grey
    casts = d.random_distortions(100_000, np.random.default_rng(0), colour=True)[:, [d.BLUER, d.REDDER]]
    assert np.mean(np.linalg.norm(casts - wanted, axis=1) < 0.25 * np.linalg.norm(wanted)) > 0.002
