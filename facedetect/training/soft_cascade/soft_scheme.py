"""The default kind of cascade: one running sum of Gentle AdaBoost stumps, checked after every four.

The trunk is grown first, on every view together. The branches then grow side by side, so that one scan mines for all.
"""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from facedetect.detection.cascade import STAGE_SIZE, Cascade, Stages
from facedetect.detection.channels import CELL, CHANNELS
from facedetect.detection.model import CascadeModel
from facedetect.errors import InputError
from facedetect.models.file_format import save_model
from facedetect.training.data.dataset import Dataset, Positive
from facedetect.training.features.samples import Samples
from facedetect.training.recipe import Recipe, View
from facedetect.training.sampling.hits import HitFinder, soft_finder
from facedetect.training.sampling.positives import draw_positives
from facedetect.training.scheme import Feature
from facedetect.training.soft_cascade.gentle_booster import Booster

from .calibration import calibrate

_LONGEST_ROUND = 256
_EARLY = 128  # nearly all the scan's time goes on the stumps before this one, so they get a longer search
_LATE = 512  # and next to none on those after this one, so they get a shorter one


class SoftScheme:
    """A `Scheme`."""

    unit = "stumps"

    def __init__(self, dataset: Dataset, recipe: Recipe, threads: int | None) -> None:
        window = dataset.window(recipe.object_size, recipe.aspect, recipe.margin)
        settings = {name: getattr(recipe, name) for name in ("colour", "overhang", "skips_rows")}
        self.window = dataclasses.replace(window, linear=recipe.linear_tones, **settings)
        self._detecting = dataclasses.replace(self.window, levels_per_octave=recipe.levels_per_octave)
        self.full_depth = recipe.trunk_stumps + recipe.stumps
        self._recipe, self._threads = recipe, threads

    def empty(self) -> Cascade:
        """One empty branch, as the trunk has until it is complete."""
        return Cascade(self.window, Stages.empty(), (Stages.empty(),))

    def depth(self, cascade: Cascade) -> int:
        return cascade.depth

    def round_end(self, depth: int) -> int:
        """Rounds grow longer with the cascade, since each stump then changes it less."""
        start, stop = (0, self._recipe.trunk_stumps)
        if depth >= stop:
            start, stop = stop, self.full_depth
        length = min(max(8, start // 4, (depth - start) // 24 * 8), _LONGEST_ROUND)
        return min(depth + length // STAGE_SIZE * STAGE_SIZE, stop)

    def open_branches(self, cascade: Cascade) -> tuple[Cascade, list[bool]]:
        depth = self.depth(cascade)
        if depth == self._recipe.trunk_stumps:
            cascade = Cascade(self.window, cascade.trunk, (Stages.empty(),) * len(self._recipe.views))
        return cascade, [len(cascade.trunk) + len(branch) == depth for branch in cascade.branches]

    def grow(
        self,
        cascade: Cascade,
        branch: int,
        positives: Sequence[Positive],
        negatives: np.ndarray,
        rng: np.random.Generator,
    ) -> tuple[Cascade, np.ndarray]:
        recipe, earlier = self._recipe, cascade.trunk + cascade.branches[branch]
        depth = len(earlier)
        in_trunk = depth < recipe.trunk_stumps
        views = recipe.views if in_trunk else recipe.views[branch : branch + 1]
        patches = draw_positives(
            positives, views, recipe.mirror, self._detecting, recipe.samples, rng, self._threads, recipe.jitter
        )
        patches = patches[Samples(patches, self.window, self._threads).run(earlier)[1]]
        if not len(patches):
            raise InputError(f"the trunk rejects every positive of view {views[0].name!r}; raise its share")
        booster = Booster(patches, negatives, earlier, self.window, recipe, rng, self._threads)
        miss_rates = _miss_rates(recipe)[depth // STAGE_SIZE : self.round_end(depth) // STAGE_SIZE]
        step, climbs = (1, 3) if depth < _EARLY else (2, 1) if depth < _LATE else (4, 1)
        parts = [cascade.trunk, *cascade.branches]
        for start in range(0, len(miss_rates), step):
            parts[0 if in_trunk else 1 + branch] += booster.grow(
                miss_rates[start : start + step], climbs, depth < _LATE
            )
        return Cascade(self.window, parts[0], tuple(parts[1:])), booster.surviving_negatives()

    def finish(self, cascade: Cascade, held_out: Dataset) -> CascadeModel:
        branched = len(cascade.branches) == len(self._recipe.views)  # not if the trunk alone made no more mistakes
        # These serve detection alone. Training mines without them, and so meets more of the cascade's mistakes.
        cascade = cascade.pruned(self._recipe.pruning).slackened(self._recipe.slack)
        cascade = dataclasses.replace(cascade, window=self._detecting)
        views = self._recipe.views if branched else (View(),)
        return calibrate(cascade, views, self._recipe, held_out, self._threads)

    def save(self, model: CascadeModel, path: Path) -> None:
        save_model(model, path)

    def finder(self, cascade: Cascade) -> HitFinder:
        return soft_finder(cascade)

    def shortened(self, cascade: Cascade, depth: int) -> Cascade:
        return cascade.shortened(depth)

    def run(self, cascade: Cascade, patches: np.ndarray) -> np.ndarray:
        samples = Samples(patches, self.window, self._threads)
        results = (samples.run(cascade.trunk + branch) for branch in cascade.branches)
        return np.max([np.where(alive, sums, -np.inf) for sums, alive in results], axis=0)

    def first_features(self, cascade: Cascade, count: int) -> list[Feature]:
        features = cascade.stages.features[:count] * np.array([1, CELL, CELL, CELL, CELL, 1])
        return [[(CHANNELS[channel], *rest) for channel, *rest in feature] for feature in features.tolist()]


def _miss_rates(recipe: Recipe) -> np.ndarray:
    """The share of positives that each stage may lose. A part's first stages get most, since they save most time."""
    trunk, branch = (1 / (np.arange(0, count, STAGE_SIZE) + 24) for count in (recipe.trunk_stumps, recipe.stumps))
    return np.concatenate([recipe.trunk_miss_rate * trunk / trunk.sum(), recipe.miss_rate * branch / branch.sum()])
