"""Both model loaders on damaged files: each gives a one-line ModelError, or a model that is safe to run.

FACEDETECT_TEST_EFFORT=30 fuzzes for longer.
"""

import collections
import io
import re
import tracemalloc
import zipfile

import numpy as np
import pytest

from facedetect import ModelError
from facedetect.boxes import Query
from facedetect.models import FACE_MODEL, STUMPS_MODEL, load_model
from facedetect.planes import Planes
from tests.viola_jones.helpers import EFFORT, new_layout, old_layout, photo, random_model

pytestmark = pytest.mark.filterwarnings("error")

GREY = photo()[60:130, 170:260]
NUMBERS = [0, 1, -1, 2, 3, -2, 4, 12, 31, 62, 255, 256, 1024, 32767, -32768, 2**31, -(2**31), 2**32, 2**62]
REALS = [0.5, 1e-3, 1e-45, 1e-310, 999_999.0, -999_999.0, 3e38, -3e38, 1e308, np.inf, np.nan]
WORDS = [*map(str, NUMBERS + REALS), "", "-0", "1 1", "0x10", "1_0", "\u0663", "9" * 5000, "&amp;", "<_/>", "<!--"]


def pick(rng, options):
    return options[rng.integers(len(options))]


def damage_bytes(rng, content):
    start = int(rng.integers(len(content)))
    stop = start + pick(rng, [1, 1, 2, 4, 40, len(content)])
    piece = content[start:stop]
    flipped = bytes([content[start] ^ 1 << rng.integers(8)]) + piece[1:]
    return (
        content[:start]
        + pick(rng, [b"", piece * 2, rng.bytes(len(piece)), b"\xff" * len(piece), flipped])
        + content[stop:]
    )


def damage_xml(rng, text):
    pattern = pick(
        rng, [r"(?<=[> ])-?\d[^ <]*"] * 3 + [r"(?s)(?=<(\w+)>)(?=(?:<\1>.*?</\1>))<\1>.*?</\1>", r"<\w+>[^<]*</\w+>"]
    )
    matches = list(re.finditer(pattern, text))
    if not matches:
        return text
    target = pick(rng, matches)
    options = ["", target[0] * 2, pick(rng, matches)[0]] + [pick(rng, WORDS)] * (4 if target[0][0] != "<" else 0)
    return text[: target.start()] + pick(rng, options) + text[target.end() :]


def outcome(path, check):
    """Whether the file was refused or ran."""
    try:
        model = load_model(path)
    except ModelError as error:
        assert str(error).startswith(f"{path}: ") and str(error).isprintable() and len(str(error)) < len(path) + 200
        return "refused"
    check(model.cascade)
    for image, min_size in (GREY, None), (GREY[:9, :7], 1):
        found = model.find(Planes(image), Query(0, min_size, None, 1))
        assert np.isfinite(found["box"]).all() and ((found["score"] >= 0) & (found["score"] <= 1)).all()
    return "ran"


def check_xml_cascade(cascade):
    x, y = cascade.corners()
    assert 0 <= x.min() <= x.max() <= cascade.width and 0 <= y.min() <= y.max() <= cascade.height
    for start, stop in zip(cascade.tree_starts, cascade.tree_starts[1:], strict=False):
        assert stop > start
        for node in range(start, stop):
            assert all(child == 0 or node < child < stop for child in cascade.children[node])
    assert (np.diff(cascade.stage_starts) > 0).all() and cascade.stage_starts[-1] == len(cascade.tree_starts) - 1


