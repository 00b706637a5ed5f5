"""Tracking through a recording, where later frames can fill the gaps in earlier ones. Tracks end at a cut."""

import itertools
from collections import Counter, defaultdict, deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from facedetect.defaults import HIDING_VIDEO_THRESHOLD
from facedetect.errors import InputError
from facedetect.face import Face, Frame, faces_to_hide, lies_on
from facedetect.search.cuts import find_cuts
from facedetect.search.tracking import LINGER, MAX_GAP, Detection, Masks, Sighting, Tracks, by_id, tracked_faces

FIRST_HIDING_ID = 100_001  # hiding finds more tracks than the ordinary search, so one id could mean two people
_MOST_FRAMES_HELD = 1000  # bounds the delay where time stands still


class Searched(NamedTuple):
    """A frame without faces, what was found in it (None if it was skipped), and its `cuts.sketch`."""

    frame: Frame
    detections: Sequence[Detection] | None
    sketch: np.ndarray = np.zeros(1)


@dataclass(frozen=True, slots=True)
class Tracked:
    """A frame's faces, and the wider list to hide, which also holds faces that are about to show or have just gone."""

    frame: Frame
    to_hide: list[Face]
    searched: bool = True


class _Held(NamedTuple):
    """A frame that later ones may add to: tracks that are `seen`, in a gap that is `filled`, or `lingering`."""

    found: Searched
    time: float
    seen: dict[int, Detection]
    filled: dict[int, Detection]
    lingering: dict[int, Detection]
    precautions: Masks

    def unseen(self) -> Masks:
        return [item for item in (self.lingering | self.filled).items() if item[0] not in self.seen] + self.precautions


def track_recording(frames: Iterable[Searched], threshold: float, for_hiding: bool = False) -> Iterator[Tracked]:
    """A detection that reaches `threshold` may start a track."""
    for held in _held_back(frames, threshold, FIRST_HIDING_ID if for_hiding else 1):
        frame, searched = held.found.frame, held.found.detections is not None
        faces = tracked_faces(((held.seen if searched else held.lingering) | held.filled).items(), *frame.size)
        to_hide = tracked_faces([*held.seen.items(), *held.unseen()], *frame.size)
        yield Tracked(replace(frame, faces=faces), to_hide, searched)


def with_gaps_hidden(frames: Sequence[Frame], sketches: Iterable[np.ndarray] | None = None) -> Iterator[Tracked]:
    """For the frames of a recording whose faces are settled: those very faces, and more to hide where one is missed."""
    doubles = _doubles_of_kept(frames)
    listed = [[face for face in frame.faces if face.id not in doubles] for frame in frames]
    found = (
        Searched(frame, [_detection(face) for face in faces_to_hide(faces)], sketch)
        for frame, faces, sketch in zip(frames, listed, sketches or itertools.repeat(np.zeros(1)), strict=False)
    )
    for frame, faces, held in zip(frames, listed, _held_back(found, HIDING_VIDEO_THRESHOLD), strict=True):
        yield Tracked(frame, faces + tracked_faces(((mask.given_id, mask) for _, mask in held.unseen()), *frame.size))


def hiding_id(track_id: int, ordinary: Sequence[Tracked], found: Sequence[Tracked]) -> int:
    """The id of hiding's track that lies on most of this track of the `ordinary` search; or if none, `track_id`."""
    total, shared = 0.0, defaultdict[int, float](float)  # sums of scores, so that a weak patch on the face loses
    for plain, step in zip(ordinary, found, strict=False):
        for face in (face for face in plain.frame.faces if face.id == track_id):
            total += face.score
            for other in step.frame.faces:
                shared[other.id or 0] += other.score if lies_on(other, face) else 0
    return max((key for key in shared if shared[key] > total / 2), key=shared.__getitem__, default=track_id)


def with_kept(found: Sequence[Tracked], ids: Collection[int]) -> list[Tracked]:
    """With these tracks marked `keep` and left visible, as are tracks that are only ever second boxes on them."""
    if missing := set(ids) - {face.id for step in found for face in step.frame.faces}:
        raise InputError(f"it has no face with the id {min(missing)} to keep")
    frames = [
        replace(step.frame, faces=[replace(face, keep=True) if face.id in ids else face for face in step.frame.faces])
        for step in found
    ]
    visible, result = {*ids, *_doubles_of_kept(frames)}, []
    for step, frame in zip(found, frames, strict=True):
        others = [face for face in step.to_hide if not (face.keep or face.id in visible)]
        result.append(replace(step, frame=frame, to_hide=[face for face in frame.faces if face.keep] + others))
    return result


def _doubles_of_kept(frames: Iterable[Frame]) -> set[int | None]:
    """The ids of the other tracks that lie on a kept face in all their frames."""
    n_frames: Counter[int | None] = Counter()
    n_on_kept: Counter[int | None] = Counter()
    for frame in frames:
        kept = [face for face in frame.faces if face.keep]
        n_frames.update(face.id for face in frame.faces)
        n_on_kept.update(face.id for face in frame.faces if not face.keep and any(lies_on(face, k) for k in kept))
    return {track_id for track_id, count in n_on_kept.items() if count == n_frames[track_id]} - {None}


def _detection(face: Face) -> Detection:
    points = tuple(complex(*point) for point in face.landmarks or ())
    return Detection(*face.box, face.score, points, face.label, face.id)


def _held_back(frames: Iterable[Searched], threshold: float, first_id: int = 1) -> Iterator[_Held]:
    """Each frame, once `MAX_GAP` has passed or its shot has ended, so that no later one can add to it."""
    tracks = Tracks(first_id)
    held: deque[_Held] = deque()
    frames, ahead = itertools.tee(frames)
    for found, is_cut in zip(frames, find_cuts(found.sketch for found in ahead), strict=False):
        if is_cut:
            yield from held
            held.clear()
            tracks.end_all()
        before, time = tracks.latest, found.frame.time or 0
        seen = [] if found.detections is None else tracks.update(found.detections, time, threshold)
        lost = [track for track in tracks.latest.values() if 0 < time - track.time <= LINGER]
        for track in seen:
            if track.id in before:
                for frame, place in _path(held, before[track.id], track):
                    frame.filled[track.id] = place
            else:
                _hide_before_start(held, track, lost)
        held.append(_Held(found, time, by_id(seen), {}, tracks.in_view(time), tracks.left_behind(time)))
        while len(held) > _MOST_FRAMES_HELD or (found.detections is not None and time - held[0].time > MAX_GAP):
            yield held.popleft()
    yield from held


def _hide_before_start(held: deque[_Held], new: Sighting, lost: list[Sighting]) -> None:
    """A face may show before it is found. Or it may be one just `lost`, which a quick pan has blurred on its way."""
    for frame in itertools.takewhile(lambda frame: new.time - frame.time <= LINGER, reversed(held)):
        frame.lingering[new.id] = new.detection
    if alike := [track for track in lost if track.detection.resembles(new.detection)]:
        nearest = min(alike, key=lambda track: track.detection.shift(new.detection))
        for frame, place in _path(held, nearest, new):
            frame.precautions.append((new.id, place))


def _path(held: deque[_Held], last: Sighting, now: Sighting) -> Iterator[tuple[_Held, Detection]]:
    """Each frame between two sightings, with its place on the straight line from one to the other."""
    for frame in itertools.takewhile(lambda frame: last.id not in frame.seen, reversed(held)):
        part = (frame.time - last.time) / (now.time - last.time) if now.time > last.time else 1.0
        yield frame, last.detection.towards(now.detection, part)
