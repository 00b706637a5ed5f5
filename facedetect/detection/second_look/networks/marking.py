"""Landmarks from a network that `marks_only`: it looks closely at each likely face, and changes no box or score."""

import math
from collections.abc import Sequence

import numpy as np

from facedetect.detection.grouping import DETAILS, Candidates
from facedetect.detection.pyramid import Pyramid
from facedetect.detection.second_look.patches import draw_poses
from facedetect.detection.second_look.pose import MIRRORED_LANDMARKS, Poses, rolls_of

from .network_patches import network_inputs
from .refiner import GAIN, LANDMARKS, LEAST_ROLL, REACH, Refiner


def mark(runs: Sequence[Refiner], pyramid: Pyramid, found: Candidates) -> Candidates:
    """Candidates over the network's threshold get the mean of the landmarks of its `runs`."""
    rows, rolls = found.rows.copy(), rolls_of(found.details.copy().view(complex).T)
    is_marked, is_rolled = found.evidence > math.exp(runs[0].threshold), abs(rolls) > LEAST_ROLL
    upright, rolled = (is_marked & ~is_rolled).nonzero()[0], (is_marked & is_rolled).nonzero()[0]
    seen = found.take(upright)
    rows[upright, DETAILS:] = sum(run.run(pyramid, seen).details for run in runs) / len(runs)
    if len(rolled):
        poses = Poses.of_boxes(rows[rolled], rolls[rolled])
        rows[rolled, DETAILS:] = sum(_drawn_upright(run, pyramid, poses) for run in runs) / len(runs)
    return Candidates(rows)


def _drawn_upright(run: Refiner, pyramid: Pyramid, poses: Poses) -> np.ndarray:
    """The landmarks of faces that are turned upright for the network."""
    poses = poses._replace(side=-poses.side) if run.mirrored else poses
    inputs = (network_inputs(draw_poses(pyramid, poses, window), window) for window in run.windows)
    points = (run.program.run(*inputs)[:, LANDMARKS].astype(float) / GAIN).clip(-REACH, REACH).view(complex).T
    points = poses.to_image(points[MIRRORED_LANDMARKS] if run.mirrored else points)
    return np.ascontiguousarray(points.T).view(float)
