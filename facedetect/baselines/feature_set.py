"""The one set of Haar features that every baseline sees. Choice and scaling depend on the training windows alone."""

from dataclasses import dataclass

import numpy as np

from facedetect.detection.cascade import STAGE_SIZE, Stages, Window
from facedetect.training.features.feature_pool import random_candidates, to_features
from facedetect.training.features.samples import Samples
from facedetect.training.recipe import Recipe
from facedetect.training.soft_cascade.gentle_booster import Booster

from .windows import Windows


@dataclass(frozen=True)
class FeatureSet:
    window: Window
    features: np.ndarray
    mean: np.ndarray
    spread: np.ndarray

    def measure(self, patches: np.ndarray, threads: int | None) -> np.ndarray:
        """Z-scores, of shape (n_patches, n_features)."""
        values = Samples(patches, self.window, threads).values(self.features)
        return np.ascontiguousarray((values.T - self.mean) / self.spread)


def choose_features(
    training: Windows, window: Window, count: int, boosted: bool, rng: np.random.Generator, threads: int | None
) -> FeatureSet:
    """`count` features: those that boosting picks first, as Viola and Jones chose theirs, or any at random."""
    features = to_features(random_candidates(window, 2 * count + 100, rng))
    if boosted:
        negatives, positives = (training.patches[training.labels == label] for label in (0, 1))
        booster = Booster(positives, negatives, Stages.empty(), window, Recipe(), rng, threads)
        picks = [booster.grow(np.zeros(2), climbs=1).features for _ in range(count // (2 * STAGE_SIZE) + 2)]
        features = np.concatenate([*picks, features])  # the random ones make up for any that are picked twice
    features = features[np.sort(np.unique(features, axis=0, return_index=True)[1])[:count]]
    values = Samples(training.patches, window, threads).values(features)
    spread = values.std(axis=1)
    return FeatureSet(window, features, values.mean(axis=1), np.where(spread > 0, spread, 1))
