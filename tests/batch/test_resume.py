import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from facedetect.batch.job import Job
from facedetect.batch.ledger import OutputFolder
from facedetect.files import fingerprint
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


EDITS = {
    "a row added": lambda text: text + "album/0000.jpg,1,1,9,9\n",
    "a digit changed": lambda text: text.replace("1", "2"),
    "the last row deleted": lambda text: "".join(text.splitlines(keepends=True)[:-1]),
}


@pytest.mark.parametrize("stopped", [False, True])
@pytest.mark.parametrize("edit", EDITS)
def test_corrected_results_are_never_wiped(cli, album, monkeypatch, edit, stopped):
    def run(job, item, threads, run=Job.run):
        searched.append(item)
        if stopped and item.name.endswith("2.jpg"):
            raise KeyboardInterrupt
        return run(job, item, threads)

    album(3)
    searched, arguments = [], ["album", "--results", "r.csv", "--threads", 1]
    monkeypatch.setattr(Job, "run", run)
    cli(*arguments, "--format", "jsonl")
    assert cli(*arguments).status == (130 if stopped else 0)  # our own file, unedited, in any format
    whole = Path("r.csv").read_text()
    Path("r.csv").write_text(edited := EDITS[edit](whole))
    searched.clear()
    for ran in cli(*arguments), cli(*arguments, "--resume"):
        assert ran.status == 1 and "edited" in ran.err and Path("r.csv").read_text() == edited and not searched
    cli(*arguments, "--overwrite")
    assert Path("r.csv").read_text() == whole


def test_a_file_that_no_run_wrote_is_replaced_only_if_it_is_empty(cli, photo):
    Path("notes.txt").write_text("mine")
    assert cli(photo(), "--results", "notes.txt").status == 1 and Path("notes.txt").read_text() == "mine"
    Path("notes.txt").write_text("")
    assert cli("photo.jpg", "--results", "notes.txt").status == 0


@pytest.mark.parametrize(
    ("options", "more"),
    [([], {}), (["--faces", "f.json"], {"--faces": 123}), (["--fill"], {"--blur, --pixelate or --fill": "fill"})],
)
def test_a_run_of_version_0_3_0_resumes(cli, album, options, more):
    """Its journal and its record of outputs are written out here as it left them. Only a plain run's work is kept."""
    first, second = album(2)
    cli("album", "--results", "f.json")
    Path("out").mkdir()
    shutil.copy(first, "out")
    Path("out/.facedetect-output.log").write_text(json.dumps(["0000.jpg", fingerprint(first), 7, False]) + "\n")
    settings = {"version": "0.3.0", "--format": "text", "--output": True, **more}
    settings |= dict.fromkeys(["--fast", "--all-rotations", "--biggest", "--align", "--arcface", "--best-crop"], False)
    size, face = os.path.getsize(first), {"x": 1, "y": 2, "width": 3, "height": 4, "score": 0.9}
    entry = {"name": first, "stamp": [size, os.stat(first).st_mtime_ns], "outputs": [["copy", "0000.jpg", size]]}
    lines = settings | {"--crop": False}, [240, 160, [face], None, None], entry | {"failed": False}, "finished"
    Path(".r.txt.journal").write_text("".join(json.dumps(line) + "\n" for line in lines))
    Path("r.txt").write_text(old := f"{first}: 1 face\n  x=1 y=2 width=3 height=4 score=0.900\n")
    ran = cli("album", "--results", "r.txt", "-o", "out", "--resume", *options)
    assert ran.status == 0 and ("1 file already done" in ran.err) == (not options)
    assert (fingerprint("out/0000.jpg") == fingerprint(first)) == (not options)
    fresh = cli("album" if options else second, "-o", "fresh", "--format", "text", *options).out
    assert Path("r.txt").read_text() == (fresh if options else old + fresh)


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


def test_a_copy_is_on_record_before_it_appears(tmp_path, monkeypatch):
    replace, owned = os.replace, []

    def replace_and_ask_another_run(temporary, path):
        replace(temporary, path)
        owned.append(OutputFolder(tmp_path, 0, True, False).owns(path))

    monkeypatch.setattr(os, "replace", replace_and_ask_another_run)
    with OutputFolder(tmp_path, 0, True, False).writing(tmp_path / "a.jpg") as temporary:
        temporary.write_bytes(b"a copy")
    assert owned == [True]
