import gc
import sys

import numpy as np
import pytest

from facedetect import Face, Frame, InputError
from facedetect.face import faces_to_hide
from facedetect.search.cuts import find_cuts, sketch
from facedetect.search.recordings import Searched, hiding_id, track_recording, with_gaps_hidden, with_kept
from facedetect.search.tracking import LINGER, Detection, Tracks
from tests.media.helpers import overlap, portrait

RATE = 30


def searched(number, rows):
    return Searched(Frame(640, 480, [], number, number / RATE), rows)


def run(rows_by_frame, for_hiding=False):
    return list(track_recording((searched(*item) for item in enumerate(rows_by_frame)), 0.5, for_hiding))


def is_hidden(found, step):
    return any(overlap(face.box, found[:4]) > 0.8 for face in faces_to_hide(step.to_hide))


def ids(tracked):
    return [sorted(face.id for face in step.frame.faces) for step in tracked]


def face_at(x, y=100, size=60, score=0.9):
    return Detection(x, y, size, size, score)


def test_a_short_gap_is_filled_along_the_path():
    tracked = run([[] if 10 <= frame < 25 else [face_at(100 + 4 * frame)] for frame in range(40)])
    assert ids(tracked) == [[1]] * 40
    assert max(abs(step.frame.faces[0].x - 100 - 4 * step.frame.number) for step in tracked) <= 6


def test_a_long_gap_ends_the_track():
    tracked = run([[face_at(100)]] * 3 + [[]] * 60 + [[face_at(100)]] * 3)
    assert ids(tracked) == [[1]] * 3 + [[]] * 60 + [[2]] * 3


def test_hiding_starts_early_and_ends_late():
    tracked = run([[]] * 40 + [[face_at(100)]] + [[]] * 40)
    hidden = [step.frame.number for step in tracked if step.to_hide]
    assert hidden == list(range(hidden[0], hidden[-1] + 1))
    assert hidden[0] == pytest.approx(40 - LINGER * RATE, abs=1)
    assert hidden[-1] == pytest.approx(40 + LINGER * RATE, abs=1)


def test_weak_detections_carry_a_track_on_but_start_none():
    weak = [face_at(100, score=0.2), face_at(400, score=0.2)]
    assert ids(run([[face_at(100)]] + [weak] * 90)) == [[1]] * 91


def test_a_weak_detection_does_not_drag_the_mask_off_a_face_that_is_missed():
    torso = face_at(100, 145, score=0.2)
    assert all(is_hidden(face_at(100), step) for step in run([[face_at(100)]] * 5 + [[torso]] * 5 + [[face_at(100)]]))


@pytest.mark.parametrize("glimpsed", [range(10, 16), [10, 11], [14, 15], []])
def test_a_face_is_hidden_all_through_a_quick_pan(glimpsed):
    path = [face_at(50 + 40 * min(max(frame - 9, 0), 7), score=0.2 if 10 <= frame < 16 else 0.9) for frame in range(26)]
    tracked = run([[face] * (face.score > 0.5 or frame in glimpsed) for frame, face in enumerate(path)])
    assert all(is_hidden(face, step) for face, step in zip(path, tracked, strict=True))
    assert ids(tracked)[-1] == [1 if 10 in glimpsed else 2]  # without a trail, it may be someone else


