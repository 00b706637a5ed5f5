"""What the trainer needs to know of a kind of cascade. `soft_cascade` and `viola_jones` are the two kinds."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol, TypeVar

import numpy as np

from facedetect.detection.cascade import Window

from .data.dataset import Dataset, Positive
from .sampling.hits import HitFinder

Feature = list[tuple[Any, ...]]
"""For each rectangle: a channel's name, then x, y, width and height in pixels, and the weight."""


Kind = TypeVar("Kind")
Trained = TypeVar("Trained")


class Scheme(Protocol[Kind, Trained]):
    """For cascades of one `Kind`, which become `Trained` models.

    A cascade's depth is how many `unit`s a window can meet on its way through.
    """

    window: Window
    unit: str
    full_depth: int

    def empty(self) -> Kind: ...

    def depth(self, cascade: Kind) -> int: ...

    def round_end(self, depth: int) -> int:
        """The depth that a round reaches if it starts from this one."""

    def open_branches(self, cascade: Kind) -> tuple[Kind, list[bool]]:
        """The cascade with any branches that begin at its depth, and for each branch whether it still grows."""

    def grow(
        self, cascade: Kind, branch: int, positives: Sequence[Positive], negatives: np.ndarray, rng: np.random.Generator
    ) -> tuple[Kind, np.ndarray]:
        """The cascade after a round of boosting one branch, and the negatives that still pass, hardest first."""

    def finish(self, cascade: Kind, held_out: Dataset) -> Trained:
        """The cascade as a model."""

    def save(self, model: Trained, path: Path) -> None: ...

    def finder(self, cascade: Kind) -> HitFinder:
        """What finds the windows that the cascade accepts in a photo."""

    def shortened(self, cascade: Kind, depth: int) -> Kind:
        """The cascade as it was at this depth."""

    def run(self, cascade: Kind, patches: np.ndarray) -> np.ndarray:
        """Each patch's last sum, or minus infinity if it is rejected."""

    def first_features(self, cascade: Kind, count: int) -> list[Feature]: ...
