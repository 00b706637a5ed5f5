"""The shipped model, on the bundled photos."""

from itertools import product

import numpy as np
import pytest
from PIL import Image

import facedetect
from facedetect.training.evaluation.measure import evaluate_detectors
from facedetect.training.readers import read_annotations

# Read off astronaut.jpg: the eyes, the tip of the nose and the corners of the mouth.
LANDMARKS = np.array([204 + 101j, 247 + 104j, 224 + 127j, 202 + 140j, 244 + 143j])


@pytest.fixture(scope="module")
def photo(data):
    return Image.open(data / "astronaut.jpg").convert("L")


def points(face):
    return np.array(face.landmarks) @ [1, 1j]


@pytest.mark.parametrize(("degrees", "fast"), [*product([-45, 45], [False]), *product([-20, 0, 20], [False, True])])
def test_a_tilted_face_is_found_with_its_landmarks(photo, degrees, fast):
    [face] = facedetect.detect(photo.rotate(degrees, Image.Resampling.BICUBIC, center=(224, 120)), fast=fast)
    expected = (LANDMARKS - (224 + 120j)) * np.exp(-1j * np.radians(degrees)) + (224 + 120j)
    assert abs(points(face) - expected).max() < (0.13 if fast else 0.08) * 90  # --fast does not turn it upright
    assert face.score > 0.9


def test_left_is_the_viewers_in_a_mirror_too(photo):
    [face] = facedetect.detect(photo.transpose(Image.Transpose.FLIP_LEFT_RIGHT))
    assert abs(points(face) - (512 - LANDMARKS.conj())[[1, 0, 2, 4, 3]]).max() < 0.08 * 90


@pytest.mark.parametrize("fast", [False, True])
@pytest.mark.parametrize("side", [32, 128, 2000])
def test_a_face_that_fills_the_frame_is_found(photo, side, fast):
    [face] = facedetect.detect(photo.resize((side, side), box=(172, 68, 276, 172)), fast=fast)
    assert face.width > 0.7 * side


def test_a_dim_face_is_found(photo):
    assert len(facedetect.detect(photo.point(lambda value: value // 6))) == 1


def test_min_size_reaches_below_the_window(photo):
    [face] = facedetect.detect(photo.resize((52, 52)), min_size=10)
    assert 8 <= (face.width + face.height) / 2 <= 14


def test_no_box_is_far_outside_the_size_limits(photo):
    for limits in {"min_size": 140}, {"max_size": 75}:
        sizes = [(face.width + face.height) / 2 for face in facedetect.detect(photo, threshold=0, **limits)]
        assert all(limits.get("min_size", 0) / 1.3 <= size <= limits.get("max_size", 999) * 1.3 for size in sizes)


def test_a_crowd_gives_the_same_faces_on_any_number_of_threads(photo):
    crowd = np.tile(np.asarray(photo.resize((64, 64), box=(140, 30, 310, 200))), (9, 9))
    faces = facedetect.detect(crowd, threads=1)
    assert len(faces) == 81
    assert facedetect.detect(crowd, threads=3) == faces


@pytest.mark.parametrize("box", [(224, 0, 512, 300), (0, 0, 224, 300), (60, 120, 400, 400), (60, 0, 400, 125)])
def test_a_face_that_the_border_cuts_in_half_is_found(data, box):
    half = Image.open(data / "astronaut.jpg").crop(box)
    assert any(max(face.width, face.height) > 70 for face in facedetect.detect(half, threshold=0.3))


def test_colour_is_read_in_either_order_and_is_not_needed(data, photo):
    pixels = np.asarray(Image.open(data / "astronaut.jpg"))
    [face], [in_grey] = facedetect.detect(pixels), facedetect.detect(photo)
    assert facedetect.detect(pixels[:, :, ::-1].copy(), bgr=True) == [face]
    assert face != in_grey and in_grey.box == pytest.approx(face.box, abs=8)


@pytest.mark.parametrize(("model", "fast", "least"), [(None, False, 0.91), (None, True, 0.86), ("stumps", False, 0.86)])
def test_recall_on_a_fold_of_fddb_stays_above_its_floor(shared, model, fast, least):
    fold = read_annotations(shared / "data" / "fddb" / "FDDB-folds" / "FDDB-fold-01-ellipseList.txt")
    detector = facedetect.Detector(model, threshold=0.01, threads=1, fast=fast)
    result = evaluate_detectors({"": detector}, fold)[""]
    assert result.at_threshold(result.threshold_for(0.1))[0] > least
