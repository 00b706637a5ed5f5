"""One stage of a classic cascade: discrete AdaBoost adds stumps until the stage meets both of its targets.

After each stump, the stage's threshold is the highest that passes `stage_recall` of the positives. The stage is
complete once that threshold passes no more than `stage_false_alarms` of the negatives.
"""

import numpy as np

from classifiers.boosting import add_discrete_margins, discrete_vote, example_weights
from classifiers.solvers.trees.stump_search import search_stumps
from facedetect.training.features.feature_pool import classic_candidates, nudged_classic_candidates
from facedetect.training.features.feature_search import climb, draw_by_weight
from facedetect.training.features.samples import N_BINS
from facedetect.training.recipe import Recipe
from facedetect.viola_jones.stump_cascade import StumpStage

from .grey_samples import GreySamples, grey_features

MOST_STUMPS = 200
_SCREEN_SAMPLES = 2000
_SHORTLIST = 128
_CLIMBS = 2
_BINS_AT_ONCE = 1 << 26
_SLACK = 1e-4  # keeps a sum that equals the threshold on the passing side when that is rounded to float32


def boost_stage(
    positives: np.ndarray,
    checks: np.ndarray,
    negatives: np.ndarray,
    recipe: Recipe,
    rng: np.random.Generator,
    threads: int | None,
) -> StumpStage:
    """Each set is of windows. `checks` are further positives that set the threshold: the paper's validation set."""
    patches, counts = np.concatenate([negatives, positives]), [len(negatives), len(positives)]
    samples, check_samples = GreySamples(patches, threads), GreySamples(checks, threads)
    labels = np.repeat([0, 1], counts)
    margins = np.log(np.repeat(counts, counts))  # each class starts with half the weight
    sums, check_sums = np.zeros(len(negatives)), np.zeros(len(checks))
    n_lost = int((1 - recipe.stage_recall) * len(checks) + 1e-9)
    stumps = []
    for _ in range(MOST_STUMPS):
        weights = example_weights(margins)
        features = _shortlist(patches, labels, weights, recipe, rng, threads)
        feature, threshold = _best_stump(samples, features, labels, weights, threads)
        goes_right = samples.values(feature[None])[0] >= threshold
        error = float(weights[goes_right != labels].sum())
        vote = discrete_vote(error)  # negative where the objects lie on the left
        add_discrete_margins(margins, goes_right == labels, vote)
        leaves = np.array([-vote / 2, vote / 2], np.float32)
        stumps.append((feature, threshold, leaves))
        sums += leaves.take(goes_right[: len(negatives)])
        check_sums += leaves.take(check_samples.values(feature[None])[0] >= threshold)
        least = float(np.partition(check_sums, n_lost)[n_lost]) - _SLACK
        if (sums >= least).mean() <= recipe.stage_false_alarms:
            break
    if (sums < least).any():  # room for unseen objects, which lets no more of these negatives through
        least = (least + sums[sums < least].max()) / 2
    features, thresholds, leaves = map(np.array, zip(*stumps, strict=True))
    return StumpStage(features, thresholds, leaves, least)


def _shortlist(
    patches: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    recipe: Recipe,
    rng: np.random.Generator,
    threads: int | None,
) -> np.ndarray:
    """Features worth a search on every sample. Any of the window's can be among them."""
    size = patches.shape[2], patches.shape[1]
    pool = classic_candidates(*size)
    if recipe.features >= len(pool):
        return grey_features(pool)
    drawn, counts = draw_by_weight(weights, _SCREEN_SAMPLES, rng)
    screen = GreySamples(patches[drawn], threads)

    def gains(candidates: np.ndarray) -> np.ndarray:
        bins, *_ = screen.bins(grey_features(candidates))
        return search_stumps(bins, labels[drawn], counts, N_BINS, threads=threads).gains

    def neighbours(best: np.ndarray) -> np.ndarray:
        return nudged_classic_candidates(best, size, recipe.features // 3, rng)

    candidates = pool[np.sort(rng.choice(len(pool), recipe.features, replace=False))]
    return grey_features(climb(candidates, gains, neighbours, _CLIMBS, _SHORTLIST))


def _best_stump(
    samples: GreySamples, features: np.ndarray, labels: np.ndarray, weights: np.ndarray, threads: int | None
) -> tuple[np.ndarray, np.float32]:
    """The feature and threshold with the least weighted error."""
    gains, thresholds = [], []
    for part in np.array_split(features, len(features) * len(labels) // _BINS_AT_ONCE + 1):
        bins, lows, steps = samples.bins(part)
        search = search_stumps(bins, labels, weights, N_BINS, criterion="error", threads=threads)
        gains.append(search.gains)
        thresholds.append(lows + steps * (search.cuts + 1))
    best = np.concatenate(gains).argmax()
    return features[best], np.float32(np.concatenate(thresholds)[best])
