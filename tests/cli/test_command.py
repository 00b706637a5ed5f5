import csv
import io
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageChops

import facedetect
from tests.media.helpers import TO_STORED, box_of, has_face, portrait, start_command, write_clip

pytestmark = pytest.mark.usefixtures("scratch")

posix = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's signals, terminals or file names")


def names(ran):
    return [record["image"] for record in ran.records]


def test_the_formats_agree_with_each_other_and_with_python(cli, photo):
    Image.new("RGB", (50, 40)).save("blank.png")
    inputs = photo(), "blank.png"
    records = cli(*inputs, "--format", "jsonl").records
    faces = records[0]["faces"]
    assert [box_of(face) for face in faces] == [face.box for face in facedetect.detect("photo.jpg")]
    assert set(faces[0]) >= {"x", "y", "width", "height", "score"}
    assert records[1] == {"image": "blank.png", "width": 50, "height": 40, "faces": []}
    assert json.loads(cli(*inputs, "--format", "json").out) == records
    rows = list(csv.DictReader(io.StringIO(cli(*inputs, "--format", "csv").out)))
    assert [(row["image"], row["x"]) for row in rows] == [
        *(("photo.jpg", str(f["x"])) for f in faces),
        ("blank.png", ""),
    ]
    text = cli(*inputs)
    assert "x={} y={} width={} height={} ".format(*box_of(faces[0])) in text.out
    assert text.out.endswith("blank.png: 0 faces\n") and text.status == 0
    assert text.err.endswith(f": 2 files, {len(faces)} face, 1 file without a face, 0 files failed\n")
    assert [face.to_dict() for face in facedetect.detect("photo.jpg")] == faces and cli("photo.jpg").err == ""


def test_a_bad_file_gets_one_line_and_the_run_goes_on(cli, photo):
    Path("empty.jpg").touch()
    Path("notes.jpg").write_text("not a picture\n" * 500)
    Path("cut.jpg").write_bytes(Path(photo()).read_bytes()[:3000])
    Path("cut.mp4").write_bytes(b"\0\0\0\x18ftypisom" + bytes(40))
    bad = ["gone.jpg", "empty.jpg", "notes.jpg", "cut.jpg", "cut.mp4"]
    for name in bad:
        ran = cli(name)
        assert (ran.status, ran.out) == (1, "") and ran.err.count("\n") == 1 and f": {name}: " in ran.err
    ran = cli(*bad, "photo.jpg", "--format", "jsonl")
    assert ran.status == 1 and names(ran) == ["photo.jpg"] and "5 files failed" in ran.err


def test_a_bad_model_is_reported_once(cli, album):
    album(3)
    ran = cli("album", "--model", "gone.npz")
    assert ran.status == 1 and ran.err.count("\n") == 1 and "gone.npz" in ran.err


@posix
def test_folders_are_searched_in_order_by_content(cli, photo):
    expected = [photo("in/a.JPG"), photo("in/b/deep/no extension", format="PNG"), photo("in/c.jpg", format="WEBP")]
    Path("in/notes.txt").write_text("BMW, not BMP " * 1000)
    Path("in/._a.JPG").write_bytes(bytes(100))
    os.symlink("..", "in/b/loop")
    os.mkfifo("in/pipe.jpg")
    ran = cli("in", "--format", "jsonl")
    assert (ran.status, names(ran)) == (0, expected) and "2 files skipped" in ran.err


@posix
def test_odd_names_stay_text(cli, photo):
    odd = ["=1+1.jpg", 'a,"b".jpg', "line\nbreak\r.jpg", "顔 é.jpg", os.fsdecode(b"\xff.jpg"), "\x1b[2J.jpg", "-x.jpg"]
    for name in odd:
        photo(name)
    assert names(cli("--format", "jsonl", "--", *odd)) == odd
    rows = csv.DictReader(io.StringIO(cli("--format", "csv", "--biggest", "--", *odd).out, newline=""))
    assert [row["image"] for row in rows] == ["'=1+1.jpg", *odd[1:-1], "'-x.jpg"]
    text = cli("--biggest", "--", *odd).out
    assert text.count("\n") == 2 * len(odd) and "\x1b" not in text


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("a b.jpg\né.jpg", []),
        ("\ufeffa b.jpg\r\n\r\né.jpg\r\n", []),
        ('"a b.jpg"\r é.jpg \r', []),
        ("a b.jpg\0é.jpg\0", ["--null"]),
    ],
)
def test_lists_of_paths(cli, photo, content, options):
    expected = [photo("a b.jpg"), photo("é.jpg")]
    Path("list.txt").write_bytes(content.encode())
    assert names(cli("--files-from", "list.txt", "--format", "jsonl", *options)) == expected


