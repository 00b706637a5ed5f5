"""The comparison from start to end: reading the data, cutting windows, choosing features, and measuring each model."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from facedetect.boxes import Query, best_first, detections
from facedetect.face import Frame, clipped_faces
from facedetect.media.images.image_reader import read_grey
from facedetect.models import Model
from facedetect.planes import Planes
from facedetect.training.data.dataset import Dataset, load_sources
from facedetect.training.data.listing import list_sources
from facedetect.training.readers import Split, is_annotated
from facedetect.training.recipe import Recipe
from facedetect.training.trainer import train

from .comparison import Table
from .feature_set import FeatureSet, choose_features
from .lineup import Baseline
from .windows import Windows, cut_boxes, labelled_windows

_TEST_SHARE = 0.25
_SHORT_CASCADE = 128  # stumps: it keeps nearly every object, and plenty of mistakes to learn from

Sources = tuple[Sequence[Path], Sequence[Path], Sequence[Path]]
"""Annotations, positives and backgrounds."""


class Experiment(NamedTuple):
    """The settings of a comparison, which docs/baselines.md explains, and its steps."""

    classes: Sequence[str]
    samples: int
    features: int
    select: str
    hard: float
    object_size: int
    seed: int
    threads: int | None

    def read_sides(self, training: Sources, test: Sources) -> tuple[Dataset, Dataset]:
        """The training data and the test data. Without sources for testing, some photos are held out."""

        def load(sources: Sources, split: Split) -> Dataset:
            annotations, positives, _ = sources
            classes = self.classes if annotations or any(map(is_annotated, positives)) else ()
            return load_sources(list_sources(*sources, classes, split=split), self.object_size, self.threads)

        data = load(training, "train")
        return (data, load(test, "val")) if any(test) else data.split(_TEST_SHARE, self.seed)

    def short_cascade(self, data: Dataset) -> Model:
        recipe = Recipe(self.seed, self.object_size, stumps=_SHORT_CASCADE, miss_rate=0.03)
        return train(data, recipe, threads=self.threads)

    def draw(
        self, sides: tuple[Dataset, Dataset], cascade: Model | None, seed: int, say: Callable[[str], None]
    ) -> tuple[FeatureSet, list[Table]]:
        """Cut new windows and choose new features. Returns those, and each side's table of their values."""
        rng, window = np.random.default_rng(seed), sides[0].window(self.object_size)
        cut = [labelled_windows(side, window, self.samples, self.hard, cascade, rng, self.threads) for side in sides]
        for name, windows in zip(("training", "test"), cut, strict=True):
            say(f"seed {seed}, {name}: {_describe(windows, round(self.hard * self.samples))}")
        features = choose_features(cut[0], window, self.features, self.select == "boosting", rng, self.threads)
        return features, [(features.measure(side.patches, self.threads), side.labels) for side in cut]

    def rescore(
        self, photo: Path, cascade: Model, features: FeatureSet, baselines: Sequence[Baseline]
    ) -> Iterator[tuple[str, Frame]]:
        """What the cascade finds at any score, and then the same boxes as each fitted baseline ranks them."""
        planes = Planes(read_grey(photo, self.threads))
        found = cascade.find(planes, Query(threads=self.threads))
        yield "cascade", Frame(*planes.size, clipped_faces(found, *planes.size))
        values = features.measure(cut_boxes(planes.grey, found["box"], features.window), self.threads)
        for baseline in baselines:
            scores = baseline.score(values) if len(values) else np.empty(0)
            # Unlike a logistic curve, this keeps the order of the huge scores that naive Bayes gives.
            ranked = best_first(detections(found["box"], 0.5 + 0.5 * scores / (1 + abs(scores))))
            yield baseline.name, Frame(*planes.size, clipped_faces(ranked, *planes.size))


def _describe(windows: Windows, n_wanted: int) -> str:
    text = f"{windows.labels.sum():,} objects and {(windows.labels == 0).sum():,} negatives"
    if n_wanted:
        text += f", of which {windows.n_hard:,} are hard"
    if windows.n_hard < n_wanted:
        text += f" (not {n_wanted:,}: the cascade makes no more false alarms here; give it more or larger backgrounds)"
    return text
