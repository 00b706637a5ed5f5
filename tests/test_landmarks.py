"""What the application does with a model's landmarks, on drawn faces whose every point is known."""

import csv
import io
from fractions import Fraction
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

import facedetect
from facedetect import Detector, Face, InputError
from facedetect.boxes import Query, detections
from facedetect.face import LANDMARK_COLUMNS
from facedetect.media.orientation import displayed, stored_points
from facedetect.planes import Planes
from facedetect.search.rotations import find_in_all_rotations
from tests.media.helpers import DATA, has_face, overlap, portrait, write_clip

pytestmark = pytest.mark.usefixtures("scratch")

LEVELS = (80, 120, 160, 200, 240)
FRONTAL = np.array([-0.175 - 0.125j, 0.175 - 0.125j, 0.05j, -0.15 + 0.225j, 0.15 + 0.225j])
PROFILE = np.array([-0.005 - 0.13j, 0.005 - 0.12j, 0.2 + 0.05j, 0.225j, 0.225j + 0.01])


def pairs(points):
    return np.column_stack([points.real, points.imag])


def posed(degrees, height=120, centre=130 + 90j, shape=FRONTAL):
    return centre + height * shape * np.exp(1j * np.radians(degrees))


def drawn(points, size=(280, 200), radius=7):
    """A dot of its own grey level at each landmark."""
    y, x = np.mgrid[: size[1], : size[0]] + 0.5
    dots = [level * (abs(x + 1j * y - point) < radius) for level, point in zip(LEVELS, points, strict=True)]
    return np.max(dots, axis=0).astype(np.uint8)


def dots_in(grey):
    """The centres of those dots, from the pixels whose neighbours have their level too."""
    windows = np.lib.stride_tricks.sliding_window_view(np.asarray(grey).astype(int), (3, 3))
    spots = [np.argwhere((abs(windows - level) < 15).all(axis=(2, 3))) + 1.5 for level in LEVELS]
    return np.array([spot.mean(axis=0) @ (1j, 1) for spot in spots]) if all(map(len, spots)) else None


class DotModel:
    """Finds a drawn face that is tilted by up to 50 degrees, and scores it lower the more it is."""

    colour, has_landmarks, least_size, label = False, True, 1, "face"

    def find(self, planes, query):
        points = dots_in(planes.grey)
        if points is None or (tilt := abs(np.angle(points[1] - points[0], deg=True))) > 50:
            return detections([], [])
        corner = points[2] - (45 + 60j)
        return detections([(corner.real, corner.imag, 90, 120)], 0.99 - tilt / 500 - query.fast / 10, pairs(points))


@pytest.fixture
def dot_model(monkeypatch):
    monkeypatch.setattr("facedetect.detector.load_model", lambda path: DotModel())


def test_landmarks_reach_python_and_every_format(cli, dot_model):
    Image.fromarray(drawn(posed(10))).save("a.png")
    (face,) = facedetect.detect("a.png")
    assert np.allclose(face.landmarks, pairs(posed(10)), atol=0.3) and hash(face)
    (record,) = cli("a.png", "--format", "jsonl").records
    assert np.allclose(record["faces"][0]["landmarks"], face.landmarks, atol=0.051)
    table = cli("a.png", "--format", "csv").out
    assert table.startswith("image,x,y,width,height,score,frame,time,id,left_eye_x,left_eye_y,right_eye_x,")
    (row,) = csv.DictReader(io.StringIO(table))
    assert [float(row[name]) for name in LANDMARK_COLUMNS] == np.ravel(record["faces"][0]["landmarks"]).tolist()


def test_fast_reaches_the_model(cli, dot_model):
    Image.fromarray(drawn(posed(0))).save("a.png")
    assert "score=0.89" in cli("a.png", "--fast").out
    assert (
        facedetect.detect("a.png", fast=True)
        == Detector().replace(fast=True).detect("a.png")
        != Detector().detect("a.png")
    )


def test_landmarks_are_drawn_unless_they_are_outside():
    face = Face(10, 10, 80, 80, 0.9, ((30.5, 40.5), (-9, 40), (50, 50), (50, 500), (99.9, 70)))
    green = np.asarray(facedetect.draw_faces(np.zeros((100, 100), np.uint8), [face]))[:, :, 1]
    assert green[40, 30] == green[50, 50] == green[70, 99] == 230 and not green[30:60, :9].any()


