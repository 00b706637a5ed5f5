"""Random cascades, their XML in both layouts, and a plain NumPy detector to hold the fast one against."""

import itertools
import os
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import pytest

DATA = Path(__file__).resolve().parents[2] / "data"
EFFORT = int(os.environ.get("FACEDETECT_TEST_EFFORT", 1))
"""Multiplies the number of random cases in the parity and fuzz tests."""
needs_opencv_4 = pytest.mark.skipif(
    not hasattr(cv2, "CascadeClassifier"), reason=f"needs OpenCV 4 to compare with; {cv2.__version__} has no cascades"
)
f32 = np.float32


@dataclass
class Node:
    rectangles: list  # of (x, y, width, height, weight); for LBP, one (x, y, width, height)
    tilted: bool
    test: list  # a threshold, or eight words
    sides: list  # left and right: a Node, or a leaf's value


@dataclass
class Model:
    width: int
    height: int
    is_lbp: bool
    stages: list  # of (threshold, list of root Nodes)


def photo(name="astronaut"):
    return cv2.cvtColor(cv2.imread(str(DATA / f"{name}.jpg")), cv2.COLOR_BGR2GRAY)


def random_crop(rng, image, least, most):
    height, width = (rng.integers(min(least, side), min(most, side) + 1) for side in image.shape)
    top, left = rng.integers(image.shape[0] - height + 1), rng.integers(image.shape[1] - width + 1)
    return image[top : top + height, left : left + width]


