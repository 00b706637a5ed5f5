"""What the trainer needs to know of a kind of cascade. `soft` and `classic` are the two kinds."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from facedetect.detection.cascade import Window

from .data.dataset import Dataset, Positive

Feature = list[tuple[Any, ...]]
"""For each rectangle: a channel's name, then x, y, width and height in pixels, and the weight."""


class Scheme(Protocol):
    """A cascade's depth is how many `unit`s a window can meet on its way through."""

    window: Window
    unit: str
    full_depth: int

    def empty(self) -> Any: ...

    def depth(self, cascade: Any) -> int: ...

    def round_end(self, depth: int) -> int:
        """The depth that a round reaches if it starts from this one."""
        ...

    def open_branches(self, cascade: Any) -> tuple[Any, list[bool]]:
        """The cascade with any branches that begin at its depth, and for each branch whether it still grows."""
        ...

    def grow(
        self, cascade: Any, branch: int, positives: Sequence[Positive], negatives: np.ndarray, rng: np.random.Generator
    ) -> tuple[Any, np.ndarray]:
        """The cascade after a round of boosting one branch, and the negatives that still pass, hardest first."""
        ...

    def finish(self, cascade: Any, held_out: Dataset) -> Any:
        """The cascade as a model."""
        ...

    def shortened(self, cascade: Any, depth: int) -> Any:
        """The cascade as it was at this depth."""
        ...

    def run(self, cascade: Any, patches: np.ndarray) -> np.ndarray:
        """Each patch's last sum, or minus infinity if it is rejected."""
        ...

    def first_features(self, cascade: Any, count: int) -> list[Feature]: ...
