"""The same faces however the work is run, and no harm from a full disk or a kill."""

import multiprocessing
import os
import signal
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import facedetect
from tests.media.helpers import DATA, portrait, start_command, wait_until, write_clip

pytestmark = pytest.mark.usefixtures("scratch")

linux = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's limits and signals")
PHOTOS = [DATA / "astronaut.jpg", DATA / "grace_hopper.jpg"]
DETECTOR = facedetect.Detector(threshold=0.001, threads=3)


def test_a_warm_run_imports_nothing_that_it_does_not_need(cli, photo):
    unwanted = {"numba", "av", "cv2", "tqdm", "distributed", "multiprocessing", "pillow_heif", "PIL.ImageFont"}
    script = (
        "import sys; from facedetect.cli.detect_faces import main; sys.stderr.isatty = lambda: True\n"
        f"main(sys.argv[1:]); print(sorted({unwanted} & set(sys.modules)))"
    )
    inputs = photo(), photo("photo.png")
    for name, expected in zip(inputs, [cli(name).out for name in inputs], strict=True):
        ran = subprocess.run([sys.executable, "-c", script, name], capture_output=True, text=True)
        assert (ran.stdout, ran.stderr) == (expected + "[]\n", "")


def test_the_same_faces_without_vector_instructions(cli):
    arguments = [*PHOTOS, "--threshold", 0.001, "--format", "jsonl"]
    with start_command(*arguments, env=os.environ | {"NUMBA_CPU_NAME": "generic"}, text=True) as process:
        assert process.communicate()[0] == cli(*arguments).out != ""


def test_the_same_faces_from_eight_threads_that_load_the_kernels_at_once():
    script = (
        "import sys, concurrent.futures as c, facedetect; detector = facedetect.Detector(threshold=0.001, threads=3)\n"
        "print(list(c.ThreadPoolExecutor(8).map(detector.detect, sys.argv[1:])))"
    )
    expected = [DETECTOR.replace(threads=1).detect(path) for path in PHOTOS] * 12
    ran = subprocess.run([sys.executable, "-c", script, *PHOTOS * 12], capture_output=True, text=True)
    assert ran.stdout == f"{expected}\n"
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(DETECTOR.detect, PHOTOS * 12)) == expected


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("method", [name for name in multiprocessing.get_all_start_methods() if name != "forkserver"])
def test_the_same_faces_in_worker_processes(method):
    expected = [DETECTOR.detect(path) for path in PHOTOS]  # which leaves threads for a fork to lose
    with ProcessPoolExecutor(2, multiprocessing.get_context(method)) as pool:
        assert list(pool.map(DETECTOR.detect, PHOTOS, timeout=120)) == expected


@linux
@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.bmp", "a.tif", "a.gif", "a.ppm", "a.jp2", "a.mp4", "a.mkv"])
def test_a_disk_that_fills_on_the_last_byte_leaves_the_old_file(cli, name):
    source = Path(f"in{name}")
    write_clip(source, [portrait()] * 3) if name[2] == "m" else portrait().save(source)
    assert cli(source, "-o", name, "--threads", 1).status == 0
    limits = {"RLIMIT_FSIZE": os.path.getsize(name) - 1}
    Path(name).write_bytes(b"old")
    with start_command(source, "-o", name, "--threads", 1, limits=limits, text=True) as process:
        err = process.communicate()[1]
    assert process.returncode == 1 and err.count("\n") == 1 and "cannot be written" in err
    assert Path(name).read_bytes() == b"old" and sorted(os.listdir()) == [name, source.name]


@linux
def test_a_disk_that_fills_leaves_whole_lines_of_results_to_resume_from(cli, album):
    album(20)
    with start_command("album", "--results", "r.jsonl", limits={"RLIMIT_FSIZE": 1500}, text=True) as process:
        err = process.communicate()[1]
    assert process.returncode == 1 and err.count("\n") == 1
    whole, left = cli("album", "--format", "jsonl").out, Path("r.jsonl").read_text()
    assert left.endswith("\n") and whole.startswith(left)
    assert cli("album", "--results", "r.jsonl", "--resume").status == 0 and Path("r.jsonl").read_text() == whole


@linux
@pytest.mark.parametrize("ending", ["SIGTERM", "SIGKILL"])
def test_a_kill_while_writing_leaves_the_old_file(ending):
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (9, 9, 3), np.uint8)).resize((320, 240)).save("a.png")
    write_clip("in.mkv", [Image.open("a.png")] * 200, codec="mpeg4")
    Path("out").mkdir()
    Path("out/in.mkv").write_bytes(b"old")
    with start_command("in.mkv", "-o", "out", "--overwrite", "--min-size", 200, "--threads", 1) as process:
        wait_until(lambda: len(os.listdir("out")) > 1)
        process.send_signal(getattr(signal, ending))
        assert process.communicate()[1] == b""
    assert Path("out/in.mkv").read_bytes() == b"old"
    left = [name for name in os.listdir("out") if name != "in.mkv"]
    assert (left, process.returncode) == ([], 143) if ending == "SIGTERM" else left[0].startswith(".partial-")


@linux
@pytest.mark.parametrize("closed", [0, 1, 2])
def test_a_closed_stream_is_as_an_empty_one(cli, photo, closed):
    arguments = photo(), "--files-from", "-", "-o", "out.png"
    with start_command(*arguments, stdin=subprocess.DEVNULL, preexec_fn=lambda: os.close(closed)) as process:
        assert b"Traceback" not in process.communicate()[1]
    assert process.returncode == 0 and Image.open("out.png").size == portrait().size