def random_model(rng, kind, window=None, n_stages=None):
    """`kind` is stumps, tilted, trees, lbp or lbp trees. Each stage passes about half of all windows, or more."""
    width, height = window or rng.integers(4, 34, 2).tolist()

    def rectangle(tilted):
        while True:
            x, y, a, b = (int(rng.integers(least, most + 1)) for least in (0, 1) for most in (width, height))
            if x + a <= width and y + b + tilted * a <= height and x >= tilted * b:
                return x, y, a, b

    def haar_rectangles(tilted):
        x, y, a, b = whole = rectangle(tilted)
        if rng.random() < 0.5:  # the usual kind, with one side in common
            c, d = max(a // 2, 1), max(b // 2, 1)
            halves = [(x, y, c, b), (x, y, a, d), (x + a - c, y + tilted * (a - c), c, b)]
            parts = [[*halves, (x - tilted * (b - d), y + b - d, a, d)][rng.integers(4)]]
        else:
            parts = [rectangle(tilted) for _ in range(rng.integers(1, 3))]
        return [(*whole, -1.0), *((*part, a * b / (part[2] * part[3] * len(parts))) for part in parts)]

    def node(depth):
        deeper = "trees" in kind and depth < 3
        sides = [node(depth + 1) if deeper and rng.random() < 0.4 else rng.normal() for _ in range(2)]
        if "lbp" in kind:
            a, b = int(rng.integers(1, width // 3 + 1)), int(rng.integers(1, height // 3 + 1))
            cell = int(rng.integers(width - 3 * a + 1)), int(rng.integers(height - 3 * b + 1)), a, b
            return Node([cell], False, rng.integers(-(2**31), 2**31, 8).tolist(), sides)
        tilted = kind != "stumps" and bool(rng.random() < 0.5)
        return Node(haar_rectangles(tilted), tilted, [rng.choice([0, rng.normal(0, 0.01)]).item()], sides)

    def mean(side):
        return np.mean([mean(child) for child in side.sides]) if isinstance(side, Node) else side

    stages = [[node(0) for _ in range(rng.integers(1, 12))] for _ in range(n_stages or rng.integers(2, 9))]
    return Model(width, height, "lbp" in kind, [(float(sum(map(mean, trees))) - 0.3, trees) for trees in stages])


def _tag(name, *parts):
    return f"<{name}>{' '.join(map(str, parts))}</{name}>\n"


def _nodes(root):
    return [root, *(node for side in root.sides if isinstance(side, Node) for node in _nodes(side))]


def _feature(node):
    if len(node.rectangles[0]) == 4:
        return _tag("rect", *node.rectangles[0])
    return _tag("rects", *(_tag("_", *box) for box in node.rectangles)) + _tag("tilted", int(node.tilted))


def new_layout(model):
    features = []

    def tree(root):
        nodes, numbers, leaves = _nodes(root), [], []
        nodes[1:] = nodes[:0:-1]  # children before their parents, which the format allows
        for node in nodes:
            for side in node.sides:
                numbers.append(nodes.index(side) if isinstance(side, Node) else -len(leaves))
                leaves += [] if isinstance(side, Node) else [side]
            numbers += [len(features), *node.test]
            features.append(_tag("_", _feature(node)))
        return _tag("_", _tag("internalNodes", *numbers), _tag("leafValues", *leaves))

    stages = [
        _tag("_", _tag("stageThreshold", threshold), _tag("weakClassifiers", *map(tree, trees)))
        for threshold, trees in model.stages
    ]
    parts = [
        _tag("stageType", "BOOST") + _tag("featureType", "LBP" if model.is_lbp else "HAAR"),
        _tag("height", model.height) + _tag("width", model.width),
        _tag("featureParams", _tag("maxCatCount", 256 * model.is_lbp)),
        _tag("stages", *stages) + _tag("features", *features),
    ]
    return '<?xml version="1.0"?>\n' + _tag("opencv_storage", _tag("cascade", *parts))


def old_layout(model):
    def tree(root):
        nodes, items = _nodes(root), []
        for node in nodes:
            sides = (
                _tag(f"{name}_node", nodes.index(side)) if isinstance(side, Node) else _tag(f"{name}_val", side)
                for name, side in zip(("left", "right"), node.sides, strict=True)
            )
            items.append(_tag("_", _tag("feature", _feature(node)), _tag("threshold", *node.test), *sides))
        return _tag("_", *items)

    stages = (
        _tag("_", _tag("trees", *map(tree, trees)), _tag("stage_threshold", threshold), _tag("parent", index - 1))
        for index, (threshold, trees) in enumerate(model.stages)
    )
    parts = _tag("size", model.width, model.height), _tag("stages", *stages)
    return '<?xml version="1.0"?>\n' + _tag("opencv_storage", _tag("sample", *parts))


def rectangle_mask(width, height, x, y, a, b, tilted):
    """Which of a window's pixels a rectangle holds."""
    rows, columns = np.mgrid[:height, :width]
    if not tilted:
        return (x <= columns) & (columns < x + a) & (y <= rows) & (rows < y + b)
    along, across = (rows - y) + (columns - x) + 1, (rows - y) - (columns - x) - 1
    return (along >= 0) & (along < 2 * a) & (across >= 0) & (across < 2 * b)


def naive_level(model, pixels, step):
    """For each window of one level: how many stages it passes (-1 if it is too flat), and its last total."""
    windows = np.lib.stride_tricks.sliding_window_view(pixels, (model.height, model.width))[::step, ::step]
    shape, windows = windows.shape[:2], windows.reshape(-1, model.width * model.height).T.astype(np.uint16, order="C")

    def box(*rectangle, tilted=False, of=windows):
        return of[rectangle_mask(model.width, model.height, *rectangle, tilted).ravel()].sum(axis=0, dtype=float)

    inner, area = (1, 1, model.width - 2, model.height - 2), (model.width - 2) * (model.height - 2)
    spread = area * box(*inner, of=windows**2) - box(*inner) ** 2
    normaliser = f32(1 / np.sqrt(np.maximum(spread, 1)))

    def leaves(node):
        if not isinstance(node, Node):
            return f32(node)
        if model.is_lbp:
            x, y, a, b = node.rectangles[0]
            ring = [(0, 1), (0, 2), (1, 2), (2, 2), (2, 1), (2, 0), (1, 0), (0, 0)]
            centre = box(x + a, y + b, a, b)
            code = sum((box(x + i * a, y + j * b, a, b) >= centre) << bit for bit, (i, j) in enumerate(ring))
            left = np.array(node.test)[code // 32] >> code % 32 & 1
        else:
            value = sum(f32(weight) * f32(box(*place, tilted=node.tilted)) for *place, weight in node.rectangles)
            left = value * normaliser < f32(node.test[0])
        return np.where(left, *map(leaves, node.sides))

    totals = [sum(leaves(tree).astype(float) for tree in trees) for _, trees in model.stages]
    passes = [total >= f32(stage[0]) - f32(1e-5) for total, stage in zip(totals, model.stages, strict=True)]
    depth = np.where(model.is_lbp | (area * normaliser.astype(float) < 0.1), np.cumprod(passes, axis=0).sum(axis=0), -1)
    return depth.reshape(shape), totals[-1].reshape(shape)


def naive_windows(model, grey, scale_factor):
    """Rows of x, y, width, height and last total for every accepted window, not clipped."""
    found, factor, (height, width) = [], 1.0, grey.shape
    n_stripes = -(-(width + 1 - model.width) // 32)
    while round(model.width * factor) <= width and round(model.height * factor) <= height:
        scale, step, factor = f32(factor), 1 if f32(factor) >= 2 else 2, factor * scale_factor
        size = round(f32(width) / scale), round(f32(height) / scale)
        if size[0] < model.width or size[1] < model.height:
            continue
        depth, totals = naive_level(model, cv2.resize(grey, size, interpolation=cv2.INTER_LINEAR_EXACT), step)
        stripe = max(-(-((size[1] + 1 - model.height) // step) // n_stripes), 1)
        for row, depths in enumerate(depth[: n_stripes * stripe].tolist()):
            column = 0
            while column < len(depths):
                if depths[column] == len(model.stages):
                    box = column * step, row * step, model.width, model.height
                    found.append([*(round(f32(value) * scale) for value in box), totals[row, column]])
                column += 2 if depths[column] == 0 else 1
    return np.array(found).reshape(-1, 5)


def naive_groups(boxes, threshold, eps):
    """Boxes and counts, from every pair."""
    labels = list(range(len(boxes)))
    for (i, a), (j, b) in itertools.combinations(enumerate(boxes), 2):
        moves = a[0] - b[0], a[1] - b[1], a[0] + a[2] - b[0] - b[2], a[1] + a[3] - b[1] - b[3]
        if max(map(abs, moves)) <= eps * (min(a[2], b[2]) + min(a[3], b[3])) * 0.5:
            low, high = sorted((labels[i], labels[j]))
            labels = [low if label == high else label for label in labels]
    clusters = []
    for label in sorted(set(labels)):
        members = [box for box, its_label in zip(boxes, labels, strict=True) if its_label == label]
        if len(members) > threshold:
            mean = np.rint(f32(np.sum(members, axis=0)) * (f32(1) / f32(len(members))))
            clusters.append([*map(int, mean), len(members)])

    def swallows(outer, inner):
        grow = [round(outer[2] * eps), round(outer[3] * eps)]
        inside = all(
            inner[k] >= outer[k] - grow[k] and inner[k] + inner[k + 2] <= outer[k] + outer[k + 2] + grow[k]
            for k in (0, 1)
        )
        return outer is not inner and inside and (outer[4] > max(3, inner[4]) or inner[4] < 3)

    return [inner for inner in clusters if not any(swallows(outer, inner) for outer in clusters)]


def rows(*columns):
    """A method's results side by side, sorted. OpenCV gives empty tuples where it finds nothing."""
    return sorted(np.column_stack(columns).tolist()) if len(columns[0]) else []
