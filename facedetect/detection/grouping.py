"""Merging the many windows that fire round one object into one box.

The strongest hit that is still free starts a group and takes in the free hits that overlap it. The group's box is
their mean, weighted by strength, and its evidence is the sum of their strengths: a real object fires many windows,
and a false alarm few.
"""

from typing import Any, NamedTuple

import numpy as np

from classifiers.runtime.kernel import kernel

from .box_tree import build_tree, find_touching, remove, spatial_order

LEAST_STRENGTH = 0.2


class Overlaps(NamedTuple):
    """When a weaker hit belongs to the strongest. The first two are intersections over union."""

    same_place: float = 0.45  # it shapes the group's box, and adds to its evidence
    same_object: float = 0.45  # it is dropped
    nested: float = 0.5  # it is also dropped when this share of the smaller of the two lies in the other,
    lead: float = 1.0  # and the strongest is this many times as strong


class Candidates(NamedTuple):
    """Places that may hold an object."""

    boxes: np.ndarray  # (n, 4)
    evidence: np.ndarray  # positive
    details: np.ndarray  # (n, any): whatever else is averaged over a group, such as a tilt or landmarks

    def take(self, chosen: Any) -> "Candidates":
        rows = np.arange(len(self.evidence))[chosen]
        return Candidates(self.boxes.take(rows, 0), self.evidence[rows], self.details.take(rows, 0))

    @classmethod
    def joined(cls, parts: "list[Candidates]") -> "Candidates":
        return parts[0] if len(parts) == 1 else cls(*map(np.concatenate, zip(*parts, strict=True)))


def group_hits(hits: Candidates, overlaps: Overlaps = Overlaps()) -> Candidates:  # noqa: B008
    """The groups, most evidence first."""
    values = np.ascontiguousarray(np.concatenate([hits.boxes, hits.details], axis=1, dtype=float))
    strengths = np.ascontiguousarray(hits.evidence, float)
    means, evidence, by_strength = np.zeros(values.shape), np.zeros(len(values)), (-strengths).argsort(kind="stable")
    n_groups = _group(values, strengths, by_strength, spatial_order(values), *overlaps, means, evidence)
    order = (-evidence[:n_groups]).argsort(kind="stable")
    means = means.take(order, axis=0)
    return Candidates(means[:, :4], evidence[order], means[:, 4:])


@kernel
def _group(
    values: np.ndarray,
    strengths: np.ndarray,
    by_strength: np.ndarray,
    by_place: np.ndarray,
    same_place: float,
    same_object: float,
    nested: float,
    lead: float,
    means: np.ndarray,
    evidence: np.ndarray,
) -> int:
    tree, n_groups = build_tree(values, by_place), 0
    taken, leaves = np.zeros(len(values), np.bool_), np.empty(tree.shape[1], np.int64)
    for leader in by_strength:
        if taken[leader]:
            continue
        x, y, width, height = values[leader, 0], values[leader, 1], values[leader, 2], values[leader, 3]
        for index in range(find_touching(tree, x, y, x + width, y + height, leaves)):
            hit = by_place[leaves[index]]
            across = min(x + width, values[hit, 0] + values[hit, 2]) - max(x, values[hit, 0])
            down = min(y + height, values[hit, 1] + values[hit, 3]) - max(y, values[hit, 1])
            common, areas = max(across, 0) * max(down, 0), (width * height, values[hit, 2] * values[hit, 3])
            union, is_led = areas[0] + areas[1] - common, strengths[leader] >= lead * strengths[hit]
            is_member = hit == leader or common >= same_place * union
            if is_member:
                evidence[n_groups] += strengths[hit]
                for column in range(values.shape[1]):
                    means[n_groups, column] += strengths[hit] * values[hit, column]
            if is_member or common >= same_object * union or (is_led and common >= nested * min(areas)):
                taken[hit] = True
                remove(tree, leaves[index])
        for column in range(values.shape[1]):
            means[n_groups, column] /= evidence[n_groups]
        n_groups += 1
    return n_groups
