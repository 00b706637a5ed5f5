"""Merging the many windows that fire round one object into one box.

The strongest hit that is still free starts a group and takes in the free hits that overlap it. The group's box is
their mean, weighted by strength, and its evidence is the sum of their strengths: a real object fires many windows,
and a false alarm few.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from classifiers.runtime.kernel import kernel

from .box_tree import build_tree, find_touching, remove

LEAST_STRENGTH = 0.2
EVIDENCE, DETAILS = 4, 5
"""Columns of `Candidates`."""


class Overlaps(NamedTuple):
    """When a weaker hit belongs to the strongest. The first two are intersections over union."""

    same_place: float = 0.45  # it shapes the group's box, and adds to its evidence
    same_object: float = 0.45  # it is dropped
    nested: float = 0.5  # it is also dropped when this share of the smaller of the two lies in the other,
    lead: float = 1.0  # and the strongest is this many times as strong


@dataclass(frozen=True)
class Candidates:
    """Places that may hold an object. Each row is a box, its evidence, and details such as a tilt or landmarks."""

    rows: np.ndarray

    @classmethod
    def of(cls, boxes: np.ndarray, evidence: np.ndarray, details: np.ndarray) -> "Candidates":
        return cls(np.ascontiguousarray(np.column_stack([boxes, evidence, details]), float))

    @classmethod
    def joined(cls, parts: "list[Candidates]") -> "Candidates":
        return cls(np.concatenate([part.rows for part in parts]))

    boxes = property(lambda self: self.rows[:, :EVIDENCE])
    evidence = property(lambda self: self.rows[:, EVIDENCE])
    details = property(lambda self: self.rows[:, DETAILS:])

    def take(self, chosen: Any) -> "Candidates":
        return Candidates(self.rows[chosen])

    def ranking(self) -> np.ndarray:
        """The indices, most evidence first."""
        return (-self.evidence).argsort(kind="stable")

    def best_first(self) -> "Candidates":
        return self.take(self.ranking())


def group_hits(hits: Candidates, overlaps: Overlaps = Overlaps()) -> Candidates:  # noqa: B008
    """The groups, in the order that their strongest hits had."""
    return Candidates(_group(hits.rows, hits.ranking(), *overlaps))


@kernel
def _group(
    hits: np.ndarray, ranking: np.ndarray, same_place: float, same_object: float, nested: float, lead: float
) -> np.ndarray:
    tree, sums = build_tree(hits), np.zeros(hits.shape)  # each group's are in the row of its leader
    totals, taken, leaves = np.zeros(len(hits)), np.zeros(len(hits), np.bool_), np.empty(tree.shape[1], np.int64)
    for leader in ranking:
        if taken[leader]:
            continue
        x, y, width, height = hits[leader, 0], hits[leader, 1], hits[leader, 2], hits[leader, 3]
        for index in range(find_touching(tree, x, y, x + width, y + height, leaves)):
            hit = leaves[index]
            across = min(x + width, hits[hit, 0] + hits[hit, 2]) - max(x, hits[hit, 0])
            down = min(y + height, hits[hit, 1] + hits[hit, 3]) - max(y, hits[hit, 1])
            common, areas = max(across, 0) * max(down, 0), (width * height, hits[hit, 2] * hits[hit, 3])
            union, is_led = areas[0] + areas[1] - common, hits[leader, EVIDENCE] >= lead * hits[hit, EVIDENCE]
            is_member = hit == leader or common >= same_place * union
            if is_member:
                totals[leader] += hits[hit, EVIDENCE]
                for column in range(hits.shape[1]):
                    sums[leader, column] += hits[hit, EVIDENCE] * hits[hit, column]
            if is_member or common >= same_object * union or (is_led and common >= nested * min(areas)):
                taken[hit] = True
                remove(tree, hit)
    n_groups = 0
    for leader in range(len(hits)):
        if totals[leader]:
            for column in range(hits.shape[1]):
                sums[n_groups, column] = sums[leader, column] / totals[leader]
            sums[n_groups, EVIDENCE], n_groups = totals[leader], n_groups + 1
    return sums[:n_groups]