def test_a_list_in_another_encoding_is_named(cli, photo):
    Path("list.txt").write_text(photo(), encoding="utf-16")
    ran = cli("--files-from", "list.txt")
    assert ran.status == 1 and "UTF-8" in ran.err


def test_stdin_carries_an_image_or_a_list(photo):
    with start_command("-", "--format", "jsonl", "-o", "out", stdin=subprocess.PIPE) as process:
        out, _ = process.communicate(Path(photo("in/a.png")).read_bytes())
    assert has_face(json.loads(out)["faces"]) and Path("out/stdin.png").exists()
    with start_command("--files-from", "-", "-o", "out", stdin=subprocess.PIPE) as process:
        process.communicate(f"in/a.png\n{photo('in/b/a.png')}\n".encode())
    assert Path("out/a.png").exists() and Path("out/b/a.png").exists()


def test_biggest_and_quiet(cli):
    pair = Image.new("RGB", (600, 320))
    pair.paste(portrait())
    pair.paste(portrait().resize((480, 320)).crop((100, 0, 460, 320)), (240, 0))
    pair.save("pair.png")
    (everyone,), (biggest,) = (cli("pair.png", "--format", "jsonl", *more).records for more in ([], ["--biggest"]))
    assert len(everyone["faces"]) >= 2
    assert biggest["faces"] == [max(everyone["faces"], key=lambda face: face["width"] * face["height"])]
    Image.new("L", (99, 99)).save("blank.png")
    answers = [cli("-q", name) for name in ("pair.png", "blank.png", "gone.png")]
    assert [(ran.status, ran.out, bool(ran.err)) for ran in answers] == [(0, "", False), (3, "", False), (1, "", True)]


@pytest.mark.parametrize(
    "arguments",
    [
        "",
        "a.jpg --threshold 2",
        "a.jpg --threshold nan",
        "a.jpg --threads 0",
        "a.jpg --min-size 90 --max-size 40",
        "a.jpg --blur",
        "a.jpg --blur --fill -o out",
        "a.jpg --blur --biggest -o out",
        "a.jpg --resume",
        "a.jpg -o faces.json",
        "a.jpg --results b.jpg",
        "a.jpg --results r.xlsx",
        "a.jpg --results r.DOCX",
        "a.jpg --results r.xml",
        "a.jpg --report r.pdf",
        "a.jpg --faces f.json --min-size 30",
        "a.jpg --thumbnail 64",
        "a.jpg --arcface",
        "a.jpg --crop out --arcface --crop-size 90x100",
        "a.jpg --format coco --results r.json --resume",
        "a.jpg --crop out --crop-size 0",
        "a.jpg --camera 0",
        "a.mp4 --keep 1",
        "a.mp4 b.mp4 --blur -o out --keep 1",
        "a.jpg --region 0,0,0,9",
        "- --files-from -",
    ],
)
def test_bad_usage_exits_2(cli, arguments):
    ran = cli(*arguments.split())
    assert (ran.status, ran.out) == (2, "") and "error:" in ran.err


def test_labels_skip_videos_and_pages_unsearched(cli, photo, monkeypatch):
    photo("in/a.jpg")
    write_clip("in/clip.mkv", [portrait()] * 2)
    portrait().save("in/pages.tif", save_all=True, append_images=[portrait()])
    Path("in/notes.txt").write_text("no picture")
    monkeypatch.delattr("facedetect.batch.job.search_video")
    ran = cli("in", "--format", "xmp")
    assert ran.status == 0 and "2 files skipped as labels" in ran.err and "1 file skipped as neither" in ran.err
    assert [path.name for path in Path("in").glob("*.xmp")] == ["a.jpg.xmp"]


