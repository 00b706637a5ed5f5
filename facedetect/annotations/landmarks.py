"""Telling whether five points are a face's landmarks, and which side a dataset calls left."""

from collections.abc import Sequence

from facedetect.face import LANDMARKS

from .entries import Box, Entry


def are_a_face(values: Sequence[float]) -> bool:
    """Whether the mouth runs the way that the eyes do. Round an outline, those two sides would be opposed."""
    left_eye, right_eye, _, mouth_left, mouth_right = _points(values)
    return ((mouth_right - mouth_left) * (right_eye - left_eye).conjugate()).real > 0


def sides_swapped(values: Sequence[float]) -> tuple[float, ...]:
    left_eye, right_eye, nose, mouth_left, mouth_right = zip(values[::2], values[1::2], strict=True)
    return *right_eye, *left_eye, *nose, *mouth_right, *mouth_left


def from_keypoints(values: Sequence[float]) -> tuple[float, ...]:
    """Five keypoints as x, y or as x, y, visibility. Any other number, or one that is not marked, gives nothing."""
    if len(values) == 3 * len(LANDMARKS):
        unmarked = any(value < 0 for value in values[2::3])
        values = [] if unmarked else [value for index, value in enumerate(values) if index % 3 != 2]
    if len(values) != 2 * len(LANDMARKS) or {0, -1 - 1j} & set(_points(values)):
        return ()
    return tuple(values)


def with_our_landmarks(entries: list[Entry]) -> list[Entry]:
    """Entries whose landmarks have left as the viewer's, or none where most are not a face's.

    A whole dataset votes, because one face in profile can be taken either way.
    """
    marked = [box.annotation.landmarks for entry in entries for box in entry.boxes if box.annotation.landmarks]
    are_faces = 2 * sum(map(are_a_face, marked)) >= len(marked)
    if are_faces and 2 * sum(map(_are_mirrored, marked)) <= len(marked):
        return entries

    def mended(box: Box) -> Box:
        values = box.annotation.landmarks
        return box.marked(sides_swapped(values) if values and are_faces else ())

    return [entry._replace(boxes=list(map(mended, entry.boxes))) for entry in entries]


def _are_mirrored(values: Sequence[float]) -> bool:
    """Whether left is the person's own, whichever way up the face is."""
    left_eye, right_eye, _, mouth_left, mouth_right = _points(values)
    return ((mouth_left + mouth_right - left_eye - right_eye) * (right_eye - left_eye).conjugate()).imag < 0


def _points(values: Sequence[float]) -> list[complex]:
    return list(map(complex, values[::2], values[1::2]))