@pytest.mark.parametrize("degrees", [0, 43, 90, 137, 180, 265])
def test_all_rotations_give_one_face_in_the_pictures_own_coordinates(dot_model, degrees):
    points = posed(degrees, centre=150 + 95j)
    (face,) = facedetect.detect(drawn(points), all_rotations=True)
    assert np.allclose(face.landmarks, pairs(points), atol=0.3)
    assert (face.width, face.height) == ((90, 120) if round(degrees / 90) % 2 == 0 else (120, 90))
    assert abs(complex(face.x + face.width / 2, face.y + face.height / 2) - points[2]) < 1
    assert len(facedetect.detect(drawn(points))) == (degrees < 50)


@pytest.mark.parametrize("turn", [Image.Transpose.ROTATE_90, Image.Transpose.ROTATE_180, Image.Transpose.ROTATE_270])
def test_a_real_face_is_found_in_any_rotation(cli, turn):
    x, y, width, height = facedetect.detect(portrait())[0].box
    mask = Image.new("1", portrait().size)
    mask.paste(1, (x, y, x + width, y + height))
    left, top, right, bottom = mask.transpose(turn).getbbox()
    portrait().transpose(turn).save("turned.png")
    faces = cli("turned.png", "--all-rotations", "--format", "jsonl").records[0]["faces"]
    boxes = [(face["x"], face["y"], face["width"], face["height"]) for face in faces]
    overlaps = [overlap(box, (left, top, right - left, bottom - top)) for box in boxes]
    assert overlaps[0] > 0.9 and max(overlaps[1:], default=0) < 0.3


@pytest.mark.parametrize("orientation", range(1, 9))
def test_points_go_back_to_the_pixels_that_they_came_from(orientation):
    stored = np.arange(15).reshape(3, 5)
    shown = displayed(stored, orientation)
    x, y = stored_points(np.argwhere(shown >= 0)[:, ::-1] + 0.5, orientation, (5, 3)).astype(int).T
    assert (stored[y, x] == shown.ravel()).all()


def as_found(rows):
    return detections(rows[:, :4], rows[:, 4])


def test_merging_turns_agrees_with_comparing_every_pair():
    rng = np.random.default_rng(0)
    centres, sides, scores = rng.uniform(0, 300, (4, 60, 2)), rng.uniform(10, 60, (4, 60, 1)), rng.random((4, 60, 1))
    found = iter(np.concatenate([centres - sides / 2, sides, sides, scores], axis=2))
    model = SimpleNamespace(find=lambda *_: as_found(next(found)))
    merged = find_in_all_rotations(model, Planes(np.zeros((300, 300), np.uint8)), Query(0, None, None, 1))
    merged = np.column_stack([merged["box"], merged["score"]])
    places = [stored_points(points, turn, (300, 300)) for points, turn in zip(centres, (1, 6, 8, 3), strict=True)]
    boxes = [(scores[t, i, 0], t, places[t][i], sides[t, i, 0]) for t in range(4) for i in range(60)]
    kept = []
    for score, turn, centre, side in sorted(boxes, key=lambda box: -box[0]):
        if all(turn == t or abs(centre - c).max() >= max(side, s) / 2 for _, t, c, s in kept):
            kept.append((score, turn, centre, side))
    assert merged[:, 4].tolist() == [box[0] for box in kept] and 60 < len(kept) < 200


def face_with(points):
    return Face(100, 60, 60, 60, 0.9, tuple(map(tuple, pairs(points))))


@pytest.mark.parametrize(
    ("degrees", "height", "size"), [(0, 120, 160), (35, 90, 300), (-100, 150, 120), (180, 100, 160)]
)
def test_aligned_faces_have_one_size_and_place(degrees, height, size):
    points = posed(degrees, height)
    (crop,) = facedetect.crop_faces(drawn(points), [face_with(points)], margin=0.25, size=(size, size + 40), align=True)
    assert abs(dots_in(crop) - posed(0, size / 1.5, complex(size, size + 40) / 2)).max() < 1


@pytest.mark.parametrize("degrees", [0, 40, -70])
def test_a_profile_is_stood_upright(degrees):
    points = posed(degrees, shape=PROFILE)
    marks = [points[:2].mean(), points[2], points[3:].mean(), points[2] + 30, points[2] + 30j]
    (crop,) = facedetect.crop_faces(drawn(marks, radius=5), [face_with(points)], margin=0.25, align=True)
    eyes, _, mouth, *_ = dots_in(crop)
    assert crop.size == (180, 180) and abs(mouth - eyes - 42j) < 2


