"""A refinement network: a small convolutional network that scores each candidate and gives its box and landmarks.

Its first output says how good its own box is, and is added to what is known:

    log-odds = trust x the log-odds so far + weight x output + bias

A candidate whose log-odds fall under the threshold goes no further, so a small network spares a large one most work.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from classifiers.runtime.kernel import inline, kernel
from classifiers.solvers.networks.layers import Architecture, Branch, Convolution
from classifiers.solvers.networks.network import Network, Program, in_bytes, run_layers
from facedetect.detection.cascade import Window
from facedetect.detection.channels import CELL
from facedetect.detection.grouping import Candidates, Overlaps
from facedetect.detection.pyramid import Pyramid
from facedetect.detection.second_look.patches import draw_poses
from facedetect.detection.second_look.pose import MIRRORED_LANDMARKS, Poses, rolls_of

from .network_patches import CELL_DEPTH, LEAST_SIDE, draw_patch, network_inputs, write_inputs

SCORE, CENTRE, SIDES, LANDMARKS = 0, slice(1, 3), slice(3, 5), slice(5, 15)
"""The outputs. Places are from the patch's centre, in object sizes, and sides are logarithms; all times `GAIN`."""
_CENTRE, _SIDES, _LANDMARKS = CENTRE.start, SIDES.start, LANDMARKS.start
N_NETWORK_OUTPUTS = 15
GAIN = 4
MOST_LOG_ODDS = 100.0
LEAST_ROLL = 0.3
"""The radians from which a face is drawn upright to be marked."""
_MIRRORED = tuple(MIRRORED_LANDMARKS)
_REACH = 1.5  # the most that is believed of any place or side


