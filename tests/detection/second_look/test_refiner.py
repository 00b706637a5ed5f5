import dataclasses

import numpy as np
import pytest

from classifiers.solvers.networks.backpropagation import Learner
from classifiers.solvers.networks.layers import read_convolutions
from classifiers.solvers.networks.network import Network, in_bytes
from facedetect.detection.cascade import Window
from facedetect.detection.grouping import Candidates
from facedetect.detection.pyramid import Pyramid
from facedetect.detection.second_look.networks.marking import mark
from facedetect.detection.second_look.networks.network_patches import draw_patch, network_inputs
from facedetect.detection.second_look.networks.refiner import GAIN, Refiner, architecture_for
from facedetect.detection.second_look.patches import colour_of, draw_poses, grey_of, patch_shape
from facedetect.detection.second_look.pose import Poses
from tests.detection import naive

BOX = np.array([[10.0, 20, 30, 50]])  # its centre is (25, 45), and its size 40


def random_refiner(rng, side, colour=True):
    layers = read_convolutions([(16, 2, 1), (32, 3, 2, 1)])
    learner = Learner(architecture_for([(side, layers), (16, layers)], 16), rng)
    windows = Window(side, side, side / 2, side / 2, colour=colour), Window(16, 16, 4, 4, colour=colour)
    return Refiner(windows, Network(learner.architecture, tuple(learner.weights), tuple(learner.biases)))


def answering(*outputs, **settings):
    """A refiner whose network says the same of every patch."""
    refiner = random_refiner(np.random.default_rng(0), 16)
    refiner.network.weights[-1][:], refiner.network.biases[-1][: len(outputs)] = 0.01, outputs
    refiner.network.biases[-2][:] = -1000
    return dataclasses.replace(refiner, **settings)


def judged(refiner, evidence=1.0, **settings):
    found = Candidates.of(BOX, np.array([evidence]), np.zeros((1, 10)))
    return refiner.refine(Pyramid(naive.planes(np.random.default_rng(0), 90, 70)), found, **settings)


def marked(runs, evidence=1.0, landmarks=7.0):
    found = Candidates.of(BOX, np.array([evidence]), np.full((1, 10), landmarks))
    return mark(runs, Pyramid(naive.planes(np.random.default_rng(0), 90, 70)), found)


def drawn(pyramid, boxes, window, mirrored=False):
    patches = np.zeros((len(boxes), *patch_shape(window)), np.uint8)
    for box, patch in zip(boxes, patches, strict=True):
        draw_patch(pyramid.pixels, pyramid.layout, box, window.object_size, mirrored, patch)
    return patches


@pytest.mark.parametrize("colour", [False, True])
def test_the_inputs_are_the_normalised_cells(colour):
    window, rng = Window(20, 20, 6, 6, colour=colour), np.random.default_rng(0)
    patches = np.array([naive.texture(rng, *patch_shape(window)) for _ in range(5)])
    grey = grey_of(patches, window)[:, 1:-1, 1:-1].astype(float)
    mean, deviation = grey.mean(axis=(1, 2), keepdims=True), grey.std(axis=(1, 2), keepdims=True)
    cells = ((grey - mean) / (deviation + 3)).reshape(5, 10, 2, 10, 2).swapaxes(2, 3).reshape(5, 10, 10, 4)
    tints = (colour_of(patches, window) - 128.0) * 8 / (mean[..., None] + 16) if colour else np.zeros((5, 10, 10, 2))
    wanted = (64 + 20 * np.concatenate([cells, tints], axis=3)).clip(0, 127)
    assert network_inputs(patches, window) == pytest.approx(wanted, abs=0.501)


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("colour", [False, True])
def test_a_patch_is_the_one_that_training_would_draw(mirrored, colour):
    rng, window = np.random.default_rng(0), Window(26, 26, 12, 12, colour=True)
    pyramid = Pyramid(naive.planes(rng, 200, 160, colour))
    boxes = np.hstack([rng.uniform(-20, 170, (30, 2)), rng.uniform(4, 120, (30, 2))])
    poses = Poses.of_boxes(boxes, np.zeros(30))._replace(side=np.full(30, -1.0 if mirrored else 1.0))
    patches, wanted = drawn(pyramid, boxes, window, mirrored), draw_poses(pyramid, poses, window).astype(int)
    for errors in grey_of(patches - wanted, window)[:, 1:-1, 1:-1], colour_of(patches - wanted, window):
        assert abs(errors).max() <= 255 / 16 + 1 and abs(errors.mean()) < 0.2  # places are rounded to 16ths of a pixel


