"""Colour and the networks of the second look, trained on drawings whose boxes and landmarks are known exactly."""

import dataclasses
import math

import numpy as np
import pytest
from PIL import Image, ImageDraw

import facedetect
from facedetect.boxes import Query, overlaps, sizes
from facedetect.detection.cascade import Window
from facedetect.detection.pyramid import Pyramid
from facedetect.detection.second_look.interface import GroupingOnly
from facedetect.detection.second_look.networks.chain import Networks
from facedetect.detection.second_look.networks.refiner import GAIN, SIDES
from facedetect.detection.second_look.patches import colour_of, grey_of, patch_shape
from facedetect.errors import InputError
from facedetect.face import LANDMARK_COLUMNS
from facedetect.models.file_format import read_model, save_model
from facedetect.planes import Planes
from facedetect.training import trainer
from facedetect.training.choices import choose_recipe
from facedetect.training.data.dataset import Dataset, Photo, load_sources, planes_of
from facedetect.training.data.listing import list_sources
from facedetect.training.data.shelf import Shelf
from facedetect.training.recipe import NetworkRecipe, Recipe, StepRecipe, format_recipe, read_recipe
from facedetect.training.sampling import appearance
from facedetect.training.second_look import network_examples, network_mining, network_training, trial
from facedetect.training.second_look.network_loss import loss_gradient
from facedetect.training.second_look.trial import merit
from tests.training.test_steps import drawing

NETWORK = NetworkRecipe(12, 20, ((16, 2, 1), (32, 3, 2)), 32, 32_768, 2000, minings=2, jitter=0.12, twice=True)
RECIPE = Recipe(
    object_size=16,
    stumps=16,
    samples=600,
    features=200,
    mining_passes=0.2,
    held_out=0.15,
    colour=True,
    networks=(NETWORK,),
)


def coloured(rng):
    """A red face, and beside it perhaps a blue one, which is background though it looks the same in grey."""
    (red, box, points), (blue, *_) = drawing(rng), drawing(rng)
    image = Image.new("YCbCr", (300, 110))
    for x, grey, difference in (0, red, 30), (150, blue, -30):
        flat = Image.new("L", grey.size, 128)
        tint = flat.copy() if x == 0 else Image.new("L", grey.size, 128 + difference)
        ImageDraw.Draw(tint).ellipse([box[0], box[1], box[0] + box[2], box[1] + box[3]], 128 + difference)
        image.paste(Image.merge("YCbCr", (grey, flat, tint)), (x, 0))
    return image.convert("RGB"), box, points


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("coloured"), np.random.default_rng(0)
    rows = [["image", "x", "y", "width", "height", *LANDMARK_COLUMNS]]
    for index in range(80):
        image, box, points = coloured(rng)
        image.save(folder / f"{index}.png", compress_level=1)
        rows.append([f"{index}.png", *box, *points.view(float).tolist()])
    (folder / "faces.csv").write_text("\n".join(",".join(map(str, row)) for row in rows))
    return list_sources([folder / "faces.csv"], [], [])


@pytest.fixture(scope="module")
def dataset(sources):
    return load_sources(sources, RECIPE.object_size, 1, cropping=RECIPE.cropping)


@pytest.fixture(scope="module")
def model_file(dataset, tmp_path_factory):
    path = tmp_path_factory.mktemp("network") / "model.npz"
    save_model(trainer.train(dataset, RECIPE, threads=1), path)
    return path


def check_red_faces_are_found_and_marked(model_file):
    rng, n_found, n_wrong, errors = np.random.default_rng(5), 0, 0, []
    for _ in range(30):
        image, box, points = coloured(rng)
        for face in facedetect.detect(image, model=model_file):
            right = overlaps(np.array([face.box], float), np.array([box]))[0, 0] > 0.6
            n_found, n_wrong = n_found + right, n_wrong + (not right)
            errors += [abs(np.array(face.landmarks) @ [1, 1j] - points).mean() / box[2]] * int(right)
    assert n_found >= 27 and n_wrong <= 4 and np.mean(errors) < 0.08


