"""The AdaBoost cascade: stumps on Haar features, added into one running sum that can reject a window early.

    sum = sum of (right leaf if value > threshold x contrast else left leaf), over the stumps so far

After each stage of four stumps, a window whose sum is below that stage's threshold is dropped. Unlike Viola
and Jones's stages, these do not start again from zero (a soft cascade: Bourdev and Brandt 2005).

The stages form a trunk, which every window enters, and then one branch for each view of the object. A branch
carries on from the trunk's sum, and a window that reaches the end of a branch is a hit for that view.
"""

import functools
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from classifiers.runtime import simd
from classifiers.runtime.kernel import inline

from .channels import CELL, CHANNELS, N_GREY_CHANNELS
from .haar import COMPILED_SIZE, compile_features, contrast_feature, exceeds

STAGE_SIZE = 4
UNIT = 256
"""Leaves, stage thresholds and sums are int16, in 256ths."""
_THRESHOLD, _LEFT, _RIGHT, _STAGE_THRESHOLD = range(COMPILED_SIZE, COMPILED_SIZE + 4)


@dataclass(frozen=True, eq=False)
class Stages:
    """A run of stumps, as int16 arrays."""

    features: np.ndarray  # (n_stumps, 3, 6), as in `haar`
    thresholds: np.ndarray  # (n_stumps,)
    leaves: np.ndarray  # (n_stumps, 2): left, right
    stage_thresholds: np.ndarray  # (n_stumps / STAGE_SIZE,)

    @classmethod
    def empty(cls) -> "Stages":
        return cls(*(np.zeros(shape, np.int16) for shape in [(0, 3, 6), 0, (0, 2), 0]))

    def __len__(self) -> int:
        return len(self.thresholds)

    def __add__(self, later: "Stages") -> "Stages":
        return Stages(*map(np.concatenate, zip(vars(self).values(), vars(later).values(), strict=True)))

    def first(self, count: int) -> "Stages":
        stage_thresholds = self.stage_thresholds[: count // STAGE_SIZE]
        return Stages(self.features[:count], self.thresholds[:count], self.leaves[:count], stage_thresholds)

    def raised(self, first: float, last: float) -> "Stages":
        """With higher stage thresholds: the first and the last by this much, and those between in proportion."""
        stage_thresholds = self.stage_thresholds + np.rint(UNIT * np.linspace(first, last, len(self.stage_thresholds)))
        return replace(self, stage_thresholds=stage_thresholds.clip(-32768, 32767).astype(np.int16))

    def compile(self, strides: tuple[int, int, int], linear: bool) -> np.ndarray:
        """A row of int32 for each stump, for `run_stages` on tables of these strides."""
        stage_thresholds = np.repeat(self.stage_thresholds, STAGE_SIZE)
        features = compile_features(self.features, strides, linear)
        return np.column_stack([features, self.thresholds, self.leaves, stage_thresholds])


@dataclass(frozen=True)
class Window:
    """The window's size in pixels, the size of the object that it is centred on, and how many sizes are tried."""

    width: int
    height: int
    object_width: float
    object_height: float
    levels_per_octave: tuple[int, ...] = (3,)  # from the smallest size up; the last holds from there on
    colour: bool = False
    overhang: float = 0.25  # how much of an object may lie past the image's edge
    skips_rows: bool = False  # even if the object is not tall, since a network will mend its box
    linear: bool = False  # its tones, as in `channels`

    @property
    def n_channels(self) -> int:
        return len(CHANNELS) if self.colour else N_GREY_CHANNELS

    @property
    def n_columns(self) -> int:
        return self.width // CELL

    @property
    def n_rows(self) -> int:
        return self.height // CELL

    @property
    def row_step(self) -> int:
        """Windows lie one cell apart along a row, and rows this many. A tall object bears the larger step."""
        return 2 if self.object_height >= 24 or self.skips_rows else 1

    @property
    def object_size(self) -> float:
        """Wherever an object has one size, it is the mean of its width and height."""
        return (self.object_width + self.object_height) / 2

    def compile_contrast(self, strides: tuple[int, int, int]) -> np.ndarray:
        return compile_features(contrast_feature(self.n_columns, self.n_rows), strides)


@dataclass(frozen=True, eq=False)
class Cascade:
    """A trunk and one or more branches, any of which may be empty."""

    window: Window
    trunk: Stages
    branches: tuple[Stages, ...]

    @functools.cached_property
    def stages(self) -> Stages:
        """The trunk, then each branch."""
        return sum(self.branches, self.trunk)

    @functools.cached_property
    def ends(self) -> np.ndarray:
        """Where in `stages` the trunk and each branch end."""
        return np.cumsum([len(part) for part in (self.trunk, *self.branches)], dtype=np.int64)

    @property
    def depth(self) -> int:
        """The most stumps that a window meets on its way through."""
        return len(self.trunk) + max(map(len, self.branches))

    def shortened(self, depth: int) -> "Cascade":
        """The cascade as it was when it had this depth."""
        rest = depth - len(self.trunk)
        branches = tuple(branch.first(rest) for branch in self.branches) if rest > 0 else (Stages.empty(),)
        return Cascade(self.window, self.trunk.first(depth), branches)

    def pruned(self, height: float) -> "Cascade":
        """With higher stage thresholds: by `height` where it branches, by less before, and not at all at its ends.

        Boosting sets them to spare single windows, but an object has many and needs few (Zhang and Viola 2007).
        """
        branches = tuple(branch.raised(height, 0) for branch in self.branches)
        return Cascade(self.window, self.trunk.raised(0.3 * height, height), branches)

    def slackened(self, slack: float) -> "Cascade":
        """With lower stage thresholds in each branch: not at all where it starts, and by `slack` where it ends."""
        return replace(self, branches=tuple(branch.raised(0, -slack) for branch in self.branches))

    def last_thresholds(self) -> np.ndarray:
        """The least sum of a hit of each view."""
        return np.array([(self.trunk + branch).stage_thresholds[-1] / UNIT for branch in self.branches])


@inline
def run_stages(
    table: np.ndarray, origin: int, stumps: np.ndarray, start: int, stop: int, contrast: Any, sums: Any, alive: Any
) -> tuple[Any, Any]:
    """Take a vector of windows through compiled `stumps` until none is `alive`; return their sums and who is."""
    for first in range(start, stop, STAGE_SIZE):
        for step in range(STAGE_SIZE):
            stump = np.uintp(first + step)  # unsigned, which spares Numba's test for a negative index
            right = exceeds(table, origin, stumps, stump, contrast, stumps[stump, _THRESHOLD])
            leaves = simd.where(right, np.int16(stumps[stump, _RIGHT]), np.int16(stumps[stump, _LEFT]))
            sums = simd.saturating_add(sums, leaves)
        alive &= sums >= stumps[np.uintp(first), _STAGE_THRESHOLD]
        if not simd.any_true(alive):
            break
    return sums, alive
