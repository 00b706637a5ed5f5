"""Compiling ahead, and on every core. tests/test_install.py runs --compile itself, which takes minutes."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from classifiers.runtime import fence
from facedetect import compiling
from tests.media.helpers import DATA, start_command, wait_until

pytestmark = pytest.mark.usefixtures("scratch")

REQUESTS = """
import numba, numpy as np, sys
from PIL import Image
import facedetect
from classifiers.runtime.cache import KernelCache
from facedetect import compiling
from facedetect.cli.detect_faces import main
from tests.media.helpers import exif_with, portrait, write_clip

compiling._do_all([])
KernelCache.read = lambda cache, signature: sys.exit(f"not compiled ahead: {cache._name}({signature})")
photo, pixels = portrait(), np.array(portrait())
photo.resize((1500, 1000)).save("large.jpg", exif=exif_with(6))
photo.convert("RGBA").rotate(40).save("tilted.png")
photo.convert("P").save("film.gif", save_all=True, append_images=[photo.rotate(5)])
Image.fromarray(pixels[:, :, 0].astype(np.uint16) * 257).save("deep.png")
write_clip("clip.mp4", [photo] * 2)
write_clip("deep.mkv", [photo] * 2, codec="ffv1", pix_fmt="yuv420p10le")
files = ["tilted.png", "film.gif", "deep.png", "clip.mp4", "deep.mkv"]
assert main([*files, "--blur", "-o", "hidden", "--crop", "faces", "--arcface", "--best-crop"]) == 0
assert main([*files, "large.jpg", "--thumbnail", "64x48", "-o", "small", "--fast"]) == 0
assert main([*files, "large.jpg", "-o", "boxed", "--model", "stumps"]) == 0
for image in pixels[:, :, ::-1], np.asfortranarray(pixels), pixels[::2, ::2, 0], pixels / 255, pixels[:9, :9]:
    facedetect.detect(image)
facedetect.detect("large.jpg")
facedetect.hide_faces(pixels, style="pixelate")
"""


@pytest.mark.skipif(not fence.may_use_internals(), reason="this Numba keeps a cache of its own")
def test_after_the_jobs_no_request_needs_another_kernel():
    environment = os.environ | {"PYTHONPATH": str(DATA.parent)}
    ran = subprocess.run([sys.executable, "-c", REQUESTS], env=environment, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr


@pytest.mark.parametrize(("threads", "n_helpers"), [(1, 0), (2, 1), (3, 2), (64, 3)])
def test_the_shares_of_a_first_run_are_dealt_out_once_and_none_outlives_it(monkeypatch, threads, n_helpers):
    script = "import pathlib, sys, time; [pathlib.Path(name).touch(exist_ok=False) for name in sys.argv[1:]]"
    monkeypatch.setattr(compiling, "_THIS_MODULE", [sys.executable, "-S", "-c", f"{script}; time.sleep(600)"])
    started, start = [], subprocess.Popen
    monkeypatch.setattr(compiling, "Popen", lambda *args, **kw: started.append(start(*args, **kw)) or started[-1])
    with compiling.compiling_on_every_core(threads):
        assert not started
        compiling.before_compiling.pop()()
        wait_until(lambda: not n_helpers or all(Path(share).exists() for share in compiling._SHARES))
        assert [helper.poll() for helper in started] == [None] * n_helpers
    assert None not in [helper.poll() for helper in started]


def test_every_share_still_runs():
    subprocess.run([*compiling._THIS_MODULE, *compiling._SHARES], check=True)


@pytest.mark.skipif(os.name != "posix" or not fence.may_use_internals(), reason="needs signals, and our cache")
@pytest.mark.parametrize("argument", ["photo.jpg", "--compile"])
def test_ctrl_c_while_compiling_ends_every_process_quietly(photo, argument):
    photo()
    options = {"env": os.environ | {"NUMBA_CACHE_DIR": "cache"}, "start_new_session": True, "text": True}
    process = start_command(argument, "--threads", "2", **options)
    wait_until(lambda: list(Path("cache").rglob("*.lock")))
    process.send_signal(signal.SIGINT)
    out, err = process.communicate()
    assert process.returncode == 130 and not out and all("ompiling for" in line for line in err.splitlines())
    with pytest.raises(ProcessLookupError):
        os.killpg(process.pid, 0)


def test_with_compiling_turned_off_one_line_says_so(photo):
    process = start_command(photo(), env=os.environ | {"NUMBA_DISABLE_JIT": "1"}, text=True)
    (line,) = process.communicate()[1].splitlines()
    assert process.returncode == 1 and "NUMBA_DISABLE_JIT" in line


def test_a_search_goes_on_when_its_helpers_cannot_start(tmp_path, monkeypatch):
    monkeypatch.setattr(compiling, "_THIS_MODULE", [tmp_path / "no python"])
    monkeypatch.setattr(compiling, "thread_count", lambda threads: 2)
    with compiling.compiling_on_every_core(2):
        compiling.before_compiling[-1]()
        assert len(compiling.Detector().detect(compiling._SAMPLE)) == 1
