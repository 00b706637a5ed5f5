import math
import os
import pickle
import platform
import subprocess
import sys

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.datasets import load_digits
from sklearn.neural_network import MLPClassifier

from classifiers import ConvolutionalNetwork, clone
from classifiers.runtime.processor import FEATURES
from classifiers.solvers.networks import network as running
from classifiers.solvers.networks.backpropagation import Learner
from classifiers.solvers.networks.convolution import BYTE_RUN
from classifiers.solvers.networks.layers import Architecture, Branch, read_convolutions
from classifiers.solvers.networks.muon import orthogonalised
from classifiers.solvers.networks.network import BYTE_ONE, BYTE_ZERO, CEILING, SHORT_ONE, Network

PLANS = [  # each branch's image and convolutions, and the number of images
    ([((9, 12, 3), [(16, 2, 1), (80, 3, 2)])], 5),
    ([((7, 7, 1), [(32, 3, 1, 1), "residual", (16, 2, 2), (64, 1, 1)])], 13),
    ([((2, 3, 6), [])], 64),
    ([((8, 8, 6), [(16, 2, 1), (48, 3, 2, 1), "residual", "residual"]), ((5, 5, 6), [(16, 3, 1), (32, 3, 1, 2)])], 22),
]


def naive_outputs(architecture, weights, biases, images, normalise=False, seen=None):
    parameters, ends = iter(zip(weights, biases, strict=True)), []

    def activated(sums, bias, shortcut=0):
        if normalise:
            sums = (sums - sums.mean(axis=(0, 1, 2))) / np.sqrt(sums.var(axis=(0, 1, 2)) + 1e-5)
        if seen:
            units = next(seen)
            return np.where((units > 0) & (units < CEILING - 0.003), sums + bias + shortcut, units)
        return (sums + bias + shortcut).clip(0, CEILING)

    for branch, stack in zip(architecture.branches, images, strict=True):
        maps = [stack.astype(float)]
        for (channels, size, stride, padding, shortcut), (matrix, bias) in zip(branch.convolutions, parameters):  # noqa: B905
            padded = np.pad(maps[-1], [(0, 0), (padding, padding), (padding, padding), (0, 0)])
            views = sliding_window_view(padded, (size, size), axis=(1, 2))[:, ::stride, ::stride]
            sums = np.tensordot(views, matrix.reshape(size, size, -1, channels), [(4, 5, 3), (0, 1, 2)])
            maps.append(activated(sums, bias, maps[-2] if shortcut else 0))
        ends.append(maps[-1].reshape(len(stack), math.prod(maps[-1].shape[1:])))
    return activated((np.hstack(ends) @ weights[-2])[:, None, None], biases[-2])[:, 0, 0] @ weights[-1] + biases[-1]


def random_learner(branches, count):
    rng = np.random.default_rng(count)
    learner = Learner(Architecture([Branch(shape, read_convolutions(rows)) for shape, rows in branches], 32, 3), rng)
    for bias in learner.biases:
        bias[:] = rng.normal(0, 0.3, len(bias))
    return learner, [rng.normal(size=(count, *shape)).clip(-3, 3).astype(np.float32) for shape, _ in branches], rng


@pytest.mark.parametrize(("branches", "count"), [*PLANS, ([((5, 5, 2), [(16, 3, 1)])], 150), (PLANS[0][0], 0)])
def test_a_network_gives_what_a_naive_one_does(branches, count):
    learner, images, _ = random_learner(branches, count)
    parts = learner.architecture, learner.weights, learner.biases
    assert Network(*parts).run(*images) == pytest.approx(naive_outputs(*parts, images), abs=1e-4)


def test_a_learner_that_starts_from_a_network_gives_its_outputs():
    teacher, images, rng = random_learner(*PLANS[3])
    groups = [lambda: (images, np.zeros_like)]
    teacher.step(groups, 0, 0, 1)  # which only measures the images
    pupil = Learner(teacher.architecture, rng)
    pupil.start_from(teacher.network(), images)
    pupil.step(groups, 0, 0, 1)
    assert pupil.network().run(*images) == pytest.approx(teacher.network().run(*images), abs=0.05)


@pytest.mark.parametrize(("branches", "count"), [PLANS[0], PLANS[2], PLANS[3]])
def test_integers_come_close_to_the_naive_network(branches, count):
    learner, images, _ = random_learner(branches, count)
    parts, steps = (learner.architecture, learner.weights, learner.biases), [np.rint(BYTE_ONE * x) for x in images]
    wanted = naive_outputs(*parts, [x / BYTE_ONE for x in steps])
    in_shorts = running.in_shorts(Network(*parts)).run(*(np.rint(x * SHORT_ONE / BYTE_ONE) for x in steps))
    in_bytes = running.in_bytes(Network(*parts)).run(*(x + BYTE_ZERO for x in steps))
    assert np.median(abs(in_shorts / SHORT_ONE - wanted)) < 0.005  # it has no ceiling, which a few units reach
    assert (in_bytes - wanted).std() < 0.05 * wanted.std()


@pytest.mark.parametrize("features", ["", "+avx2"])
def test_bytes_give_the_same_outputs_with_other_instructions(features):
    if features not in FEATURES or platform.machine() not in ("x86_64", "AMD64"):
        pytest.skip("this processor cannot run them")
    switches = {"NUMBA_CPU_NAME": "x86-64", "NUMBA_CPU_FEATURES": features}
    saved = pickle.dumps(running.in_bytes(Network(*vars_of(learner := random_learner(*PLANS[3])[0]))))
    images = [np.random.default_rng(0).integers(128, size=(7, *image.shape)) for image in learner.architecture.images]
    code = "import pickle, sys; a, b = pickle.load(sys.stdin.buffer); print(pickle.loads(a).run(*b).tobytes().hex())"
    command, given = [sys.executable, "-c", code], pickle.dumps((saved, images))
    ran = subprocess.run(command, input=given, env=os.environ | switches, capture_output=True, check=True)
    assert ran.stdout.split()[-1].decode() == pickle.loads(saved).run(*images).tobytes().hex()


