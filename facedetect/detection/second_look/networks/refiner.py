"""A refinement network: a small convolutional network that scores each candidate and gives its box and landmarks.

Its first output says how good its own box is, and is added to what is known:

    log-odds = trust x the log-odds so far + weight x output + bias

A candidate whose log-odds fall under the threshold goes no further, so a small network spares a large one most work.
Large candidates are few, so the threshold falls by the leniency for each doubling of their size.
Small ones are doubted in the end, so they must pass it with their prior.
"""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from classifiers.runtime.kernel import inline, kernel
from classifiers.solvers.networks.layers import Architecture, Branch, Convolution
from classifiers.solvers.networks.network import Network, Program, in_bytes, run_layers
from facedetect.detection.cascade import Window
from facedetect.detection.channels import CELL
from facedetect.detection.grouping import DETAILS, EVIDENCE, Candidates, Overlaps
from facedetect.detection.pyramid import Pyramid
from facedetect.detection.second_look.interface import Haste, size_prior
from facedetect.detection.second_look.pose import MIRRORED_LANDMARKS

from .network_patches import CELL_DEPTH, LEAST_SIDE, draw_patch, write_inputs

SCORE, CENTRE, SIDES, LANDMARKS = 0, slice(1, 3), slice(3, 5), slice(5, 15)
"""The outputs. Places are from the patch's centre, in object sizes, and sides are logarithms; all times `GAIN`."""
_CENTRE, _SIDES, _LANDMARKS = CENTRE.start, SIDES.start, LANDMARKS.start
N_NETWORK_OUTPUTS = 15
GAIN = 4
MOST_LOG_ODDS = 100.0
LEAST_ROLL = 0.3
"""The radians from which a face is drawn upright to be marked."""
_MIRRORED = tuple(MIRRORED_LANDMARKS)
_LENIENT_FROM, _LENIENT_TO = 24, 96  # pixels
REACH = 1.5  # the most that is believed of any place or side


@dataclass(frozen=True, eq=False)
class Refiner:
    windows: tuple[Window, ...]  # for each branch of the network: the object, and perhaps its surroundings
    network: Network
    trust: float = 0.0
    weight: float = 1.0
    bias: float = 0.0
    threshold: float = -100.0
    mirrored: bool = False  # it sees the mirror image, and so makes other mistakes than it just did
    marks_only: bool = False  # it is for `marking`, and does not `refine`
    looks_again: bool = False  # it is the second run of its network

    haste, fast_rise = Haste(size=2.0, pruning=0.9), 0.5  # in a fast search its threshold is this much higher
    # Unless it is far behind, the weaker of two nested boxes may be the true one.
    overlaps = Overlaps(same_place=0.55, same_object=0.55, nested=0.8, lead=100.0)
    last_overlaps = Overlaps(same_place=0.55, same_object=0.35, nested=0.75, lead=1000.0)

    def refine(self, pyramid: Pyramid, found: Candidates, leniency: float = 0.0, small_size: float = 0.0) -> Candidates:
        """The candidates that pass, with their new odds as evidence, new boxes, and landmarks as details."""
        weights = self.trust, self.weight, self.bias, self.threshold, leniency, small_size
        return Candidates(judge(self.run(pyramid, found).rows, found.rows, *map(float, weights)))

    def run(self, pyramid: Pyramid, found: Candidates) -> Candidates:
        """For each candidate the network's own box and landmarks, with its score in the place of the evidence."""
        program = self.program
        spaces, outputs = program.workspaces(len(found.rows)), np.empty((len(found.rows), program.n_outputs), "f")
        places = pyramid.pixels, pyramid.layout, found.rows, self._views, self.mirrored
        return Candidates(_run(*places, spaces, outputs, *program.arguments))

    @functools.cached_property
    def program(self) -> Program:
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
) -> np.ndarray:
    for first in range(0, len(boxes), batch):
        for view in range(len(views)):
            side, colour_rows, object_size, start = views[view, 0], views[view, 1], views[view, 2], views[view, 3]
            patch = np.empty((int(side + 2 + colour_rows), int(side + 2)), np.uint8)
            for index in range(min(batch, len(boxes) - first)):
                draw_patch(pixels, layout, boxes[first + index], object_size, mirrored, patch)
                write_inputs(patch, workspaces[index][int(start) :])
        run_layers(workspaces, outputs[first : first + batch], counts, offsets, weights, scales, batch, ceiling)
    return read_outputs(outputs, boxes, mirrored)


@kernel
def read_outputs(outputs: np.ndarray, seen: np.ndarray, mirrored: bool) -> np.ndarray:
    """Rows of the box, score and landmarks that a network gave for the patch round each box that it has `seen`."""
    rows = np.empty((len(outputs), DETAILS + 10))
    for i in range(len(outputs)):
        answers, size = outputs[i], (seen[i, 2] + seen[i, 3]) / 2
        rows[i, EVIDENCE] = answers[SCORE]
        for axis in range(2):
            centre, unit = seen[i, axis] + seen[i, 2 + axis] / 2, -size if mirrored and axis == 0 else size
            rows[i, 2 + axis] = size * math.exp(_believed(answers[_SIDES + axis]))
            rows[i, axis] = centre + unit * _believed(answers[_CENTRE + axis]) - rows[i, 2 + axis] / 2
            for point in range(5):
                source = _MIRRORED[point] if mirrored else point
                rows[i, DETAILS + 2 * point + axis] = centre + unit * _believed(answers[_LANDMARKS + 2 * source + axis])
    return rows


@kernel
def judge(
    rows: np.ndarray,
    before: np.ndarray,
    trust: float,
    weight: float,
    bias: float,
    threshold: float,
    leniency: float,
    small_size: float,
) -> np.ndarray:
    """Those of a network's `rows` that pass, with their odds in the place of its scores."""
    n_kept = 0
    for i in range(len(rows)):
        log_odds = min(trust * math.log(before[i, EVIDENCE]) + weight * rows[i, EVIDENCE] + bias, MOST_LOG_ODDS)
        size = (rows[i, 2] + rows[i, 3]) / 2
        doublings = math.log2(min(max(size, _LENIENT_FROM), _LENIENT_TO) / _LENIENT_FROM)
        if log_odds + math.log(size_prior(size, small_size)) > threshold - leniency * doublings:
            for column in range(rows.shape[1]):
                rows[n_kept, column] = rows[i, column]
            rows[n_kept, EVIDENCE], n_kept = math.exp(log_odds), n_kept + 1
    return rows[:n_kept]


@inline
def _believed(answer: float) -> float:
    return min(max(answer / GAIN, -REACH), REACH)