def test_cuts_are_found_but_pans_flashes_and_changes_of_light_are_none():
    photo = np.asarray(portrait().convert("L"))
    other, flash, blank = photo[::-1], np.vstack([photo[:80], np.full_like(photo[80:], 255)]), np.zeros_like(photo)

    def cuts(frames):
        found = list(find_cuts(map(sketch, frames)))
        assert len(found) == len(frames)
        return [number for number, is_cut in enumerate(found) if is_cut]

    assert cuts([photo]) == [] and cuts([photo, other]) == [1]
    assert cuts([photo] * 6 + [other] * 5 + [photo]) == [6, 11]
    pan = [np.roll(photo, 40 * step, axis=1) for step in range(5)]
    for between in [flash], [flash] * 3, [blank] * 9, [photo // 4] * 9:
        assert cuts([photo] * 6 + between + [photo] * 6) == []
    assert cuts([photo] * 6 + pan + pan[-1:] * 6) == []


def test_masks_and_ids_end_at_a_cut():
    photo = np.asarray(portrait().convert("L"))
    sketches = [sketch(photo[:: -1 if 5 <= number < 10 else 1]) for number in range(15)]
    found = (searched(n, [face_at(100)] * (not 5 <= n < 10))._replace(sketch=sketches[n]) for n in range(15))
    tracked = list(track_recording(found, 0.5))
    for steps in tracked, with_gaps_hidden([step.frame for step in tracked], sketches):
        assert [[face.id for face in step.to_hide] for step in steps] == [[1]] * 5 + [[]] * 5 + [[2]] * 5


def test_ids_go_from_the_left_and_an_ordinary_one_leads_to_hidings_track_on_the_same_face():
    left, right, only_ordinary = face_at(200), face_at(400, score=0.99), face_at(550)
    patch, passer = face_at(410, 110, 30, score=0.5), face_at(550)
    ordinary = run([[right, only_ordinary, left]] * 9)
    found = run([[right, left, patch, face_at(10), *[passer] * (n < 3)] for n in range(9)], for_hiding=True)
    assert {face.x: face.id for face in ordinary[0].frame.faces} == {200: 1, 400: 2, 550: 3}
    assert [hiding_id(track, ordinary, found) for track in (1, 2, 3, 100_001)] == [100_002, 100_003, 3, 100_001]


def test_objects_of_two_classes_never_share_a_track():
    tracked = run([[face_at(100)]] * 3 + [[face_at(100)._replace(label="plate")]] * 3)
    assert {(face.id, face.label) for step in tracked for face in step.to_hide} == {(1, "face"), (2, "plate")}


def test_skipped_frames_get_boxes_on_the_way_between_searched_ones():
    tracked = run([None if frame % 60 else [face_at(100 + frame)] for frame in range(121)])
    assert [step.frame.number for step in tracked if step.searched] == [0, 60, 120]
    assert [(face.id, face.x) for step in tracked for face in step.frame.faces] == [(1, x) for x in range(100, 221)]


@pytest.mark.parametrize("marks", [False, True])
def test_a_kept_track_shows_with_its_second_box_while_a_neighbour_stays_hidden(marks):
    kept, second, neighbour = face_at(100), face_at(102, 94, 80, score=0.6), face_at(150)
    tracked = run([[neighbour]] * 5 + [[kept, neighbour, *[second] * (5 < n < 9)] for n in range(15)])
    tracked = with_kept(tracked, [2])
    if marks:
        tracked = list(with_gaps_hidden([step.frame for step in tracked]))
    assert all([face.box for face in faces_to_hide(step.to_hide)] == [neighbour[:4]] for step in tracked)
    assert {face.id for step in tracked for face in step.frame.faces if face.keep} == {2}
    with pytest.raises(InputError, match="id 7"):
        with_kept(tracked, [2, 7])


@pytest.mark.parametrize("speed", [3, 6, 11])
@pytest.mark.parametrize("size", [60, 80])
def test_someone_who_passes_in_front_of_a_kept_person_stays_hidden(speed, size):
    path = [face_at(x, size=size) for x in range(400, 100, -speed)]
    tracked = run([[passer, *[face_at(250)] * (abs(passer.x - 250) > 30)] for passer in path])
    assert all(is_hidden(passer, step) for passer, step in zip(path, with_kept(tracked, [1]), strict=True))


def test_a_box_on_one_frame_of_a_file_lingers_under_its_own_id():
    frames = [Frame(640, 480, [Face(9, 9, 50, 50, 1, id=1001)] * (n == 20), n, n / RATE) for n in range(41)]
    hidden = [face.id for step in with_gaps_hidden(frames) for face in step.to_hide]
    assert set(hidden) == {1001} and len(hidden) == pytest.approx(2 * LINGER * RATE, abs=1)


def test_jitter_is_damped():
    noise = np.random.default_rng(0).normal(0, 1.5, (200, 3))
    tracked = run([[face_at(100 + dx - ds / 2, 100 + dy - ds / 2, 80 + ds)] for dx, dy, ds in noise])
    boxes = np.array([step.frame.faces[0].box for step in tracked])
    assert np.abs(np.diff(boxes[:, 0])).mean() < 0.6 * np.abs(np.diff(noise[:, 0])).mean()
    assert np.abs(np.diff(boxes[:, 2])).mean() < 0.6 * np.abs(np.diff(noise[:, 2])).mean()


@pytest.mark.parametrize("seed", range(10))
def test_wandering_faces_keep_their_ids_through_random_misses(seed):
    random = np.random.default_rng(seed)
    lanes = np.array([20, 170, 320])
    xs = 250 + np.cumsum(random.normal(0, 4, (80, 3)), axis=0)
    seen = random.random((80, 3)) > 0.3
    seen[[0, -1]] = True
    frames = [[face_at(xs[frame, k], lanes[k]) for k in random.permutation(3) if seen[frame, k]] for frame in range(80)]
    by_lane = {tuple(face.id for face in sorted(step.frame.faces, key=lambda face: face.y)) for step in run(frames)}
    assert [sorted(lane_ids) for lane_ids in by_lane] == [[1, 2, 3]]


def test_frames_are_held_back_for_a_bounded_time():
    taken = []

    def frames():
        for number in range(10_000):
            taken.append(number)
            yield searched(number, [])

    next(track_recording(frames(), 0.5))
    assert len(taken) <= RATE + 6


def marked(x, offsets):
    return face_at(x)._replace(landmarks=tuple((np.tile([x + 30.0, 130], 5) + offsets).view(complex).tolist()))


def test_landmarks_move_with_their_box_through_a_gap():
    tracked = run([[] if 10 <= frame < 25 else [marked(100 + 4 * frame, 0)] for frame in range(40)])
    for step in tracked:
        (face,) = step.frame.faces
        assert np.allclose(face.landmarks, [(face.x + 30, 130)] * 5, atol=0.51)


def test_landmark_jitter_is_damped_but_a_turn_of_the_head_is_followed():
    noise = np.random.default_rng(0).normal(0, 1, (100, 10))
    *still, turned = run([[marked(100, offsets)] for offsets in [*noise, np.tile([12, 0], 5)]])
    points = np.array([step.frame.faces[0].landmarks for step in still])
    assert np.abs(np.diff(points, axis=0)).mean() < 0.5 * np.abs(np.diff(noise, axis=0)).mean()
    assert np.allclose(turned.frame.faces[0].landmarks, [(142, 130)] * 5)


@pytest.mark.parametrize("live", [False, True])
def test_memory_stays_flat_over_50_000_frames_and_1000_tracks(live):
    def rows(number):  # every 50 frames a new face, which is seen twice, with a gap between
        return [marked(100 + number % 7, 0)] if number % 50 in (0, 9) else []

    def followed(tracks):
        for number in range(50_000):
            tracks.update(rows(number), number / RATE, 0.5)
            yield list(tracks.in_view(number / RATE))

    tracked = track_recording((searched(number, rows(number)) for number in range(50_000)), 0.5)
    blocks, last_id = [], 0
    for number, seen in enumerate(followed(Tracks()) if live else (ids([step])[0] for step in tracked)):
        last_id = max([last_id, *seen])
        if number in (2000, 49_000):
            gc.collect()
            blocks.append(sys.getallocatedblocks())
    assert last_id == 1000 and blocks[1] - blocks[0] < 200
