"""Pictures of models. They need matplotlib, which the `plot` extra brings.

Each function draws on `ax`, or on a new figure, and returns the axes.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from classifiers.cross_validation import LearningCurve
from classifiers.decision_tree import DecisionTree
from classifiers.metrics import roc_auc_score, roc_curve
from classifiers.support.validation import as_labels, as_numbers, as_table, check_count, column_names

# Okabe and Ito's colours, which stay distinct with the common kinds of colour blindness.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#000000")
_MARKERS = "o^sDvPX"
_MOST_LEAVES = 64


def plot_decision_boundary(model: Any, X: Any, y: Any, *, ax: Any = None, resolution: int = 300) -> Any:
    """The region of each class for a model fitted to two features, under the samples.

    An SVM's support vectors are ringed. With two classes its margin, ``f = -1`` and ``f = 1``, is dashed, and each
    sample with slack is joined to its own side of the margin, or with a curved margin is crossed.

    Parameters
    ----------
    model : fitted model
    X, y : arrays of shape (n_samples, 2) and (n_samples,)
    ax : matplotlib axes, optional
    resolution : int
        The number of points along each side at which the model is asked.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from classifiers import SVM
    >>> X, y = [[0, 0], [1, 0], [2, 3], [3, 3]], ["a", "a", "b", "b"]
    >>> ax = plot_decision_boundary(SVM(kernel="linear").fit(X, y), X, y, ax=Figure().subplots())
    """
    points = as_numbers(as_table(X))
    y = as_labels(y, len(points))
    if points.shape[1] != 2:
        raise ValueError(f"a decision boundary is drawn for two features, and X has {points.shape[1]}")
    border = np.where(np.ptp(points, axis=0) > 0, np.ptp(points, axis=0) * 0.06, 1)
    resolution = check_count("resolution", resolution, 2)
    ticks = np.linspace(points.min(axis=0) - border, points.max(axis=0) + border, resolution)
    across, up = np.meshgrid(*ticks.T)
    grid = np.column_stack((across.ravel(), up.ravel()))
    predicted = model.predict(grid).reshape(across.shape)
    ax = new_axes(ax)
    for index, label in enumerate(model.classes_):
        if (region := predicted == label).any():
            ax.contourf(across, up, region, [0.5, 1.5], colors=[series_colour(index)], alpha=0.22)
        marker = _MARKERS[index % len(_MARKERS)]
        ax.scatter(
            *points[y == label].T,
            s=12,
            color=series_colour(index),
            marker=marker,
            linewidths=0,
            label=plain_text(label),
            zorder=2,
        )
    if hasattr(model, "support_vectors_"):
        ax.scatter(*model.support_vectors_.T, s=40, facecolors="none", edgecolors="0.25", linewidths=0.5, zorder=3)
        if len(model.classes_) == 2:
            values = model.decision_function(grid).reshape(across.shape)
            ax.contour(across, up, values, [-1, 0, 1], colors="0.25", linewidths=0.8, linestyles=["--", "-", "--"])
            _draw_slacks(model, points, np.where(y == model.classes_[1], 1, -1), ax)
    if (names := column_names(X)) is not None:
        ax.set(xlabel=plain_text(names[0]), ylabel=plain_text(names[1]))
    ax.set(xlim=ticks[[0, -1], 0], ylim=ticks[[0, -1], 1])
    return ax


def _draw_slacks(model: Any, points: np.ndarray, signs: np.ndarray, ax: Any) -> None:
    slacks = 1 - signs * model.decision_function(points)
    inside = slacks > 2 * model.tol
    if hasattr(model, "coef_") and (w := model.coef_[0]).any():
        ends = points + (signs * slacks)[:, None] * w / (w @ w)
        ax.plot(*np.stack((points[inside], ends[inside])).transpose(2, 0, 1), color=series_colour(5), linewidth=0.8)
    else:
        ax.scatter(*points[inside].T, s=14, marker="x", color="0.25", linewidths=0.5, zorder=3)


def plot_tree(tree: DecisionTree, feature_names: Any = None, *, max_depth: int | None = None, ax: Any = None) -> Any:
    """The tests and their gains from the top down, and the leaves in their classes' colours.

    Parameters
    ----------
    tree : fitted DecisionTree
    feature_names : sequence of str, optional
    max_depth : int, optional
        How many levels of tests to show.
    ax : matplotlib axes, optional

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> ax = plot_tree(DecisionTree().fit([[0], [1]], ["a", "b"]), ["size"], ax=Figure().subplots())
    """
    names, visits = tree._feature_names(feature_names), tree.walk(max_depth)
    children: dict[int, list[int]] = {}
    for node, parent, _ in visits:
        children.setdefault(parent, []).append(node)
    ends = [node for node, _, _ in visits if node not in children]
    if len(ends) > _MOST_LEAVES:
        raise ValueError(
            f"{len(ends)} leaves are too many to read; give a max_depth that leaves {_MOST_LEAVES} or fewer"
        )
    places = {node: float(place) for place, node in enumerate(ends)}
    for node, _, _ in reversed(visits):
        if node in children:
            places[node] = (places[children[node][0]] + places[children[node][-1]]) / 2
    height = max(depth for _, _, depth in visits)
    ax = new_axes(ax, (1.1 * len(ends) + 1, height + 1.0))
    centred = {"ha": "center", "va": "center", "fontsize": 9}
    for node, parent, depth in visits:
        if node in children:
            text, fill = f"{names[tree.tree_.feature[node]]}\ngain {tree.tree_.gain[node]:.3f}", "white"
        else:
            text = "\n(".join(tree.leaf_text(node).rsplit(" (", 1)) + (" ..." if tree.tree_.n_children[node] else "")
            fill = _tint(series_colour(int(tree.tree_.class_weights[node].argmax())))
        box = {"boxstyle": "round", "facecolor": fill, "edgecolor": "0.4"}
        ax.text(places[node], -depth, plain_text(text), bbox=box, **centred)
        if parent >= 0:
            ax.plot([places[parent], places[node]], [1 - depth, -depth], color="0.6", linewidth=1)
            answer, box = plain_text(tree.branch_text(node, parent)), {"facecolor": "white", "edgecolor": "none"}
            ax.text(0.42 * places[parent] + 0.58 * places[node], 0.42 - depth, answer, bbox=box | {"pad": 1}, **centred)
    ax.set(xlim=(-0.6, len(ends) - 0.4), ylim=(-height - 0.4, 0.4))
    ax.set_axis_off()
    return ax


def plot_learning_curve(curve: LearningCurve, *, ax: Any = None) -> Any:
    """The mean scores from `learning_curve`, in a band of one standard deviation over the folds.

    Parameters
    ----------
    curve : LearningCurve
    ax : matplotlib axes, optional

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from classifiers.cross_validation import learning_curve
    >>> curve = learning_curve(DecisionTree(), np.arange(40)[:, None], np.arange(40) >= 20, train_sizes=[4, 30])
    >>> ax = plot_learning_curve(curve, ax=Figure().subplots())
    """
    ax = new_axes(ax)
    for index, (name, scores) in enumerate((("training", curve.train_scores), ("held out", curve.test_scores))):
        mean, deviation = scores.mean(axis=1), scores.std(axis=1)
        ax.plot(curve.sizes, mean, marker=_MARKERS[index], color=series_colour(index), label=name)
        ax.fill_between(
            curve.sizes, mean - deviation, mean + deviation, color=series_colour(index), alpha=0.2, linewidth=0
        )
    ax.set(xlabel="training samples", ylabel="score")
    ax.legend()
    return ax


def plot_roc(y_true: Any, scores: Any, *, pos_label: Any = None, log: bool = False, ax: Any = None) -> Any:
    """The ROC curve of some scores.

    Parameters
    ----------
    y_true : array of shape (n_samples,)
    scores : array of shape (n_samples,), or a dictionary of them by name
    pos_label : label, optional
        As for `roc_curve`.
    log : bool
        Spread out the low rates.
    ax : matplotlib axes, optional

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> ax = plot_roc([0, 1, 0, 1], [0.1, 0.3, 0.4, 0.8], ax=Figure().subplots())
    """
    ax, lowest = new_axes(ax), 0.1
    for index, (name, values) in enumerate(scores.items() if isinstance(scores, Mapping) else [("", scores)]):
        rates, recalls, _ = roc_curve(y_true, values, pos_label=pos_label)
        label = f"{name} (AUC {roc_auc_score(y_true, values, pos_label=pos_label):.3f})".strip()
        style = ("-", "--", ":", "-.")[index // len(_COLOURS) % 4]
        joins = "steps-post" if log else "default"  # a line from a rate of 0 would be drawn level with its far end
        ax.plot(rates, recalls, style, drawstyle=joins, color=series_colour(index), label=plain_text(label))
        lowest = min(lowest, 10 ** math.floor(math.log10(rates[rates > 0][0])))
    ax.set(xlabel="false-alarm rate", ylabel="recall", ylim=(0, 1.01), xscale="log" if log else "linear")
    ax.set_xlim(lowest if log else -0.01, 1)
    place = {"loc": "center left", "bbox_to_anchor": (1, 0.5)} if len(ax.lines) > 1 else {"loc": "lower right"}
    ax.legend(fontsize="small", **place)
    return ax


def new_axes(ax: Any, size: tuple[float, float] | None = None) -> Any:
    """`ax`, or if that is None, the axes of a new figure."""
    if ax is not None:
        return ax
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("plots need matplotlib: pip install matplotlib") from error
    return pyplot.subplots(figsize=size, layout="constrained")[1]


def series_colour(index: int) -> str:
    return _COLOURS[index % len(_COLOURS)]


def _tint(colour: str) -> str:
    return "#" + bytes(178 + part * 3 // 10 for part in bytes.fromhex(colour[1:])).hex()


def plain_text(text: Any) -> str:
    """Between dollar signs, as in prices, matplotlib would read a formula."""
    return str(text).replace("$", r"\$")
