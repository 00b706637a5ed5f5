"""Counting faces and files, for the lines that a run prints on stderr and for its exit status."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from facedetect.boxes import touching_pairs
from facedetect.cli.printing import counted
from facedetect.face import Face, Frame

NO_FACE = 3
_LEAST_SIGHTINGS = 3  # of a track that counts as a face


@dataclass
class FaceCount:
    """The faces of one file. Those that score under `sure`, and scraps of tracks, are only doubtful patches."""

    sure: float = 0
    n_frames: int = 0
    _sightings: Counter[int] = field(default_factory=Counter)  # the sure ones of each id
    _n_sure: int = 0  # of the faces without an id
    _n_all: int = 0

    def add(self, frame: Frame) -> None:
        self.n_frames += 1
        faces = self._one_for_each_head(frame.faces) if self.sure and len(frame.faces) > 1 else frame.faces
        for face in faces:
            if face.id is not None:
                self._sightings[face.id] += face.score >= self.sure
        untracked = [face.score >= self.sure for face in faces if face.id is None]
        combine = sum if frame.time is None else max  # pages add up, but an animation shows the same faces again
        self._n_sure, self._n_all = combine((self._n_sure, sum(untracked))), combine((self._n_all, len(untracked)))

    def _one_for_each_head(self, faces: list[Face]) -> list[Face]:
        """Hiding keeps a second box on a head if it covers more. Of such, the older track or the better face counts."""
        faces = sorted(faces, key=lambda face: (face.score < self.sure, face.id or 0))
        boxes = np.array([face.box for face in faces], float)
        centres = boxes[:, :2] + boxes[:, 2:] / 2
        first, second = touching_pairs(boxes, boxes).T
        reach = np.minimum(boxes[first, 2:], boxes[second, 2:]) / 2
        doubles = set(second[(first < second) & (abs(centres[first] - centres[second]) < reach).all(axis=1)].tolist())
        return [face for index, face in enumerate(faces) if index not in doubles]

    @property
    def n_faces(self) -> int:
        least = min(_LEAST_SIGHTINGS, self.n_frames)
        return self._n_sure + sum(count >= least for count in self._sightings.values())

    @property
    def n_doubtful(self) -> int:
        return self._n_all + len(self._sightings) - self.n_faces


@dataclass
class Tally:
    """The files of a run. `n_files` includes those that failed and those that an earlier run did."""

    n_files: int = 0
    n_faces: int = 0
    n_empty: int = 0
    n_failed: int = 0
    n_resumed: int = 0
    n_skipped: int = 0
    found_any: bool = False

    def add(self, count: FaceCount, failed: bool) -> None:
        self.n_files += 1
        self.n_faces += count.n_faces
        self.n_empty += not (failed or count.n_faces)
        self.n_failed += failed
        self.found_any |= count.n_faces + count.n_doubtful > 0

    def summary(self) -> str:
        totals = f"{counted(self.n_files, 'file')}, {counted(self.n_faces, 'face')}"
        totals += f", {counted(self.n_empty, 'file')} without a face, {counted(self.n_failed, 'file')} failed"
        parts = {
            totals if self.n_files else "no images or videos found": True,
            f"{counted(self.n_resumed, 'file')} already done": self.n_resumed,
            f"{counted(self.n_skipped, 'file')} skipped as neither image nor video": self.n_skipped,
        }
        return "; ".join(part for part, applies in parts.items() if applies)

    def exit_status(self, quiet: bool) -> int:
        return 1 if self.n_failed else NO_FACE if quiet and not self.found_any else 0