@pytest.mark.parametrize("kind", ["new", "old", "lbp"])
def test_xml_files(kind, save):
    rng, outcomes = np.random.default_rng(ord(kind[0])), collections.Counter()
    for _ in range(10 * EFFORT):
        model = random_model(rng, "lbp trees" if kind == "lbp" else "trees", n_stages=2)
        model.stages = [(threshold, trees[:2]) for threshold, trees in model.stages]
        text = old_layout(model) if kind == "old" else new_layout(model)
        for _ in range(15):
            once = damage_xml(rng, text)
            for content in once, damage_xml(rng, once), damage_bytes(rng, text.encode()):
                outcomes[outcome(save(content, "fuzzed.xml"), check_xml_cascade)] += 1
    assert min(outcomes["refused"], outcomes["ran"]) > 30


def check_own_cascade(cascade):
    channel, x, y, width, height, _ = np.moveaxis(cascade.stages.features.astype(int), -1, 0)
    assert (cascade.stages.features[:, :, :5] >= 0).all() and (channel < cascade.window.n_channels).all()
    assert (x + width <= cascade.window.n_columns).all() and (y + height <= cascade.window.n_rows).all()
    assert cascade.ends[-1] == len(cascade.stages) == 4 * len(cascade.stages.stage_thresholds)


@pytest.fixture(scope="module", params=[FACE_MODEL, STUMPS_MODEL], ids=["networks", "stumps"])
def arrays(request):
    """A shipped model, cut to four stumps in each of its parts."""
    with np.load(request.param) as file:
        arrays = dict(file)
    n_parts = len(arrays["ends"])
    arrays |= {name: arrays[name][: 4 * n_parts] for name in ("features", "thresholds", "leaves")}
    for name in [name for name in arrays if name.startswith("step") and name != "steps" and arrays[name].ndim]:
        arrays[name] = arrays[name][: 4 + name.endswith("regression_leaves")]
    return arrays | {"floors": arrays["floors"][:n_parts], "ends": 4 * np.arange(1, n_parts + 1)}


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def npz(arrays, compression=zipfile.ZIP_DEFLATED):
    """Values that are bytes go in as they are."""
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", compression) as archive:
        for name, array in arrays.items():
            archive.writestr(f"{name}.npy", array if isinstance(array, bytes) else npy(array))
    return file.getvalue()


def damage_array(rng, array):
    changed = array.copy()
    with np.errstate(all="ignore"):
        value = np.array(pick(rng, NUMBERS + REALS)).astype(array.dtype)
    changed.flat[pick(rng, [int(rng.integers(array.size))] * 3 + [slice(None)])] = value
    flat, swapped = array.ravel(), array.astype(array.dtype.newbyteorder())
    shapes = [flat, flat[:0], flat[1:], array[None], array.T, np.flip(array), np.asfortranarray(array), swapped]
    types = [
        np.ones(array.shape, dtype) for dtype in (bool, "u1", "i2", "i8", "f2", "f8", "c16", "U2", "m8[s]", object)
    ]
    return pick(rng, [changed, changed, pick(rng, shapes), pick(rng, types), damage_bytes(rng, npy(array))])


def test_own_model_files(arrays, save):
    rng, outcomes, whole = np.random.default_rng(0), collections.Counter(), npz(arrays)
    for _ in range(300 * EFFORT):
        names = rng.choice([name for name, array in arrays.items() if array.size], rng.integers(1, 3), replace=False)
        damaged = arrays | {name: damage_array(rng, arrays[name]) for name in names}
        for content in npz(damaged), damage_bytes(rng, whole):
            outcomes[outcome(save(content, "fuzzed.npz"), check_own_cascade)] += 1
    assert min(outcomes["refused"], outcomes["ran"]) > 30


@pytest.mark.parametrize("compression", [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_an_archive_that_understates_its_size_is_not_unpacked(compression, save):
    size = 48 << 20
    content = npz({"facedetect_version": bytes(size)}, compression)
    path = save(content.replace(size.to_bytes(4, "little"), (10_000).to_bytes(4, "little")), "bomb.npz")
    tracemalloc.start()
    try:
        assert outcome(path, check_own_cascade) == "refused"
        assert tracemalloc.get_traced_memory()[1] < size / 4
    finally:
        tracemalloc.stop()
