"""The second look by networks: a chain of them, each larger than the one before and left with fewer candidates."""

import functools
import math
from dataclasses import dataclass, replace

from facedetect.detection.grouping import Candidates, Overlaps, group_hits
from facedetect.detection.pyramid import Pyramid
from facedetect.detection.second_look.interface import THOROUGH_LENIENCY, Haste, SecondLook, in_batches

from .format_3 import Format3Refiner
from .refiner import MOST_LOG_ODDS, Refiner

AnyRefiner = Refiner | Format3Refiner
_PROPOSALS = Overlaps(nested=0.8, lead=5.0)


@dataclass(frozen=True, eq=False)
class Networks(SecondLook):
    refiners: tuple[AnyRefiner, ...] = ()
    has_landmarks: bool = False
    sure: float = MOST_LOG_ODDS  # over these log-odds, a candidate is spared the second run of a network that scores
    leniency: float = 0.0  # towards large candidates, as in `Refiner`
    keeps_nested: bool = False  # a candidate inside or round a stronger one goes on to the last network

    @property
    def haste(self) -> Haste:
        return self.refiners[0].haste

    @property
    def colour(self) -> bool:
        return any(refiner.windows[0].colour for refiner in self.refiners)

    def refine(
        self, pyramid: Pyramid, hits: Candidates, threads: int | None, small_size: float = 0, finished: bool = True
    ) -> Candidates:
        """Unless the chain is `finished`, the candidates are left as one more network would get them."""
        found = self._grouped(hits, _PROPOSALS)
        judges = [refiner for refiner in self.refiners if not refiner.marks_only]
        for refiner in self.refiners:
            look = functools.partial(refiner.refine, pyramid, leniency=self.leniency, small_size=small_size)
            if refiner.looks_again and not refiner.marks_only:
                is_sure = found.evidence > math.exp(self.sure)
                found = Candidates.joined([found.take(is_sure), in_batches(look, found.take(~is_sure), threads)])
            else:
                found = in_batches(look, found, threads)
            if not refiner.marks_only:
                is_last = finished and refiner is judges[-1]
                found = group_hits(found, refiner.last_overlaps) if is_last else self._grouped(found, refiner.overlaps)
        return found

    def hasty(self) -> "Networks":
        """With higher thresholds, and no second runs."""
        firsts = (refiner for refiner in self.refiners if not refiner.looks_again)
        refiners = tuple(replace(one, threshold=one.threshold + one.fast_rise) for one in firsts)
        return replace(self, refiners=refiners, leniency=0.0)

    def thorough(self) -> "Networks":
        """The scan's sums may favour a loose window, or one on an eye, far over that of a face that is hard to see."""
        return replace(self, keeps_nested=True, leniency=THOROUGH_LENIENCY * self.leniency)

    def _grouped(self, found: Candidates, overlaps: Overlaps) -> Candidates:
        return group_hits(found, overlaps._replace(nested=math.inf) if self.keeps_nested else overlaps)
