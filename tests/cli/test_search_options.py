"""The options that choose where, when and for what to search, and whom to leave visible."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import facedetect
from tests.media.helpers import FACE, has_face, portrait, read_clip, write_clip
from tests.viola_jones.helpers import new_layout, random_model

pytestmark = pytest.mark.usefixtures("scratch")

X, Y = FACE[0] + FACE[2] // 2, FACE[1] + FACE[3] // 2


def pair():
    return Image.fromarray(np.hstack([portrait()] * 2))


def rows(text):
    return list(csv.DictReader(text.splitlines()))


def test_a_region_holds_the_search_and_boxes_are_still_the_whole_pictures(cli):
    pair().save("a.png")
    write_clip("a.mkv", [pair()] * 2)
    records = cli("a.png", "a.mkv", "--region", "240,0,240,160", "--format", "jsonl").records
    assert [len(record["faces"]) for record in records] == [1, 1, 1]
    assert all(has_face(record["faces"], (FACE[0] + 240, *FACE[1:])) for record in records)


def test_several_models_all_run_and_their_labels_survive_a_round_trip(cli, photo):
    Path("=sign.xml").write_text(new_layout(random_model(np.random.default_rng(0), "stumps", (24, 24), n_stages=1)))
    both = photo(), "--model", "face", "--model", "./=sign.xml", "--min-size", 40
    assert cli(*both, "--results", "r.csv").status == cli(*both, "--results", "r.csv").status == 0
    assert {row["label"] for row in rows(Path("r.csv").read_text())} == {"face", "'=sign"}
    again = cli("photo.jpg", "--faces", "r.csv", "--format", "coco")
    assert [category["name"] for category in json.loads(again.out)["categories"]] == ["face", "=sign"]
    alone = cli("photo.jpg", "--model", "face", "--format", "csv").out
    assert alone == cli("photo.jpg", "--format", "csv").out and "label" not in alone


def test_fps_thins_the_results_and_crops_but_neither_the_copy_nor_hiding(cli):
    write_clip("a.mkv", [portrait()] * 10)
    ran = cli("a.mkv", "--fps", 5, "--format", "jsonl", "-o", "boxed.mkv", "--crop", "crops")
    assert [record["frame"] for record in ran.records] == [0, 5] and len(list(Path("crops").glob("*.jpg"))) == 2
    assert len(read_clip("boxed.mkv")[1]) == 10
    assert len(cli("a.mkv", "--fps", 5, "--format", "jsonl", "--fill", "-o", "safe.mkv").records) == 10


@pytest.mark.parametrize("first_run", [[], ["--fill", "-o", "first.mkv"]])
def test_keep_takes_the_id_that_a_first_run_shows(cli, first_run):
    """Only hiding finds the face on the left, which is upside down."""
    write_clip("a.mkv", [Image.fromarray(np.hstack([portrait().rotate(180), portrait()]))] * 3)
    faces = cli("a.mkv", *first_run, "--format", "jsonl").records[0]["faces"]
    right = next(face["id"] for face in faces if face["x"] > 240 and face["score"] > 0.5)
    ran = cli("a.mkv", "--fill", "-o", "safe.mkv", "--keep", right, "--results", "r.csv")
    assert "1 face hidden in 3 frames, 1 left visible" in ran.err
    assert cli("a.mkv", "--fill", "-o", "again.mkv", "--faces", "r.csv").status == 0
    for frame in read_clip("safe.mkv")[1] + read_clip("again.mkv")[1]:
        assert frame[160 - Y, 240 - X].max() < 10 < frame[Y, X + 240].min()


def test_an_id_that_is_nobodys_gives_no_copy(cli, photo):
    write_clip("a.mkv", [portrait()] * 2)
    for name, cause in ("a.mkv", "id 77"), (photo(), "in a photo"):
        ran = cli(name, "--fill", "-o", "safe", "--keep", 77)
        assert ran.status == 1 and cause in ran.err and not Path("safe", name).exists()
    ran = cli("--camera", "a.mkv", "--fill", "-o", "live.mkv", "--keep", 1)  # whoever came first would show
    assert ran.status == 1 and "need files" in ran.err and not Path("live.mkv").exists()


def test_measures_are_those_of_python_and_can_be_read_back(cli):
    portrait().rotate(-15).save("a.png")
    write_clip("a.mkv", [portrait(), portrait().reduce(2).resize((240, 160))])
    arguments = "a.png", "a.mkv", "--measures", "--results", "r.csv"
    assert cli(*arguments).status == cli(*arguments, "--resume").status == 0
    turned, sharp, soft = rows(Path("r.csv").read_text())
    (face,) = facedetect.detect("a.png")
    expected = face.roll, face.yaw, *facedetect.measure_sharpness("a.png", [face])
    assert [float(turned[name]) for name in ("roll", "yaw", "sharpness")] == pytest.approx(expected, abs=0.5)
    assert float(sharp["sharpness"]) > float(soft["sharpness"])
    assert cli("a.png", "a.mkv", "--faces", "r.csv").out == cli("a.png", "a.mkv").out
