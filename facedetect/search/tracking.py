"""Following faces from frame to frame.

Each face becomes a track with an id. A detection goes to the nearest track of its class and of about its size.
Confident detections choose first. Weak ones start no track, but may carry one on, so a face that dims or turns is not
lost (Zhang et al., ByteTrack, 2022). A track ends when it has gone unseen for `MAX_GAP`.
"""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from facedetect.boxes import touching_pairs
from facedetect.face import FACE_LABEL, LANDMARKS, Face, clipped_face

WEAK_FRACTION = 0.3  # of the threshold: the least score that carries a track on
MAX_GAP = 1.0  # seconds
LINGER = 0.5  # seconds for which a face stays hidden before it is first seen and after it is last seen

_MAX_SIZE_RATIO = 1.8
_REACH = 0.8  # face sizes that a face may have moved since the last frame
_REACH_PER_SECOND = 1.5
_LONGEST_REACH = _REACH + _REACH_PER_SECOND * MAX_GAP
_SAME_PLACE = 0.25  # face sizes
_FEW_PAIRS = 100  # quicker to try than to sort out


class Detection(NamedTuple):
    """A face that is neither rounded nor clipped. Each landmark is a point x + iy. A file may have given it an id."""

    x: float
    y: float
    width: float
    height: float
    score: float
    landmarks: tuple[complex, ...] = ()
    label: str = FACE_LABEL
    given_id: int | None = None

    @property
    def centre(self) -> complex:
        return complex(self.x + self.width / 2, self.y + self.height / 2)

    @property
    def size(self) -> float:
        return (self.width + self.height) / 2

    def towards(self, other: "Detection", part: float) -> "Detection":
        """What lies this part of the way to `other`."""
        x, y, width, height, score = _mixed(self[:5], other[:5], part)
        return Detection(x, y, width, height, score, _mixed(self.landmarks, other.landmarks, part), *other[6:])

    def shift(self, other: "Detection") -> float:
        """The distance between the two centres, in face sizes."""
        return 2 * abs(self.centre - other.centre) / (self.size + other.size)

    def size_ratio(self, other: "Detection") -> float:
        return max(self.width / other.width, other.width / self.width)

    def resembles(self, other: "Detection") -> bool:
        return self.label == other.label and self.size_ratio(other) <= _MAX_SIZE_RATIO

    def coincides(self, other: "Detection") -> bool:
        return self.label == other.label and self.shift(other) < _SAME_PLACE and self.size_ratio(other) < 1.25


class Sighting(NamedTuple):
    """Where a track was seen, after smoothing, and when. Only a quick one has a `velocity`, in pixels a second."""

    id: int
    detection: Detection
    time: float
    velocity: complex = 0

    def followed_by(self, new: Detection, time: float) -> "Sighting":
        is_quick = time > self.time and self.detection.shift(new) > _SAME_PLACE
        velocity = (new.centre - self.detection.centre) / (time - self.time) if is_quick else 0
        return Sighting(self.id, _smoothed(self.detection, new), time, velocity)

    def carried_on(self, time: float) -> Detection:
        move = self.velocity * (time - self.time)
        return self.detection._replace(x=self.detection.x + move.real, y=self.detection.y + move.imag)


Masks = list[tuple[int, Detection]]
"""Detections with the ids of their tracks."""


class Tracks:
    """The tracks of one video, fed one frame at a time. Those that start together are numbered from left to right."""

    def __init__(self, first_id: int = 1) -> None:
        self.latest: dict[int, Sighting] = {}
        self._latest_confident: dict[int, Sighting] = {}
        self._ids = itertools.count(first_id)

    def update(self, detections: Sequence[Detection], time: float, threshold: float) -> list[Sighting]:
        """Take one frame's detections, best first, and return the tracks that were seen in it."""
        waiting = dict(self.latest)
        seen = []
        for confident in (True, False):
            free = {index: new for index, new in enumerate(detections) if (new.score >= threshold) == confident}
            carried_on = {track.id: track.carried_on(time) for track in waiting.values() if track.velocity}
            pairs = [
                (_distance(places[track_id], free[index], time - waiting[track_id].time, confident), track_id, index)
                for places in (by_id(waiting.values()), carried_on)
                for track_id, index in _nearby(places, free, _LONGEST_REACH)
            ]
            for distance, track_id, index in sorted(pairs):
                if distance < math.inf and track_id in waiting and index in free:
                    seen.append(waiting.pop(track_id).followed_by(free.pop(index), time))
            starting = sorted((new for new in free.values() if confident or new.given_id), key=lambda new: new.x)
            seen += [Sighting(next(self._ids), new, time) for new in starting]
        # A track that lies under a face seen now is that face's double, and would trade ids with it.
        old, now = by_id(waiting.values()), by_id(seen)
        doubles = {a for a, b in _nearby(old, now, _SAME_PLACE) if old[a].coincides(now[b])}
        unseen = [track for track in waiting.values() if time - track.time <= MAX_GAP and track.id not in doubles]
        self.latest = {track.id: track for track in seen + unseen}
        sure = [*self._latest_confident.values(), *(track for track in seen if track.detection.score >= threshold)]
        self._latest_confident = {track.id: track for track in sure if track.id in self.latest}
        return seen

    def end_all(self) -> None:
        self.latest, self._latest_confident = {}, {}

    def in_view(self, time: float) -> dict[int, Detection]:
        """By id, the tracks that are seen at `time` or that linger until then."""
        return by_id(track for track in self.latest.values() if time - track.time <= LINGER)

    def left_behind(self, time: float) -> Masks:
        """The places from which weak detections have just drawn tracks away. The faces may still be there."""
        return [
            (track.id, track.detection)
            for track in self._latest_confident.values()
            if time - track.time <= LINGER and not track.detection.coincides(self.latest[track.id].detection)
        ]


