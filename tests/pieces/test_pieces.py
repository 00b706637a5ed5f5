import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from classifiers import LogisticRegression, NotFittedError
from facedetect import CascadeClassifier, InputError
from facedetect.pieces.boosted_cascade import BoostedCascade
from facedetect.pieces.haar_features import HaarFeatures, draw_feature, feature_values, list_features
from facedetect.pieces.integral_image import integral_image, rectangle_sum
from facedetect.pieces.window_search import sliding_window, windows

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
    np.testing.assert_array_equal(integral, np.pad(grey.cumsum(0).cumsum(1), ((1, 0), (1, 0))))
    assert rectangle_sum(integral, 1, 0, shape[1] - 1, shape[0]) == grey[:, 1:].sum()


def test_values_are_weighted_sums_over_the_contrast():
    features = list_features(14, 10)[::37]
    maps, inner = np.array([weight_map(feature, (10, 14)) for feature in features]), PATCHES[:, 1:-1, 1:-1]
    expected = np.einsum("nyx,fyx->nf", PATCHES, maps) / (8 * 12 * inner.std(axis=(1, 2)))[:, None]
    np.testing.assert_allclose(feature_values(PATCHES, features), expected, rtol=1e-5)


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
