"""What compare-classifiers does once its arguments are checked: the steps in order, and their output."""

import argparse
import contextlib
import csv
import importlib.util
import json
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from facedetect.baselines.comparison import Result, measure, rescore
from facedetect.baselines.feature_set import FeatureSet, choose_features
from facedetect.baselines.lineup import Baseline
from facedetect.baselines.windows import labelled_windows
from facedetect.cli.common import printable
from facedetect.cli.printing import Report
from facedetect.face import Frame, clipped_faces
from facedetect.files import atomic_path
from facedetect.media.image_reader import read_grey
from facedetect.models import Model, load_model
from facedetect.training.data.dataset import Dataset, load_sources
from facedetect.training.data.listing import list_sources
from facedetect.training.readers import Split, is_annotated, list_images
from facedetect.training.recipe import Recipe
from facedetect.training.trainer import train

_TEST_SHARE = 0.25
_SHORT_CASCADE = 128  # stumps: it keeps nearly every object, and plenty of mistakes to learn from
_PHOTOS_AT_ONCE = 16
_HEADINGS = ("classifier", "accuracy", "AUC", "recall at 1%", "recall at 0.1%", "training, s", "a window, us")


def run(args: argparse.Namespace, baselines: Sequence[Baseline]) -> None:
    cascade = load_model(args.model) if args.model else None
    photos = list_images(args.rescore) if args.rescore else []
    sides = _read_sides(args)
    if cascade is None and (args.hard or photos):
        _say("training a short cascade on the training side")
        recipe = Recipe(args.seed, args.object_size, stumps=_SHORT_CASCADE, miss_rate=0.03)
        cascade = train(sides[0], recipe, threads=args.threads)

    rng, window = np.random.default_rng(args.seed), sides[0].window(args.object_size)
    training, test = (labelled_windows(s, window, args.samples, args.hard, cascade, rng, args.threads) for s in sides)
    for name, labels in ("training", training.labels), ("test", test.labels):
        _say(f"{name}: {labels.sum():,} objects and {len(labels) - labels.sum():,} negatives")
    features = choose_features(training, window, args.features, args.select == "boosting", rng, args.threads)
    tables = [(features.measure(side.patches, args.threads), side.labels) for side in (training, test)]

    results, scores = [], {}
    _print_row(_HEADINGS)
    for baseline in baselines:
        result, scores[baseline.name] = measure(baseline, *tables)
        results.append(result)
        _print_row([result.classifier, *(f"{x:.4f}" for x in result[1:5]), *(f"{x:.3f}" for x in result[5:])])
    if args.output:
        _save_table(results, args.output)
        if importlib.util.find_spec("matplotlib"):
            _save_plot(test.labels, scores, args.output.with_name(f"{args.output.stem}-roc.png"))
        else:
            _say("no ROC plot was drawn: it needs matplotlib")
    if cascade and photos:
        _save_detections(photos, cascade, features, baselines, args.detections, args.threads)


def _read_sides(args: argparse.Namespace) -> tuple[Dataset, Dataset]:
    def load(annotations: list[Path], positives: list[Path], backgrounds: list[Path], split: Split) -> Dataset:
        classes = args.classes if annotations or any(map(is_annotated, positives)) else ()
        sources = list_sources(annotations, positives, backgrounds, classes, split=split)
        return load_sources(sources, args.object_size, args.threads)

    _say("reading the data")
    data = load(args.annotations, args.positives, args.backgrounds, "train")
    test = args.test_annotations, args.test_positives, args.test_backgrounds
    return (data, load(*test, "val")) if any(test) else data.split(_TEST_SHARE, args.seed)


def _say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def _print_row(cells: Sequence[str]) -> None:
    numbers = (cell.rjust(max(len(heading), 6) + 2) for cell, heading in zip(cells[1:], _HEADINGS[1:], strict=True))
    print(cells[0].ljust(20), *numbers, sep="", flush=True)


def _save_table(results: Sequence[Result], path: Path) -> None:
    with atomic_path(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        if path.suffix.lower() == ".json":
            json.dump([result._asdict() for result in results], file, indent=1)
        else:
            csv.writer(file).writerows([Result._fields, *results])


def _save_plot(labels: np.ndarray, scores: Mapping[str, np.ndarray], path: Path) -> None:
    from matplotlib.figure import Figure

    from classifiers.plots import plot_roc

    figure = Figure((9, 6), layout="constrained")
    plot_roc(labels, scores, log=True, ax=figure.subplots())
    with atomic_path(path) as temporary:
        figure.savefig(temporary)


def _save_detections(
    photos: Sequence[Path],
    cascade: Model,
    features: FeatureSet,
    baselines: Sequence[Baseline],
    folder: Path,
    threads: int | None,
) -> None:
    _say(f"rescoring the cascade's candidates in {len(photos):,} photos")
    with contextlib.ExitStack() as stack:
        reports = {}
        for name in "cascade", *(baseline.name for baseline in baselines):
            temporary = stack.enter_context(atomic_path(folder / f"{name}.jsonl"))
            reports[name] = Report(stack.enter_context(temporary.open("wb")), "jsonl")
        for start in range(0, len(photos), _PHOTOS_AT_ONCE):
            paths = photos[start : start + _PHOTOS_AT_ONCE]
            greys = [read_grey(path, threads) for path in paths]
            for name, found in rescore(greys, cascade, features, baselines, threads).items():
                for path, grey, rows in zip(paths, greys, found, strict=True):
                    height, width = grey.shape
                    reports[name].add(str(path), Frame(width, height, clipped_faces(rows, width, height)))
