"""The second look by networks: a chain of them, each larger than the one before and left with fewer candidates."""

import functools
import math
from dataclasses import dataclass, replace

from facedetect.detection.grouping import Candidates, Overlaps, group_hits
from facedetect.detection.pyramid import Pyramid
from facedetect.detection.second_look.interface import THOROUGH_LENIENCY, Haste, SecondLook, in_batches

from .format_3 import Format3Refiner
from .marking import mark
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
        for judge in self._judges:
            look = functools.partial(judge.refine, pyramid, leniency=self.leniency, small_size=small_size)
            if judge.looks_again:
                is_sure = found.evidence > math.exp(self.sure)
                found = Candidates.joined([found.take(is_sure), in_batches(look, found.take(~is_sure), threads)])
            else:
                found = in_batches(look, found, threads)
            is_last = finished and judge is self._judges[-1]
            found = group_hits(found, judge.last_overlaps) if is_last else self._grouped(found, judge.overlaps)
        return in_batches(functools.partial(mark, self._markers, pyramid), found, threads) if self._markers else found

    def hasty(self) -> "Networks":
        """With higher thresholds and no second runs. The last judge's landmarks are kept."""
        firsts = (judge for judge in self._judges if not judge.looks_again)
        refiners = tuple(replace(one, threshold=one.threshold + one.fast_rise) for one in firsts)
        return replace(self, refiners=refiners, leniency=0.0)

    def thorough(self) -> "Networks":
        """The scan's sums may favour a loose window, or one on an eye, far over that of a face that is hard to see."""
        return replace(self, keeps_nested=True, leniency=THOROUGH_LENIENCY * self.leniency)

    @functools.cached_property
    def _judges(self) -> list[AnyRefiner]:
        return [one for one in self.refiners if not one.marks_only]

    @functools.cached_property
    def _markers(self) -> list[Refiner]:
        return [one for one in self.refiners if isinstance(one, Refiner) and one.marks_only]

    def _grouped(self, found: Candidates, overlaps: Overlaps) -> Candidates:
        return group_hits(found, overlaps._replace(nested=math.inf) if self.keeps_nested else overlaps)
