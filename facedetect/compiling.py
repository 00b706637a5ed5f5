"""Compiling kernels before they are needed, by doing small real jobs in other processes, which fill the cache.

Numba compiles on one core of a process, so more cores take more processes: ``python -m facedetect.compiling JOB...``.
"""

import contextlib
import gc
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen

import numpy as np
from PIL import Image

from classifiers.runtime.folders import leave_mark
from classifiers.runtime.kernel import before_compiling
from classifiers.runtime.processor import OWN
from classifiers.runtime.threads import thread_count
from facedetect.detection.grouping import Candidates, group_hits
from facedetect.detection.model import CascadeModel
from facedetect.detection.pyramid import Pyramid
from facedetect.detection.second_look.networks.chain import Networks
from facedetect.detector import Detector
from facedetect.errors import InputError
from facedetect.media.grey import to_planes
from facedetect.models import load_model
from facedetect.planes import Planes

_SAMPLE = Path(__file__).parent / "models" / "sample.jpg"
_THIS_MODULE = [sys.executable, "-P", "-m", "facedetect.compiling"]
_SHARES = ("convert", "refine", "group")  # the parts of a search besides the scan


def compile_ahead(models: Sequence[str], threads: int | None) -> None:
    """Compile all that finding and hiding can need, for this processor and for each portable level that it can run."""
    for model in models:
        load_model(model)  # a bad one is reported at once

    processors, n_cores = [OWN, *OWN.portable()], thread_count(threads)
    if not all(leave_mark(processor.mark) for processor in processors):
        raise InputError("the compiled code cannot be saved; set NUMBA_CACHE_DIR to a writable folder")
    for first in range(0, len(processors), n_cores):
        with contextlib.ExitStack() as stack:
            helpers = [
                _start(stack, ["all", *models], NUMBA_CPU_NAME=name, NUMBA_CPU_FEATURES=features)
                for name, features in processors[first : first + n_cores]
            ]
            for helper in helpers:
                last_line = helper.communicate()[1].strip().rpartition("\n")[2]
                if helper.returncode or "could not be saved" in last_line:
                    raise InputError(f"compiling failed: {last_line if helper.returncode >= 0 else 'it was killed'}")


@contextlib.contextmanager
def compiling_on_every_core(threads: int | None) -> Iterator[None]:
    """If the block has to compile, other processes take on the rest of a search while it compiles the scan."""

    def start_helpers() -> None:
        n_helpers = min(thread_count(threads) - 1, len(_SHARES)) if leave_mark("writable") else 0
        for first in range(n_helpers):
            with contextlib.suppress(OSError):  # they only save time, and an emulated Python cannot start itself
                _start(stack, _SHARES[first::n_helpers])

    with contextlib.ExitStack() as stack:
        before_compiling.append(start_helpers)
        stack.callback(before_compiling.clear)
        yield


def _start(stack: contextlib.ExitStack, arguments: Sequence[str], **switches: str) -> Popen[str]:
    """This module as a process, which does not outlive `stack`."""
    command, environment = [*_THIS_MODULE, *arguments], os.environ | switches
    helper = stack.enter_context(Popen(command, stdin=DEVNULL, stdout=DEVNULL, stderr=PIPE, env=environment, text=True))
    stack.callback(helper.kill)
    return helper


def _do_share(share: str) -> None:
    grey, model = np.zeros((64, 64), np.uint8), load_model(None)
    assert isinstance(model, CascadeModel) and isinstance(model.second_look, Networks)
    candidate = Candidates(np.full((1, 6), 20.0))
    if share == "convert":
        to_planes(np.dstack([grey] * 3))
    elif share == "refine":
        model.second_look.refiners[0].refine(Pyramid(Planes(grey)), candidate)
    else:
        group_hits(candidate)


def _do_all(models: Sequence[str]) -> None:
    """A kernel is compiled for each type of argument, so these pictures differ as users' do."""
    from facedetect.editing import crop_faces, hide_faces, make_thumbnail

    with Image.open(_SAMPLE) as sample:
        face, tilted = np.asarray(sample), np.asarray(sample.rotate(35))
    crowd, deep = np.tile(face, (8, 8, 1)), Image.fromarray(face[:, :, 1].astype(np.uint16) * 257)
    for model in None, "stumps", *models:
        for picture in face, tilted, crowd, face[:, :, 1], np.zeros((1, 1, 3), np.uint8):
            Detector(model, threads=1).detect(picture)
        for picture in face, tilted:
            Detector(model, threads=1, fast=True).detect(picture)
            Detector(model, threads=1, for_hiding=True, all_rotations=True).detect(picture)
    for image in face, deep:
        hide_faces(image)
        crop_faces(image, size=32, align=True)
        make_thumbnail(image, 32)


if __name__ == "__main__":
    if sys.argv[1] == "all":
        _do_all(sys.argv[2:])
    else:
        gc.disable()  # which would spend its time among what Numba imports
        for name in sys.argv[1:]:
            _do_share(name)
