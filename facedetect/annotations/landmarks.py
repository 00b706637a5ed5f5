"""Telling whether five points are a face's landmarks, and which side a dataset calls left."""

from collections.abc import Sequence
from typing import NamedTuple

from facedetect.face import LANDMARKS

from .entries import Box, Entry


class Marks(NamedTuple):
    """The points of `facedetect.face.LANDMARKS`, each as x + iy."""

    left_eye: complex
    right_eye: complex
    nose: complex
    mouth_left: complex
    mouth_right: complex

    @classmethod
    def of(cls, values: Sequence[float]) -> "Marks":
        return cls(*map(complex, values[::2], values[1::2]))

    def are_a_face(self) -> bool:
        """Whether the mouth runs the way that the eyes do. Round an outline, those two sides would be opposed."""
        return ((self.mouth_right - self.mouth_left) * (self.right_eye - self.left_eye).conjugate()).real > 0

    def are_mirrored(self) -> bool:
        """Whether left is the person's own, whichever way up the face is."""
        down = self.mouth_left + self.mouth_right - self.left_eye - self.right_eye
        return (down * (self.right_eye - self.left_eye).conjugate()).imag < 0


def sides_swapped(values: Sequence[float]) -> tuple[float, ...]:
    marks = Marks.of(values)
    swapped = Marks(marks.right_eye, marks.left_eye, marks.nose, marks.mouth_right, marks.mouth_left)
    return tuple(value for point in swapped for value in (point.real, point.imag))


def from_keypoints(values: Sequence[float]) -> tuple[float, ...]:
    """Five keypoints as x, y or as x, y, visibility. Any other number, or one that is not marked, gives nothing."""
    if len(values) == 3 * len(LANDMARKS):
        unmarked = any(value < 0 for value in values[2::3])
        values = [] if unmarked else [value for index, value in enumerate(values) if index % 3 != 2]
    if len(values) != 2 * len(LANDMARKS) or {0, -1 - 1j} & set(Marks.of(values)):
        return ()
    return tuple(values)


def with_our_landmarks(entries: list[Entry]) -> list[Entry]:
    """Entries whose landmarks have left as the viewer's, or none where most are not a face's.

    A whole dataset votes, because one face in profile can be taken either way.
    """
    annotations = (box.annotation for entry in entries for box in entry.boxes)
    marked = [Marks.of(annotation.landmarks) for annotation in annotations if annotation.landmarks]
    are_faces = 2 * sum(marks.are_a_face() for marks in marked) >= len(marked)
    are_mirrored = 2 * sum(marks.are_mirrored() for marks in marked) > len(marked)
    if are_faces and not are_mirrored:
        return entries

    def mended(box: Box) -> Box:
        values = box.annotation.landmarks
        return box.marked(sides_swapped(values) if values and are_faces else ())

    return [entry._replace(boxes=list(map(mended, entry.boxes))) for entry in entries]