def test_it_finds_and_marks_the_red_faces_and_not_the_blue(model_file):
    check_red_faces_are_found_and_marked(model_file)


def test_steps_see_colour_too(dataset, tmp_path):
    steps = StepRecipe(20, (28, 30), regression_stumps=64), StepRecipe(28, (34, 36), 32, 2.0, 64)
    save_model(
        trainer.train(dataset, dataclasses.replace(RECIPE, stumps=32, networks=(), steps=steps)), tmp_path / "model.npz"
    )
    channels = read_model(tmp_path / "model.npz").second_look.steps[-1].stages.features[..., 0]
    assert channels.max() >= 6
    check_red_faces_are_found_and_marked(tmp_path / "model.npz")


def test_a_network_that_fine_tunes_needs_few_patches(dataset, tmp_path):
    first = dataclasses.replace(NETWORK, twice=False, least_chance=1e-9)
    second = dataclasses.replace(NETWORK, patches=4096, minings=1, twice=False, fine_tunes=True)
    model = trainer.train(dataset, dataclasses.replace(RECIPE, networks=(first, second)))
    assert np.corrcoef(*(look.network.weights[1].ravel() for look in model.second_look.refiners))[0, 1] > 0.7
    save_model(model, tmp_path / "model.npz")
    check_red_faces_are_found_and_marked(tmp_path / "model.npz")


def test_every_run_of_a_network_has_its_threshold_and_a_finished_checkpoint_gives_the_same_model(dataset, tmp_path):
    first = dataclasses.replace(NETWORK, minings=1, least_chance=0.001)
    second = dataclasses.replace(first, patches=4096, fine_tunes=True, least_chance=0.01)
    recipe, checkpoint = dataclasses.replace(RECIPE, networks=(first, second)), tmp_path / "run.checkpoint"
    for name in "unbroken.npz", "resumed.npz":
        save_model(model := trainer.train(dataset, recipe, checkpoint), tmp_path / name)
        runs = [(one.threshold, one.looks_again) for one in model.second_look.refiners]
        assert runs == [(-6.907, False), (-6.907, True), (-4.595, False), (-4.595, True)]
    assert (tmp_path / "unbroken.npz").read_bytes() == (tmp_path / "resumed.npz").read_bytes()
    check_red_faces_are_found_and_marked(tmp_path / "resumed.npz")


def test_a_chain_that_sees_the_surroundings_and_marks_last_reads_back(dataset, tmp_path):
    judge = dataclasses.replace(NETWORK, minings=1, twice=False, surroundings=True)
    layers = (16, 2, 1), (16, 3, 2, 1), "residual"
    marker = NetworkRecipe(14, 20, layers, 32, 16_384, jitter=0.04, marks_only=True)
    recipe = dataclasses.replace(RECIPE, networks=(judge, marker), leniency=0.5, label="red")
    save_model(model := trainer.train(dataset, recipe), tmp_path / "model.npz")
    check_red_faces_are_found_and_marked(tmp_path / "model.npz")
    planes = planes_of(dataset.photos[0])
    assert np.array_equal(model.find(planes, Query()), read_model(tmp_path / "model.npz").find(planes, Query()))


def test_the_trial_counts_a_loose_box_as_a_miss(dataset, model_file):
    model, loose = read_model(model_file), read_model(model_file)
    loose.second_look.refiners[-1].network.biases[-1][SIDES] += GAIN * np.log(1.6)
    photos, crops = dataclasses.replace(dataset, positives=[]), dataclasses.replace(dataset, photos=[])
    assert merit(model, photos, 1) > 0.9 and merit(model, crops, 1) > 0.9 and merit(loose, photos, 1) < 0.3


