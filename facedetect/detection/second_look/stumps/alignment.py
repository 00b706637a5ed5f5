"""The second look by stumps: each candidate is drawn upright and larger, moved to fit better, and judged again.

A scan's window meets a face off centre, off size and tilted, and has few pixels of it. Once the face is aligned, the
eyes of every example fall on the same Haar features, and stumps tell it from clutter far better (Chen et al. 2014).
Each step draws the candidates in their present poses, and runs boosted stumps, a regressor or both on those patches.
The regressor corrects the pose or, in the last step, gives the box and the landmarks. Drawing takes most of the time,
so the first steps may be filters: they draw small patches, and pass few candidates on.
"""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from classifiers.runtime import simd
from classifiers.runtime.kernel import kernel
from classifiers.runtime.threads import thread_map
from facedetect.detection.cascade import UNIT, Stages, Window, run_stages
from facedetect.detection.grouping import LEAST_STRENGTH, Candidates, Overlaps, group_hits
from facedetect.detection.haar import window_contrast
from facedetect.detection.pyramid import Pyramid
from facedetect.detection.second_look.interface import BATCH, Haste, SecondLook
from facedetect.detection.second_look.patches import block_shape, block_strides, draw_poses, fill_block
from facedetect.detection.second_look.pose import MIRRORED_LANDMARKS, Poses

from .regression import N_OUTPUTS, OUTPUT_UNIT, Regressor, regress

_SCAN_SHARE = 0.25  # of a box; the scan's own, a mean of many windows, tempers the regressors' worst misses
_HOPELESS = -4  # log-evidence, were the later steps to judge as the earlier ones have
# The scan's sums often favour a loose window over the face inside it. Where filters make them cheap, both go on.
_PROPOSALS, _RIVALS = Overlaps(0.55, 0.55, math.inf), Overlaps(math.inf, math.inf, 0.6, lead=10.0)
_CANDIDATE_LANES = 8  # few, as a photo's candidates are, which keeps their integral images in the first cache


