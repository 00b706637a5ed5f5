import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.media.helpers import portrait, start_command, wait_until, write_clip

pytestmark = pytest.mark.usefixtures("scratch")


def records(name):
    return [json.loads(line) for line in Path(name).read_text().splitlines()]


@pytest.mark.parametrize("name", ["r.txt", "r.json", "r.jsonl", "r.csv"])
def test_a_run_cut_at_any_byte_resumes_to_the_same_file(cli, album, name):
    first, *_ = album(4)
    write_clip("album/0001.mkv", [portrait()] * 3)
    Path("album/0002.txt").write_text("skipped")
    arguments = ["album", first, "--results", name]
    assert cli(*arguments).out == ""
    results, journal = Path(name), Path(f".{name}.journal")
    whole, log = results.read_bytes(), journal.read_bytes()
    assert whole.decode() == cli("album", first, "--format", name[2:].replace("txt", "text")).out
    random = np.random.default_rng(0)
    for _ in range(12):
        results.write_bytes(whole[: random.integers(len(whole) + 1)])
        journal.write_bytes(log[: random.integers(log.index(b"\n") + 1, len(log) + 1)])
        assert cli(*arguments, "--resume").status == 0
        assert results.read_bytes() == whole


def test_a_killed_run_loses_and_doubles_no_line(cli, album):
    names = album(100)
    arguments = ["album", "--results", "r.jsonl", "--resume", "--blur", "-o", "out"]
    with start_command(*arguments) as process:
        wait_until(lambda: os.path.exists("r.jsonl") and os.path.getsize("r.jsonl") > 500)
        process.kill()
    assert len(Path("r.jsonl").read_text().splitlines()) < 100
    assert "already done" in cli(*arguments).err
    assert [record["image"] for record in records("r.jsonl")] == names
    assert len(list(Path("out").glob("0*.jpg"))) == 100


def test_new_and_repaired_files_are_added(cli, album, photo):
    names = album(3)
    Path(names[1]).write_text("damaged")
    assert cli("album", "--results", "r.txt", "--biggest").status == 1
    os.remove(names[0])
    photo(names[1])
    photo("album/0.jpg")
    assert cli("album/", "--results", "r.txt", "--biggest", "--resume").status == 0
    lines = [line.partition(":")[0] for line in Path("r.txt").read_text().splitlines()[::2]]
    assert lines == [names[0], names[2], "album/0.jpg", names[1]]


@pytest.mark.parametrize("move", ["everything", "photos", "photos, losing their dates", "working folder"])
def test_no_row_is_doubled_after_a_move(cli, album, move, monkeypatch):
    Path("old").mkdir()
    monkeypatch.chdir("old")
    album(3)
    cli("album", "--results", "r.jsonl", "-o", "out")
    photos, place = "album", Path()
    if move == "everything":
        shutil.copytree(".", "../new")
        monkeypatch.chdir("../new")
    elif move == "working folder":
        monkeypatch.chdir("..")
        photos, place = "old/album", Path("old")
    else:
        shutil.copytree("album", photos := "moved", copy_function=shutil.copy2 if move == "photos" else shutil.copy)
        shutil.rmtree("album")
    ran = cli(photos, "--results", place / "r.jsonl", "-o", place / "out", "--resume")
    assert ran.status == 0 and ("3 files already done" in ran.err) == ("dates" not in move)
    assert (place / "r.jsonl").read_text() == cli(photos, "--format", "jsonl").out


def test_a_changed_file_and_one_whose_outputs_are_gone_are_done_again(cli, album):
    names = album(4)
    arguments = "album", "--results", "r.jsonl", "-o", "out", "--crop", "crops", "--resume"
    cli(*arguments)
    Image.new("RGB", (240, 160)).save(names[0])
    os.remove("out/0001.jpg")
    os.remove("crops/0002_face1.jpg")
    assert "1 file already done" in cli(*arguments).err
    assert sorted((record["image"], bool(record["faces"])) for record in records("r.jsonl")) == [
        (name, name != names[0]) for name in names
    ]
    assert Path("out/0001.jpg").exists() and Path("crops/0002_face1.jpg").exists()
    assert not Path("crops/0000_face1.jpg").exists()


def test_a_damaged_video_is_still_a_failure_on_resuming(cli):
    data = write_clip(Path("a.mkv"), [Image.effect_noise((64, 64), 60).convert("RGB") for _ in range(20)]).read_bytes()
    Path("a.mkv").write_bytes(data[: len(data) // 2])
    runs = [(cli("a.mkv", "--results", "r.csv", "--resume").status, Path("r.csv").read_text()) for _ in range(2)]
    assert runs[0] == runs[1] and runs[0][0] == 1


@pytest.mark.parametrize("edit", [lambda text: text + "album/0000.jpg,1,1,9,9\n", lambda text: text.replace("1", "2")])
def test_corrected_results_are_not_resumed_over(cli, album, edit):
    album(2)
    cli("album", "--results", "r.csv")
    Path("r.csv").write_text(edited := edit(Path("r.csv").read_text()))
    ran = cli("album", "--results", "r.csv", "--resume")
    assert ran.status == 1 and "edited" in ran.err and Path("r.csv").read_text() == edited


def test_results_made_another_way_are_left_alone(cli, album):
    album(2)
    cli("album", "--results", "r.csv", "-o", "out")
    before = Path("r.csv").read_bytes()
    ran = cli("album", "--results", "r.csv", "-o", "out", "--blur", "--resume")
    assert ran.status == 1 and "--blur" in ran.err
    os.remove(".r.csv.journal")
    assert cli("album", "--results", "r.csv", "-o", "out", "--resume").status == 1
    assert Path("r.csv").read_bytes() == before


@pytest.mark.skipif(os.name != "posix", reason="the lock is POSIX's")
def test_a_second_run_on_the_same_file_is_refused(cli, photo):
    with start_command("--files-from", "-", "--results", "r.jsonl", stdin=subprocess.PIPE) as first:
        wait_until(lambda: os.path.exists(".r.jsonl.journal") and os.path.getsize(".r.jsonl.journal"))
        ran = cli(photo(), "--results", "r.jsonl", "--resume")
        first.communicate(b"photo.jpg\n")
    assert ran.status == 1 and "another run" in ran.err
    assert len(Path("r.jsonl").read_text().splitlines()) == 1
