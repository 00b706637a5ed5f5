import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from facedetect.defaults import HIDING_THRESHOLD
from tests.media.helpers import portrait, start_command, wait_until, write_clip

pytestmark = pytest.mark.usefixtures("scratch")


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
    album(300)
    arguments = ["album", "--results", "r.jsonl", "--resume", "--blur", "-o", "out"]
    with start_command(*arguments) as process:
        wait_until(lambda: os.path.exists("r.jsonl") and os.path.getsize("r.jsonl") > 500)
        process.kill()
    assert len(Path("r.jsonl").read_text().splitlines()) < 300
    assert "already done" in cli(*arguments).err
    assert Path("r.jsonl").read_text() == cli("album", "--threshold", HIDING_THRESHOLD, "--format", "jsonl").out
    assert len(list(Path("out").glob("0*.jpg"))) == 300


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