@dataclass(frozen=True, eq=False)
class Step:
    window: Window
    stages: Stages  # whose stage thresholds reject nothing
    weight: float  # of their sum, in a candidate's log-evidence
    regressor: Regressor
    least_sum: float = -math.inf  # weighted, that a candidate needs to go on

    @property
    def filters(self) -> bool:
        return self.least_sum > -math.inf

    def look(self, pyramid: Pyramid, poses: Poses, threads: int | None) -> tuple[np.ndarray, np.ndarray]:
        """`run` on the patches of these poses, in batches that the threads share."""
        batches = [poses.take(slice(at, at + BATCH)) for at in range(0, max(len(poses.side), 1), BATCH)]
        results = thread_map(lambda batch: self.run(draw_poses(pyramid, batch, self.window)), batches, threads)
        return np.concatenate([sums for sums, _ in results]), np.hstack([outputs for _, outputs in results])

    def run(self, patches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each patch's weighted sum, and the regressor's outputs as (N_OUTPUTS, n_patches)."""
        sums = np.empty(len(patches) + _CANDIDATE_LANES, np.int16)
        outputs = np.empty((len(patches), N_OUTPUTS), np.int16)
        _run(patches, np.empty(block_shape(self.window, _CANDIDATE_LANES), np.int16), *self._program, sums, outputs)
        return sums[: len(patches)] * (self.weight / UNIT), outputs.T / OUTPUT_UNIT

    @functools.cached_property
    def _program(self) -> tuple[Any, ...]:
        strides, linear = block_strides(self.window, _CANDIDATE_LANES), self.window.linear
        stumps = self.stages.compile(strides, linear), *self.regressor.compile(strides, linear)
        return linear, self.window.compile_contrast(strides), *stumps


@dataclass(frozen=True, eq=False)
class Steps(SecondLook):
    steps: tuple[Step, ...]
    has_landmarks = True
    haste = Haste(pruning=0.6, stumps=384)

    @property
    def colour(self) -> bool:
        return self.steps[0].window.colour

    def refine(self, pyramid: Pyramid, hits: Candidates, threads: int | None, small_size: float = 0) -> Candidates:
        found = group_hits(hits, _PROPOSALS if self.steps[0].filters else Overlaps())
        found = found.take(found.evidence > 1.5 * LEAST_STRENGTH)  # a lone hit of the least strength is not worth it
        poses = Poses.of_boxes(found.boxes, found.details[:, 0])
        kept, log_evidence, (boxes, landmarks) = align(self.steps, pyramid, poses, np.log(found.evidence), threads)
        boxes += _SCAN_SHARE * (found.boxes[kept] - boxes)
        usable = abs(boxes).max(axis=1) < 4 * pyramid.layout[0, 0].max()  # a damaged model's box may be anywhere
        return group_hits(Candidates.of(boxes, np.exp(log_evidence.clip(-300, 300)), landmarks).take(usable))

    def hasty(self) -> "Steps":
        """After any filters, the last step judges alone, with the weight of all that do."""
        *earlier, last = self.steps
        weight = sum(step.weight for step in self.steps if len(step.stages) and not step.filters)
        earlier = [step for step in earlier if step.filters or not len(step.stages)]
        return Steps((*earlier, replace(last, weight=weight)))


def align(
    steps: Sequence[Step], pyramid: Pyramid, poses: Poses, evidence: np.ndarray, threads: int | None = None
) -> tuple[np.ndarray, np.ndarray, tuple[np.ndarray, np.ndarray]]:
    """Take candidates with this log-evidence through the steps, and give up those that prove hopeless on the way.

    Returns the indices of the others, their log-evidence with the weighted sums added, and their `shapes`.
    """
    indices, totals = np.arange(len(evidence)), np.zeros(len(evidence))
    judged, full_weight = 0.0, sum(step.weight for step in steps if len(step.stages))
    for step in steps:
        sums, outputs = step.look(pyramid, poses, threads)
        totals += sums
        if step is steps[-1]:
            break
        if len(step.regressor):
            poses = poses.moved(outputs)
        if len(step.stages):
            judged += step.weight
            if step.filters:
                kept = (sums >= step.least_sum).nonzero()[0]
                kept = kept[_unrivalled(poses.take(kept), (evidence[indices] + totals)[kept])]
            else:
                kept = (evidence[indices] + totals * (full_weight / judged) > _HOPELESS).nonzero()[0]
            indices, totals, poses = indices[kept], totals[kept], poses.take(kept)
    return indices, evidence[indices] + totals, shapes(poses, outputs)


def _unrivalled(poses: Poses, log_evidence: np.ndarray) -> np.ndarray:
    """The indices of those that do not share their place with a far better one."""
    rivals = Candidates.of(poses.squares(), np.exp(log_evidence.clip(-300, 300)), np.arange(len(log_evidence)))
    return group_hits(rivals, _RIVALS).details[:, 0].round().astype(np.intp)


def shapes(poses: Poses, outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The last step's outputs as boxes in the image, and landmarks as (n, 10).

    The outputs are, in the face's coordinates, ln(width) and ln(height) of the box, then its centre and the five
    landmarks. The box that is returned is the upright one round the ellipse that fills the tilted one.
    """
    points = poses.to_image(outputs[2:14:2] + 1j * outputs[3:14:2])
    sides = np.exp(outputs[:2])
    across, down = np.hypot(sides * poses.axis.real, sides[::-1] * poses.axis.imag)
    rows = np.empty((len(poses.side), 7), complex)
    rows[:, 1] = across + 1j * down
    rows[:, 0] = points[0] - rows[:, 1] / 2
    rows[:, 2:] = np.where(poses.side < 0, points[1:][MIRRORED_LANDMARKS], points[1:]).T
    return rows.view(float)[:, :4], rows.view(float)[:, 4:]


@kernel
def _run(
    patches: np.ndarray,
    block: np.ndarray,
    linear: bool,
    contrast_corners: np.ndarray,
    stumps: np.ndarray,
    regression_stumps: np.ndarray,
    leaves: np.ndarray,
    sums: np.ndarray,
    outputs: np.ndarray,
) -> None:
    zero = simd.full(0, np.int16, _CANDIDATE_LANES)
    for first in range(0, len(patches), _CANDIDATE_LANES):
        fill_block(block, patches, first, linear)
        contrast = window_contrast(block, 0, contrast_corners, zero)
        simd.store(sums, first, run_stages(block, 0, stumps, 0, len(stumps), contrast, zero, zero == 0)[0])
        regress(block, regression_stumps, leaves, contrast, outputs[first : first + _CANDIDATE_LANES])
