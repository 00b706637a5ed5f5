"""The shipped model, on the bundled photos."""

import math
from collections import Counter
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from PIL import Image, ImageOps

import facedetect
from facedetect.boxes import Query, overlaps, sizes
from facedetect.detection.pyramid import Pyramid
from facedetect.detection.second_look.networks.refiner import Refiner
from facedetect.media.images.image_reader import read_planes
from facedetect.models import load_model
from facedetect.planes import Planes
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


@pytest.mark.parametrize("model", [None, "stumps"])
@pytest.mark.parametrize("tint", [None, "#32ff32", "#ff3232", "#3232ff"])
def test_a_faded_or_tinted_face_is_found(data, photo, model, tint):
    faded = Image.open(data / "astronaut.jpg").point(lambda value: value // 4 + 190)
    [face] = facedetect.detect(ImageOps.colorize(photo, "black", tint) if tint else faded, model=model)
    assert face.box == pytest.approx((179, 62, 92, 113), abs=12)


def test_min_size_reaches_below_the_window(photo):
    [face] = facedetect.detect(photo.resize((52, 52)), min_size=10)
    assert 8 <= (face.width + face.height) / 2 <= 14


def test_a_min_size_under_the_usual_one_drops_no_box(photo):
    planes, model = Planes(np.asarray(photo.resize((140, 140)))), replace(load_model(None), min_size=40, reach=1)
    found = model.find(planes, Query(0.1, 40, None, 1))
    assert (
        np.array_equal(found, model.find(planes, Query(0.1, None, None, 1))) and sizes(found["box"]).min() < 40 / 1.25
    )


def test_no_box_is_far_outside_the_size_limits(photo):
    crowd = np.hstack([np.asarray(photo.resize((side, side)).crop((0, 0, side, 400))) for side in (250, 512, 900)])
    for limits in {"min_size": 140}, {"max_size": 75}:
        found = [(face.width + face.height) / 2 for face in facedetect.detect(crowd, threshold=0, **limits)]
        assert found
        assert all(limits.get("min_size", 0) / 1.3 <= size <= limits.get("max_size", 999) * 1.3 for size in found)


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


def test_precision_on_crowds_stays_above_its_floor(shared):
    """These are small grey copies of photos of WIDER FACE train, so this guards the code, and not the training."""
    photos = dict(list(read_annotations(shared / "data" / "photos" / "photos.csv").items())[::10])
    detector = facedetect.Detector(threshold=0.01, min_size=12, threads=1)
    assert evaluate_detectors({"": detector}, photos)[""].average_precision() > 0.88


def test_the_error_of_landmarks_stays_under_its_ceiling(shared):
    """On a sheet of CelebA's faces, which training has not seen. Their landmarks are model-labelled."""
    sheets = read_annotations(shared / "data" / "faces" / "faces.csv")
    sheet, labelled = next(pair for pair in sheets.items() if pair[0].name.startswith("celeba"))
    faces, marks = facedetect.detect(sheet), np.array([one.landmarks for one in labelled]).view(complex)
    table = overlaps(np.array([face.box for face in faces], float), np.array([one[:4] for one in labelled]))
    wanted = marks[table.argmax(axis=1)]
    errors = abs(np.array([points(face) for face in faces]) - wanted).mean(axis=1) / abs(wanted[:, 0] - wanted[:, 1])
    assert len(faces) > 0.95 * len(labelled) and np.median(errors) < 0.08


def test_the_work_for_a_photo_stays_under_its_ceiling(shared, monkeypatch):
    """The numbers of windows that pass and of multiply-adds stand in for time."""
    model, work, run = load_model(None), Counter(), Refiner.run

    def counted(refiner, pyramid, found):
        for layer in refiner.network.architecture.layers:
            work["multiply-adds"] += len(found.boxes) * len(layer.origins) * len(layer.taps) * layer.channels
        return run(refiner, pyramid, found)

    monkeypatch.setattr(Refiner, "run", counted)
    for path in list(read_annotations(shared / "data" / "fddb" / "FDDB-folds" / "FDDB-fold-01-ellipseList.txt"))[:100]:
        pyramid = Pyramid(read_planes(path))
        work["windows"] += len((hits := model.hits(pyramid, model.usual_size, math.inf, 1)).boxes)
        model.second_look.refine(pyramid, hits, 1)
    assert 0 < work["windows"] / 100 < 850 and 0 < work["multiply-adds"] / 100 < 180e6
