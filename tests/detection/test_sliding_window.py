import dataclasses
import math

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from facedetect.detection.cascade import Cascade, Stages, Window
from facedetect.detection.pyramid import Pyramid, plan_levels
from facedetect.detection.sliding_window import Scanner
from facedetect.planes import Planes
from tests.detection import naive

TALL, WIDE = Window(28, 36, 20.7, 27.3), Window(62, 14, 58, 11)
COLOUR = Window(26, 30, 14, 18, (2,), colour=True, overhang=0.4, skips_rows=True)
LINEAR = dataclasses.replace(COLOUR, linear=True)


def naive_hits(planes, cascade, levels):
    """Every window of every level, one whole level at a time."""
    window, hits = cascade.window, set()
    pad_x = round((window.width - window.object_width) / 2 + window.overhang * window.object_width)
    pad_y = round((window.height - window.object_height) / 2 + window.overhang * window.object_height)
    for index, level in enumerate(levels):
        octave = planes
        for _ in range(level.octave):
            octave = octave.map(naive.halve)
        pixels = np.pad(
            naive.resize(octave.grey, level.width, level.height), [[pad_y + 1] * 2, [pad_x + 1] * 2], "edge"
        )
        pixels = pixels[: len(pixels) // 2 * 2, : pixels.shape[1] // 2 * 2]
        cells = naive.channels(pixels, window.linear)
        if window.colour:
            places = np.arange(cells.shape[2]) - pad_x / 2, np.arange(cells.shape[1]) - pad_y / 2
            colour = [naive.resize(plane, level.width / 2, level.height / 2, *places) for plane in octave.colour]
            cells = naive.with_colour(pixels, *(colour or np.full((2, *cells.shape[1:]), 128)), window.linear)
        if cells.shape[1] < window.n_rows or cells.shape[2] < window.n_columns:
            continue
        windows = sliding_window_view(cells, (len(cells), window.n_rows, window.n_columns))[0, :: window.row_step]
        for view, branch in enumerate(cascade.branches):
            sums, alive = naive.run(windows, cascade.trunk + branch, window.linear)
            for y, x in np.argwhere(alive).tolist():
                hits.add((index, 2 * x - pad_x, 2 * window.row_step * y - pad_y, view, int(sums[y, x])))
    return hits


@pytest.mark.parametrize(
    ("shape", "window", "n_trunk", "n_views", "min_size"),
    [
        ((97, 131), TALL, 72, 3, 24),
        ((33, 27), TALL, 8, 2, 14),
        ((41, 1201), TALL, 72, 1, 24),  # several tiles across
        ((1103, 39), TALL, 0, 2, 24),  # several tiles down
        ((53, 601), WIDE, 72, 2, 37),
        ((97, 131), COLOUR, 72, 1, 24),
        ((45, 611), COLOUR, 8, 2, 10),
        ((96, 130), COLOUR, 8, 1, 16),  # a grey picture
        ((97, 131), LINEAR, 72, 1, 24),
    ],
)
def test_the_vector_scan_finds_what_a_naive_one_does(shape, window, n_trunk, n_views, min_size):
    rng = np.random.default_rng(shape)
    image = naive.planes(rng, *shape, colour=shape[0] % 2)
    for _ in range(20):
        cascade = naive.random_cascade(rng, window, n_trunk, n_views)
        scan = Scanner(cascade).scan(Pyramid(image), min_size, math.inf, threads=2)
        if len(scan.hits) > 50:
            break
    expected = naive_hits(image, cascade, scan.levels)
    assert len(scan.hits) == len(expected) > 50
    assert set(map(tuple, scan.hits.tolist())) == expected


def test_hits_do_not_depend_on_threads_or_on_how_the_arrays_are_stored():
    rng = np.random.default_rng(3)
    image, cascade = naive.texture(rng, 700, 900), naive.random_cascade(rng, TALL, 8)
    expected = Scanner(cascade).scan(Pyramid(Planes(image)), 24, math.inf, threads=1).hits
    assert len(expected)
    trunk, *branches = (
        Stages(*map(np.asfortranarray, vars(part).values())) for part in (cascade.trunk, *cascade.branches)
    )
    scanner = Scanner(Cascade(TALL, trunk, tuple(branches)))
    assert np.array_equal(
        scanner.scan(Pyramid(Planes(np.asfortranarray(image))), 24, math.inf, threads=3).hits, expected
    )


@pytest.mark.parametrize("shape", [(1, 50), (1, 1), (5, 5000), (5000, 3)])
def test_an_image_smaller_than_the_object_has_no_hits(shape):
    scanner = Scanner(naive.random_cascade(np.random.default_rng(0), TALL))
    scan = scanner.scan(Pyramid(Planes(np.zeros(shape, np.uint8))), 24, math.inf, threads=1)
    assert scan.boxes(TALL).shape == (0, 4)


def test_boxes_keep_to_the_size_limits():
    rng = np.random.default_rng(4)
    scan = Scanner(naive.random_cascade(rng, TALL, 4)).scan(Pyramid(naive.planes(rng, 400, 400)), 40, 90, threads=1)
    sizes = scan.boxes(TALL)[:, 2:].mean(axis=1)
    assert scan.levels == plan_levels(400, 400, 40 / 24, 90 / 24, [3])
    assert sizes.min() == pytest.approx(40, rel=0.01)
    assert 70 < sizes.max() <= 90


def test_only_large_windows_get_a_head_start():
    rng = np.random.default_rng(5)
    pyramid, cascade = Pyramid(naive.planes(rng, 300, 300)), naive.random_cascade(rng, TALL, 0, 1)
    plain, lenient = (Scanner(cascade, leniency, 48).scan(pyramid, 24, math.inf, 1) for leniency in (0, 0.5))
    sums = {tuple(hit[:4]): hit[4] for hit in lenient.hits.tolist()}
    rises = np.array([sums[tuple(hit[:4])] - hit[4] for hit in plain.hits.tolist()])
    doublings = np.log2(plain.boxes(TALL)[:, 2:].mean(axis=1) / 48).clip(0, 2.5)
    assert rises == pytest.approx(128 * doublings, abs=3) and rises.min() == 0 and rises.max() > 200