@dataclass(frozen=True, eq=False)
class Refiner:
    windows: tuple[Window, ...]  # for each branch of the network: the object, and perhaps its surroundings
    network: Network
    trust: float = 0.0
    weight: float = 1.0
    bias: float = 0.0
    threshold: float = -100.0
    mirrored: bool = False  # it sees the mirror image, and so makes other mistakes than it just did
    marks_only: bool = False  # it gives landmarks to those over the threshold, and changes nothing else
    looks_again: bool = False  # it is the second run of its network

    fast_size, fast_rise = 1.75, 2.0  # a fast search starts from so many usual sizes, with thresholds this much higher
    # Until the last network, the weaker of two nested boxes may be the true one.
    overlaps = Overlaps(same_place=0.55, same_object=0.55, nested=0.8, lead=100.0)
    last_overlaps = Overlaps(same_place=0.55, same_object=0.35, nested=0.75)

    def refine(self, pyramid: Pyramid, found: Candidates) -> Candidates:
        """The candidates that pass, with their new odds as evidence, new boxes, and landmarks as details."""
        if self.marks_only:
            return found._replace(details=self._mark(pyramid, found))
        boxes, scores, landmarks = self.run(pyramid, found.boxes)
        log_odds = np.minimum(self.trust * np.log(found.evidence) + self.weight * scores + self.bias, MOST_LOG_ODDS)
        return Candidates(boxes, np.exp(log_odds), landmarks).take(log_odds > self.threshold)

    def run(self, pyramid: Pyramid, boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each box the network's own, its score, and its landmarks as (n, 10)."""
        seen, program = np.ascontiguousarray(boxes), self._program
        outputs = np.empty((len(seen), program.n_outputs), np.float32)
        _run(
            pyramid.pixels,
            pyramid.layout,
            seen,
            self._views,
            self.mirrored,
            program.workspaces(len(seen)),
            outputs,
            *program.arguments,
        )
        return read_outputs(outputs, seen, self.mirrored)

    def _mark(self, pyramid: Pyramid, found: Candidates) -> np.ndarray:
        landmarks, marked = found.details.copy(), np.log(found.evidence) > self.threshold
        rolls = rolls_of(landmarks.view(complex).T)
        rolled = marked & (abs(rolls) > LEAST_ROLL)
        upright = marked & ~rolled
        landmarks[upright] = self.run(pyramid, found.boxes[upright])[2]
        if rolled.any():
            landmarks[rolled] = self._mark_upright(pyramid, Poses.of_boxes(found.boxes[rolled], rolls[rolled]))
        return landmarks

    def _mark_upright(self, pyramid: Pyramid, poses: Poses) -> np.ndarray:
        inputs = (network_inputs(draw_poses(pyramid, poses, window), window) for window in self.windows)
        points = (self._program.run(*inputs)[:, LANDMARKS].astype(float) / GAIN).clip(-_REACH, _REACH).view(complex)
        return np.ascontiguousarray(poses.to_image(points.T).T).view(float)

    @functools.cached_property
    def _program(self) -> Program:
        return in_bytes(self.network)

    @functools.cached_property
    def _views(self) -> np.ndarray:
        pairs = zip(self.windows, self.network.architecture.images, strict=True)
        return np.array([(w.width, w.colour * w.n_rows, w.object_size, image.start) for w, image in pairs], float)


def architecture_for(branches: Sequence[tuple[int, Sequence[Convolution]]], n_units: int) -> Architecture:
    """That of a network with these branches, each for a window of so many pixels square; or ValueError."""
    if any(side < LEAST_SIDE for side, _ in branches):
        raise ValueError(f"a network's window must be at least {LEAST_SIDE} pixels")
    if any(convolutions and convolutions[0].padding for _, convolutions in branches):
        raise ValueError("a network's first convolution cannot be padded")
    cells = [Branch((side // CELL, side // CELL, CELL_DEPTH), tuple(convolutions)) for side, convolutions in branches]
    return Architecture(cells, n_units, N_NETWORK_OUTPUTS)


@kernel
def _run(
    pixels: np.ndarray,
    layout: np.ndarray,
    boxes: np.ndarray,
    views: np.ndarray,
    mirrored: bool,
    workspaces: np.ndarray,
    outputs: np.ndarray,
    counts: np.ndarray,
    offsets: np.ndarray,
    weights: np.ndarray,
    scales: np.ndarray,
    batch: int,
    ceiling: float,
) -> None:
    for first in range(0, len(boxes), batch):
        for view in range(len(views)):
            side, colour_rows, object_size, start = views[view, 0], views[view, 1], views[view, 2], views[view, 3]
            patch = np.empty((int(side + 2 + colour_rows), int(side + 2)), np.uint8)
            for index in range(min(batch, len(boxes) - first)):
                draw_patch(pixels, layout, boxes[first + index], object_size, mirrored, patch)
                write_inputs(patch, workspaces[index][int(start) :])
        run_layers(workspaces, outputs[first : first + batch], counts, offsets, weights, scales, batch, ceiling)


def read_outputs(outputs: np.ndarray, seen: np.ndarray, mirrored: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The boxes, scores and landmarks that a network gave for patches round the `seen` boxes."""
    boxes, scores, landmarks = np.empty((len(seen), 4)), np.empty(len(seen)), np.empty((len(seen), 10))
    _read_outputs(outputs, seen, mirrored, boxes, scores, landmarks)
    return boxes, scores, landmarks


@kernel
def _read_outputs(
    outputs: np.ndarray, seen: np.ndarray, mirrored: bool, boxes: np.ndarray, scores: np.ndarray, points: np.ndarray
) -> None:
    for i in range(len(outputs)):
        answers, size = outputs[i], (seen[i, 2] + seen[i, 3]) / 2
        scores[i] = answers[SCORE]
        for axis in range(2):
            centre, unit = seen[i, axis] + seen[i, 2 + axis] / 2, -size if mirrored and axis == 0 else size
            boxes[i, 2 + axis] = size * np.exp(_believed(answers[_SIDES + axis]))
            boxes[i, axis] = centre + unit * _believed(answers[_CENTRE + axis]) - boxes[i, 2 + axis] / 2
            for point in range(5):
                source = _MIRRORED[point] if mirrored else point
                points[i, 2 * point + axis] = centre + unit * _believed(answers[_LANDMARKS + 2 * source + axis])


@inline
def _believed(answer: float) -> float:
    return min(max(answer / GAIN, -_REACH), _REACH)
