import json
import re
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat
from sklearn.metrics import precision_recall_curve

from facedetect.annotations.annotation import Annotation, Ellipse
from facedetect.boxes import detections
from facedetect.cli import detect_faces
from facedetect.cli.evaluate_cascade import main
from facedetect.models import FACE_MODEL
from facedetect.training.evaluation import evaluate, evaluate_models
from facedetect.training.evaluation.contact_sheet import SIDE, Snapshot, contact_sheet, cut_snapshot
from facedetect.training.evaluation.matching import BoxStyle, Truth
from facedetect.training.evaluation.wider_subsets import find_subsets, subset_precisions
from tests.training import dataset_writers as datasets
from tests.viola_jones.helpers import new_layout, random_model


@pytest.fixture
def judge(tmp_path):
    Image.new("L", (2000, 400)).save(tmp_path / "a.png")

    def run(found, truth, **options):
        return evaluate(lambda grey: found, {tmp_path / "a.png": truth}, **options)

    return run


@pytest.fixture
def portraits(data, tmp_path):
    """One face, and a patch of wall labelled as another."""
    rows = ["image,x,y,width,height", *(f"{data / 'astronaut.jpg'},{box}" for box in ("180,65,90,110", "400,20,40,40"))]
    return datasets.write(tmp_path / "boxes.csv", rows)


@pytest.mark.parametrize("scores", [(0.9, 0.5, 0.2), (9, 5, 3), (-2, -3, -4)])
def test_another_detectors_scores_may_have_any_scale(judge, scores):
    truth = [Annotation(x, 0, 40, 40) for x in (0, 200, 300, 400)]
    result = judge([(x, 0, 40, 40, score) for x, score in zip((0, 100, 200), scores, strict=True)], truth)
    assert result.at_threshold(result.threshold_for(0)) == (0.25, 0)
    assert result.at_threshold(result.threshold_for(1)) == (0.5, 1)
    assert result.recall_by_size(result.threshold_for(1))[0]["recall"] == 0.5


@pytest.mark.parametrize("nothing", [(), [], np.array([]), np.empty((0, 5))])
def test_another_detector_may_find_nothing_in_any_form(judge, nothing):
    assert judge(nothing, [Annotation(0, 0, 40, 40)]).at_threshold(0) == (0, 0)


def test_a_case_worked_by_hand(judge):
    truth = [Annotation(x, 0, 40, 40, ignore=x == 200) for x in (0, 100, 200)]
    truth += [Annotation(300, 0, 70, 70), Annotation(400, 0, 8, 8)]
    # A find, the same object again, an ignored object, nothing, a find.
    found = [[x, 0, 40, 40, score] for x, score in [(2, 0.9), (4, 0.8), (200, 0.7), (600, 0.6), (100, 0.3)]]
    result = judge(found, truth, min_size=20)
    assert result.correct.tolist() == [True, False, False, True]
    assert result.at_threshold(0.5) == (1 / 3, 2)
    points = [result.at_threshold(result.threshold_for(rate)) for rate in (0, 1, 2)]
    assert points == [(1 / 3, 0), (1 / 3, 1), (2 / 3, 2)]
    assert result.average_precision() == pytest.approx((1 + 2 / 4) / 3)
    assert [tuple(row.values()) for row in result.recall_by_size(0.5)] == [(32, 48, 2, 0.5), (64, 96, 1, 0)]


def test_a_crowd_excuses_the_boxes_within_it(judge):
    result = judge([[50, 50, 20, 20, 0.9], [295, 50, 20, 20, 0.8]], [Annotation(0, 0, 300, 300, ignore=True)])
    assert result.scores.tolist() == [0.8]


def test_only_the_visible_part_of_an_object_counts(judge):
    assert judge([[0, 0, 21, 21, 1]], [Annotation(-19, -19, 40, 40)]).correct.tolist() == [True]


def test_no_boxes_give_zeros(judge):
    summary = judge([], [Annotation(0, 0, 40, 40)], fit_boxes=True).summary()
    assert summary["average_precision"] == summary["at_threshold"]["recall"] == summary["at_rates"][0]["recall"] == 0


def test_the_curve_is_that_of_scikit_learn_and_thresholds_keep_their_rates(judge):
    rng = np.random.default_rng(0)
    hits, scores = rng.random(90) < 0.6, rng.integers(1, 30, 90) / 31
    found = [[20 * index, 0 if hit else 200, 16, 16, scores[index]] for index, hit in enumerate(hits)]
    result = judge(found, [Annotation(20 * index, 0, 16, 16) for index in np.flatnonzero(hits)])
    precision, recall, _ = precision_recall_curve(hits, scores)
    curve = result.curve()
    assert np.allclose([curve.precision, curve.recall], [precision[-2::-1], recall[-2::-1]])
    for rate in range(45):
        recall, false_alarms = result.at_threshold(result.threshold_for(rate))
        assert false_alarms <= rate
        assert recall == curve.recall[curve.false_alarms_per_image <= rate].max(initial=0)


