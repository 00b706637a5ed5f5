"""Following faces from frame to frame.

Each face becomes a track with an id. A detection goes to the nearest track of about its size. Confident detections
choose first and may start a track; weak ones may only carry one on, so a face that dims or turns is not lost
(Zhang et al., ByteTrack, 2022). A track ends when it has gone unseen for `MAX_GAP`.
"""

import itertools
import math
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from facedetect.boxes import DETECTION, touching_pairs
from facedetect.face import LANDMARKS, Face, Frame, clipped_faces

Row = Sequence[float]  # x, y, width, height, score, then x and y of any landmarks

WEAK_FRACTION = 0.3  # of the threshold: the least score that carries a track on
MAX_GAP = 1.0  # seconds
LINGER = 0.5  # seconds for which a face stays hidden before it is first seen and after it is last seen

_MAX_SIZE_RATIO = 1.8
_REACH = 0.8  # face sizes that a face may have moved since the last frame
_REACH_PER_SECOND = 1.5
_LONGEST_REACH = _REACH + _REACH_PER_SECOND * MAX_GAP
_SAME_PLACE = 0.25  # face sizes
_FEW_PAIRS = 100  # quicker to try than to sort out
_MOST_FRAMES_HELD = 1000  # bounds the delay where time stands still


@dataclass(frozen=True, slots=True)
class Sighting:
    """Where a track was last seen. `row` is smoothed."""

    id: int
    row: Row
    time: float


class Tracks:
    """The tracks of one video, fed one frame at a time."""

    def __init__(self) -> None:
        self.latest: dict[int, Sighting] = {}
        self._ids = itertools.count(1)

    def update(self, rows: Sequence[Row], time: float, threshold: float) -> list[Sighting]:
        """Take one frame's detections, best first, and return the tracks that were seen in it."""
        waiting = dict(self.latest)
        seen = []
        for confident in (True, False):
            candidates = {index: row for index, row in enumerate(rows) if (row[4] >= threshold) == confident}
            pairs = [
                (distance, track_id, index)
                for track_id, index in _nearby(_rows(waiting.values()), candidates, _LONGEST_REACH)
                if (distance := _distance(waiting[track_id], candidates[index], time, confident)) is not None
            ]
            for _, track_id, index in sorted(pairs):
                if track_id in waiting and index in candidates:
                    seen.append(Sighting(track_id, _smoothed(waiting.pop(track_id).row, candidates.pop(index)), time))
            if confident:
                seen += [Sighting(next(self._ids), row, time) for row in candidates.values()]
        # A track that lies under a face seen now is that face's double, and would trade ids with it.
        old, new = _rows(waiting.values()), _rows(seen)
        doubles = {a for a, b in _nearby(old, new, _SAME_PLACE) if _coincide(old[a], new[b])}
        unseen = [track for track in waiting.values() if time - track.time <= MAX_GAP and track.id not in doubles]
        self.latest = {track.id: track for track in seen + unseen}
        return seen


@dataclass(frozen=True, slots=True)
class Detections:
    """What the model found in one frame, down to the weak threshold."""

    width: int
    height: int
    number: int
    time: float
    rows: Sequence[Row]


@dataclass(frozen=True, slots=True)
class Tracked:
    """A frame's faces, and the wider list to hide, which also holds faces that are about to show or have just gone."""

    frame: Frame
    to_hide: list[Face]


@dataclass(slots=True)
class _Held:
    found: Detections
    rows: dict[int, Row]
    lingering: dict[int, Row]

    def release(self) -> Tracked:
        width, height = self.found.width, self.found.height
        faces = tracked_faces(self.rows, width, height)
        nearby = {track_id: row for track_id, row in self.lingering.items() if track_id not in self.rows}
        frame = Frame(width, height, faces, self.found.number, self.found.time)
        return Tracked(frame, faces + tracked_faces(nearby, width, height))


def track_recording(frames: Iterable[Detections], threshold: float) -> Iterator[Tracked]:
    """Track through a recording. Frames are held back by `MAX_GAP`, so that a gap is filled from both its ends."""
    tracks = Tracks()
    held: deque[_Held] = deque()
    for found in frames:
        before = tracks.latest
        seen = tracks.update(found.rows, found.time, threshold)
        for track in seen:
            _fill_in(held, before.get(track.id), track)
        just_gone = _rows(track for track in before.values() if found.time - track.time <= LINGER)
        held.append(_Held(found, _rows(seen), just_gone))
        while found.time - held[0].found.time > MAX_GAP or len(held) > _MOST_FRAMES_HELD:
            yield held.popleft().release()
    yield from (frame.release() for frame in held)


