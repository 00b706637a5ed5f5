"""The second look, trained on drawings of a face whose landmarks are known exactly."""

import dataclasses

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter

import facedetect
from facedetect.detection.second_look.stumps.alignment import shapes
from facedetect.errors import InputError
from facedetect.face import LANDMARK_COLUMNS
from facedetect.models.file_format import read_model, save_model
from facedetect.training.recipe import Recipe, StepRecipe, View, format_recipe, read_recipe
from facedetect.training.sampling.appearance import favour_dark
from facedetect.training.second_look.targets import Targets
from facedetect.training.trainer import train
from tests.training.conftest import scene
from tests.training.dataset_writers import load_dataset

RECIPE = Recipe(
    stumps=32,
    samples=1500,
    features=300,
    mining_passes=0.2,
    views=(View(tilt=(-25, 25)),),
    levels_per_octave=(2, 3),
    pruning=0.1,
    even_looks=True,
    steps=(StepRecipe(20, (28, 30), 16, 0.5, 64, filter_miss_rate=0.02), StepRecipe(28, (34, 36), 32, 2.0, 64)),
)


def drawing(rng, tilt=0.0):
    """Clutter with one face on it; and the face's box and landmarks."""
    image, size = scene(rng, 0)[0], rng.uniform(30, 55)
    centre, turn = complex(rng.uniform(40, 110), rng.uniform(35, 75)), rng.uniform(-0.12, 0.12)
    parts = np.array([-0.2 - 0.15j, 0.2 - 0.15j, turn + 0.05j, -0.13 + 0.28j, 0.13 + 0.28j])
    points, draw = centre + size * np.exp(1j * tilt) * parts, ImageDraw.Draw(image)
    draw.circle((centre.real, centre.imag), size / 2, fill=int(rng.integers(150, 256)), outline=0)
    for point in points[:3]:
        draw.circle((point.real, point.imag), size / 14, fill=20)
    draw.line(points[3:].view(float).tolist(), fill=20, width=round(size / 10))
    box = centre.real - size / 2, centre.imag - size / 2, size, size
    return image.filter(ImageFilter.GaussianBlur(0.6)), box, points


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("faces"), np.random.default_rng(0)
    rows = [["image", "x", "y", "width", "height", *LANDMARK_COLUMNS]]
    for index in range(120):
        image, box, points = drawing(rng)
        image.save(folder / f"{index}.png")
        rows.append([f"{index}.png", *box, *points.view(float).tolist()])
    (folder / "faces.csv").write_text("\n".join(",".join(map(str, row)) for row in rows))
    return load_dataset(folder / "faces.csv")


@pytest.fixture(scope="module")
def model_file(dataset, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.npz"
    save_model(train(dataset, RECIPE, threads=1), path)
    return path


def test_the_landmarks_of_unseen_tilted_faces_are_found(model_file):
    rng, detector, errors = np.random.default_rng(1), facedetect.Detector(model_file), []
    for tilt in np.radians(np.linspace(-20, 20, 30)):
        image, box, points = drawing(rng, tilt)
        errors += [abs(np.array(f.landmarks) @ [1, 1j] - points).mean() / box[2] for f in detector.detect(image)[:1]]
    assert len(errors) >= 28
    assert np.median(errors) < 0.05
    assert detector.detect(Image.new("L", (90, 90))) == []


def test_a_run_stopped_after_each_step_gives_the_same_file(dataset, model_file, tmp_path):
    def interrupt(progress):
        if progress.counting:
            raise KeyboardInterrupt

    for _ in RECIPE.steps:
        with pytest.raises(KeyboardInterrupt):
            train(dataset, RECIPE, tmp_path / "run.checkpoint", threads=2, report=interrupt)
    save_model(train(dataset, RECIPE, tmp_path / "run.checkpoint", threads=2, report=interrupt), tmp_path / "a.npz")
    save_model(read_model(tmp_path / "a.npz"), tmp_path / "b.npz")
    assert (tmp_path / "a.npz").read_bytes() == (tmp_path / "b.npz").read_bytes() == model_file.read_bytes()


def test_a_filter_is_saved_with_its_threshold_and_a_fast_search_keeps_it(model_file):
    look = read_model(model_file).second_look
    assert [step.filters for step in look.steps] == [step.filters for step in look.hasty().steps] == [True, False]


def test_exact_outputs_give_back_the_labels_from_any_pose(dataset):
    targets = Targets(dataset.positives)
    examples = targets.candidates(300, np.random.default_rng(2))
    labels = np.array([(*positive.box, *positive.landmarks) for positive in targets.positives])[examples.indices]
    assert np.hstack(shapes(examples.poses, targets.shapes(examples))) == pytest.approx(labels)


def test_steps_without_landmarks_are_refused_before_any_training(dataset):
    bare = dataclasses.replace(dataset, positives=[item._replace(landmarks=()) for item in dataset.positives])
    with pytest.raises(InputError, match="landmarks"):
        train(bare, RECIPE, report=pytest.fail)


def test_the_darkest_faces_come_twice(dataset):
    dark = [item._replace(pixels=item.pixels // 4, photo="dark") for item in dataset.positives[:2]]
    assert [item.photo for item in favour_dark(dataset.positives[:8] + dark)[10:]] == ["dark", "dark"]


def test_a_recipe_with_steps_reads_back(tmp_path):
    (tmp_path / "recipe.toml").write_text(format_recipe(RECIPE))
    assert read_recipe(tmp_path / "recipe.toml") == RECIPE


@pytest.mark.parametrize(
    "step",
    [
        "stumps = 8",
        "window = [31, 30]",
        "window = 30",
        "window = [64, 30]",
        "size = 3",
        "regression_stumps = 8\nstumps = 8\nfilter_miss_rate = 0.1",
        "filter_miss_rate = 0.1\n[[steps]]\nregression_stumps = 8",
    ],
)
def test_a_step_that_cannot_work_is_refused(step, tmp_path):
    (tmp_path / "recipe.toml").write_text(f"[[steps]]\n{step}")
    with pytest.raises(InputError, match=r"recipe\.toml"):
        read_recipe(tmp_path / "recipe.toml")