def test_aligned_crops_are_filtered():
    stripes = np.tile(np.array([0, 255], np.uint8), (1000, 500))
    (crop,) = facedetect.crop_faces(stripes, [face_with(posed(20, 400, 500 + 500j))], size=37, align=True)
    assert abs(np.asarray(crop) - 127.5).max() < 3


@pytest.mark.parametrize("mode", ["L", "LA", "RGBA", "CMYK", "I;16", "I;16B", "I", "F"])
def test_aligned_crops_keep_their_depth_and_are_blank_outside(mode):
    deep = mode[0] in "IF"
    picture = Image.new("I" if deep else "L", (200, 200), 3000 if deep else 90).convert(mode)
    inside, outside = (face_with(posed(30, 100, centre)) for centre in (10 + 100j, -900))
    crop, blank = facedetect.crop_faces(picture, [inside, outside], size=50, align=True)
    assert np.allclose(crop.getpixel((40, 25)), picture.getpixel((0, 0)))
    assert not np.any(crop.getpixel((2, 25))) and not np.asarray(blank).any()


def test_anamorphic_video_has_landmarks_in_stored_pixels_and_square_crops(cli, dot_model):
    def squeeze(_, stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)

    points = posed(25)
    stored = Image.fromarray(drawn(points, radius=9)).resize((140, 200), Image.Resampling.BOX).convert("RGB")
    write_clip("wide.mp4", [stored] * 2, pix_fmt="yuvj420p", prepare=squeeze)
    ran = cli("wide.mp4", "--format", "jsonl", "--crop", "out", "--align", "--crop-size", "192", "-o", "boxed.mp4")
    assert np.allclose(ran.records[1]["faces"][0]["landmarks"], pairs(points) / (2, 1), atol=1)
    crop = Image.open("out/wide.mp4_face1_frame000001.jpg").convert("L")
    assert abs(dots_in(crop) - posed(0, 120, 96 + 96j)).max() < 2


def test_aligning_without_landmarks_is_refused(cli, photo, monkeypatch):
    with pytest.raises(InputError, match="landmarks"):
        facedetect.crop_faces(portrait(), [Face(1, 1, 30, 30, 0.9)], align=True)
    monkeypatch.setattr("facedetect.detector.load_model", lambda path: DotModel())
    monkeypatch.setattr(DotModel, "has_landmarks", False)
    monkeypatch.setattr(DotModel, "find", lambda *_: detections([], []))
    ran = cli(photo(), "--crop", "out", "--align")
    assert ran.status == 1 and "landmarks" in ran.err and not Path("out").exists()
    assert cli("photo.jpg", "--align").status == 2


def test_a_size_out_of_reach_is_pointed_out_once(cli, album):
    album(2)
    least = round(Detector().least_size)
    ran = cli("album", "--min-size", "5", "--format", "jsonl")
    assert ran.status == 0 and has_face(ran.records[0]["faces"])
    assert ran.err.count(f"nothing smaller than {least} pixels") == 1
    assert "smaller" not in cli("album", "--min-size", least).err
    with pytest.warns(UserWarning, match=f"{least} pixels"):
        Detector().replace(max_size=least - 1)


@pytest.mark.parametrize(("roll", "yaw"), [(0, 0), (30, 20), (-100, -45), (175, 75)])
def test_roll_and_yaw_of_a_solid_head(roll, yaw):
    depths = np.array([0, 0, 0.175, 0, 0])
    turned = FRONTAL.real * np.cos(np.radians(yaw)) + depths * np.sin(np.radians(yaw)) + 1j * FRONTAL.imag
    face = Face(0, 0, 99, 99, 1, tuple(map(tuple, pairs(posed(roll, shape=turned)))))
    assert (face.roll, face.yaw) == pytest.approx((roll, yaw), abs=1e-6)
    assert Face(0, 0, 99, 99, 1).roll is Face(0, 0, 99, 99, 1).yaw is None


@pytest.mark.parametrize("name", ["astronaut.jpg", "grace_hopper.jpg"])
def test_roll_follows_a_turned_photo_within_five_degrees(name):
    photo, detector = Image.open(DATA / name).reduce(2), Detector(min_size=32, all_rotations=True)
    upright = detector.detect(photo)[0]
    assert abs(upright.roll) < 10 and abs(upright.yaw) < 20
    for degrees in -150, -90, -30, -15, 20, 70, 180:
        face = detector.detect(photo.rotate(-degrees, Image.Resampling.BICUBIC, expand=True))[0]
        assert abs((face.roll - upright.roll - degrees + 180) % 360 - 180) < 5, degrees
