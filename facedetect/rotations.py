"""Searching a picture in all four quarter turns, for scans and photos that do not record which way is up."""

from collections.abc import Callable

import numpy as np

from facedetect.boxes import touching_pairs
from facedetect.face import mapped_rows
from facedetect.media.orientation import stored_points, upright

_QUARTER_TURNS = (1, 6, 8, 3)  # as EXIF orientations; an earlier one wins a tie


def find_in_all_rotations(
    find: Callable[[np.ndarray], np.ndarray], grey: np.ndarray, threads: int | None
) -> np.ndarray:
    """The rows that `find` gives for each turn of `grey`, in its own coordinates: best first, and one for each face."""

    def search(orientation: int) -> np.ndarray:
        rows = find(upright(grey, orientation, threads))
        return mapped_rows(rows, lambda points: stored_points(points, orientation, grey.shape[::-1]))

    found = [search(orientation) for orientation in _QUARTER_TURNS]
    rows, turns = np.concatenate(found), np.repeat(_QUARTER_TURNS, [len(part) for part in found])
    rivals, kept = _rivals(rows, turns), np.zeros(len(rows), bool)
    order = np.argsort(-rows[:, 4], kind="stable")
    for index in order:
        kept[index] = not kept[rivals[index]].any()
    return rows[order[kept[order]]]


def _rivals(rows: np.ndarray, turns: np.ndarray) -> list[list[int]]:
    """For each box, those of other turns that show the same face: the centre of one lies inside the other."""
    a, b = touching_pairs(rows, rows).T
    centres = rows[:, :2] + rows[:, 2:4] / 2
    inside = (abs(centres[a] - centres[b]) < rows[a, 2:4] / 2).all(axis=1) & (turns[a] != turns[b])
    rivals: list[list[int]] = [[] for _ in rows]
    for index, other in zip(a[inside].tolist(), b[inside].tolist(), strict=True):
        rivals[index].append(other)
        rivals[other].append(index)
    return rivals
