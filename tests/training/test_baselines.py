import csv
import json
import re

import numpy as np
import pytest

import classifiers
from facedetect.baselines import comparison
from facedetect.baselines.feature_set import choose_features
from facedetect.baselines.lineup import lineup
from facedetect.baselines.windows import cut_boxes, labelled_windows
from facedetect.boxes import overlaps
from facedetect.cli.compare_classifiers import main
from facedetect.media.images.image_reader import read_grey
from facedetect.training.readers import read_annotations
from facedetect.training.recipe import Recipe
from facedetect.training.trainer import train
from tests.training import dataset_writers
from tests.training.dataset_writers import load_dataset

SMALL = ["--samples", "300", "--features", "24", "--repeats", "2"]


def test_the_lineup_holds_every_model():
    models = {name for name in classifiers.__all__ if hasattr(getattr(classifiers, name), "fit")}
    assert {type(baseline.model).__name__ for baseline in lineup(10, 0, 1)[1:]} == models - {"ConvolutionalNetwork"}


def test_every_model_is_tabled_plotted_and_run_as_a_detector(scenes, unseen_scenes, trained, tmp_path, capsys):
    rescoring = ["--model", str(trained), "--rescore", str(unseen_scenes.parent), "--detections", str(tmp_path)]
    assert main(["--annotations", str(scenes), *SMALL, "--hard", "0.3", "-o", str(tmp_path / "t.csv"), *rescoring]) == 0
    rows = list(csv.DictReader((tmp_path / "t.csv").read_text().splitlines()))
    printed = [line.split()[0] for line in capsys.readouterr().out.splitlines()[1:]]
    assert [row["classifier"] for row in rows] == printed == [baseline.name for baseline in lineup(24, 0, 1)]
    assert min(float(row["auc"]) for row in rows[1:]) > 0.85 and any(float(row["auc_sd"]) for row in rows)
    assert (tmp_path / "t-roc.png").read_bytes().startswith(b"\x89PNG")
    truth = {str(path): boxes for path, boxes in read_annotations(unseen_scenes).items()}
    for name in "cascade", "svm-rbf", "gaussian-nb":
        records = [json.loads(line) for line in (tmp_path / f"{name}.jsonl").read_text().splitlines()]
        assert len(records) == 60
        best = [(list(r["faces"][0].values()), truth[r["image"]]) for r in records if truth[r["image"]] and r["faces"]]
        assert sum(overlaps(np.array([box]), np.array([b[:4] for b in boxes])).max() > 0.5 for box, boxes in best) >= 37


def test_folders_of_patches_give_one_window_each_and_a_json_table(patch_folders, tmp_path, capsys):
    objects, clutter = map(str, patch_folders)
    data = [
        "--positives",
        objects,
        "--backgrounds",
        clutter,
        "--test-positives",
        objects,
        "--test-backgrounds",
        clutter,
    ]
    assert main([*data, *SMALL, "--only", "decision-tree", "-o", str(tmp_path / "t.json")]) == 0
    assert "test: 150 objects and 150 negatives" in capsys.readouterr().err
    [row] = json.loads((tmp_path / "t.json").read_text())
    assert row["accuracy"] > 0.9


def test_too_few_hard_negatives_are_reported_and_always_no_has_a_row(patch_folders, trained, tmp_path, capsys):
    objects, clutter = map(str, patch_folders)
    options = ["--hard", "0.9", "--model", str(trained), "--only", "always-no", "-o", str(tmp_path / "t.json")]
    assert main(["--positives", objects, "--backgrounds", clutter, *SMALL, *options]) == 0
    said = re.findall(
        r"test: (\d+) objects and (\d+) negatives, of which \d+ are hard \(not 270: ", capsys.readouterr().err
    )
    [row], (n_objects, n_negatives) = json.loads((tmp_path / "t.json").read_text()), map(int, said[0])
    assert (row["accuracy"], row["auc"]) == (n_negatives / (n_objects + n_negatives), 0.5)


def test_repeats_give_the_mean_the_spread_and_the_times_without_compiling():
    first, second = comparison.Result("a", 0.8, 1, 1, 1, 9.0, 7.0), comparison.Result("a", 0.9, 1, 1, 1, 0.1, 0.2)
    assert comparison.summarise([first, second])[1:] == pytest.approx([0.85, 1, 1, 1, 0.1, 0.2, 0.1 / 2**0.5, 0, 0, 0])


def test_scaling_comes_from_the_training_side_alone(scenes):
    rng, data = np.random.default_rng(0), load_dataset(scenes)
    window = data.window(24)
    training, test = (labelled_windows(side, window, 200, 0, None, rng, 1) for side in data.split(0.25, 0))
    features = choose_features(training, window, 16, True, rng, 1)
    values = features.measure(training.patches, 1)
    np.testing.assert_allclose([values.mean(axis=0), values.std(axis=0) - 1], 0, atol=1e-4)
    assert (features.measure(test.patches[:3], 1) == features.measure(test.patches, 1)[:3]).all()


def test_hard_negatives_are_harder_than_random_ones(scenes):
    rng, data = np.random.default_rng(0), load_dataset(scenes)
    window, model = data.window(24), train(data, Recipe(stumps=4, samples=500, features=200))
    easy, hard = (labelled_windows(data, window, 300, share, model, rng, 1) for share in (0, 1))
    features = choose_features(easy, window, 16, True, rng, 1)
    baseline = next(item for item in lineup(16, 0, 1) if item.name == "minimum-distance")
    sides = [(features.measure(side.patches, 1), side.labels) for side in (easy, hard)]
    easy_scores, hard_scores = (comparison.measure(baseline, sides[0], side)[1][side[1] == 0] for side in sides)
    assert hard_scores.mean() > easy_scores.mean() + 4 * easy_scores.std() / np.sqrt(len(hard_scores))


def test_a_box_is_cut_as_a_positive_is(scenes):
    data = load_dataset(scenes)
    path, [box] = list(read_annotations(scenes).items())[1]
    first = labelled_windows(
        type(data)(data.positives[:1], data.photos), data.window(24), 20, 0, None, np.random.default_rng(0), 1
    )
    assert (cut_boxes(read_grey(path), np.array([box[:4]]), data.window(24))[0] == first.patches[0]).all()


@pytest.mark.parametrize(
    "extra", [["--only", "nope"], ["--hard", "2"], ["--rescore", "."], ["-o", "t.txt"], ["--features", "0"]]
)
def test_bad_usage_exits_2(scenes, extra):
    with pytest.raises(SystemExit, match="2"):
        main(["--annotations", str(scenes), *extra])


def test_classes_can_be_chosen(tmp_path, capsys):
    assert main(["--annotations", str(dataset_writers.coco(tmp_path)), "--class", "dog"]) == 1
    assert "no box has the class 'dog'" in capsys.readouterr().err


def test_the_table_never_replaces_an_input(scenes):
    with pytest.raises(SystemExit, match="2"):
        main(["--annotations", str(scenes), "-o", str(scenes.parent / "." / scenes.name)])


def test_one_photo_cannot_make_two_sides(scenes, tmp_path, capsys):
    (table := tmp_path / "one.csv").write_text(f"image,x,y,width,height\n{scenes.parent / '1.png'},5,5,30,30")
    assert main(["--annotations", str(table), *SMALL]) == 1
    assert "too few photos" in capsys.readouterr().err