def test_each_branch_gets_its_own_patch():
    rng = np.random.default_rng(0)
    refiner, pyramid = random_refiner(rng, 20), Pyramid(naive.planes(rng, 200, 160))
    boxes = np.hstack([rng.uniform(0, 100, (150, 2)), rng.uniform(8, 60, (150, 2))])
    inputs = [network_inputs(drawn(pyramid, boxes, window), window) for window in refiner.windows]
    answers = refiner.run(pyramid, Candidates.of(boxes, np.ones(150), boxes[:, :0]))
    assert np.array_equal(answers.evidence, in_bytes(refiner.network).run(*inputs)[:, 0])


def test_the_outputs_are_read_in_object_sizes():
    outputs = GAIN * np.array([0.25, -0.5, np.log(2), 0, *np.arange(10) / 10])
    found = judged(answering(3, *outputs, trust=0.5, weight=2, bias=-1), evidence=np.exp(4))
    assert np.log(found.evidence) == pytest.approx([0.5 * 4 + 2 * 3 - 1])
    assert found.boxes[0] == pytest.approx([35 - 40, 25 - 20, 80, 40], abs=0.05)
    assert found.details[0] == pytest.approx(np.tile([25, 45], 5) + 4 * np.arange(10), abs=0.05)


def test_the_answers_in_a_mirror_are_turned_back():
    found = judged(answering(0, *GAIN * np.array([0.25, 0, 0, 0, -0.2, 0, 0.3, 0]), mirrored=True))
    assert found.boxes[0] == pytest.approx([15 - 20, 45 - 20, 40, 40], abs=0.05)
    assert found.details[0, :4] == pytest.approx([25 - 12, 45, 25 + 8, 45], abs=0.05)


@pytest.mark.parametrize(("evidence", "left_eye"), [(2, 35), (0.5, 7)])
def test_one_that_marks_only_changes_only_the_landmarks_of_the_likely(evidence, left_eye):
    found = marked([answering(9, 1, 1, 1, 1, GAIN / 4, threshold=0)], evidence)
    assert np.array_equal(found.boxes, BOX) and found.evidence == evidence
    assert found.details[0, 0] == pytest.approx(left_eye, abs=0.05)


def test_the_landmarks_of_two_runs_are_averaged():
    found = marked([answering(9, 1, 1, 1, 1, GAIN * left_eye) for left_eye in (0.25, -0.5)])
    assert np.array_equal(found.boxes, BOX) and found.details[0, 0] == pytest.approx((35 + 5) / 2, abs=0.05)


@pytest.mark.parametrize("mirrored", [False, True])
def test_a_rolled_face_is_marked_upright_and_its_landmarks_turned_back(mirrored):
    upright = np.array([-0.2 - 0.2j, 0.3 - 0.2j, 0.1, -0.2 + 0.2j, 0.2 + 0.25j])
    shown = -upright[[1, 0, 2, 4, 3]].conj() if mirrored else upright
    roughly = (25 + 45j + 30j * np.array([-1 - 1j, 1 - 1j, 0, -1 + 1j, 1 + 1j])).view(float)  # on its side
    found = marked([answering(0, 0, 0, 0, 0, *GAIN * shown.view(float), mirrored=mirrored)], landmarks=roughly)
    assert found.details[0].view(complex) == pytest.approx(25 + 45j + 40 * upright * 1j, abs=0.05)


@pytest.mark.parametrize(("output", "n_kept"), [(-1.9, 1), (-2.1, 0)])
def test_the_threshold_drops_a_candidate(output, n_kept):
    assert len(judged(answering(output, threshold=-2)).boxes) == n_kept


@pytest.mark.parametrize(("size", "least_output"), [(12, -2), (48, -2.5), (96, -3), (170, -3)])
def test_a_large_candidate_passes_more_easily(size, least_output):
    sides = [GAIN * np.log(size / 40)] * 2
    refiners = (answering(least_output + change, 0, 0, *sides, threshold=-2) for change in (0.05, -0.05))
    assert [len(judged(refiner, leniency=0.5).boxes) for refiner in refiners] == [1, 0]


@pytest.mark.parametrize(("size", "prior"), [(9, 1 / 16), (18, 1 / 4), (36, 1), (90, 1)])
def test_a_small_candidate_must_pass_with_its_prior(size, prior):
    sides = [GAIN * np.log(size / 40)] * 2
    refiners = (answering(change - 2 - np.log(prior), 0, 0, *sides, threshold=-2) for change in (0.05, -0.05))
    assert [len(judged(refiner, small_size=36).boxes) for refiner in refiners] == [1, 0]


@pytest.mark.parametrize("wild", [6e4, -6e4])
def test_a_wild_answer_stays_near_the_candidate(wild):
    assert abs(judged(answering(0, *[wild] * 14)).boxes).max() < 200
