import numpy as np
import pytest

from facedetect.boxes import overlaps
from facedetect.detection.grouping import Candidates, Overlaps, group_hits


def grouped(boxes, strengths, **rule):
    groups = group_hits(Candidates.of(boxes, strengths, 2 * boxes), Overlaps(**rule)).best_first()
    assert groups.details == pytest.approx(2 * groups.boxes)
    return np.column_stack([groups.boxes, groups.evidence])


def naive_groups(boxes, strengths):
    iou, areas = overlaps(boxes, boxes), boxes[:, 2] * boxes[:, 3]
    common = iou * (areas + areas[:, None]) / (1 + iou)
    free, groups = np.ones(len(boxes), bool), []
    for leader in np.argsort(-strengths):
        if free[leader]:
            taken = free & (common[leader] >= 0.5 * np.minimum(areas, areas[leader]))
            members = taken & (iou[leader] >= 0.45)
            groups.append([*np.average(boxes[members], 0, strengths[members]), strengths[members].sum()])
            free &= ~taken
    return np.array(sorted(groups, key=lambda group: -group[4]))


@pytest.mark.parametrize("seed", range(10))
def test_the_tree_finds_the_groups_that_comparing_all_pairs_does(seed):
    rng = np.random.default_rng(seed)
    count = 600 if seed % 3 else 200
    sizes = 2 ** rng.uniform(3, 4 + seed / 2, (count, 1)) * (1, 1.3)
    boxes, strengths = np.hstack([rng.uniform(-80, 400, (count, 2)), sizes]), rng.uniform(0.1, 9, count)
    np.testing.assert_allclose(grouped(boxes, strengths), naive_groups(boxes, strengths))


def test_neighbours_stay_apart_and_a_part_is_dropped():
    boxes = np.array([[0, 0, 40, 40], [4, 0, 40, 40], [36, 0, 40, 40], [10, 10, 12, 12]], float)
    groups = grouped(boxes, np.array([3.0, 1.0, 2.0, 2.5]))
    assert groups.tolist() == [[1, 0, 40, 40, 4], [36, 0, 40, 40, 2]]
    assert len(grouped(boxes, np.array([3.0, 1.0, 2.0, 2.5]), lead=1.1)) == 2
    assert len(grouped(boxes, np.array([3.0, 1.0, 2.0, 2.5]), lead=1.3)) == 3  # unless it is nearly as strong


def test_no_hits_give_no_groups():
    assert grouped(np.empty((0, 4)), np.empty(0)).shape == (0, 5)


def test_overlap_is_intersection_over_union():
    assert overlaps(np.array([[0.0, 0, 2, 2]]), np.array([[1.0, 0, 2, 2], [5, 5, 1, 1]])).tolist() == [[1 / 3, 0]]
