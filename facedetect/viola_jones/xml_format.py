"""Reading OpenCV's cascade files, in the layout of opencv_traincascade or the older one of opencv_haartraining.

Kernels check no bounds, so every index and rectangle is checked here.
"""

import itertools
from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeVar
from xml.etree.ElementTree import Element

import numpy as np

from facedetect.errors import ModelError

from .storage import parse_storage
from .xml_cascade import MAX_RECTANGLES, XmlCascade

MAX_WINDOW_SIDE = 1024
MAX_WINDOW_AREA = 1 << 16  # a larger window's sum of squares may not fit in 32 bits
STAGE_EPSILON = np.float32(1e-5)
_LARGEST_REAL = float(np.finfo(np.float32).max)
_Parsed = TypeVar("_Parsed")


class _Feature(NamedTuple):
    rectangles: list[float]  # x, y, width, height and weight of each of the three
    tilted: bool


class _Node(NamedTuple):
    feature: _Feature
    test: list[float]  # a Haar threshold, or the eight words of an LBP set
    children: list[int | None]  # numbered within the tree; None for a leaf
    leaves: list[float]


_Stage = tuple[float, list[list[_Node]]]


def parse_cascade(content: bytes) -> XmlCascade:
    """The cascade in a file's bytes. A ModelError gives the cause, to which the caller adds the file's name."""
    root = parse_storage(content)
    if root.tag != "opencv_storage" or not len(root):
        raise ModelError("not an OpenCV cascade: it has no model inside <opencv_storage>")
    return read_cascade(root[0])


def read_cascade(model: Element) -> XmlCascade:
    if model.find("stages") is None:
        raise ModelError("not an OpenCV cascade: it has no <stages>")
    return _read_old_layout(model) if model.find("size") is not None else _read_new_layout(model)


def _child(parent: Element, tag: str) -> Element:
    child = parent.find(tag)
    if child is None:
        raise ModelError(f"<{tag}> is missing")
    return child


def _each(noun: str, parent: Iterable[Element], read: Callable[[Element], _Parsed]) -> list[_Parsed]:
    """Read every item of a list that may not be empty, and say in an error which item it came from."""
    items: list[_Parsed] = []
    try:
        for element in parent:
            items.append(read(element))
    except ModelError as error:
        raise ModelError(f"{noun} {len(items)}: {error}") from None
    if not items:
        raise ModelError(f"there is no {noun}")
    return items


def _numbers(element: Element, count: int | None = None) -> list[float]:
    numbers = []
    for word in (element.text or "").split():
        try:
            number = float(word)
        except ValueError:
            number = np.nan
        if not abs(number) <= _LARGEST_REAL:
            raise ModelError(f"{word[:30]!r} is not a finite number")
        numbers.append(number)
    if count is not None and len(numbers) != count:
        name = "it" if element.tag == "_" else f"<{element.tag}>"
        raise ModelError(f"{name} has {len(numbers)} numbers, not {count}")
    return numbers


def _number(parent: Element, tag: str) -> float:
    return _numbers(_child(parent, tag), 1)[0]


def _whole(name: str, number: float, lowest: int, highest: int) -> int:
    if not (lowest <= number <= highest and number.is_integer()):
        raise ModelError(f"{name} is {number:.12g}, not a whole number from {lowest} to {highest}")
    return int(number)


def _window(width: float, height: float) -> tuple[int, int]:
    size = _whole("the width", width, 3, MAX_WINDOW_SIDE), _whole("the height", height, 3, MAX_WINDOW_SIDE)
    if width * height > MAX_WINDOW_AREA:
        raise ModelError(f"the {size[0]}x{size[1]} window has more than {MAX_WINDOW_AREA} pixels")
    return size


def _check_rectangle(numbers: list[float], window: tuple[int, int], tilted: bool = False, cells: int = 1) -> None:
    x, y, a, b = numbers[:4]
    inside = x + cells * a <= window[0] and y + cells * b + tilted * a <= window[1] and x >= tilted * b
    if not (inside and min(y, a, b) >= 0 and x.is_integer() and y.is_integer() and a.is_integer() and b.is_integer()):
        text = " ".join(f"{number:g}" for number in (x, y, a, b))
        raise ModelError(f"{text} does not mark out whole pixels inside the {window[0]}x{window[1]} window")


def _haar_feature(element: Element, window: tuple[int, int]) -> _Feature:
    tilted = element.find("tilted") is not None and bool(_whole("<tilted>", _number(element, "tilted"), 0, 1))

    def read_rectangle(item: Element) -> list[float]:
        numbers = _numbers(item, 5)
        _check_rectangle(numbers, window, tilted)
        return numbers

    rectangles = _each("rectangle", _child(element, "rects"), read_rectangle)
    if len(rectangles) > MAX_RECTANGLES:
        raise ModelError(f"it has {len(rectangles)} rectangles, and the most is {MAX_RECTANGLES}")
    return _Feature([*itertools.chain(*rectangles), *[0.0] * 5 * (MAX_RECTANGLES - len(rectangles))], tilted)


def _lbp_feature(element: Element, window: tuple[int, int]) -> _Feature:
    cell = _numbers(_child(element, "rect"), 4)
    _check_rectangle(cell, window, cells=3)
    return _Feature(cell + [0.0] * (5 * MAX_RECTANGLES - 4), False)


