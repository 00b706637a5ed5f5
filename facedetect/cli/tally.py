"""Counting faces and files, for the lines that a run prints and for its exit status."""

from collections import Counter
from dataclasses import dataclass, field

from facedetect.cli.printing import counted, face_text
from facedetect.face import Face, Frame, faces_to_hide

NO_FACE = 3


@dataclass
class _Track:
    """`face` is as it first showed."""

    face: Face
    start: float
    end: float = 0
    is_sure: bool = False
    is_hidden: bool = False


@dataclass
class FaceCount:
    """Each box of a photo, or track of a video, counts once: as a face if it ever scores `sure`, or else as a patch."""

    sure: float = 0
    n_frames: int = 0
    _tracks: dict[int, _Track] = field(default_factory=dict)
    _boxes: Counter[tuple[bool, bool]] = field(default_factory=Counter)  # those without an id, by (is sure, is hidden)

    def add(self, frame: Frame) -> None:
        self.n_frames += 1
        hidden, boxes = set(map(id, faces_to_hide(frame.faces))), Counter[tuple[bool, bool]]()
        for face in frame.faces:
            if face.id is None:
                boxes[face.score >= self.sure or face.keep, id(face) in hidden] += 1
            else:
                track = self._tracks.setdefault(face.id, _Track(face, frame.time or 0))
                track.end = frame.time or 0
                track.is_sure |= face.score >= self.sure or face.keep
                track.is_hidden |= id(face) in hidden
        # Pages add up, but an animation shows the same faces again.
        self._boxes = self._boxes + boxes if frame.time is None else self._boxes | boxes

    @property
    def n_faces(self) -> int:
        return self._count(True, True) + self._count(True, False)

    @property
    def n_weak(self) -> int:
        return self._count(False, True) + self._count(False, False)

    def hiding_summary(self) -> str:
        line = f"{counted(self._count(True, True), 'face')} hidden"
        line += f" in {self.n_frames} frames" if self.n_frames > 1 else ""
        line += f", {n_kept} left visible" if (n_kept := self._count(True, False)) else ""
        return line + (f", and {counted(self.n_weak, 'weak patch')}" if self.n_weak else "")

    def track_lines(self, only_kept: bool = False) -> str:
        """When each face of a video was in view, and where it first showed."""
        sure = (track for _, track in sorted(self._tracks.items()) if track.is_sure)
        tracks = (track for track in sure if track.face.keep or not only_kept)
        return "".join(f"  {track.start:.2f} s to {track.end:.2f} s: {face_text(track.face)}\n" for track in tracks)

    def _count(self, is_sure: bool, is_hidden: bool) -> int:
        kinds = [(track.is_sure, track.is_hidden) for track in self._tracks.values()]
        return self._boxes[is_sure, is_hidden] + kinds.count((is_sure, is_hidden))


@dataclass
class Tally:
    """The files of a run. `n_files` includes those that failed and those that an earlier run did."""

    n_files: int = 0
    n_faces: int = 0
    n_empty: int = 0
    n_failed: int = 0
    n_resumed: int = 0
    skipped: Counter[str] = field(default_factory=Counter)  # by cause
    found_any: bool = False

    def add(self, count: FaceCount, failed: bool) -> None:
        self.n_files += 1
        self.n_faces += count.n_faces
        self.n_empty += not (failed or count.n_faces)
        self.n_failed += failed
        self.found_any |= count.n_faces + count.n_weak > 0

    def summary(self, with_faces: bool) -> str:
        faces = f", {counted(self.n_faces, 'face')}, {counted(self.n_empty, 'file')} without a face" * with_faces
        totals = f"{counted(self.n_files, 'file')}{faces}, {counted(self.n_failed, 'file')} failed"
        parts = [totals if self.n_files else "found nothing to search"]
        parts += [f"{counted(self.n_resumed, 'file')} already done"] if self.n_resumed else []
        parts += [f"{counted(count, 'file')} skipped as {cause}" for cause, count in self.skipped.items()]
        return "; ".join(parts)

    def exit_status(self, quiet: bool) -> int:
        return 1 if self.n_failed else NO_FACE if quiet and not self.found_any else 0
