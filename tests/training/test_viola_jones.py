import dataclasses

import numpy as np
import pytest

from facedetect.errors import InputError
from facedetect.planes import Planes
from facedetect.training.features.feature_pool import classic_candidates, nudged_classic_candidates, to_features
from facedetect.training.recipe import Recipe
from facedetect.training.trainer import train
from facedetect.training.viola_jones.classic_scheme import ClassicScheme
from facedetect.training.viola_jones.grey_samples import GreySamples
from facedetect.training.viola_jones.stage_booster import boost_stage
from facedetect.viola_jones.stump_cascade import format_cascade
from tests.training.dataset_writers import load_dataset

RECIPE = Recipe(classic=True, stages=3, samples=400, features=500, mining_passes=0.3, jitter=0.5, aspect=1.2)


@pytest.fixture(scope="module")
def dataset(scenes):
    return load_dataset(scenes)


@pytest.fixture(scope="module")
def cascade(dataset):
    return train(dataset, RECIPE, threads=1).cascade


def every_feature(width, height):
    return to_features(classic_candidates(width, height))[:, :, 1:]


def naive_values(windows, features):
    windows = windows.astype(float)
    inner = windows[:, 1:-1, 1:-1]
    sums = [sum(k * windows[:, y : y + h, x : x + w].sum(axis=(1, 2)) for x, y, w, h, k in f) for f in features]
    return np.array(sums) / (inner[0].size * inner.std(axis=(1, 2)))


def test_the_pool_is_the_papers_and_climbing_stays_in_it():
    pool = classic_candidates(24, 24)
    assert len({row.tobytes() for row in to_features(pool)}) == len(pool) == 162_336
    small = classic_candidates(7, 5)
    nudged = nudged_classic_candidates(small, (7, 5), 3000, np.random.default_rng(0))
    assert {row.tobytes() for row in to_features(nudged)} <= {row.tobytes() for row in to_features(small)}


@pytest.mark.parametrize("count", [1, 16, 45])
def test_values_and_bins_match_their_definition(count):
    patches = np.random.default_rng(count).integers(0, 256, (count, 7, 10), np.uint8)
    features, samples = every_feature(10, 7)[::7], GreySamples(patches)
    values = samples.values(features)
    assert values == pytest.approx(naive_values(patches, features), rel=1e-5)
    if count > 1:
        bins, lows, steps = samples.bins(features)
        assert abs(bins + 0.5 - np.clip((values - lows[:, None]) / steps[:, None], 0, 64)).max() < 0.501


def test_a_stage_meets_its_targets_and_a_full_search_starts_with_the_best_stump():
    rng = np.random.default_rng(0)
    positives, checks, negatives = rng.integers(0, 120, (3, 200, 6, 6), np.uint8)
    positives[:, 1:3, :4] += 45
    checks[:, 1:3, :4] += 45
    recipe = dataclasses.replace(RECIPE, features=10_000, stage_recall=0.98, stage_false_alarms=0.3)
    stage = boost_stage(positives, checks, negatives, recipe, rng, 1)
    assert (GreySamples(checks).sums(stage) >= stage.stage_threshold).mean() >= 0.98
    assert (GreySamples(negatives).sums(stage) >= stage.stage_threshold).mean() <= 0.3
    assert (stage.leaves.sum(axis=1) == 0).all()

    patches, signs = np.concatenate([positives, negatives]), np.repeat([1, -1], 200)
    order = naive_values(patches, every_feature(6, 6)).argsort(axis=1)
    least_error = 0.5 - abs(signs[order].cumsum(axis=1)).max() / 400
    votes = stage.leaves[0].take(naive_values(patches, stage.features[:1])[0] >= stage.thresholds[0])
    error = (np.sign(votes) != signs).mean()
    assert error == pytest.approx(least_error, abs=0.01)
    assert abs(votes[0]) == pytest.approx(np.log((1 - error) / error) / 2, rel=1e-5)


def test_training_and_scanning_accept_the_same_windows(dataset, cascade):
    assert (cascade.width, cascade.height, cascade.n_stages) == (26, 22, 3)
    scheme, pixels = ClassicScheme(dataset, RECIPE, 1), dataset.photos[1].pixels
    everything, accepted = (scheme.finder(each).find(Planes(pixels), np.inf) for each in (scheme.empty(), cascade))
    all_windows, hits = np.arange(len(everything.views)), np.arange(len(accepted.views))
    passes = np.isfinite(scheme.run(cascade, everything.patches(all_windows)))
    assert np.isfinite(scheme.run(cascade, accepted.patches(hits))).all()
    assert 0 < len(hits) <= passes.sum() < 0.15 * len(passes)  # OpenCV skips a window after one rejected at once


def test_the_seed_alone_decides_the_cascade(dataset, cascade, tmp_path):
    def interrupt(progress):
        raise KeyboardInterrupt

    for _ in range(RECIPE.stages):
        with pytest.raises(KeyboardInterrupt):
            train(dataset, RECIPE, tmp_path / "run.checkpoint", threads=2, report=interrupt)
    assert format_cascade(train(dataset, RECIPE, tmp_path / "run.checkpoint").cascade) == format_cascade(cascade)


def test_objects_too_faint_for_opencv_are_refused(dataset):
    faint = [positive._replace(pixels=dataset.photos[0].pixels[:1, :1]) for positive in dataset.positives]
    with pytest.raises(InputError, match="10 grey levels"):
        train(dataclasses.replace(dataset, positives=faint), RECIPE)