def test_the_counts_of_hiding_agree_with_its_rows(cli, photo):
    boxes = ["90,40,50,60,0.9", "92,38,56,64,0.6", "95,45,30,30,0.1", "0,0,20,20,0.2"]  # three on one head
    Path("f.csv").write_text(
        "image,x,y,width,height,score,frame,time,id\n" + "".join(f"{photo()},{box}\n" for box in boxes)
    )
    ran = cli("photo.jpg", "--faces", "f.csv", "--fill", "-o", "out.jpg", "--format", "csv")
    assert ran.out.count("photo.jpg") == 4 and "2 faces hidden, and 2 weak patches" in ran.err


def test_hiding_a_video_prints_its_tracks_and_not_its_frames(cli):
    write_clip("a.mkv", [portrait()] * 6)
    heading, track = cli("a.mkv", "--fill", "-o", "out.mkv").out.splitlines()
    assert heading == "a.mkv: 1 face" and track.startswith("  0.00 s to 0.20 s: x=") and track.endswith(" id=100001")
    assert cli("a.mkv", "--fill", "-o", "out.mkv", "--format", "text").out.count("a.mkv frame") == 6


def test_hiding_by_the_ordinary_search_is_pointed_out(cli, photo):
    cli(photo(), "--results", "plain.csv")
    cli("photo.jpg", "--fill", "-o", "a.png", "--results", "hiding.csv")
    assert "ordinary search" in cli("photo.jpg", "--fill", "-o", "b.png", "--faces", "plain.csv").err
    assert "ordinary search" not in cli("photo.jpg", "--fill", "-o", "b.png", "--faces", "hiding.csv").err
    assert (
        np.asarray(ImageChops.difference(Image.open("a.png"), Image.open("b.png"))).max() < 8
    )  # landmarks are rounded


def test_the_extension_of_the_results_chooses_their_format_unless_one_is_given(cli, photo):
    for name, options, start in (
        ("r.ndjson", [], "{"),
        ("r.2024", [], "photo"),
        ("r.xlsx", ["--format", "csv"], "image,"),
    ):
        assert cli(photo(), "--results", name, *options).status == 0 and Path(name).read_text().startswith(start)


def test_any_number_of_threads_prints_the_same(cli, album):
    expected = album(20)
    one, many = (cli("album", "--format", "jsonl", "--threads", threads) for threads in (1, 5))
    assert one.out == many.out and names(one) == expected


@posix
@pytest.mark.parametrize("ending", ["closed pipe", "ctrl-c"])
def test_a_run_stops_cleanly(photo, ending):
    Path("list.txt").write_text(f"{photo()}\n" * 100_000)
    with start_command("--files-from", "list.txt", "--format", "json") as process:
        start = process.stdout.raw.read(1)
        start += process.stdout.raw.read(50)
        if ending == "closed pipe":
            process.stdout.close()
        else:
            process.send_signal(signal.SIGINT)
            assert len(json.loads(start + process.stdout.read())) < 100_000
        assert process.stderr.read() == b""
        assert process.wait() == (141 if ending == "closed pipe" else 130)


@posix
def test_a_terminal_gets_a_progress_bar(album):
    import pty
    import termios

    album(5)
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    with start_command("album", "--format", "jsonl", stderr=terminal) as process:
        assert len(process.stdout.read().splitlines()) == 5
    assert b"files/s" in os.read(screen, 1 << 16)
    os.close(screen)
    os.close(terminal)


def test_xmp_regions_are_found_the_way_up_that_the_sidecar_says(cli):
    portrait().transpose(TO_STORED[6]).save("a.jpg", quality=95)
    Path("a.jpg.xmp").write_text(
        '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        '<rdf:Description xmlns:tiff="http://ns.adobe.com/tiff/1.0/" tiff:Orientation="6"/></rdf:RDF></x:xmpmeta>'
    )
    assert cli("a.jpg", "--format", "xmp").status == 0
    assert len(cli("a.jpg", "--faces", ".", "--format", "jsonl").records[0]["faces"]) == 1


def test_the_events_of_a_video_file_are_results_like_any_other(cli):
    write_clip("a.mkv", [portrait()] * 3)
    assert [line.split()[6] for line in cli("a.mkv", "--events").out.splitlines()] == ["appeared", "left"]
    assert [cli("a.mkv", "--events", "--results", "r.csv").status for _ in range(2)] == [0, 0]
    assert [row["event"] for row in csv.DictReader(Path("r.csv").read_text().splitlines())] == ["appeared", "left"]
