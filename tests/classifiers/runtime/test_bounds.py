"""Over many sizes of image and window, no kernel reads or writes outside its arrays.

That shows only with NUMBA_BOUNDSCHECK=1, so a run without it starts a second one. FACEDETECT_TEST_EFFORT tries more.
"""

import dataclasses
import math
import os
import re
import subprocess
import sys

import numpy as np
import pytest

from classifiers.runtime import simd
from classifiers.runtime.kernel import kernel
from classifiers.solvers.networks.backpropagation import Learner
from facedetect.detection.cascade import Window
from facedetect.detection.grouping import Candidates
from facedetect.detection.pyramid import Pyramid
from facedetect.detection.resize import halve, kernel_ready, resize_region
from facedetect.detection.second_look.stumps.alignment import align
from facedetect.detection.second_look.warp import warp
from facedetect.detection.sliding_window import Scanner
from facedetect.media.grey import to_planes
from facedetect.media.orientation import displayed, upright
from facedetect.viola_jones import scan as opencv_scan
from facedetect.viola_jones.xml_format import parse_cascade
from tests.detection import naive
from tests.detection.second_look.test_alignment import random_poses, random_step
from tests.detection.second_look.test_refiner import random_refiner
from tests.viola_jones.helpers import EFFORT, new_layout, random_model

CHECKED = os.environ.get("NUMBA_BOUNDSCHECK") == "1"


