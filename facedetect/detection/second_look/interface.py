"""What a model asks of its second look, which turns the scan's hits into objects."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from classifiers.runtime.kernel import inline
from classifiers.runtime.threads import thread_map
from facedetect.detection.grouping import Candidates, group_hits
from facedetect.detection.pyramid import Pyramid

BATCH = 128  # candidates that a thread looks at together
THOROUGH_LENIENCY = 3  # times a model's own


class Haste(NamedTuple):
    """How the scan of a fast search is cut short."""

    size: float = 2.25  # it starts from this many times the usual size
    pruning: float = 0.0  # as in `Cascade.pruned`
    stumps: int = 0  # if not 0, the most in a branch; it then also tries fewer sizes


class SecondLook(Protocol):
    @property
    def colour(self) -> bool: ...

    @property
    def has_landmarks(self) -> bool: ...

    @property
    def haste(self) -> Haste: ...

    def refine(self, pyramid: Pyramid, hits: Candidates, threads: int | None, small_size: float = 0) -> Candidates:
        """The objects, with any landmarks as details. It may give up sooner on those under `small_size`."""

    def hasty(self) -> "SecondLook":
        """A form for a fast search."""
        return self

    def thorough(self) -> "SecondLook":
        """A form for a thorough search."""
        return self


class GroupingOnly(SecondLook):
    """The `SecondLook` of a cascade that has no other."""

    colour = has_landmarks = False
    haste = Haste()

    def refine(self, pyramid: Pyramid, hits: Candidates, threads: int | None, small_size: float = 0) -> Candidates:
        return group_hits(hits)


@inline
def size_prior(size: Any, small_size: float) -> Any:
    """At half the size a picture has four times the windows, and so the false alarms, but no more objects."""
    return (size / np.maximum(size, small_size)) ** 2


def in_batches(look: Callable[[Candidates], Candidates], found: Candidates, threads: int | None) -> Candidates:
    """``look(found)``, shared among threads."""
    if len(found.rows) <= BATCH:
        return look(found)
    batches = [found.take(slice(at, at + BATCH)) for at in range(0, len(found.rows), BATCH)]
    return Candidates.joined(thread_map(look, batches, threads))
