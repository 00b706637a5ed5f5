"""Searching a picture in all four quarter turns, for scans and photos that do not record which way is up."""

from collections.abc import Callable

import numpy as np

from facedetect.boxes import mapped, touching_pairs
from facedetect.media.orientation import stored_points, upright
from facedetect.planes import Planes

UPRIGHT = 1
QUARTER_TURNS = (UPRIGHT, 6, 8, 3)
"""As EXIF orientations. An earlier one wins a tie."""


def find_in_turn(find: Callable[[Planes], np.ndarray], planes: Planes, turn: int, threads: int | None) -> np.ndarray:
    """What `find` detects in one of the `QUARTER_TURNS` of `planes`, in their own coordinates."""
    found = find(planes.map(lambda plane: upright(plane, turn, threads)))
    return mapped(found, lambda points: stored_points(points, turn, planes.size))


def find_in_all_rotations(find: Callable[[Planes], np.ndarray], planes: Planes, threads: int | None) -> np.ndarray:
    """What `find` detects in each turn of `planes`: best first, and one for each face."""
    parts = [find_in_turn(find, planes, turn, threads) for turn in QUARTER_TURNS]
    found, turns = np.concatenate(parts), np.repeat(QUARTER_TURNS, [len(part) for part in parts])
    rivals, kept = _rivals(found["box"], turns), np.zeros(len(found), bool)
    order = np.argsort(-found["score"], kind="stable")
    for index in order:
        kept[index] = not kept[rivals[index]].any()
    return found[order[kept[order]]]


def _rivals(boxes: np.ndarray, turns: np.ndarray) -> list[list[int]]:
    """For each box, those of other turns that show the same face: the centre of one lies inside the other."""
    a, b = touching_pairs(boxes, boxes).T
    centres = boxes[:, :2] + boxes[:, 2:] / 2
    inside = (abs(centres[a] - centres[b]) < boxes[a, 2:] / 2).all(axis=1) & (turns[a] != turns[b])
    rivals: list[list[int]] = [[] for _ in boxes]
    for index, other in zip(a[inside].tolist(), b[inside].tolist(), strict=True):
        rivals[index].append(other)
        rivals[other].append(index)
    return rivals
