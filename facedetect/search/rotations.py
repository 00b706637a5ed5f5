"""Searching a picture in all four quarter turns, for scans and photos that do not record which way is up."""

from collections.abc import Sequence

import numpy as np

from facedetect.boxes import Query, mapped, touching_pairs
from facedetect.media.orientation import stored_points, upright
from facedetect.models import Model
from facedetect.planes import Planes

UPRIGHT = 1
QUARTER_TURNS = (UPRIGHT, 6, 8, 3)
"""As EXIF orientations. An earlier one wins a tie."""


def find_in_turn(model: Model, planes: Planes, turn: int, query: Query) -> np.ndarray:
    """What `Model.find` detects in one of the `QUARTER_TURNS` of `planes`, in their own coordinates."""
    found = model.find(planes.map(lambda plane: upright(plane, turn)), query)
    return mapped(found, lambda points: stored_points(points, turn, planes.size))


def find_in_all_rotations(model: Model, planes: Planes, query: Query) -> np.ndarray:
    """What `Model.find` detects in each turn of `planes`: best first, and one for each face."""
    return best_of_turns([find_in_turn(model, planes, turn, query) for turn in QUARTER_TURNS])[0]


def best_of_turns(parts: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Of the detections in each of the `QUARTER_TURNS`, the best for each face, and the turns that they are from."""
    found, turns = np.concatenate(parts), np.repeat(QUARTER_TURNS, [len(part) for part in parts])
    rivals, kept = _rivals(found["box"], turns), np.zeros(len(found), bool)
    order = np.argsort(-found["score"], kind="stable")
    for index in order:
        kept[index] = not kept[rivals[index]].any()
    best = order[kept[order]]
    return found[best], turns[best]


def _rivals(boxes: np.ndarray, turns: np.ndarray) -> list[list[int]]:
    """For each box, those of other turns that show the same face: the centre of one lies inside the other."""
    a, b = touching_pairs(boxes, boxes).T
    centres, radii = boxes[:, :2] + boxes[:, 2:] / 2, boxes[:, 2:] / 2
    offsets = abs(centres[a] - centres[b])
    same = ((offsets < radii[a]).all(axis=1) | (offsets < radii[b]).all(axis=1)) & (turns[a] != turns[b])
    rivals: list[list[int]] = [[] for _ in boxes]
    for index, other in zip(a[same].tolist(), b[same].tolist(), strict=True):
        rivals[index].append(other)
    return rivals
