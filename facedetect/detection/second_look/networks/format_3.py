"""A refinement network as model format 3 holds it. It runs as it did, so that such a model gives the same boxes.

It differs from a `Refiner` in its 16-bit arithmetic and its patches, and it may look again at a box that it gave.
"""

import functools
from dataclasses import dataclass

import numpy as np

from classifiers.solvers.networks.network import SHORT_ONE, Network, Program, in_shorts
from facedetect.detection.cascade import Window
from facedetect.detection.grouping import Candidates, Overlaps
from facedetect.detection.pyramid import Pyramid
from facedetect.detection.second_look.interface import Haste
from facedetect.detection.second_look.patches import colour_of, draw_poses, grey_of, patch_shape
from facedetect.detection.second_look.pose import Poses, rolls_of
from facedetect.planes import NO_COLOUR

from .format_3_patches import draw_upright, inputs_of
from .refiner import LEAST_ROLL, judge, read_outputs

_LEAST_ODDS = 0.3  # of being a face, from which a rolled one is drawn upright
_NEW_SHARE = 0.7  # of the landmarks after looking again


@dataclass(frozen=True, eq=False)
class Format3Refiner:
    windows: tuple[Window]
    network: Network
    trust: float
    weight: float
    bias: float
    threshold: float
    looks_again: bool  # its landmarks are blended with those of the network before
    mirrored: bool
    has_landmarks: bool

    marks_only, haste, fast_rise = False, Haste(size=2.0, pruning=0.6), 3.2
    overlaps, last_overlaps = Overlaps(nested=0.8, lead=100.0), Overlaps(nested=0.75)

    def refine(self, pyramid: Pyramid, found: Candidates, leniency: float = 0.0, small_size: float = 0.0) -> Candidates:
        """As `Refiner.refine`. When it looks again, it sees a rolled face drawn upright by its landmarks."""
        (window,), seen = self.windows, np.ascontiguousarray(found.boxes)
        patches, rolls = np.full((len(seen), *patch_shape(window)), NO_COLOUR, np.uint8), np.zeros(len(seen))
        draw_upright(pyramid, seen, window.object_size, grey_of(patches, window), colour_of(patches, window))
        for part in (grey_of(patches, window), colour_of(patches, window)) if self.mirrored else ():
            part[:] = part[:, :, ::-1]
        if self.looks_again and self.has_landmarks:
            rolls = rolls_of(found.details.copy().view(complex).T)
        if len(rolled := np.flatnonzero((abs(rolls) > LEAST_ROLL) & (found.evidence > _LEAST_ODDS))):
            sides = np.full(len(rolled), 1.0 - 2 * self.mirrored)
            poses = Poses.of_boxes(seen[rolled], rolls[rolled])._replace(side=sides)
            patches[rolled] = draw_poses(pyramid, poses, window)
        outputs = np.floor(self._program.run(inputs_of(patches, window))) / np.float32(SHORT_ONE)
        new = Candidates(read_outputs(outputs, seen, self.mirrored))
        if self.looks_again:
            upright = new.details.copy()
            new.details[:] = found.details + _NEW_SHARE * (upright - found.details)
            if len(rolled):
                points = (upright[rolled].view(complex) - poses.centre[:, None]) * np.exp(1j * rolls[rolled, None])
                new.boxes[rolled], new.details[rolled] = seen[rolled], (poses.centre[:, None] + points).view(float)
        return Candidates(judge(new.rows, found.rows, self.trust, self.weight, self.bias, self.threshold, 0.0, 0.0))

    @functools.cached_property
    def _program(self) -> Program:
        return in_shorts(self.network)
