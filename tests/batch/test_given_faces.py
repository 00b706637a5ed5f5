"""--faces: results and labels, corrected or not, in place of a search."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.media.helpers import TO_STORED, box_of, exif_with, portrait, read_clip, write_clip

pytestmark = pytest.mark.usefixtures("scratch")

CORNER = {"x": 190, "y": 110, "width": 30, "height": 30}


def boxes(ran):
    assert ran.status == 0, ran.err
    return [(record["image"], record.get("frame"), list(map(box_of, record["faces"]))) for record in ran.records]


@pytest.fixture
def photos(photo):
    photo("in/a.jpg")
    portrait().transpose(TO_STORED[6]).save("in/turned.jpg", exif=exif_with(6))
    Image.new("RGB", (50, 40)).save("in/blank.png")


@pytest.mark.parametrize("name", ["r.txt", "r.json", "r.jsonl", "r.csv"])
def test_results_are_read_back(cli, photos, name):
    write_clip("in/clip.mkv", [portrait()] * 3)
    portrait().save("in/pages.tif", save_all=True, append_images=[portrait().resize((300, 200))])
    cli("in", "--results", name)
    assert boxes(cli("in", "--faces", name, "--format", "jsonl")) == boxes(cli("in", "--format", "jsonl"))


@pytest.mark.parametrize("format_name", ["coco", "yolo", "voc", "labelme", "xmp"])
def test_labels_are_written_and_read_back(cli, photos, format_name):
    name = "labels.json" if format_name == "coco" else "labels"
    ran = cli("in", "--format", format_name, *([] if format_name == "xmp" else ["--results", name]))
    assert (ran.status, ran.out) == (0, "")
    given = cli("in", "--faces", "in" if format_name == "xmp" else name, "--format", "jsonl")
    assert boxes(given) == boxes(cli("in", "--format", "jsonl"))


def test_a_video_has_no_labels_and_the_run_goes_on(cli, photo):
    ran = cli(write_clip("clip.mkv", [portrait()] * 2), photo(), "--format", "coco")
    assert ran.status == 1 and "1 file failed" in ran.err and len(json.loads(ran.out)["images"]) == 1


def test_corrections_decide_what_is_hidden_and_cropped(cli, photo):
    cli(photo("a.png"), "--crop", "crops")
    Path("f.json").write_text(json.dumps([{"image": "a.png", "faces": [CORNER]}]))
    assert cli("a.png", "--faces", "f.json", "--fill", "-o", "out.png", "--crop", "crops", "--margin", 0).status == 0
    out, original = np.asarray(Image.open("out.png")), np.asarray(portrait())
    assert out[110:140, 190:220].max() == 0 and np.array_equal(out[:90], original[:90])
    assert np.array_equal(Image.open("crops/a_face1.png"), original[110:140, 190:220])


def test_boxes_added_to_a_video_are_hidden_through_their_gaps(cli):
    write_clip("a.mkv", [portrait()] * 6)
    rows = [
        "image,x,y,width,height,score,frame,time,id",
        *(f"a.mkv,190,110,30,30,,{frame}" for frame in (1, 4)),
        "a.mkv,,,,,,5",
    ]
    Path("f.csv").write_text("\n".join(rows))
    assert "1 face hidden" in cli("a.mkv", "--faces", "f.csv", "--fill", "-o", "out.mkv").err
    assert [frame[112:138, 192:218].max() < 10 for frame in read_clip("out.mkv")[1]] == [True] * 6


@pytest.mark.parametrize(
    ("name", "records", "cause"),
    [
        ("a.jpg", [{"image": "b.jpg", "faces": []}], "lists none of the inputs"),
        ("a.jpg", [{"image": "gone/a.jpg", "faces": []}], "gone/a.jpg"),
        ("a.jpg", [{"width": 480, "height": 320, "faces": [CORNER]}], "480"),
        ("a.jpg", [{"faces": [CORNER | {"x": 900}]}], "240"),
        ("a.jpg", [{"faces": [CORNER | {"x": "left"}]}], "left"),
        ("a.jpg", [{"frame": 2, "faces": []}], "frame"),
        ("a.mkv", [{"frame": 0, "faces": [CORNER]}], "last frame is number 2"),
        ("a.mkv", [{"frame": 3, "faces": []}], "last frame is number 2"),
        ("a.mkv", [{"frame": 2, "time": 1.0, "faces": []}], "at 0.080 s"),
        ("a.mkv", [{"frame": 2, "width": 120, "height": 80, "faces": []}], "240x160"),
        ("a.mkv", [{"frame": 2, "faces": [CORNER | {"x": 900}]}], "240x160"),
    ],
)
def test_a_file_that_does_not_match_is_refused(cli, photo, name, records, cause):
    photo("b.jpg")
    photo(name) if name == "a.jpg" else write_clip(name, [portrait()] * 3)
    Path("f.json").write_text(json.dumps([{"image": name} | record for record in records]))
    ran = cli(name, "--faces", "f.json", "--fill", "-o", "out")
    assert ran.status == 1 and ran.err.count("\n") == 1 and cause in ran.err and not Path("out", name).exists()


def test_a_picture_that_is_not_listed_gets_no_copy(cli, album):
    first, second = album(2)
    Path("album/notes.txt").write_text("no picture")
    cli(first, "--results", "f.json")
    ran = cli("album", "--faces", "f.json", "--fill", "-o", "out")
    assert ran.status == 1 and f"{second}: --faces does not list it" in ran.err and "1 file failed" in ran.err
    assert [path.name for path in Path("out").glob("*.jpg")] == ["0000.jpg"]
    assert cli(first, "--faces", "f.json", "--results", "f.json").status == 1
