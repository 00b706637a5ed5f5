import dataclasses

import numpy as np
import pytest

import facedetect
from facedetect.boxes import Query
from facedetect.cli.train_cascade import main
from facedetect.errors import InputError
from facedetect.models import load_model
from facedetect.models.file_format import save_model
from facedetect.planes import Planes
from facedetect.training.evaluation import evaluate
from facedetect.training.readers import read_annotations
from facedetect.training.recipe import Recipe, View
from facedetect.training.trainer import train
from tests.training.dataset_writers import load_dataset

TWO_VIEWS = Recipe(
    stumps=16,
    trunk_stumps=8,
    samples=600,
    features=300,
    mining_passes=0.3,
    views=(View("upright"), View("turned", tilt=(20, 45))),
)


@pytest.fixture(scope="module")
def dataset(scenes):
    return load_dataset(scenes)


def quality(path, table):
    model = load_model(path)

    def find(grey):
        found = model.find(Planes(grey), Query(0, None, None, 1))
        return np.column_stack([found["box"], found["score"]])

    return evaluate(find, read_annotations(table)).at_threshold(0.5)


def file_bytes(model, folder):
    save_model(model, folder / "model.npz")
    return (folder / "model.npz").read_bytes()


def test_a_small_cascade_finds_held_out_objects(trained, unseen_scenes):
    recall, false_alarms = quality(trained, unseen_scenes)
    assert recall >= 0.95
    assert false_alarms <= 0.1
    assert len(facedetect.detect(unseen_scenes.parent / "2.png", model=trained)) == 2
    assert sorted(path.name for path in trained.parent.iterdir()) == ["crosses.npz", "crosses.npz.html"]


def test_cropped_patches_alone_train_a_detector(patch_folders, unseen_scenes, tmp_path):
    objects, clutter = map(str, patch_folders)
    options = ["--stumps", "48", "--samples", "2000", "-o", str(tmp_path / "new" / "model.npz")]
    assert main(["--positives", objects, "--backgrounds", clutter, *options]) == 0
    recall, false_alarms = quality(tmp_path / "new" / "model.npz", unseen_scenes)
    assert recall >= 0.9
    assert false_alarms <= 0.5


def test_the_seed_alone_decides_the_model_whatever_the_threads_and_interruptions(dataset, tmp_path):
    model = train(dataset, TWO_VIEWS, threads=1)
    assert [view.name for view in model.views] == ["upright", "turned"]
    expected = file_bytes(model, tmp_path)

    def interrupt(progress):
        raise KeyboardInterrupt

    n_interruptions = 0
    while True:
        try:
            resumed = train(dataset, TWO_VIEWS, tmp_path / "run.checkpoint", threads=2, report=interrupt)
            break
        except KeyboardInterrupt:
            n_interruptions += 1
    assert n_interruptions == (len(model.cascade.trunk) + max(map(len, model.cascade.branches))) // 8 > 1
    assert file_bytes(resumed, tmp_path) == expected

    other = dataclasses.replace(TWO_VIEWS, seed=1)
    with pytest.raises(InputError, match="other data or settings"):
        train(dataset, other, tmp_path / "run.checkpoint")
    assert file_bytes(train(dataset, other), tmp_path) != expected


def test_a_damaged_checkpoint_is_reported_and_kept(dataset, tmp_path):
    (tmp_path / "run.checkpoint").write_text("something else")
    with pytest.raises(InputError, match="cannot resume"):
        train(dataset, TWO_VIEWS, tmp_path / "run.checkpoint")
    assert (tmp_path / "run.checkpoint").read_text() == "something else"


def test_a_view_that_no_example_fits_is_named(dataset):
    with pytest.raises(InputError, match="view 'side'"):
        train(dataset, dataclasses.replace(TWO_VIEWS, views=(View("side", turn=(0.2, 1)),)))


def test_held_out_data_shares_no_photo_with_the_rest(dataset):
    parts = dataset.split(0.2, seed=0)
    kept, held_out = ({item.photo for item in part.positives + part.photos} for part in parts)
    assert not kept & held_out
    assert len(parts[1].photos) == 30
    assert sum(len(part.positives) for part in parts) == len(dataset.positives)


def test_the_window_takes_the_shape_of_the_objects(dataset):
    wide = [item._replace(box=(0, 0, 50, 20), pixels=np.zeros((60, 60), np.uint8)) for item in dataset.positives]
    window = dataclasses.replace(dataset, positives=wide).window(24)
    assert (window.width, window.height) == (42, 22)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--annotations", "missing.csv"], "missing.csv"),
        (["--positives", "empty", "--backgrounds", "empty"], "no images"),
        (["--annotations", "boxes.csv"], "absent.jpg"),
        (["--annotations", "boxes.csv", "--recipe", "boxes.csv"], "boxes.csv"),
    ],
)
def test_bad_input_gets_one_line(arguments, cause, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty").mkdir()
    (tmp_path / "boxes.csv").write_text("image,x,y,width,height\nabsent.jpg,1,1,30,30\n")
    assert main([*arguments, "-o", "model.npz"]) == 1
    assert cause in capsys.readouterr().err.splitlines()[-1]
    assert not (tmp_path / "model.npz").exists()


@pytest.mark.parametrize(
    "extra", [["-o", "boxes.csv"], ["-o", "m.npz", "--stumps", "3"], ["-o", "m.npz", "--threads", "0"]]
)
def test_bad_usage_exits_2(extra):
    with pytest.raises(SystemExit, match="2"):
        main(["--annotations", "boxes.csv", *extra])
