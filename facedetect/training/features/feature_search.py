"""Finding good features among far more than can be tried: screen a random few, then try neighbours of the best."""

from collections.abc import Callable

import numpy as np

from .feature_pool import nudged_candidates, random_candidates, to_features
from .samples import Samples

_FINALISTS = 24


def draw_by_weight(weights: np.ndarray, most: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Up to `most` samples that stand for all: their indices, and how often each was drawn."""
    totals = np.cumsum(weights, dtype=np.float64)
    n_drawn = min(most, len(totals))
    marks = (np.arange(n_drawn) + rng.random()) * (totals[-1] / n_drawn)
    return np.unique(np.searchsorted(totals[:-1], marks), return_counts=True)


def climb(
    candidates: np.ndarray,
    gains_of: Callable[[np.ndarray], np.ndarray],
    neighbours_of: Callable[[np.ndarray], np.ndarray],
    climbs: int,
    n_kept: int,
) -> np.ndarray:
    """The `n_kept` best candidates, after adding neighbours of the best `climbs` times."""
    for _ in range(climbs + 1):
        _, distinct = np.unique(-gains_of(candidates), return_index=True)  # equal gains are the same feature twice
        best = candidates[distinct[:n_kept]]
        candidates = np.vstack([best, neighbours_of(best)])
    return best


def shortlist(
    screen: Samples,
    gains_of_bins: Callable[[np.ndarray], np.ndarray],
    n_candidates: int,
    climbs: int,
    n_kept: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """The `n_kept` features that `climb` finds best on the `screen` samples, starting from random ones."""

    def gains(candidates: np.ndarray) -> np.ndarray:
        return gains_of_bins(screen.bins(to_features(candidates))[0])

    def neighbours(best: np.ndarray) -> np.ndarray:
        return nudged_candidates(best, screen.window, n_candidates // 2, rng)

    return to_features(climb(random_candidates(screen.window, n_candidates, rng), gains, neighbours, climbs, n_kept))


def finalists(gains: np.ndarray) -> np.ndarray:
    """The features that led when last tried. Gains mostly fall as stumps are added, so the best is likely here."""
    return np.argsort(-gains, kind="stable")[:_FINALISTS]
