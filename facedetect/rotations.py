"""Searching a picture in all four quarter turns, for scans and photos that do not record which way is up."""

from collections.abc import Callable

import numpy as np

from facedetect.boxes import mapped, touching_pairs
from facedetect.media.orientation import stored_points, upright
from facedetect.planes import Planes

_QUARTER_TURNS = (1, 6, 8, 3)  # as EXIF orientations; an earlier one wins a tie


def find_in_all_rotations(find: Callable[[Planes], np.ndarray], planes: Planes, threads: int | None) -> np.ndarray:
    """What `find` detects in each turn of `planes`, in their own coordinates: best first, and one for each face."""

    def search(orientation: int) -> np.ndarray:
        found = find(planes.map(lambda plane: upright(plane, orientation, threads)))
        return mapped(found, lambda points: stored_points(points, orientation, planes.size))

    parts = [search(orientation) for orientation in _QUARTER_TURNS]
    found, turns = np.concatenate(parts), np.repeat(_QUARTER_TURNS, [len(part) for part in parts])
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
