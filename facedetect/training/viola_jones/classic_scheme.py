"""The cascade of Viola and Jones (2001): each stage is a boosted classifier of its own, and a round grows one.

It is held as an OpenCV cascade from the start, so the detector that mines is the one that is saved.
"""

import itertools
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from facedetect.detection.cascade import Window
from facedetect.errors import InputError
from facedetect.files import atomic_path
from facedetect.training.data.dataset import Dataset, Positive
from facedetect.training.recipe import Recipe
from facedetect.training.sampling.hits import HitFinder, classic_finder
from facedetect.training.sampling.positives import draw_positives
from facedetect.training.scheme import Feature
from facedetect.viola_jones.stump_cascade import StumpStage, format_cascade, join_stages, split_stages
from facedetect.viola_jones.xml_cascade import XmlCascade
from facedetect.viola_jones.xml_model import XmlModel

from .grey_samples import GreySamples
from .stage_booster import boost_stage

_LEAST_SIDE = 4
_WINDOWS = np.s_[:, 1:-1, 1:-1]  # of patches, which have a border of one pixel


class ClassicScheme:
    """A `Scheme`. The object fills the window, since OpenCV reports the window as its box."""

    unit = "stages"

    def __init__(self, dataset: Dataset, recipe: Recipe, threads: int | None) -> None:
        sides = dataset.object_shape(recipe.object_size, recipe.aspect)
        width, height = (max(_LEAST_SIDE, round(side)) for side in sides)
        self.window = Window(width, height, width, height)
        self.full_depth = recipe.stages
        self._recipe, self._threads = recipe, threads

    def empty(self) -> XmlCascade:
        """One stage that passes everything, since OpenCV has no cascade without stages."""
        nothing = np.zeros((1, 3, 5)), np.zeros(1), np.zeros((1, 2))
        return self._joined([StumpStage(*nothing, stage_threshold=-1.0)])

    def depth(self, cascade: XmlCascade) -> int:
        return cascade.n_stages if cascade.weights.any() else 0

    def round_end(self, depth: int) -> int:
        return depth + 1

    def open_branches(self, cascade: XmlCascade) -> tuple[XmlCascade, list[bool]]:
        return cascade, [True]

    def grow(
        self,
        cascade: XmlCascade,
        branch: int,
        positives: Sequence[Positive],
        negatives: np.ndarray,
        rng: np.random.Generator,
    ) -> tuple[XmlCascade, np.ndarray]:
        to_boost, to_check = (self._passing_positives(cascade, positives, rng) for _ in range(2))
        stage = boost_stage(
            to_boost[_WINDOWS], to_check[_WINDOWS], negatives[_WINDOWS], self._recipe, rng, self._threads
        )
        cascade = self._joined([*split_stages(cascade)[: self.depth(cascade)], stage])
        sums = self.run(cascade, negatives)
        return cascade, negatives[np.argsort(-sums, kind="stable")[: np.isfinite(sums).sum()]]

    def finish(self, cascade: XmlCascade, held_out: Dataset) -> XmlModel:
        return XmlModel(cascade)

    def save(self, model: XmlModel, path: Path) -> None:
        with atomic_path(path) as temporary:
            temporary.write_bytes(format_cascade(model.cascade))

    def finder(self, cascade: XmlCascade) -> HitFinder:
        return classic_finder(cascade)

    def shortened(self, cascade: XmlCascade, depth: int) -> XmlCascade:
        return self._joined(split_stages(cascade)[:depth])

    def run(self, cascade: XmlCascade, patches: np.ndarray) -> np.ndarray:
        samples = GreySamples(patches[_WINDOWS])
        alive, sums = samples.varied.copy(), np.zeros(len(patches))
        for stage in split_stages(cascade):
            sums = samples.sums(stage)
            alive &= sums >= stage.stage_threshold
        return np.where(alive, sums, -np.inf)

    def first_features(self, cascade: XmlCascade, count: int) -> list[Feature]:
        features = itertools.islice(zip(cascade.rectangles.tolist(), cascade.weights.tolist(), strict=True), count)
        return [[("grey", *box, weight) for box, weight in zip(*feature, strict=True)] for feature in features]

    def _joined(self, stages: Sequence[StumpStage]) -> XmlCascade:
        return join_stages(self.window.width, self.window.height, stages)

    def _passing_positives(
        self, cascade: XmlCascade, positives: Sequence[Positive], rng: np.random.Generator
    ) -> np.ndarray:
        recipe, threads = self._recipe, self._threads
        patches = draw_positives(
            positives, recipe.views, recipe.mirror, self.window, recipe.samples, rng, threads, recipe.jitter, cut=False
        )
        patches = patches[np.isfinite(self.run(cascade, patches))]
        if not len(patches):
            raise InputError("no positive passes: OpenCV rejects any window that varies by 10 grey levels or less")
        return patches