def test_small_boxes_are_doubted_by_the_square_of_their_size(model_file, tmp_path):
    model, image = read_model(model_file), coloured(np.random.default_rng(5))[0]
    # With thresholds, the doubt would also drop some of the candidates whose evidence a face sums.
    refiners = tuple(dataclasses.replace(one, threshold=-100) for one in model.second_look.refiners)
    model = dataclasses.replace(model, second_look=dataclasses.replace(model.second_look, refiners=refiners))
    paths = tmp_path / "plain.npz", tmp_path / "doubting.npz"
    for path, small_size in zip(paths, (0, 1000), strict=True):
        save_model(dataclasses.replace(model, small_size=small_size), path)
    plain, doubted = (facedetect.detect(image, model=path, threshold=0)[0] for path in paths)
    odds = [face.score / (1 - face.score) for face in (plain, doubted)]
    assert odds[1] / odds[0] == pytest.approx(((plain.width + plain.height) / 2000) ** 2, rel=0.1)


def test_objects_under_least_positive_are_left_out(sources):
    def load(least):
        return load_sources(sources, 16, 1, cropping=dataclasses.replace(RECIPE, least_positive=least).cropping)

    assert len(load(40).positives) == sum(source.boxes[0].width >= 40 for source in sources) < len(sources)
    with pytest.raises(InputError, match="no positives of at least 60"):
        load(60)


@pytest.mark.parametrize("stop_at", [0.375, 0.5])  # within one mining's negatives, and between two
def test_a_network_that_was_stopped_resumes_to_the_same_bytes(dataset, model_file, tmp_path, monkeypatch, stop_at):
    def interrupt(progress):
        if progress.counting and progress.depth == stop_at * progress.full_depth:
            raise KeyboardInterrupt

    monkeypatch.setattr(network_training, "_DRAWS_A_ROUND", 1)
    with pytest.raises(KeyboardInterrupt):
        trainer.train(dataset, RECIPE, tmp_path / "run.checkpoint", 2, interrupt)
    reports = []
    save_model(trainer.train(dataset, RECIPE, tmp_path / "run.checkpoint", 2, reports.append), tmp_path / "a.npz")
    save_model(read_model(tmp_path / "a.npz"), tmp_path / "b.npz")
    assert reports[0].depth > stop_at * NETWORK.patches
    assert (tmp_path / "a.npz").read_bytes() == (tmp_path / "b.npz").read_bytes() == model_file.read_bytes()


def test_a_network_resumes_though_other_examples_are_mined(dataset, tmp_path, monkeypatch):
    def interrupt(progress):
        if progress.counting:
            raise KeyboardInterrupt

    monkeypatch.setattr(network_training, "_DRAWS_A_ROUND", 1)
    with pytest.raises(KeyboardInterrupt):
        trainer.train(dataset, RECIPE, tmp_path / "run.checkpoint", 2, interrupt)
    monkeypatch.setattr(network_mining, "_CUT_SHARE", 0)
    save_model(trainer.train(dataset, RECIPE, tmp_path / "run.checkpoint", 2), tmp_path / "model.npz")
    check_red_faces_are_found_and_marked(tmp_path / "model.npz")


def test_a_cut_photo_keeps_its_boxes_and_colour_on_the_objects(monkeypatch):
    grey, colour = np.zeros((60, 90), np.uint8), np.zeros((2, 30, 45), np.uint8)
    grey[20:40, 30:60] = colour[:, 10:20, 15:30] = 255
    grey[30, 45] = 99
    photo, areas = Photo(grey, np.array([[30, 20, 30, 20, 0, *[45.0, 30] * 5]]), "", colour), set()
    for name, share in ("_CUT_SHARE", 1), ("_TURNED_SHARE", 0), ("GREY_SHARE", 0):
        monkeypatch.setattr(network_mining, name, share)
    for seed in range(30):
        planes, [box] = network_mining._varied(photo, np.random.default_rng(seed))
        left, top, right, bottom = Image.fromarray(planes.grey).getbbox()
        assert box[:4].tolist() == [left, top, right - left, bottom - top]
        assert Image.fromarray(planes.colour[0]).getbbox() == (left / 2, top / 2, right / 2, bottom / 2)
        assert np.argwhere(planes.grey == 99).tolist() in ([], [[box[6], box[5]]])
        assert box[4] == (box[2] * box[3] < 0.35 * 600)
        areas.add(box[2] * box[3])
    assert len(areas) > 3 and max(areas) < 600


