import dataclasses

import numpy as np
import pytest

from facedetect.detection.cascade import UNIT, Window
from facedetect.detection.pyramid import Pyramid
from facedetect.detection.resize import kernel_ready
from facedetect.detection.second_look.patches import draw_poses
from facedetect.detection.second_look.pose import Poses
from facedetect.detection.second_look.stumps.alignment import Step, align
from facedetect.detection.second_look.stumps.regression import N_OUTPUTS, OUTPUT_UNIT, Regressor
from facedetect.detection.second_look.warp import warp
from facedetect.planes import Planes
from tests.detection import naive


def random_step(rng, window, n_stumps=24, n_regression_stumps=20, reach=100):
    stumps = naive.random_stages(rng, window, n_regression_stumps, 0)
    leaves = rng.integers(-reach, reach, (n_regression_stumps + 1, N_OUTPUTS)).astype(np.int16)
    regressor = Regressor(stumps.features, stumps.thresholds, leaves)
    return Step(window, naive.random_stages(rng, window, n_stumps, -32768), 1.5, regressor)


def random_poses(rng, count):
    axis = rng.uniform(10, 90, count) * np.exp(1j * rng.uniform(-3, 3, count))
    return Poses(rng.uniform(0, 100, count) + 1j * rng.uniform(0, 100, count), axis, rng.choice([-1.0, 1], count))


@pytest.mark.parametrize(("shape", "count"), [((14, 8), 1), ((40, 44), 8), ((62, 62), 19)])
def test_a_step_gives_what_a_naive_one_does(shape, count):
    rng = np.random.default_rng(shape)
    step = random_step(rng, Window(*shape, 6, 6))
    patches = np.array([naive.texture(rng, shape[1] + 2, shape[0] + 2) for _ in range(count)])
    cells, regressor = np.array([naive.channels(patch) for patch in patches]), step.regressor
    stumps = zip(regressor.features, regressor.thresholds.tolist(), strict=True)
    right = np.array([naive.feature_value(cells, f) > t * naive.contrast(cells) // 65536 for f, t in stumps])
    sums, outputs = step.run(patches)
    assert np.array_equal(sums * UNIT, 1.5 * naive.run(cells, step.stages)[0])
    assert np.array_equal(outputs.T * OUTPUT_UNIT, regressor.leaves[0] + right.T.astype(int) @ regressor.leaves[1:])


def test_a_placement_draws_the_points_of_the_face():
    rng = np.random.default_rng(0)
    poses = random_poses(rng, 20)
    poses = poses._replace(centre=poses.centre + 78 + 78j)
    ramps = np.mgrid[:256, :256].astype(np.uint8)  # a pixel's value is its row, or its column
    levels, placements = poses.placements(20)
    assert len(set(levels)) > 1
    expected = poses.to_image(np.full(20, (17.5 - 24 / 2) / 20 + 1j * (3.5 - 22 / 2) / 20))
    for level, placement, point in zip(levels.tolist(), placements, expected, strict=True):
        y, x = (warp(Pyramid(Planes(ramp))[level].grey, placement, 22, 24)[3, 17] for ramp in ramps)
        assert abs(x + 0.5 + 1j * (y + 0.5) - point) < 0.8


def test_moves_and_points_have_inverses():
    rng = np.random.default_rng(1)
    first, second = random_poses(rng, 50), random_poses(rng, 50)
    moved = first.moved(np.vstack([first.moves_to(second), first.side * second.side]))
    assert np.allclose(moved, second)
    assert np.allclose(first.to_image(first.to_face(second.centre)), second.centre)


@pytest.mark.parametrize("seed", range(10))
def test_any_pose_in_any_image_stays_inside_the_buffers(seed):
    """With the largest leaves, poses fly far from the image and shrink to nothing."""
    rng = np.random.default_rng(seed)
    steps = [random_step(rng, Window(*(2 * rng.integers(3, 32, 2)).tolist(), 8, 9), reach=32767) for _ in range(4)]
    image = kernel_ready(np.full(rng.choice([1, 2, 3, 70], 2), 77, np.uint8))
    _, totals, shapes = align(steps, Pyramid(Planes(image)), random_poses(rng, 11), np.full(11, 1000.0))
    assert np.isfinite(np.hstack(shapes)).all() and np.hstack(shapes).shape == (11, 14)
    assert len(set(totals)) == 1  # every patch was flat, as it could not be after a read past the image


@pytest.mark.parametrize("evidence", [[100, -100, 100], [-100] * 3])
def test_hopeless_candidates_are_given_up_and_the_others_are_unaffected(evidence):
    rng = np.random.default_rng(2)
    steps = [random_step(rng, Window(20, 24, 14, 16)) for _ in range(3)]
    arguments = steps, Pyramid(naive.planes(rng, 100, 100)), random_poses(rng, 3)
    kept, totals, shapes = align(*arguments, np.array(evidence, float))
    _, all_totals, all_shapes = align(*arguments, np.full(3, 100.0))
    assert kept.tolist() == [index for index in range(3) if evidence[index] > 0]
    assert np.allclose(totals, all_totals[kept]) and np.allclose(np.hstack(shapes), np.hstack(all_shapes)[kept])


def test_a_filter_drops_low_sums_and_those_beside_a_far_better_candidate():
    rng = np.random.default_rng(3)
    first, last = (random_step(rng, Window(20, 24, 14, 16)) for _ in range(2))
    first, pyramid = dataclasses.replace(first, regressor=Regressor.empty()), Pyramid(naive.planes(rng, 100, 100))
    apart = Poses(10.0 * np.arange(10) + 50j, np.full(10, 9 + 0j), np.ones(10))
    sums = first.look(pyramid, apart, 1)[0]
    steps = dataclasses.replace(first, least_sum=np.median(sums)), last
    kept = align(steps, pyramid, apart, np.zeros(10))[0]
    assert 0 < len(kept) < 10 and kept.tolist() == np.flatnonzero(sums >= np.median(sums)).tolist()
    together = apart.take([sums.argmax()] * 3)
    assert align(steps, pyramid, together, np.array([9.0, 0, 10]))[0].tolist() == [0, 2]


def test_batches_and_threads_change_no_answer():
    rng = np.random.default_rng(4)
    step, pyramid = random_step(rng, Window(20, 24, 14, 16)), Pyramid(naive.planes(rng, 100, 100))
    poses = random_poses(rng, 300)
    whole = step.run(draw_poses(pyramid, poses, step.window))
    assert all(map(np.array_equal, step.look(pyramid, poses, 2), whole))
