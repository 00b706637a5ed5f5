import cv2
import numpy as np
import pytest

from facedetect import InputError, groupRectangles
from tests.viola_jones.helpers import EFFORT, naive_groups, needs_opencv_4


def random_cases(count):
    """Clumps of boxes of many sizes, some inside others and some at negative coordinates."""
    rng = np.random.default_rng(0)
    for _ in range(count):
        n_clumps = rng.integers(1, 20)
        clumps = np.hstack([rng.integers(-60, 120, (n_clumps, 2)), rng.choice([3, 12, 30, 150], (n_clumps, 2))])
        boxes = clumps[rng.integers(n_clumps, size=rng.integers(1, 70))]
        boxes = boxes + rng.integers(-3, 4, boxes.shape) * rng.integers(2)
        yield boxes.tolist(), int(rng.integers(1, 5)), rng.choice([0.2, 0.2, 0.5, 0.05, 0, 1.5, -0.1, 1e3]).item()


def test_equals_comparing_every_pair():
    n_found = 0
    for case in random_cases(150):
        expected = naive_groups(*case)
        assert np.column_stack(groupRectangles(*case)).tolist() == expected
        n_found += len(expected)
    assert n_found > 200


@needs_opencv_4
def test_equals_opencv():
    for case in random_cases(500 * EFFORT):
        for ours, theirs in zip(groupRectangles(*case), cv2.groupRectangles(*case), strict=True):
            assert ours.tolist() == np.array(theirs).tolist()


def test_a_threshold_of_zero_merges_nothing():
    boxes, counts = groupRectangles(rectList=[(1, 2, 30, 40), (1, 2, 30, 41)], groupThreshold=0, eps=0.5)
    assert (boxes.tolist(), counts.tolist()) == ([[1, 2, 30, 40], [1, 2, 30, 41]], [1, 1])


@pytest.mark.parametrize("boxes", [[], (), None, np.empty((0, 4), np.int32), [[0, 0, 9, 9]]])
def test_nothing_left_gives_empty_arrays(boxes):
    found, counts = groupRectangles(boxes, 1)
    assert (found.shape, found.dtype, counts.shape, counts.dtype) == ((0, 4), np.int32, (0,), np.int32)


def test_extreme_numbers():
    far = 2**30 - 1024
    boxes = [[-far, -far, far, far]] * 2 + [[far, far, 0, 0]] * 2
    assert groupRectangles(boxes, 1)[0].tolist() == [boxes[0], boxes[2]]
    assert groupRectangles(boxes, 10**30, 1e300)[0].tolist() == []


def test_a_quarter_of_a_million_boxes():
    """Comparing every pair would take minutes."""
    corners = np.indices((250, 250)).reshape(2, -1).T * 40
    boxes = np.hstack([corners, np.full_like(corners, 24)])
    found, counts = groupRectangles(np.vstack([boxes + shift for shift in (-1, 0, 0, 1)]), 3)
    np.testing.assert_array_equal(found, boxes)
    assert (counts == 4).all()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (([[1, 2, 3]], 1), "four whole numbers"),
        (([[1, 2, 3, 4], [1]], 1), "four whole numbers"),
        (([[1.5, 2, 3, 4]], 1), "four whole numbers"),
        (([[np.nan, 2, 3, 4]], 1), "four whole numbers"),
        (("boxes", 1), "four whole numbers"),
        (([[1, 2, -3, 4]], 1), "negative width"),
        (([[2**40, 2, 3, 4]], 1), "not under"),
        (([], 0.2), "groupThreshold"),
        (([], 1, np.nan), "eps"),
    ],
)
def test_bad_arguments(arguments, cause):
    with pytest.raises(InputError, match=cause):
        groupRectangles(*arguments)