def tracked_faces(rows: dict[int, Row], width: int, height: int) -> list[Face]:
    """The faces for rows by id, best first."""
    ids = sorted(rows, key=lambda track_id: -rows[track_id][4])
    found = np.full((len(ids), DETECTION.itemsize // 8), np.nan)
    for record, track_id in zip(found, ids, strict=True):
        record[: len(rows[track_id])] = rows[track_id]
    return clipped_faces(found.view(DETECTION).ravel(), width, height, ids)


def as_rows(found: np.ndarray) -> list[Row]:
    """A model's detections as the rows that are tracked."""
    return [row[:5] if math.isnan(row[5]) else row for row in found[:, None].view(float).tolist()]


def _fill_in(held: deque[_Held], last: Sighting | None, now: Sighting) -> None:
    """Give a track to the earlier frames that lack it: across its gap, or ahead of its start."""
    for frame in reversed(held):
        time = frame.found.time
        if now.id in frame.rows or (last is None and now.time - time > LINGER):
            return
        if last is None:
            frame.lingering[now.id] = now.row
        else:
            part = (time - last.time) / (now.time - last.time) if now.time > last.time else 1.0
            frame.rows[now.id] = [old + part * (new - old) for old, new in zip(last.row, now.row, strict=True)]


def _rows(tracks: Iterable[Sighting]) -> dict[int, Row]:
    return {track.id: track.row for track in tracks}


def _nearby(first: Mapping[int, Row], second: Mapping[int, Row], reach: float) -> Iterable[tuple[int, int]]:
    """Pairs of keys, among them all whose `_shift` is within `reach`."""
    if len(first) * len(second) <= _FEW_PAIRS:
        return itertools.product(first, second)

    def surroundings(rows: Iterable[Row]) -> np.ndarray:
        boxes = np.array([row[:4] for row in rows], float)
        sides = reach * boxes[:, 2:].mean(axis=1, keepdims=True) + 1
        return np.hstack([boxes[:, :2] + (boxes[:, 2:] - sides) / 2, sides, sides])

    a, b = touching_pairs(surroundings(first.values()), surroundings(second.values())).T
    return zip(np.array(list(first))[a].tolist(), np.array(list(second))[b].tolist(), strict=True)


def _shift(a: Row, b: Row) -> float:
    """The distance between two centres, in face sizes."""
    across, down = a[0] + a[2] / 2 - b[0] - b[2] / 2, a[1] + a[3] / 2 - b[1] - b[3] / 2
    return 4 * math.hypot(across, down) / (a[2] + a[3] + b[2] + b[3])


def _size_ratio(a: Row, b: Row) -> float:
    return max(a[2] / b[2], b[2] / a[2])


def _coincide(a: Row, b: Row) -> bool:
    return _shift(a, b) < _SAME_PLACE and _size_ratio(a, b) < 1.25


def _distance(track: Sighting, row: Row, time: float, confident: bool) -> float | None:
    """How unlike the track a detection is, or None if it cannot be the same face."""
    elapsed = min(time - track.time, MAX_GAP)
    reach = _REACH + _REACH_PER_SECOND * elapsed if confident else _REACH / 2
    shift, ratio = _shift(track.row, row), _size_ratio(track.row, row)
    return shift + math.log(ratio) + elapsed / 2 if shift <= reach and ratio <= _MAX_SIZE_RATIO else None


def _smoothed(old: Row, new: Row) -> Row:
    """Jitter is damped, while real movement is followed at once."""
    follow = _follow(_shift(old, new))
    resize = min(1.0, 0.2 + 1.5 * (_size_ratio(old, new) - 1))
    width, height = (old[axis] + resize * (new[axis] - old[axis]) for axis in (2, 3))
    x, y = (
        (1 - follow) * (old[axis] + old[axis + 2] / 2) + follow * (new[axis] + new[axis + 2] / 2) for axis in (0, 1)
    )
    return x - width / 2, y - height / 2, width, height, new[4], *_smoothed_landmarks(old, new, follow)


def _smoothed_landmarks(old: Row, new: Row, box_follow: float) -> Row:
    """They follow as closely as the box does, or more so when the head turns inside a box that stays still."""
    if len(old) != len(new) or len(new) == 5:
        return new[5:]
    shift = math.dist(old[5:], new[5:]) / math.sqrt(len(LANDMARKS)) / ((new[2] + new[3]) / 2)
    follow = max(box_follow, _follow(shift))
    return [before + follow * (now - before) for before, now in zip(old[5:], new[5:], strict=True)]


def _follow(shift: float) -> float:
    """The part of a shift of so many face sizes that is taken for real movement."""
    return min(1.0, 0.25 + 5 * shift)