def test_ellipses_overlap_as_their_pixels_do():
    rng, (y, x) = np.random.default_rng(0), np.mgrid[:300, :300] + 0.5
    for _ in range(20):
        major, minor, angle = rng.uniform([60, 30, -3], [120, 60, 3])
        along, across = ((x - 150) * np.cos(a) + (y - 150) * np.sin(a) for a in (angle, angle + np.pi / 2))
        inside, boxed = (along / major) ** 2 + (across / minor) ** 2 <= 1, np.zeros((300, 300), bool)
        left, top, width, height = box = rng.integers(40, 150, 4)
        boxed[top : top + height, left : left + width] = True
        ellipse = Ellipse.from_axes(major, minor, angle, 150, 150)
        assert ellipse[:2] == pytest.approx((x[inside].min(), y[inside].min()), abs=1.5)
        overlap = Truth.of([ellipse], (300, 300), 0, np.inf).overlaps(box[None] * 1.0).item()
        assert overlap == pytest.approx((inside & boxed).sum() / (inside | boxed).sum(), abs=0.015)


@pytest.mark.parametrize(
    ("count", "box", "style", "n_found"),
    [(40, (10, 15, 20, 25), (-0.3, 1.5, 1.6), 40), (5, (10, 15, 20, 25), (), 0), (40, (5, 0, 31, 40), (), 40)],
    ids=["another style", "too few to tell", "the same style"],
)
def test_boxes_are_fitted_where_their_style_clearly_differs(judge, count, box, style, n_found):
    found = [[box[0] + 45 * index, *box[1:], 1] for index in range(count)]
    truth = [Annotation(5 + 45 * index, 0, 30, 40) for index in range(count)]
    result = judge(found, truth, fit_boxes=True)
    assert result.style == pytest.approx(BoxStyle(*style))
    assert result.correct.sum() == n_found
    assert judge(found, truth).style == BoxStyle()


def test_fddb_scores_as_the_reference_does(shared, tmp_path, capsys):
    lines = (shared / "data/fddb/FDDB-folds/FDDB-fold-02-ellipseList.txt").read_text().splitlines()
    starts = [index for index, line in enumerate(lines) if "/" in line]
    datasets.write(tmp_path / "FDDB-folds/FDDB-fold-02-ellipseList.txt", lines[: starts[100]])
    (tmp_path / "originalPics").symlink_to(shared / "data/fddb/originalPics")
    photos = [str(tmp_path / "originalPics" / f"{lines[index]}.jpg") for index in starts[:100]]
    assert detect_faces.main([*photos, "--threshold", "0.01", "--results", str(tmp_path / "found.jsonl")]) == 0
    script = [sys.executable, shared / "tools/score_fddb.py", tmp_path, tmp_path / "found.jsonl"]
    expected = json.loads(subprocess.run(script, capture_output=True, check=True).stdout)
    [result] = evaluate_models(tmp_path).values()
    for point in result.summary(rates=(0.01, 0.1, 0.35))["at_rates"]:
        assert point["recall"] == pytest.approx(expected[f"recall@{point['rate']}"], abs=1e-4)


@pytest.fixture
def wider(tmp_path):
    """Two photos in WIDER FACE's layout. Of the first one's three faces, one is easy and two are medium."""

    def cells(*photos):
        event, events = np.empty((len(photos), 1), object), np.empty((1, 1), object)
        for index, photo in enumerate(photos):
            event[index, 0] = photo
        events[0, 0] = event
        return events

    folder = datasets.wider(tmp_path, "val").parent
    boxes = cells(np.array([[x, 0, 19, 19] for x in (0, 50, 100)]), np.array([[0, 0, 19, 19]]))
    savemat(folder / "wider_face_val.mat", {"file_list": cells("a", "empty"), "face_bbx_list": boxes})
    for count, name in enumerate(("easy", "medium", "hard"), 1):
        members = cells(np.arange(1, count + 1)[:, None], np.zeros((0, 1)))
        savemat(folder / f"wider_{name}_val.mat", {"gt_list": members})
    return tmp_path


def test_widers_subsets_worked_by_hand(wider):
    # Nothing, the medium face, that one again, and the easy face by exactly half, once both ends are counted.
    boxes = [[200, 0, 19, 19], [50, 0, 19, 19], [51, 0, 19, 19], [0, 0, 19, 9]]
    found = {"a": detections(boxes, [0.9, 0.8, 0.7, 0.6]), "empty": detections([[0, 0, 19, 19]], [1.0])}
    expected = {"easy": 1 / 2, "medium": (1 / 2 + 2 / 4) / 2, "hard": (1 / 2 + 2 / 4) / 3}
    assert subset_precisions(find_subsets([wider]), found) == pytest.approx(expected)


