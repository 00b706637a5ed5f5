"""The comparison from start to end: reading the data, cutting windows, choosing features, and measuring each model."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from facedetect.face import Frame, clipped_faces
from facedetect.media.images.image_reader import read_grey
from facedetect.models import Model
from facedetect.training.data.dataset import Dataset, load_sources
from facedetect.training.data.listing import list_sources
from facedetect.training.readers import Split, is_annotated
from facedetect.training.recipe import Recipe
from facedetect.training.trainer import train

from .comparison import Result, measure, rescore
from .feature_set import choose_features
from .lineup import Baseline
from .windows import Windows, labelled_windows

_TEST_SHARE = 0.25
_SHORT_CASCADE = 128  # stumps: it keeps nearly every object, and plenty of mistakes to learn from


class Side(NamedTuple):
    """Where the training data or the test data are."""

    annotations: Sequence[Path]
    positives: Sequence[Path]
    backgrounds: Sequence[Path]


@dataclass(frozen=True)
class Design:
    """docs/baselines.md explains each setting."""

    training: Side
    test: Side
    classes: Sequence[str]
    samples: int
    features: int
    boosted: bool
    hard: float
    object_size: int
    seed: int
    threads: int | None


class Experiment:
    """The data of a comparison. `draw` makes the tables of feature values that every baseline then meets."""

    def __init__(self, design: Design, cascade: Model | None, rescoring: bool, say: Callable[[str], None]) -> None:
        say("reading the data")
        self._sides = _read_sides(design)
        if cascade is None and (design.hard or rescoring):
            say("training a short cascade on the training side")
            recipe = Recipe(design.seed, design.object_size, stumps=_SHORT_CASCADE, miss_rate=0.03)
            cascade = train(self._sides[0], recipe, threads=design.threads)
        self._design, self._cascade, self._threads, self._say = design, cascade, design.threads, say

    def draw(self, seed: int) -> None:
        """Cut new windows, and choose new features."""
        design, rng, window = self._design, np.random.default_rng(seed), self._sides[0].window(self._design.object_size)
        training, test = (
            labelled_windows(side, window, design.samples, design.hard, self._cascade, rng, self._threads)
            for side in self._sides
        )
        for name, windows in ("training", training), ("test", test):
            self._say(f"seed {seed}, {name}: {_describe(windows, round(design.hard * design.samples))}")
        self._features = choose_features(training, window, design.features, design.boosted, rng, self._threads)
        self._tables = [(self._features.measure(side.patches, self._threads), side.labels) for side in (training, test)]
        self.test_labels = test.labels

    def measure(self, baseline: Baseline) -> tuple[Result, np.ndarray]:
        """Fit a baseline, and return its result and its scores for the test windows."""
        return measure(baseline, *self._tables)

    def detect(self, photos: Sequence[Path], baselines: Sequence[Baseline]) -> Iterator[tuple[str, Path, Frame]]:
        """What the cascade, and each fitted baseline that ranks its candidates, finds in each photo."""
        if self._cascade is None:
            raise ValueError("the experiment was not set up for rescoring")
        for path in photos:
            grey = read_grey(path, self._threads)
            height, width = grey.shape
            for name, rows in rescore(grey, self._cascade, self._features, baselines, self._threads).items():
                yield name, path, Frame(width, height, clipped_faces(rows, width, height))


def _describe(windows: Windows, n_wanted: int) -> str:
    text = f"{windows.labels.sum():,} objects and {(windows.labels == 0).sum():,} negatives"
    if n_wanted:
        text += f", of which {windows.n_hard:,} are hard"
    if windows.n_hard < n_wanted:
        text += f" (not {n_wanted:,}: the cascade makes no more false alarms here; give it more or larger backgrounds)"
    return text


def _read_sides(design: Design) -> tuple[Dataset, Dataset]:
    def load(side: Side, split: Split) -> Dataset:
        classes = design.classes if side.annotations or any(map(is_annotated, side.positives)) else ()
        return load_sources(list_sources(*side, classes, split=split), design.object_size, design.threads)

    data = load(design.training, "train")
    return (data, load(design.test, "val")) if any(design.test) else data.split(_TEST_SHARE, design.seed)