def test_an_object_in_front_leaves_most_of_the_one_behind(monkeypatch):
    monkeypatch.setattr(appearance, "_CROWDED_SHARE", 1)
    window = NetworkRecipe(24, 48).windows(RECIPE)[0]
    patches = np.zeros((41, *patch_shape(window)), np.uint8)
    patches[0] = 200
    appearance.crowd_some(patches, window, np.array([0]), np.arange(1, 41), np.random.default_rng(0))
    grey, colour = grey_of(patches[1:], window), colour_of(patches[1:], window)
    assert (grey.max(axis=(1, 2)) >= 199).all() and (grey[:, 23:27, 23:27] < 100).all()
    assert abs(grey[:, 1:-1:2, 1:-1:2].astype(int) - colour[..., 1]).mean() < 2


def test_a_frame_spares_the_object_and_is_the_same_in_its_surroundings(monkeypatch):
    monkeypatch.setattr(appearance, "_FRAMED_SHARE", 1)
    boxes, widths = np.tile([0.25, 0, math.log(0.5), 0], (60, 1)), []
    for window in Window(96, 96, 32, 32, colour=True), Window(48, 48, 16, 16, colour=True):
        patches = np.full((60, *patch_shape(window)), 100, np.uint8)
        appearance.frame_some(patches, window, boxes, np.random.default_rng(0))
        is_photo, (left, right, top, bottom) = (
            grey_of(patches, window) == 100,
            np.array([6, 8, 4, 8]) * window.width // 12,
        )
        assert is_photo[:, 1 + top : 1 + bottom, 1 + left : 1 + right].all()
        assert np.mean(colour_of(patches, window)[:, 0, 0] == 128) > 0.95  # a page has no colour
        widths.append(is_photo[:, 1 + window.height // 2, 1:-1].mean(axis=1))
    assert widths[0] == pytest.approx(widths[1], abs=0.04) and np.median(widths[0]) < 0.5


def test_a_pale_object_keeps_its_grey_and_its_coloured_surroundings(monkeypatch):
    monkeypatch.setattr(appearance, "_PALE_SHARE", 1)
    window = Window(48, 48, 12, 12, colour=True)
    patches = np.full((60, *patch_shape(window)), 190, np.uint8)
    appearance.pale_some(patches, window, np.zeros((60, 4)), np.random.default_rng(0))
    colour = colour_of(patches, window).astype(int)
    assert (grey_of(patches, window) == 190).all() and (abs(colour[:, 10:14, 10:14] - 128) < 20).all()
    assert np.mean(colour[:, 0, 0] == 190) > 0.95


def test_networks_learn_from_the_candidates_of_a_thorough_search(dataset, monkeypatch):
    seen, mine = [], network_training.mine_examples
    monkeypatch.setattr(network_training, "mine_examples", lambda *given: seen.append(given[0]) or mine(*given))
    quick = dataclasses.replace(NETWORK, patches=4096, minings=1)
    model = trainer.train(dataset, dataclasses.replace(RECIPE, leniency=0.25, networks=(quick,)))
    assert [(one.leniency, one.second_look.keeps_nested) for one in seen] == [(0.75, True)]
    assert (model.leniency, model.second_look.keeps_nested) == (0.25, False)


def test_a_sure_candidate_is_spared_the_second_run(dataset, model_file, tmp_path):
    model, planes = read_model(model_file), planes_of(dataset.photos[0])

    def found(**changes):
        look = dataclasses.replace(model.second_look, **changes)
        save_model(dataclasses.replace(model, second_look=look), tmp_path / "model.npz")
        return read_model(tmp_path / "model.npz").find(planes, Query(0.5, None, None, 1))["box"].round(3).tolist()

    assert found(sure=-100) == found(refiners=model.second_look.refiners[:1]) != found()


def test_a_fast_search_makes_no_second_run_even_without_a_mirror(model_file, tmp_path):
    model = read_model(model_file)
    plain = tuple(dataclasses.replace(one, mirrored=False) for one in model.second_look.refiners)
    save_model(dataclasses.replace(model, second_look=Networks(plain)), tmp_path / "model.npz")
    assert len(read_model(tmp_path / "model.npz").second_look.hasty().refiners) == len(plain) - 1 == 1


def test_a_thorough_search_is_three_times_as_lenient(dataset, model_file):
    model, planes = read_model(model_file), planes_of(dataset.photos[0])
    strict = tuple(dataclasses.replace(one, threshold=-2.0) for one in model.second_look.refiners)

    def found(scan, networks, thorough=False):
        look = dataclasses.replace(model.second_look, refiners=strict, leniency=networks, keeps_nested=True)
        lenient = dataclasses.replace(model, second_look=look, leniency=scan)
        return lenient.find(planes, Query(0, thorough=thorough))["score"].tolist()

    assert found(1, 4, thorough=True) == found(3, 12)
    assert found(3, 12) not in (found(1, 12), found(3, 4))


def test_the_scan_starts_above_the_least_size_by_its_reach(dataset, model_file, tmp_path):
    save_model(dataclasses.replace(read_model(model_file), reach=1.5), tmp_path / "model.npz")
    model, pyramid = read_model(tmp_path / "model.npz"), Pyramid(planes_of(dataset.photos[0]))
    assert sizes(model.hits(pyramid, 24, np.inf, 1).boxes).min() == pytest.approx(36, rel=0.03)
    assert sizes(model.hits(pyramid, 36, 40, 1).boxes).max() == pytest.approx(40, rel=0.03)


def test_a_model_of_format_4_finds_what_it_did(dataset, model_file, tmp_path):
    with np.load(model_file) as arrays:
        older = {name: arrays[name] for name in arrays if name not in ("reach", "sure")}
    np.savez(tmp_path / "model.npz", **older | {"facedetect_version": np.int64(4)})
    planes = planes_of(dataset.photos[0])
    before, now = (
        read_model(path).find(planes, Query(0, None, None, 1)) for path in (tmp_path / "model.npz", model_file)
    )
    assert len(now) and np.array_equal(before, now)


@pytest.mark.parametrize(
    ("n_objects", "merits", "kept"), [(30, (0.53, 0.55), True), (3000, (0.53, 0.55), False), (30, (1, 1), False)]
)
def test_a_network_on_trial_is_not_dropped_for_what_may_be_chance(monkeypatch, n_objects, merits, kept):
    monkeypatch.setattr(trial, "merit", lambda figure, *_: figure)
    assert trial.passes(*merits, Dataset([None] * n_objects, []), 1) == kept


def test_a_network_on_trial_that_does_not_help_is_left_out(dataset):
    useless = dataclasses.replace(NETWORK, patches=1000, minings=1, learning_rate=1e-5)
    model = trainer.train(dataset, dataclasses.replace(RECIPE, networks=(useless,), networks_on_trial=True))
    assert isinstance(model.second_look, GroupingOnly) and not model.has_landmarks


@pytest.mark.parametrize("view", [0, 1])
def test_the_targets_lie_where_the_drawn_patch_shows_them(monkeypatch, view):
    pixels = np.zeros((190, 190), np.uint8)
    pixels[81:89, 86:94] = 255
    truth = np.array([[85, 80, 20, 30, 0, 90, 85, 100, 85, 95, 95, 91, 102, 99, 102]], float)
    settings = NetworkRecipe(24, 60, jitter=0.1, tilt=90, surroundings=True)
    windows, kinds, seen = (
        settings.windows(Recipe()),
        np.array([network_mining.CANDIDATE]),
        np.array([[82.0, 85, 27, 27]]),
    )
    mined = network_mining.cut_examples(Pyramid(Planes(pixels)), seen, kinds, truth, False, windows, Shelf(None))
    examples, rng, patches = network_examples.NetworkExamples(mined, settings, Recipe()), np.random.default_rng(0), []
    for name in "cover_some", "crowd_some", "cut_some", "frame_some":
        monkeypatch.setattr(network_examples, name, lambda *_: None)
    monkeypatch.setattr(network_examples, "network_inputs", lambda drawn, _: patches.append(drawn) or drawn)
    examples.draw(draws := examples.plan(np.zeros(40, int), rng), rng)
    for patch, box, landmarks, zoom in zip(
        patches[view], draws.boxes, draws.landmarks, draws.distortions[:, 0, 2], strict=True
    ):
        y, x = np.argwhere(patch > patch.min() / 2 + patch.max() / 2).mean(axis=0) + 0.5
        points = len(patch) / 2 + landmarks.reshape(5, 2) * windows[view].object_size
        assert points[int(zoom < 0)] == pytest.approx([x, y], abs=0.8)  # mirrored, the left eye is the right
        assert box[:2] == pytest.approx(landmarks[4:6])


def test_the_score_is_taught_how_good_the_networks_own_box_is():
    widths = np.array([1, 0.65, 0.5, 0.35, 0.2, 1])  # each is the overlap too
    draws = network_examples.Draws(None, None, np.arange(6) < 5, np.zeros((6, 4)), np.zeros((6, 10)), np.zeros(6))
    outputs = np.zeros((6, 16))
    outputs[:, SIDES.start] = GAIN * np.log(widths)
    gradient = loss_gradient(draws, NetworkRecipe(), outputs)
    assert 0.5 - gradient[:, 0] == pytest.approx([1, 1, 0.5, 0, 0, 0], abs=1e-6)
    assert gradient[1:, SIDES.start] == pytest.approx([*(-2 * widths[1:5] / GAIN), 0], abs=1e-4)


def test_colour_and_a_network_are_chosen_only_where_they_can_serve(sources, scenes, patch_folders):
    grey, crops = list_sources([scenes], [], []), list_sources([], patch_folders[:1], patch_folders[1:])
    chosen = [choose_recipe(each, {}) for each in (sources, grey, crops)]
    assert [(recipe.colour, len(recipe.networks)) for recipe in chosen] == [(True, 1), (False, 1), (False, 0)]
    assert chosen[0].networks_on_trial and not choose_recipe(sources, {"networks": (NETWORK,)}).networks_on_trial
    assert 30 <= chosen[0].small_size <= 36 and not chosen[2].small_size
    assert not choose_recipe(sources, {"classic": True}).colour


def test_a_recipe_with_networks_reads_back(tmp_path):
    (tmp_path / "recipe.toml").write_text(format_recipe(RECIPE))
    assert read_recipe(tmp_path / "recipe.toml") == RECIPE


@pytest.mark.parametrize(
    "line",
    [
        "window = 31",
        "units = 20",
        "convolutions = [16, 3, 1]",
        "convolutions = [[16, 40, 1]]",
        "object_size = 3",
        "fine_tunes = true",
        "landmark_weights = 1",
        "marks_only = true",
        "convolutions = [[16, 3, 1, 1]]",
        "surroundings = 1",
    ],
)
def test_a_network_that_cannot_work_is_refused(line, tmp_path):
    (tmp_path / "recipe.toml").write_text(f"[[networks]]\n{line}")
    with pytest.raises(InputError, match=r"recipe\.toml"):
        read_recipe(tmp_path / "recipe.toml")