def by_id(tracks: Iterable[Sighting]) -> dict[int, Detection]:
    return {track.id: track.detection for track in tracks}


def detections_of(found: np.ndarray, label: str) -> list[Detection]:
    """For a model's `facedetect.boxes.DETECTION` records."""
    points = (found["landmarks"][:, :, 0] + 1j * found["landmarks"][:, :, 1]).tolist()
    return [
        Detection(x, y, width, height, score, () if math.isnan(landmarks[0].real) else tuple(landmarks), label)
        for (x, y, width, height), score, landmarks in zip(
            found["box"].tolist(), found["score"].tolist(), points, strict=True
        )
    ]


def tracked_faces(masks: Iterable[tuple[int | None, Detection]], width: int, height: int) -> list[Face]:
    """The faces for detections with their ids, best first."""
    faces = []
    for track_id, found in masks:
        points = [(point.real, point.imag) for point in found.landmarks]
        faces.append(clipped_face(found[:4], found.score, points, (width, height), id=track_id, label=found.label))
    return sorted(filter(None, faces), key=lambda face: -face.score)


def _nearby(first: Mapping[int, Detection], second: Mapping[int, Detection], reach: float) -> Iterable[tuple[int, int]]:
    """Pairs of keys, among them all whose `shift` is within `reach`."""
    if len(first) * len(second) <= _FEW_PAIRS:
        return itertools.product(first, second)

    def surroundings(detections: Mapping[int, Detection]) -> np.ndarray:
        centres = np.array([found.centre for found in detections.values()])
        sides = reach * np.array([found.size for found in detections.values()]) + 1
        return np.column_stack([centres.real - sides / 2, centres.imag - sides / 2, sides, sides])

    a, b = touching_pairs(surroundings(first), surroundings(second)).T
    return zip(np.array(list(first))[a].tolist(), np.array(list(second))[b].tolist(), strict=True)


def _distance(old: Detection, new: Detection, elapsed: float, confident: bool) -> float:
    """How unlike a track a detection is: infinitely, if it cannot be the same face."""
    shift, reach = old.shift(new), _REACH + (_REACH_PER_SECOND * min(elapsed, MAX_GAP) if confident else 0)
    if shift > reach or not old.resembles(new) or old.given_id != new.given_id:
        return math.inf
    staleness = min(3 * elapsed, 0.5)  # so that someone who passes in front does not take the id of the one behind
    return shift + math.log(old.size_ratio(new)) + staleness


def _smoothed(old: Detection, new: Detection) -> Detection:
    """Jitter is damped, while real movement is followed at once."""
    follow = _follow(old.shift(new))
    width, height = _mixed(old[2:4], new[2:4], min(1.0, 0.2 + 1.5 * (old.size_ratio(new) - 1)))
    centre = old.centre + follow * (new.centre - old.centre)
    landmarks = new.landmarks
    if old.landmarks and landmarks:  # they follow more closely when the head turns inside a box that stays still
        moves = [abs(now - before) for before, now in zip(old.landmarks, landmarks, strict=True)]
        shift = math.hypot(*moves) / math.sqrt(len(LANDMARKS)) / new.size
        landmarks = _mixed(old.landmarks, landmarks, max(follow, _follow(shift)))
    return Detection(centre.real - width / 2, centre.imag - height / 2, width, height, new.score, landmarks, *new[6:])


def _follow(shift: float) -> float:
    """The part of a shift of so many face sizes that is taken for real movement."""
    return min(1.0, 0.25 + 5 * shift)


def _mixed(old: tuple, new: tuple, part: float) -> tuple:
    return tuple(before + part * (now - before) for before, now in zip(old, new, strict=False))
