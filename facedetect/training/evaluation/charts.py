"""Pictures of evaluations: curves for several models, and contact sheets of one model's mistakes."""

import functools
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from classifiers.plots import plain_text, series_colour
from facedetect.boxes import sizes
from facedetect.defaults import THRESHOLD
from facedetect.files import atomic_path
from facedetect.media.images.image_reader import read_grey

from .contact_sheet import Snapshot, contact_sheet, cut_snapshot
from .measure import Evaluation

MOST_SNAPSHOTS = 100


def plot_roc(results: Mapping[str, Evaluation], ax: Any) -> None:
    """Recall against false alarms an image, on matplotlib axes."""
    curves = [result.curve() for result in results.values()]
    left = 1 / max(result.n_images for result in results.values()) / 2  # stands for none, which a log axis lacks
    right = max(1, *(curve.false_alarms_per_image.max(initial=0) for curve in curves))
    for index, (name, curve) in enumerate(zip(results, curves, strict=True)):
        rates = curve.false_alarms_per_image.clip(left)
        ax.plot(rates, curve.recall, drawstyle="steps-post", **_style(index, name, len(rates)))
    ax.set(xscale="log", xlim=(left, 1.2 * right), xlabel="false alarms an image", ylabel="recall")
    ax.xaxis.set_major_formatter("{x:g}")


def plot_precision_recall(results: Mapping[str, Evaluation], ax: Any) -> None:
    for index, (name, result) in enumerate(results.items()):
        curve, label = result.curve(), f"{name} (AP {result.average_precision():.3f})"
        recall, precision = np.r_[curve.recall[:1] * 0, curve.recall], np.r_[curve.precision[:1], curve.precision]
        ax.plot(recall, precision, drawstyle="steps-pre", **_style(index, label, len(recall)))
    ax.set(xlim=(0, 1.01), xlabel="recall", ylabel="precision")


def misses_sheet(result: Evaluation, threshold: float = THRESHOLD, name: str = "") -> Image.Image:
    """The objects that are not found at `threshold`, largest first, since those are the least expected."""
    missed = np.flatnonzero(result.found_at < threshold)
    object_sizes = sizes(result.objects["box"])
    shown = missed[np.argsort(-object_sizes[missed], kind="stable")[:MOST_SNAPSHOTS]]
    captions = [
        f"{size:.0f} px, " + (f"score {score:.2f}" if score >= result.least_score else "no box")
        for size, score in zip(object_sizes[shown], result.found_at[shown], strict=True)
    ]
    snapshots = _snapshots(result, result.objects[shown], captions, result.boxes[result.scores >= threshold])
    title = f"{len(shown)} of {len(missed):,} misses at threshold {threshold:g}, largest first."
    return contact_sheet(snapshots, f"{title} Orange: the object. Blue: the boxes of {name or 'the model'}.")


def false_alarms_sheet(result: Evaluation, threshold: float = THRESHOLD, name: str = "") -> Image.Image:
    """The wrong boxes at `threshold`, surest first."""
    wrong = np.flatnonzero(~result.correct & (result.scores >= threshold))
    shown = wrong[:MOST_SNAPSHOTS]
    captions = [f"score {score:.3f}" for score in result.scores[shown]]
    snapshots = _snapshots(result, result.boxes[shown], captions, result.objects)
    title = f"{len(shown)} of {len(wrong):,} false alarms at threshold {threshold:g}, surest first."
    return contact_sheet(snapshots, f"{title} Orange: the box of {name or 'the model'}. Blue: labelled objects.")


def save_plots(results: Mapping[str, Evaluation], folder: str | os.PathLike[str]) -> None:
    """Write roc.png and precision-recall.png. This needs matplotlib.

    Parameters
    ----------
    results : mapping of str to Evaluation
        As `evaluate_models` gives them.
    folder : path
        Where to write.

    Examples
    --------
    >>> from facedetect.training.evaluation import evaluate_models
    >>> _ = Path("test.dat").write_text("data/astronaut.jpg 1 180 63 89 110")
    >>> save_plots(evaluate_models("test.dat"), "plots")
    >>> sorted(os.listdir("plots"))
    ['precision-recall.png', 'roc.png']
    """
    from matplotlib.figure import Figure

    for name, plot, corner in ("roc", plot_roc, "right"), ("precision-recall", plot_precision_recall, "left"):
        figure = Figure((7.5, 5), dpi=120, layout="constrained")
        ax: Any = figure.subplots()
        plot(results, ax)
        ax.set(ylim=(0, 1.01), yticks=np.linspace(0, 1, 11))
        ax.grid(alpha=0.3)
        ax.legend(ax.lines, [line.get_label() for line in ax.lines], loc=f"lower {corner}")  # also a name such as _old
        with atomic_path(Path(folder, f"{name}.png")) as temporary:
            figure.savefig(temporary)


def save_sheets(
    results: Mapping[str, Evaluation], folder: str | os.PathLike[str], threshold: float = THRESHOLD
) -> None:
    """Write NAME-misses.png and NAME-false-alarms.png for each model.

    Parameters
    ----------
    results : mapping of str to Evaluation
        As `evaluate_models` gives them.
    folder : path
        Where to write.
    threshold : float
        The least score at which a box counts.

    Examples
    --------
    >>> from facedetect.training.evaluation import evaluate_models
    >>> _ = Path("test.dat").write_text("data/astronaut.jpg 1 180 63 89 110")
    >>> save_sheets(evaluate_models("test.dat"), "sheets")
    >>> sorted(os.listdir("sheets"))
    ['built-in-false-alarms.png', 'built-in-misses.png']
    """
    stems = [re.sub(r"[^\w-]+", "_", name)[-50:].strip("_").lower() for name in results]
    for index, ((name, result), stem) in enumerate(zip(results.items(), stems, strict=True), 1):
        prefix = stem if len(set(stems)) == len(stems) else f"{index}-{stem}"
        for kind, sheet in ("misses", misses_sheet), ("false-alarms", false_alarms_sheet):
            with atomic_path(Path(folder, f"{prefix}-{kind}.png")) as temporary:
                sheet(result, threshold, name).save(temporary)


def _style(index: int, label: str, n_points: int) -> dict[str, Any]:
    """A dot marks where a model runs out of boxes, and shows a curve that is a single point."""
    style = {"color": series_colour(index), "linestyle": ("-", "--", ":", "-.")[index // 8 % 4], "marker": "o", "ms": 4}
    label = plain_text(label.encode(errors="replace").decode())
    return style | {"label": label, "markevery": [-1] if n_points else None}


def _snapshots(result: Evaluation, rows: np.ndarray, captions: Sequence[str], others: np.ndarray) -> list[Snapshot]:
    grey = functools.lru_cache(1)(read_grey)
    root = os.path.commonpath([os.path.dirname(os.path.abspath(path)) for path in result.images])
    snapshots = {}
    for index in np.argsort(rows["image"], kind="stable"):  # by image, so that each is decoded once
        box, image = rows[index]
        path, beside = result.images[image], others["box"][others["image"] == image]
        caption = f"{captions[index]}\n{os.path.relpath(path, root)}"
        snapshots[index] = Snapshot(cut_snapshot(grey(path), box.tolist(), beside.tolist()), caption)
    return [snapshots[index] for index in range(len(rows))]
