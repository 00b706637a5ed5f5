import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn import config_context
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from classifiers import LogisticRegression, NotFittedError
from examples.by_the_book import viola_jones as book
from facedetect import CascadeClassifier, InputError
from facedetect.pieces.boosted_cascade import BoostedCascade
from facedetect.pieces.haar_features import HaarFeatures, draw_feature, feature_values, list_features
from facedetect.pieces.integral_image import integral_image, rectangle_sum
from facedetect.pieces.window_search import sliding_window, windows
from facedetect.training.viola_jones.grey_samples import GreySamples

RANDOM = np.random.default_rng(0)
Y = np.arange(600) % 2
PATCHES = RANDOM.integers(0, 200, (600, 10, 14))
PATCHES[Y == 1, 2:8, 4:10] += 45
PICTURE = RANDOM.integers(0, 200, (50, 70))


def weight_map(feature, shape):
    weights = np.zeros(shape)
    for x, y, width, height, weight in feature:
        weights[y : y + height, x : x + width] += weight
    return weights


@pytest.mark.parametrize("shape", [(1, 1), (2, 70), (50, 3), (50, 70)])
def test_the_integral_image_is_the_running_sum(shape):
    grey = PICTURE[: shape[0], : shape[1]]
    integral = integral_image(grey)
    np.testing.assert_array_equal(integral, book.integral_image(grey))
    assert rectangle_sum(integral, 1, 0, shape[1] - 1, shape[0]) == grey[:, 1:].sum()


def test_the_features_and_their_values_are_the_books():
    def in_order(features):
        """Each feature's weights and values, with the sign that makes its first pixel white."""
        maps = np.array([weight_map(feature, (7, 7)).ravel() for feature in features])
        signs = np.array([weights[weights != 0][0] for weights in maps])
        order = np.lexsort((maps * signs[:, None]).T)
        return (maps * signs[:, None])[order], order, signs[order]

    ours, theirs, patches = list_features(7, 7), book.list_features(7), PATCHES[:20, :7, :7]
    (maps, order, signs), (book_maps, book_order, book_signs) = in_order(ours), in_order(theirs)
    np.testing.assert_array_equal(maps, book_maps)
    expected = book.feature_values(patches, theirs)[:, book_order] * book_signs
    np.testing.assert_allclose(feature_values(patches, ours)[:, order] * signs, expected, rtol=1e-5)


def test_the_cascade_learns_and_decides_as_the_books_does():
    objects, others = PATCHES[Y == 1, 2:8, 1:7], PATCHES[Y == 0, 2:8, 1:7]
    cascade = BoostedCascade(features=10_000)  # so that all are tried
    for _ in range(2):
        cascade.add_stage(objects, others)
    stages = [
        (list(zip(stage.features, stage.thresholds, stage.leaves[:, 1], strict=True)), stage[-1])
        for stage in cascade.stages_
    ]
    new = PATCHES[:, 1:7, 1:7]
    assert 0 < cascade.predict(new).mean() < 1
    np.testing.assert_array_equal(cascade.predict(new), book.passes(stages, new))

    # Ours boosts on every other object. It rounds each feature's values to 256 bins, so the book is given those.
    signs = np.repeat([-1, 1], [300, 150])
    weights, samples = np.where(signs > 0, 1 / 300, 1 / 600), np.concatenate([others, objects[::2]])
    bins, _, _ = GreySamples(samples.astype(np.uint8)).bins(list_features(6, 6))
    _, least = book.best_stump(bins.T, signs, weights)
    feature, threshold, vote = stages[0][0][0]
    error = weights[((book.feature_values(samples, [feature])[:, 0] >= threshold) == (vote > 0)) != (signs > 0)].sum()
    assert error == pytest.approx(least)
    assert abs(vote) == pytest.approx(np.log((1 - error) / error) / 2)


