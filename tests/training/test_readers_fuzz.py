"""Every dataset reader on damaged files: each gives a one-line InputError, or boxes that are safe to use.

FACEDETECT_TEST_EFFORT=10 fuzzes for longer.
"""

import collections
import math
import re

import numpy as np
import pytest

from facedetect.errors import InputError
from facedetect.training.readers import is_annotated, list_images, read_annotations, read_vec
from tests.training import dataset_writers as datasets
from tests.viola_jones.helpers import EFFORT
from tests.viola_jones.test_fuzz import WORDS, damage_bytes, pick

pytestmark = pytest.mark.filterwarnings("error")

ROUNDS = 80 * EFFORT
VALUES = [
    *WORDS,
    "null",
    "true",
    "[]",
    "{}",
    "[[1]]",
    '"',
    "'",
    "\0",
    "\\ud800",
    "/",
    "..",
    ".",
    "C:\\",
    "*a",
    "\u00b2",
]


def damage(rng, content):
    kind = rng.integers(5)
    if kind == 0:
        return damage_bytes(rng, content)
    if kind == 1:
        return content[: rng.integers(len(content))]
    if kind == 2:
        lines = content.split(b"\n")
        lines[rng.integers(len(lines))] = pick(rng, [b"", pick(rng, lines), pick(rng, lines) * 2])
        return b"\n".join(lines)
    pattern = pick(rng, [rb"-?[\d.]+", rb"[\w./]+", rb'"[^"]*"|\[[^\[\]]*\]|\S+'])
    target = pick(rng, list(re.finditer(pattern, content)) or [re.match(b"", content)])
    return content[: target.start()] + pick(rng, VALUES).encode() + content[target.end() :]


def outcomes(rng, files, read):
    counts = collections.Counter()
    for _ in range(ROUNDS):
        file = pick(rng, files)
        content = damaged = file.read_bytes()
        for _ in range(pick(rng, [1, 1, 3])):
            damaged = damaged and damage(rng, damaged)
        file.write_bytes(damaged)
        try:
            read()
            counts["read"] += 1
        except InputError as error:
            assert "\n" not in str(error) and len(str(error)) < 2000
            counts["refused"] += 1
        file.write_bytes(content)
    return counts


@pytest.mark.parametrize("writer", datasets.WRITERS, ids=lambda writer: writer.__name__)
def test_damaged_annotations(writer, tmp_path):
    rng, main = np.random.default_rng(datasets.WRITERS.index(writer)), writer(tmp_path)

    def read():
        path = pick(rng, [main, main, tmp_path])
        is_annotated(path)
        for image, boxes in read_annotations(path, ["all"]).items():
            assert image.is_file()
            assert all(math.isfinite(sum(box[:4])) and (box.ignore or min(box[2:4]) > 0) for box in boxes)

    files = [file for file in datasets.text_files(tmp_path) if not re.match("readme|caption|bg|.*filelist", file.name)]
    counts = outcomes(rng, files, read)
    assert counts["read"] and counts["refused"]


def test_damaged_lists(tmp_path):
    datasets.images(tmp_path / "pics")
    file = datasets.write(tmp_path / "bg.txt", [f"pics/{name}" for name in datasets.SIZES])

    def read():
        assert all(image.is_file() for image in list_images(file))

    assert outcomes(np.random.default_rng(0), [file], read)["refused"]


def test_damaged_vec_files(tmp_path):
    rng = np.random.default_rng(0)
    file = datasets.vec(tmp_path / "a.vec", rng.integers(0, 256, (2, 3, 4)))

    def read():
        assert read_vec(file, pick(rng, [None, 4 / 3])).ndim == 3

    assert outcomes(rng, [file], read)["refused"]
