"""Keeping a face's looks from deciding whether it is found.

Public face sets are mostly of light, bare faces, and carry no labels for skin tone, beards or glasses. So the darkest
faces are drawn twice as often, and the second look sees some shaded over the skin, the jaw or the eyes.
"""

from collections.abc import Sequence

import numpy as np

from facedetect.detection.cascade import Window
from facedetect.training.data.dataset import Positive

_DARK_SHARE = 0.2
# Each part's ellipse in the box's half-widths and half-heights: centre y, half-width, half-height; and how often.
_SKIN, _JAW, _EYES = (0.05, 0.95, 0.95, 0.12), (0.75, 0.85, 0.45, 0.04), (-0.2, 0.85, 0.2, 0.04)


def favour_dark(positives: Sequence[Positive]) -> list[Positive]:
    """The positives, and then the darkest fifth again."""

    def tone(positive: Positive) -> float:
        x, y, width, height = positive.box
        left, top, right, bottom = np.maximum([x + width / 4, y + height / 4, x + 0.75 * width, y + 0.75 * height], 0)
        middle = positive.pixels[int(top) : int(bottom) + 1, int(left) : int(right) + 1]
        return float(middle.sum() / max(middle.size, 1))

    darkest = np.argsort([tone(positive) for positive in positives], kind="stable")
    return [*positives, *(positives[index] for index in darkest[: round(_DARK_SHARE * len(positives))])]


def shade_some(patches: np.ndarray, window: Window, rng: np.random.Generator) -> None:
    """Darken the skin of some upright faces, and the jaw or the eyes of a few."""
    _, height, width = patches.shape
    u = (np.arange(width) + 0.5 - width / 2) / (window.object_width / 2)
    v = (np.arange(height)[:, None] + 0.5 - height / 2) / (window.object_height / 2)
    for centre, half_width, half_height, chance in _SKIN, _JAW, _EYES:
        mask = (2.5 - 2 * np.hypot(u / half_width, (v - centre) / half_height)).clip(0, 1).astype(np.float32)
        chosen = np.flatnonzero(rng.random(len(patches)) < chance)
        depths = rng.uniform(0.2, 0.65, (len(chosen), 1, 1)).astype(np.float32)
        patches[chosen] = patches[chosen] * (1 - depths * mask) + 0.5