def test_the_pieces_work_with_metadata_routing():
    with config_context(enable_metadata_routing=True):
        for steps in (HaarFeatures(300), LogisticRegression()), (BoostedCascade(features=200),):
            assert make_pipeline(*steps).fit(PATCHES, Y).score(PATCHES, Y) > 0.9


def test_a_drawn_feature_is_white_where_it_adds():
    feature = list_features(14, 10)[-5]
    drawn = draw_feature(feature, np.full((10, 14), 128), ax=Figure().subplots()).images[0].get_array()
    np.testing.assert_array_equal(np.sign(drawn - 128), weight_map(feature, (10, 14)))


def test_the_transformer_works_in_a_grid_search_and_slides():
    search = GridSearchCV(
        make_pipeline(HaarFeatures(), LogisticRegression()), {"haarfeatures__features": [1, 300]}, cv=2
    )
    assert search.fit(PATCHES, Y).best_params_ == {"haarfeatures__features": 300}
    picture = np.full((80, 90), 100)
    picture[34:46, 28:40] += 45  # the object at twice its size
    found = sliding_window(search.best_estimator_, picture, size=(14, 10), step=1, min_size=24)
    np.testing.assert_allclose(found[:, :2] + found[:, 2:] / 2, [[34, 40]], atol=2)


def test_windows_show_what_their_boxes_hold():
    [(boxes, patches)] = windows(PICTURE, (14, 10), scale_factor=9, step=3)
    assert len(boxes) == 19 * 14
    for (x, y, width, height), patch in zip(boxes, patches, strict=True):
        np.testing.assert_array_equal(patch, PICTURE[y : y + height, x : x + width])
    assert list(windows(PICTURE[:5])) == list(windows(PICTURE, min_size=60)) == []


def test_each_stage_meets_its_targets_and_the_saved_cascade_decides_alike(tmp_path):
    cascade = BoostedCascade(stages=3, features=200).fit(PATCHES, np.array(["no", "yes"])[Y])
    depths = cascade.depth(PATCHES)
    assert len(cascade.stages_) > 1
    for stage in range(len(cascade.stages_)):
        assert (depths[Y == 0] > stage).sum() <= (depths[Y == 0] >= stage).sum() / 2
    assert np.mean(cascade.predict(PATCHES[Y == 1]) == "yes") > 0.95
    cascade.save(tmp_path / "cascade.xml")
    saved, new = CascadeClassifier(tmp_path / "cascade.xml"), PATCHES[:60, ::-1].astype(np.uint8)
    found = [len(saved.detectMultiScale(patch, minNeighbors=0)) > 0 for patch in new]
    assert found == (cascade.predict(new) == "yes").tolist()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: integral_image(PICTURE / 255), "whole numbers from 0 to 255"),
        (lambda: integral_image(np.zeros((4, 4, 3))), r"shape \(height, width\)"),
        (lambda: rectangle_sum(integral_image(PICTURE), -1, 0, 2, 2), "does not lie"),
        (lambda: feature_values(PATCHES, list_features()[-1:]), "does not lie"),
        (lambda: feature_values([PICTURE, PICTURE[1:]], []), "one size"),
        (lambda: HaarFeatures(5).fit(PATCHES).transform(PATCHES[:, 1:]), "in training had"),
        (lambda: BoostedCascade().fit(PATCHES, np.arange(600) % 3), "two classes"),
        (lambda: BoostedCascade().predict(PATCHES), "not fitted"),
        (lambda: sliding_window(LogisticRegression(), PICTURE), "must be fitted"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises((InputError, NotFittedError), match=message):
        call()


def test_a_cascade_whose_fit_failed_does_not_call_everything_an_object():
    patches, cascade = np.random.default_rng(0).integers(0, 256, (9, 8, 8)), BoostedCascade()
    for train in lambda: cascade.fit(patches, np.arange(9) < 1), lambda: cascade.add_stage(patches[:1], patches[1:]):
        with pytest.raises(InputError, match="too few"):
            train()
        with pytest.raises(NotFittedError):
            cascade.predict(patches)