def test_the_command_reports_widers_subsets(wider, capsys):
    assert main(["--annotations", str(wider)]) == 0
    assert re.findall(r"FACE's (\w+) faces +0.0000", capsys.readouterr().out) == ["easy", "medium", "hard"]
    (wider / "wider_face_split/wider_hard_val.mat").write_bytes(b"junk")
    assert main(["--annotations", str(wider)]) == 1
    assert "wider_hard_val.mat: missing, or not" in capsys.readouterr().err


def test_widers_subsets_score_as_the_reference_does(wider, shared, tmp_path):
    rng, truth = np.random.default_rng(0), find_subsets([wider])
    found = {name: detections(rng.permutation(photo.boxes.repeat(6, axis=0)), 0) for name, photo in truth.items()}
    lines = []
    for name, records in found.items():
        records["box"] += rng.integers(-5, 6, (len(records), 4))
        records["score"] = rng.integers(1, 9, len(records)) / 10
        keys = "x", "y", "width", "height", "score"
        faces = [dict(zip(keys, (*box, score), strict=True)) for box, score, _ in records]
        lines.append(json.dumps({"image": f"{name}.jpg", "faces": faces}))
    stored = datasets.write(tmp_path / "found.jsonl", lines)
    script = [sys.executable, shared / "tools/score_wider.py", wider / "wider_face_split", stored]
    expected = json.loads(subprocess.run(script, capture_output=True, check=True).stdout)
    assert min(expected.values()) > 0
    assert subset_precisions(truth, found) == pytest.approx(expected, abs=1e-4)


def test_the_command_compares_models(portraits, tmp_path, capsys):
    xml = tmp_path / "_a $b$.xml"
    xml.write_text(new_layout(random_model(np.random.default_rng(0), "stumps", (24, 24), 12)))
    arguments = ["--annotations", str(portraits), "--model", "built-in", str(xml), "--min-size", "30"]
    assert main([*arguments, "--plots", str(tmp_path / "out"), "--sheets", str(tmp_path / "out")]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert lines[0] == "2 objects in 1 image"
    assert lines[1].split(None, 1) == ["built-in", "_a $b$"]
    assert next(line.split()[1] for line in lines if line.startswith("  recall")) == "0.500"
    sheets = {f"{name}-{kind}.png" for name in ("built-in", "a_b") for kind in ("misses", "false-alarms")}
    assert {path.name for path in (tmp_path / "out").iterdir()} == {"roc.png", "precision-recall.png", *sheets}
    assert Image.open(tmp_path / "out/built-in-misses.png").height > SIDE


@pytest.mark.parametrize("fast", [False, True])
def test_json_holds_what_python_returns(portraits, data, capsys, fast):
    other = data / "grace_hopper.jpg"
    arguments = ["--annotations", portraits, portraits, "--backgrounds", other, "--model", FACE_MODEL]
    assert main([*map(str, arguments), "--format", "json", *["--fast"] * fast]) == 0
    summary = evaluate_models(portraits, FACE_MODEL, backgrounds=other, fast=fast)["face"].summary()
    assert json.loads(capsys.readouterr().out) == [{"model": "face"} | summary]
    assert (summary["images"], summary["objects"], summary["at_threshold"]["recall"]) == (2, 2, 0.5)
    assert summary["at_threshold"]["false_alarms_per_image"] >= 0.5


def test_a_missing_matplotlib_is_reported_before_any_work(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert main(["--annotations", str(tmp_path / "absent.csv"), "--plots", str(tmp_path)]) == 1
    assert "pip install matplotlib" in capsys.readouterr().err


def test_pictures_are_not_written_among_the_images(tmp_path, capsys):
    assert main(["--annotations", str(datasets.info(tmp_path)), "--sheets", str(tmp_path / "pics")]) == 1
    assert "choose another folder" in capsys.readouterr().err


def test_a_dataset_without_objects_is_refused(portraits, capsys):
    assert main(["--annotations", str(portraits), "--min-size", "300"]) == 1
    assert "no objects to find" in capsys.readouterr().err


def test_a_snapshot_marks_its_box():
    grey = np.zeros((100, 100), np.uint8)
    grey[:20, 70:] = 255
    picture = cut_snapshot(grey, (70, 0, 30, 20), [])
    red, _, blue = np.asarray(picture).T
    white, orange = np.argwhere(blue > 200), np.argwhere((red > 200) & (blue == 0))
    assert [*orange.min(axis=0), *orange.max(axis=0)] == pytest.approx(
        [*white.min(axis=0), *white.max(axis=0)], abs=2.5
    )
    snapshot = Snapshot(picture, "a caption\nfar/too/long/" * 2 + "to/fit/under/the/snapshot/\u732b\udcff.jpg")
    assert contact_sheet([snapshot] * 11, "two rows").height > 2 * SIDE > contact_sheet([], "none").height


def test_a_warning_is_one_line(unseen_scenes, capsys):
    assert main(["--annotations", str(unseen_scenes), "--min-size", "5"]) == 0
    [line] = (line for line in capsys.readouterr().err.splitlines() if "nothing smaller" in line)
    assert "Warning" not in line