def _read_new_layout(model: Element) -> XmlCascade:
    stage_type, feature_type = ((_child(model, tag).text or "").strip(' \t\n"') for tag in ("stageType", "featureType"))
    if stage_type != "BOOST":
        raise ModelError(f"the stage type is {stage_type[:30]!r}, not BOOST")
    if feature_type not in ("HAAR", "LBP"):
        raise ModelError(f"the feature type is {feature_type[:30]!r}; as in OpenCV 4, only HAAR and LBP can be run")
    is_lbp = feature_type == "LBP"
    n_codes, node_size = (256, 11) if is_lbp else (0, 4)
    if _number(_child(model, "featureParams"), "maxCatCount") != n_codes:
        raise ModelError(f"<maxCatCount> must be {n_codes} for {feature_type} features")
    window = _window(_number(model, "width"), _number(model, "height"))
    read_feature = _lbp_feature if is_lbp else _haar_feature
    features = _each("feature", _child(model, "features"), lambda element: read_feature(element, window))

    def read_tree(element: Element) -> list[_Node]:
        numbers = _numbers(_child(element, "internalNodes"))
        n_nodes, spare = divmod(len(numbers), node_size)
        if spare or not n_nodes:
            raise ModelError(f"<internalNodes> has {len(numbers)} numbers, and each node takes {node_size}")
        leaves = _numbers(_child(element, "leafValues"), n_nodes + 1)
        nodes = []
        for start in range(0, len(numbers), node_size):
            left, right, index, *test = numbers[start : start + node_size]
            feature = features[_whole("the feature index", index, 0, len(features) - 1)]
            sides = [_whole("a child index", side, -n_nodes, n_nodes - 1) for side in (left, right)]
            for word in test if is_lbp else ():
                _whole("a word of the code set", word, -(1 << 31), (1 << 32) - 1)
            children = [side if side > 0 else None for side in sides]
            nodes.append(_Node(feature, test, children, [0.0 if side > 0 else leaves[-side] for side in sides]))
        if n_nodes == 1:
            stump_leaves.append(leaves)
        return _parents_first(nodes)

    def read_stage(element: Element) -> _Stage:
        return _number(element, "stageThreshold"), _each("tree", _child(element, "weakClassifiers"), read_tree)

    stump_leaves: list[list[float]] = []
    stages = _each("stage", _child(model, "stages"), read_stage)
    trees = [tree for _, stage_trees in stages for tree in stage_trees]
    if len(stump_leaves) == len(trees):  # OpenCV then ignores the child indices
        for tree, leaves in zip(trees, stump_leaves, strict=True):
            tree[0].leaves[:] = leaves
    return _flatten(window, is_lbp, stages)


def _read_old_layout(model: Element) -> XmlCascade:
    """As in OpenCV 4, the stages run in one chain, whatever their <parent> and <next> say."""
    window = _window(*_numbers(_child(model, "size"), 2))

    def read_node(element: Element, n_nodes: int) -> _Node:
        node = _Node(_haar_feature(_child(element, "feature"), window), [_number(element, "threshold")], [], [])
        for side in "left", "right":
            if element.find(f"{side}_val") is None and element.find(f"{side}_node") is not None:
                node.children.append(_whole("a child index", _number(element, f"{side}_node"), 0, n_nodes - 1))
                node.leaves.append(0.0)
            else:
                node.children.append(None)
                node.leaves.append(_number(element, f"{side}_val"))
        return node

    def read_tree(element: Element) -> list[_Node]:
        return _parents_first(_each("node", element, lambda item: read_node(item, len(element))))

    def read_stage(element: Element) -> _Stage:
        return _number(element, "stage_threshold"), _each("tree", _child(element, "trees"), read_tree)

    return _flatten(window, False, _each("stage", _child(model, "stages"), read_stage))


def _parents_first(nodes: list[_Node]) -> list[_Node]:
    """The nodes that the root leads to, numbered again in the order in which it does."""
    order, seen = [0], {0}
    for index in order:
        children = nodes[index].children
        for side, child in enumerate(children):
            if child in seen:
                raise ModelError(f"node {child} is reached twice, which makes a cycle")
            if child is not None:
                children[side] = len(order)
                order.append(child)
                seen.add(child)
    return [nodes[index] for index in order]


def _flatten(window: tuple[int, int], is_lbp: bool, stages: list[_Stage]) -> XmlCascade:
    trees = [tree for _, stage_trees in stages for tree in stage_trees]
    nodes = [node for tree in trees for node in tree]
    tree_starts = np.cumsum([0, *map(len, trees)], dtype=np.int32)
    children = np.array([[child or 0 for child in node.children] for node in nodes], np.int32)
    roots = np.repeat(tree_starts[:-1], np.diff(tree_starts))
    rectangles = np.array([node.feature.rectangles for node in nodes]).reshape(-1, MAX_RECTANGLES, 5)
    tests = np.array([node.test for node in nodes])
    return XmlCascade(
        *window,
        is_lbp,
        rectangles=rectangles[:, :, :4].astype(np.int32),
        weights=rectangles[:, :, 4].astype(np.float32),
        tilted=np.array([node.feature.tilted for node in nodes]),
        thresholds=np.zeros(len(nodes), np.float32) if is_lbp else tests[:, 0].astype(np.float32),
        code_sets=tests.astype(np.int64).astype(np.uint32) if is_lbp else np.zeros((len(nodes), 8), np.uint32),
        children=np.where(children > 0, children + roots[:, None], 0),
        leaves=np.array([node.leaves for node in nodes], np.float32),
        tree_starts=tree_starts,
        stage_starts=np.cumsum([0, *(len(stage_trees) for _, stage_trees in stages)], dtype=np.int32),
        stage_thresholds=np.array([threshold for threshold, _ in stages], np.float32) - STAGE_EPSILON,
    )