def vars_of(learner):
    return learner.architecture, learner.weights, learner.biases


@pytest.mark.parametrize("sign", [1, -1])
def test_the_brightest_image_overflows_no_sum_of_bytes(sign):
    learner, _, _ = random_learner([((3 * BYTE_RUN, 2, 2), [])], 1)
    learner.weights[0][:], learner.biases[0][:] = sign / 100, 3 - 3 * sign
    white = np.full((1, 3 * BYTE_RUN, 2, 2), 127)
    wanted = naive_outputs(*vars_of(learner), [(white - BYTE_ZERO) / BYTE_ONE])
    assert running.in_bytes(Network(*vars_of(learner))).run(white) == pytest.approx(wanted, abs=0.3)


@pytest.mark.parametrize(("branches", "count"), PLANS)
def test_backpropagation_gives_the_numerical_gradient(branches, count):
    """Rounding to 16 bits can tip a unit over a corner of the relu, so the naive one clips those that training did."""
    count = max(count, 13)  # normalising over a handful of images magnifies the rounding
    learner, images, rng = random_learner(branches, count)
    targets, n_layers = rng.normal(size=(count, 16)), len(learner.weights)
    gradients, parameters = learner.backpropagate(images, lambda out: out - targets), learner.weights + learner.biases
    units = [layer.output.view(learner._buffers(count)[0])[:count] / SHORT_ONE for layer in learner.architecture.layers]

    def loss(index, change):
        moved = [array + change if at == index else array.astype(float) for at, array in enumerate(parameters)]
        outputs = naive_outputs(learner.architecture, moved[:n_layers], moved[n_layers:], images, True, iter(units))
        return ((outputs - targets) ** 2).sum() / 2

    for index, gradient in enumerate(gradients.weights + gradients.biases):
        size = float(np.linalg.norm(gradient))
        for direction in gradient.astype(float) / size, rng.normal(size=gradient.shape):
            slope = (loss(index, 1e-7 * direction) - loss(index, -1e-7 * direction)) / 2e-7
            assert (gradient * direction).sum() == pytest.approx(slope, abs=0.02 * size)


def test_the_folded_network_gives_what_training_saw():
    learner, images, _ = random_learner(*PLANS[3])
    learner.step([lambda: (images, np.zeros_like)], rate=0, decay=0, threads=1)
    assert learner.network().run(*images) == pytest.approx(naive_outputs(*vars_of(learner), images, True), abs=0.02)


@pytest.mark.parametrize("shape", [(100, 32), (9, 16), (48, 48)])
def test_a_step_keeps_the_gradients_directions_and_evens_their_sizes(shape):
    rng = np.random.default_rng(shape)
    left, _, right = np.linalg.svd(rng.normal(size=shape), full_matrices=False)
    gradient = (left * np.geomspace(1, 30, min(shape))) @ right
    within = left.T @ orthogonalised(gradient.astype(np.float32)) @ right.T
    assert within == pytest.approx(np.diag(np.diag(within)), abs=1e-3)
    assert np.diag(within).min() > 0.65 and np.diag(within).max() < 1.25


def test_threads_change_no_weight():
    def trained(threads):
        learner, (images,), _ = random_learner(PLANS[0][0], 60)
        for _ in range(3):
            learner.step(
                [lambda part=part: ([part], lambda out: out - 1) for part in np.split(images, 4)], 0.01, 0.1, threads
            )
        return np.concatenate([array.ravel() for array in learner.state().values()])

    assert np.array_equal(trained(1), trained(3))


def test_it_reads_digits_better_than_scikit_learns_perceptron():
    digits = load_digits()
    (train, test), (labels, truth) = np.split(digits.images, [1000]), np.split(digits.target, [1000])
    fitted = ConvolutionalNetwork(random_state=0).fit(train, labels)
    peer = MLPClassifier(random_state=0, max_iter=400).fit(digits.data[:1000], labels)
    assert fitted.score(test, truth) > peer.score(digits.data[1000:], truth) > 0.9
    assert fitted.loss_curve_[-1] < fitted.loss_curve_[0] / 10
    from_table = clone(fitted).set_params(image_shape=(8, 8)).fit(digits.data[:1000], labels)
    assert np.array_equal(pickle.loads(pickle.dumps(from_table)).predict_proba(test), fitted.predict_proba(test))


@pytest.mark.parametrize(
    ("settings", "shape", "message"),
    [
        ({}, (64,), "give image_shape"),
        ({"image_shape": (7, 7)}, (64,), "not an image of"),
        ({}, (4, 4), "does not fit"),
        ({"image_shape": 8}, (64,), r"image_shape must be \(height, width\)"),
        ({"convolutions": (16, 3, 1)}, (8, 8), r"such as \[\(16, 3, 1\)\]"),
        ({"convolutions": ["residual"]}, (8, 8), "after the first"),
        ({"convolutions": [(16, 3, 1, 3)]}, (8, 8), "padding"),
        ({"learning_rate_init": 1000}, (8, 8), "diverged"),
        ({"n_units": 10}, (8, 8), "multiples of 16"),
    ],
)
def test_a_shape_that_cannot_work_is_named(settings, shape, message):
    with pytest.raises(ValueError, match=message):
        ConvolutionalNetwork(**settings).fit(np.random.default_rng(0).random((6, *shape)), [0, 1] * 3)
