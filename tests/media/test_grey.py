import importlib

import numpy as np
import pytest
from PIL import Image, ImageOps

from facedetect import ImageError
from facedetect.media.depth import to_8_bits
from facedetect.media.grey import _weigh, to_planes
from facedetect.media.orientation import displayed, upright
from tests.media.helpers import exif_with

RANDOM = np.random.default_rng(0)
RAMP = np.arange(256, dtype=np.uint8).reshape(16, 16)


def to_grey(pixels, **options):
    return to_planes(pixels, **options).grey


@pytest.mark.parametrize("shape", [(2, 2, 3), (7, 33, 3), (40, 131, 4), (301, 450, 3)])
@pytest.mark.parametrize("bgr", [False, True])
def test_colour_is_that_of_jpeg_at_half_the_size(shape, bgr):
    pixels = np.random.default_rng(shape).integers(1, 256, shape, np.uint8)
    rgb = pixels[:, :, 2::-1] if bgr else pixels[:, :, :3]
    height, width = shape[0] // 2, shape[1] // 2
    blocks = rgb[: 2 * height, : 2 * width].reshape(height, 2, width, 2, 3).mean(axis=(1, 3))
    grey = blocks @ (0.299, 0.587, 0.114)
    wanted = 128 + 0.564 * (blocks[..., 2] - grey), 128 + 0.713 * (blocks[..., 0] - grey)
    for layout in pixels, np.asfortranarray(pixels):
        assert np.array(to_planes(layout, bgr=bgr).colour) == pytest.approx(np.array(wanted), abs=1.3)
    assert to_planes(pixels, colour=False).colour == ()


def naive_grey(rgb):
    red, green, blue = np.moveaxis(rgb[:, :, :3].astype(np.int64), 2, 0)
    return (9798 * red + 19235 * green + 3735 * blue + 16384) >> 15


@pytest.mark.parametrize("shape", [(0, 5, 3), (5, 0, 4), (1, 1, 3), (7, 33, 4), (131, 67, 3), (1201, 1001, 3)])
@pytest.mark.parametrize("threads", [1, 3])
def test_grey_matches_the_formula(shape, threads):
    pixels = RANDOM.integers(0, 256, shape, np.uint8)
    pixels[:, :, 3:] |= 1  # not transparent
    assert np.array_equal(to_grey(pixels, threads=threads), naive_grey(pixels))
    assert np.array_equal(to_grey(pixels, bgr=True, threads=threads), naive_grey(pixels[:, :, 2::-1]))


def test_grey_matches_opencv():
    cv2 = pytest.importorskip("cv2", exc_type=ImportError)
    pixels = RANDOM.integers(0, 256, (301, 203, 3), np.uint8)
    assert np.array_equal(to_grey(pixels, bgr=True), cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY))


def test_any_layout_is_read_by_one_compiled_kernel(monkeypatch):
    importlib.import_module("numba")  # without it, cached code is loaded and no signature is recorded
    monkeypatch.setattr(_weigh, "_by_kinds", {})  # an earlier test may have loaded it so
    pixels = RANDOM.integers(1, 256, (400, 300, 4), np.uint8)
    frozen = pixels.copy()
    frozen.flags.writeable = False
    views = [pixels[::2, 5:-7], pixels[::-1, ::-1], pixels[:, :, 2::-1], pixels[:, :, ::-1], np.asfortranarray(pixels)]
    for view in [*views, frozen, pixels.swapaxes(0, 1), np.broadcast_to(pixels[:1], pixels.shape)]:
        assert np.array_equal(to_grey(view), naive_grey(view))
    assert len(_weigh.signatures) == 1
    assert pixels.flags.writeable


@pytest.mark.parametrize(
    "deep",
    [
        RAMP.astype(np.uint16) * 257,
        RAMP.astype(">u2") << 8,
        RAMP.astype(np.uint16) << 4,
        np.rint(RAMP * (4095 / 255)).astype(np.uint16),
        RAMP.astype(np.uint16) << 2,
        RAMP.astype(np.int64),
        RAMP.astype(np.uint32) << 24,
        RAMP.astype(np.uint64) << 56,
        (RAMP.astype(np.int16) - 128).astype(np.int8),
        RAMP.astype(np.int16) * 8 - 1000,
        RAMP / 255,
        (RAMP / 255).astype(np.float16),
        RAMP.astype(np.float32),
        RAMP * 257.0,
        RAMP / 127.5 - 1,
        RAMP / 64,
    ],
    ids=lambda deep: f"{deep.dtype}-{deep.max()}",
)
def test_deep_pixels_are_scaled_not_clipped(deep):
    assert np.array_equal(to_8_bits(deep), RAMP)
    assert np.array_equal(to_grey(np.dstack([deep] * 3)), RAMP)


def test_values_that_are_not_finite_do_not_set_the_range():
    pixels = np.array([[np.nan, -np.inf, 0.2, 1, np.inf]])
    assert to_8_bits(pixels).tolist() == [[0, 0, 51, 255, 255]]
    assert to_8_bits(np.full((2, 2), np.nan)).max() == 0
    assert to_8_bits(np.array([[True, False]])).tolist() == [[255, 0]]


@pytest.mark.parametrize("n_colours", [1, 3])
@pytest.mark.parametrize("scale", [np.uint8(1), np.uint16(257), 1 / 255])
def test_only_fully_transparent_pixels_are_flattened(n_colours, scale):
    alpha = np.full_like(RAMP, 1)
    alpha[:8] = 0
    grey = to_grey(np.dstack([RAMP] * n_colours + [alpha]) * scale)
    assert np.ptp(grey[:8]) == 0
    assert np.array_equal(grey[8:], RAMP[8:])


@pytest.mark.parametrize(
    "pixels", [np.zeros(5), np.zeros((3, 9, 9)), np.zeros((1, 9, 9, 3)), np.zeros((4, 4), complex)]
)
def test_other_arrays_are_refused(pixels):
    with pytest.raises(ImageError, match="an image array"):
        to_grey(pixels)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientations_match_pillow(orientation):
    pixels = RANDOM.integers(0, 256, (1100, 1013), np.uint8)
    image = Image.fromarray(pixels)
    image.info["exif"] = exif_with(orientation).tobytes()
    expected = np.asarray(ImageOps.exif_transpose(image))
    assert np.array_equal(displayed(pixels, orientation), expected)
    assert np.array_equal(upright(pixels, orientation), expected)


@pytest.mark.filterwarnings("error")
def test_floats_that_span_their_whole_range_or_signal():
    signalling = np.array(0x7F800001, np.uint32).view(np.float32)
    pixels = np.array([[-3e38, 1e38, 3e38, 0]], np.float32)
    pixels[0, 3:] = signalling
    assert to_grey(pixels).tolist() == [[0, 170, 255, 0]]
