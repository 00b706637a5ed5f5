"""The same results as OpenCV 4, to the last bit. FACEDETECT_TEST_EFFORT=30 with -s runs the wide sweep."""

import collections
import os
import zlib
from pathlib import Path
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest

import facedetect
from tests.viola_jones.helpers import (
    DATA,
    EFFORT,
    needs_opencv_4,
    new_layout,
    old_layout,
    photo,
    random_crop,
    random_model,
    rows,
)

pytestmark = needs_opencv_4

HAAR = """eye eye_tree_eyeglasses frontalcatface frontalcatface_extended frontalface_alt frontalface_alt2
    frontalface_alt_tree frontalface_default fullbody lefteye_2splits license_plate_rus_16stages lowerbody profileface
    righteye_2splits russian_plate_number smile upperbody"""
LBP = "frontalcatface frontalface frontalface_improved profileface silverware"
FILES = [f"haarcascade_{name}.xml" for name in HAAR.split()] + [f"lbpcascade_{name}.xml" for name in LBP.split()]


def installed(name):
    path = Path(cv2.data.haarcascades if name.startswith("haar") else "/usr/share/opencv4/lbpcascades") / name
    if name.startswith("lbp") and not path.exists():
        pytest.skip("needs the LBP cascades of Debian's opencv-data")
    return str(path)


@pytest.fixture(scope="module")
def photos():
    """The samples and, for a wide sweep, the JPEGs in the folder that FACEDETECT_TEST_PHOTOS names."""
    more = sorted(Path(folder).rglob("*.jpg")) if (folder := os.environ.get("FACEDETECT_TEST_PHOTOS")) else []
    return [DATA / "astronaut.jpg", DATA / "grace_hopper.jpg", *more]


@pytest.fixture(scope="module")
def tally():
    counts = collections.Counter()
    yield counts
    print("\nidentical:", ", ".join(f"{count:,} {name}" for name, count in counts.items()))


def random_arguments(rng):
    def size(low, high):
        return tuple(rng.integers(low, high, 2).tolist()) if rng.random() < 0.3 else (0, 0)

    scale_factor = rng.choice([1.05, 1.1, 1.1, 1.2, 1.3, 2**0.5, 2.0, rng.uniform(1.05, 3)]).item()
    return scale_factor, int(rng.integers(1, 6)), int(rng.choice([0, 2, 4])), size(0, 70), size(10, 200)


def assert_same(theirs, ours, image, arguments, tally):
    """Every window with its weight; then, unless OpenCV would take long to group so many, counts and weights."""
    scale_factor, min_neighbors, *rest = arguments
    raw = rows(*theirs.detectMultiScale3(image, scale_factor, 0, *rest, True))
    assert rows(*ours.detectMultiScale3(image, scale_factor, 0, *rest, True)) == raw, arguments
    tally.update(calls=1, windows=len(raw))
    if len(raw) < 3000:
        grouped = rows(*theirs.detectMultiScale2(image, *arguments))
        assert rows(*ours.detectMultiScale2(image, *arguments)) == grouped, arguments
        tally.update({"calls": 1, "grouped boxes": len(grouped)})
        if grouped and min_neighbors % 2:
            weighed = rows(*theirs.detectMultiScale3(image, *arguments, True))
            assert rows(*ours.detectMultiScale3(image, *arguments, True)) == weighed, arguments
            tally.update(calls=1)
    return len(raw)


@pytest.mark.parametrize("name", FILES)
def test_whole_files(name, photos, tally):
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    theirs, ours = cv2.CascadeClassifier(installed(name)), facedetect.CascadeClassifier(installed(name))
    assert ours.getOriginalWindowSize() == theirs.getOriginalWindowSize()
    assert_same(theirs, ours, photo()[20:331, 90:391], (1.1, 3, 0, (0, 0), (0, 0)), tally)
    for _ in range(2 * EFFORT):
        image = cv2.imread(str(rng.choice(photos)))
        image = cv2.resize(image, None, fx=rng.uniform(0.3, 1.2), fy=rng.uniform(0.5, 1), interpolation=cv2.INTER_AREA)
        assert_same(theirs, ours, image, random_arguments(rng), tally)


@pytest.mark.parametrize("name", FILES)
def test_files_cut_to_two_stages(name, photos, tally, save):
    """These accept thousands of windows, and so show up mistakes that a whole cascade hides."""
    root = ElementTree.parse(installed(name)).getroot()
    del root[0].find("stages")[2:]
    path = save('<?xml version="1.0"?>\n' + ElementTree.tostring(root, "unicode"))
    theirs, ours = cv2.CascadeClassifier(path), facedetect.CascadeClassifier(path)
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    assert assert_same(theirs, ours, photo()[100:201], (1.3, 3, 0, (0, 0), (0, 0)), tally) > 100
    for _ in range(6 * EFFORT):
        crop = random_crop(rng, cv2.imread(str(rng.choice(photos)), cv2.IMREAD_GRAYSCALE), 15, 220)
        assert_same(theirs, ours, crop, random_arguments(rng), tally)


@pytest.mark.parametrize("kind", ["stumps", "tilted", "trees", "lbp", "lbp trees"])
def test_random_cascades(kind, tally, save):
    """Fractional weights, deep trees and odd windows, which no published file has."""
    rng, grey, n_found = np.random.default_rng(len(kind)), photo("grace_hopper"), 0
    for index in range(8 * EFFORT):
        model = random_model(rng, kind)
        path = save(old_layout(model) if index % 2 and not model.is_lbp else new_layout(model))
        theirs, ours = cv2.CascadeClassifier(path), facedetect.CascadeClassifier(path)
        n_found += assert_same(theirs, ours, random_crop(rng, grey, 20, 300), random_arguments(rng), tally)
    assert n_found > 100


def test_boxes_come_in_the_order_of_opencv_on_one_thread():
    path, threads = installed("haarcascade_smile.xml"), cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        expected = cv2.CascadeClassifier(path).detectMultiScale(photo(), 1.3)
    finally:
        cv2.setNumThreads(threads)
    assert len(expected) > 10
    assert facedetect.CascadeClassifier(path, threads=3).detectMultiScale(photo(), 1.3).tolist() == expected.tolist()


def test_the_default_threshold_is_opencvs_default_min_neighbors():
    path = installed("haarcascade_eye.xml")
    expected = rows(cv2.CascadeClassifier(path).detectMultiScale(photo()))
    assert expected
    assert sorted([f.x, f.y, f.width, f.height] for f in facedetect.detect(photo(), model=path)) == expected


@pytest.mark.skipif(EFFORT == 1, reason="only in the wide sweep, since OpenCV takes many seconds")
def test_a_large_image(tally):
    path, grey = installed("haarcascade_frontalcatface_extended.xml"), np.tile(photo(), (6, 8))[1:, 3:]
    arguments = 1.4, 1, 0, (0, 0), (0, 0)
    assert assert_same(cv2.CascadeClassifier(path), facedetect.CascadeClassifier(path), grey, arguments, tally)