def length(rng, most):
    """From 1 to `most`: as often as not next to a multiple of a vector's length, where overruns begin."""
    if rng.random() < 0.5:
        return int(np.clip(16 * rng.integers(most // 16 + 1) + rng.integers(-2, 3), 1, most))
    return round(most ** rng.random())


def image(rng, longest, shortest):
    return kernel_ready(naive.texture(rng, *rng.permutation([length(rng, longest), length(rng, shortest)])))


def window(rng):
    width, height = (2 * rng.integers(3, 32, 2)).tolist()
    return Window(width, height, width * rng.uniform(0.6, 1), height * rng.uniform(0.6, 1), (int(rng.integers(1, 5)),))


@kernel
def _access(array, indices, kind, at):
    if kind == 0:
        simd.load(array, at, 8)
    elif kind == 1:
        simd.store(array, at, simd.full(0, np.uint8, 8))
    elif kind == 2:
        simd.gather(array, indices, 0, np.uint16, 4)
    elif kind == 3:
        simd.gather(array, indices, at, np.uint8, 4)
    else:
        simd.gather_four(array, indices, 0, 4)


def pyramid(rng, *most):
    grey = image(rng, *most)
    return Pyramid(to_planes(np.dstack([grey, ~grey, grey, grey][: rng.choice([1, 3, 4])])))


class TestWithChecks:
    __test__ = CHECKED

    @pytest.fixture
    def rng(self):
        return np.random.default_rng(0)

    @pytest.mark.parametrize(("kind", "last"), [(0, 12), (1, 12), (2, 18), (3, 0), (4, 4)])
    def test_the_checks_catch_one_byte_too_far(self, kind, last):
        def access(at):
            _access(np.zeros(60, np.uint8)[20:40], np.array([0, 0, 0, at]), kind, at)

        access(0)
        access(last)
        for at in -1, last + 1:
            with pytest.raises(IndexError):
                access(at)

    def test_resizing(self, rng):
        for _ in range(500 * EFFORT):
            source, (left, top) = image(rng, 300, 40), rng.integers(-70, 200, 2).tolist()
            out = np.empty((length(rng, 40), 16 * length(rng, 12)), np.uint8)
            resize_region(source, length(rng, 400) / 1, length(rng, 400) / 1, left / 1, top / 1, out)
            assert source.min() <= out.min() and out.max() <= source.max()
            assert np.array_equal(halve(source), naive.halve(source))

    def test_turning(self, rng):
        for _ in range(200 * EFFORT):
            plane, turn = image(rng, 100, 40), int(rng.integers(5, 9))
            assert np.array_equal(upright(plane, turn), displayed(plane, turn))

    def test_warping(self, rng):
        for _ in range(500 * EFFORT):
            source = kernel_ready(np.pad(image(rng, 100, 40), (0, 1), "edge"))
            placement = rng.normal(0, 10 ** rng.uniform(-1, 3), 5)
            placement[rng.random(5) < 0.1] = rng.choice([0, np.inf, -np.inf, np.nan, 1e30])
            drawn = warp(source, placement, length(rng, 66), length(rng, 66))
            assert source.min() - 0.01 <= drawn.min() and drawn.max() <= source.max() + 0.01

    def test_integral_images_and_the_scan(self, rng):
        n_hits = 0
        for _ in range(150 * EFFORT):
            cascade = naive.random_cascade(
                rng,
                dataclasses.replace(window(rng), colour=rng.random() < 0.5),
                rng.choice([0, 8, 72]),
                rng.integers(1, 4),
            )
            smallest = cascade.window.object_size * rng.choice([0.5, 1, 1.3])
            n_hits += len(Scanner(cascade).scan(pyramid(rng, 1100, 100), smallest, math.inf, threads=1).hits)
        assert n_hits > 10_000

    def test_the_patches_of_the_second_look(self, rng):
        for _ in range(60 * EFFORT):
            steps = [random_step(rng, window(rng), reach=rng.choice([100, 32767])) for _ in range(2)]
            poses = random_poses(rng, length(rng, 34))
            octaves, evidence = pyramid(rng, 200, 100), np.full(len(poses.side), 1000.0)
            assert np.isfinite(np.hstack(align(steps, octaves, poses, evidence)[2])).all()

    def test_the_networks_of_the_second_look(self, rng):
        for _ in range(15 * EFFORT):
            refiner, count = (
                random_refiner(rng, 2 * int(rng.integers(8, 19)), colour=rng.random() < 0.7),
                length(rng, 9),
            )
            boxes = np.hstack([rng.normal(0, 300, (count, 2)), 10 ** rng.uniform(-1, 4, (count, 2))])
            found = refiner.refine(pyramid(rng, 200, 100), Candidates.of(boxes, np.ones(count), boxes[:, :0]))
            assert np.isfinite(found.boxes).all()
            architecture = refiner.network.architecture
            images = [rng.normal(size=(count, *image.shape)).astype(np.float32) for image in architecture.images]
            Learner(architecture, rng).step([lambda images=images: (images, np.negative)], 0.1, 0.1, 1)

    @pytest.mark.parametrize("kind", ["stumps", "tilted", "trees", "lbp"])
    def test_the_opencv_scanner(self, rng, kind):
        n_hits = 0
        for _ in range(20 * EFFORT):
            sides = 3 + length(rng, 70), 3 + length(rng, 40)
            scanner = opencv_scan.Scanner(parse_cascade(new_layout(random_model(rng, kind, sides)).encode()))
            for _ in range(5):
                grey = image(rng, 600, 60)
                grey = np.pad(grey, [(0, sides[1] - 1), (0, sides[0] - 1)], "wrap")
                n_hits += len(scanner.scan(grey, rng.uniform(1.2, 2.2), (0, 0), (0, 0), threads=1)[0])
        assert n_hits > 1000


if not CHECKED:

    def test_with_checks_in_a_run_of_its_own():
        switches = {"NUMBA_BOUNDSCHECK": "1", "NUMBA_OPT": "0"}  # optimising would take longer than it saves
        command = [sys.executable, "-m", "pytest", "-q", "-rpf", "-p", "no:cacheprovider", __file__]
        ran = subprocess.run(command, env=os.environ | switches, capture_output=True, text=True)
        assert ran.returncode == 0, ran.stdout[-5000:] + ran.stderr[-2000:]
        passed = set(re.findall(r"^PASSED \S+::TestWithChecks::(\w+)", ran.stdout, re.MULTILINE))
        assert passed == {name for name in vars(TestWithChecks) if name.startswith("test_")}
