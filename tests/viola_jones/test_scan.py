"""The kernels against plain NumPy. These need no OpenCV 4."""

import itertools

import numpy as np
import pytest

from classifiers.runtime import simd
from classifiers.runtime.kernel import kernel
from facedetect.boxes import Query
from facedetect.planes import Planes
from facedetect.viola_jones import scan
from facedetect.viola_jones.xml_model import load_xml_model
from tests.viola_jones.helpers import naive_windows, new_layout, old_layout, photo, random_crop, random_model

KINDS = ["stumps", "tilted", "trees", "lbp", "lbp trees"]


def windows(path, grey, scale_factor, threads=1):
    return np.column_stack(load_xml_model(path).scanner.scan(grey, scale_factor, (0, 0), (0, 0), threads))


@pytest.mark.parametrize("kind", KINDS)
def test_windows_and_totals_equal_the_naive_detectors(kind, save):
    rng, n_found = np.random.default_rng(KINDS.index(kind)), 0
    for _ in range(5):
        model, grey, factor = random_model(rng, kind), random_crop(rng, photo(), 30, 110), rng.uniform(1.2, 2.2)
        expected = naive_windows(model, grey, factor)
        for layout in [new_layout] if model.is_lbp else [new_layout, old_layout]:
            np.testing.assert_array_equal(windows(save(layout(model)), grey, factor), expected)
        n_found += len(expected)
    assert n_found > 100


@pytest.mark.parametrize("kind", ["tilted", "lbp"])
@pytest.mark.parametrize("shape", [(26, 1100), (1100, 26)])
def test_no_seams_between_tiles_or_bands(kind, shape, save):
    rng = np.random.default_rng(2)
    model, grey = random_model(rng, kind, (7, 6), 3), rng.integers(0, 256, shape, np.uint8)
    expected = naive_windows(model, grey, 2.0)
    assert len(expected) > 300
    for threads in 1, 3:
        np.testing.assert_array_equal(windows(save(new_layout(model)), grey, 2.0, threads), expected)


@pytest.mark.parametrize("window", [(4, 3), (256, 256), (1024, 3), (3, 1024)])
def test_the_smallest_and_largest_windows(window, save):
    """A bright 256x256 window's sum of squares needs all 32 bits."""
    rng = np.random.default_rng(2)
    model = random_model(rng, "stumps", window, 2)
    model.stages = [(-100.0, trees) for _, trees in model.stages]
    grey = rng.choice(np.array([200, 255, 255], np.uint8), (window[1] + 6, window[0] + 8))
    expected = naive_windows(model, grey, 2.0)
    assert len(expected)
    np.testing.assert_array_equal(windows(save(new_layout(model)), grey, 2.0), expected)


def test_a_deviation_of_ten_is_too_flat(save):
    model = random_model(np.random.default_rng(3), "stumps", (6, 6), 1)
    model.stages = [(-100.0, model.stages[0][1])]
    board = np.indices((6, 6)).sum(axis=0).astype(np.uint8) % 2
    assert [len(windows(save(new_layout(model)), board * gap, 2.0)) for gap in (0, 19, 20, 21)] == [0, 0, 0, 1]


def test_skipping_equals_a_walk_along_the_row():
    for rejected, first_skipped in itertools.product(range(1 << 10), (0, 1)):
        visited, at = 0, first_skipped
        while at <= 10:
            visited, at = visited | 1 << at, at + 1 + (rejected >> at & 1)
        assert scan._skipped.py_func(rejected, first_skipped) == ~visited & (1 << 11) - 1


def test_no_file_or_image_compiles_anything_new(save):
    rng, grey = np.random.default_rng(4), photo()[:90, :80]
    frozen = grey.copy()
    frozen.flags.writeable = False
    for kind, n_stages, image in itertools.product(KINDS, (1, 3), (grey, grey.T, frozen)):
        load_xml_model(save(new_layout(random_model(rng, kind, n_stages=n_stages)))).find(
            Planes(image), Query(0.5, threads=2)
        )
    assert len(scan._scan_bands.signatures) == 1


@kernel
def _mask_bits(values):
    bits = simd.bits(simd.load(values, 0, 16) > 0)
    return bits, simd.count_bits(bits), simd.lowest_bit(bits)


def test_mask_bits():
    for values in [*np.random.default_rng(5).integers(-3, 2, (50, 16)), np.zeros(16, int), np.ones(16, int)]:
        lanes = np.flatnonzero(values > 0).tolist()
        assert _mask_bits(values) == (sum(1 << lane for lane in lanes), len(lanes), min(lanes, default=64))


@kernel
def _gather_four(pixels, starts, offset, narrow, wide):
    for index, vector in enumerate(simd.gather_four(pixels, starts, offset, 8)):
        simd.store(narrow, 8 * index, vector)
    for index, vector in enumerate(simd.gather_four(pixels, starts, offset, 16)):
        simd.store(wide, 16 * index, vector)


def test_gather_four():
    rng = np.random.default_rng(6)
    pixels, starts = rng.integers(0, 256, 300, np.uint8), rng.integers(0, 280, 16, np.int32)
    narrow, wide = np.empty((4, 8), np.int32), np.empty((4, 16), np.int32)
    _gather_four(pixels, starts, 3, narrow, wide)
    expected = pixels[starts[:, None] + 3 + np.arange(16)].view(np.int32).T
    np.testing.assert_array_equal(wide, expected)
    np.testing.assert_array_equal(narrow, expected[:, :8])
