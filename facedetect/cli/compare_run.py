"""What compare-classifiers does once its arguments are checked: it runs the experiment, and prints and saves."""

import argparse
import contextlib
import csv
import importlib.util
import json
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from facedetect.baselines.comparison import Result, measure, summarise
from facedetect.baselines.experiment import Experiment
from facedetect.baselines.lineup import lineup
from facedetect.cli.common import printable
from facedetect.cli.printing import Report
from facedetect.files import atomic_path
from facedetect.models import load_model
from facedetect.training.readers import list_images

_HEADINGS = ("classifier", "accuracy (sd)", "AUC", "recall at 1%", "recall at 0.1%", "training, s", "a window, us")


def run(args: argparse.Namespace, names: Sequence[str]) -> None:
    cascade = load_model(args.model) if args.model else None
    photos = list_images(args.rescore) if args.rescore else []
    experiment = Experiment(*(getattr(args, name) for name in Experiment._fields))
    _say("reading the data")
    sides = experiment.read_sides(
        (args.annotations, args.positives, args.backgrounds),
        (args.test_annotations, args.test_positives, args.test_backgrounds),
    )
    if cascade is None and (args.hard or photos):
        _say("training a short cascade on the training side")
        cascade = experiment.short_cascade(sides[0])
    repeats: dict[str, list[Result]] = {name: [] for name in names}
    scores = {}
    for seed in range(args.seed, args.seed + args.repeats):  # the plot and the detections are the last one's
        features, (training, test) = experiment.draw(sides, cascade, seed, _say)
        baselines = [baseline for baseline in lineup(args.features, seed, args.threads) if baseline.name in names]
        for baseline in baselines:
            result, scores[baseline.name] = measure(baseline, training, test)
            repeats[baseline.name].append(result)
    results = [summarise(each) for each in repeats.values()]
    _print_row(_HEADINGS)
    for row in results:
        measures = (f"{mean:.3f} ({spread:.3f})" for mean, spread in zip(row[1:5], row[7:], strict=True))
        _print_row([row.classifier, *measures, f"{row.training_seconds:.3f}", f"{row.microseconds_per_window:.3f}"])
    if args.output:
        _save_table(results, args.output)
        if importlib.util.find_spec("matplotlib"):
            _save_plot(test[1], scores, args.output.with_name(f"{args.output.stem}-roc.png"))
        else:
            _say("no ROC plot was drawn: it needs matplotlib")
    if cascade and photos:
        _say(f"rescoring the cascade's candidates in {len(photos):,} photos")
        with contextlib.ExitStack() as stack:
            reports = {}
            for name in "cascade", *names:
                temporary = stack.enter_context(atomic_path(args.detections / f"{name}.jsonl"))
                reports[name] = Report(stack.enter_context(temporary.open("wb")), "jsonl")
            for photo in photos:
                for name, frame in experiment.rescore(photo, cascade, features, baselines):
                    reports[name].add(str(photo), frame)


def _say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def _print_row(cells: Sequence[str]) -> None:
    print(cells[0].ljust(20), *(cell.rjust(16) for cell in cells[1:]), sep="", flush=True)


def _save_table(results: Sequence[Result], path: Path) -> None:
    with atomic_path(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        if path.suffix.lower() == ".json":
            json.dump([result._asdict() for result in results], file, indent=1)
        else:
            csv.writer(file).writerows([Result._fields, *results])


def _save_plot(labels: np.ndarray, scores: Mapping[str, np.ndarray], path: Path) -> None:
    from matplotlib.figure import Figure

    from classifiers.plots import plot_roc

    figure = Figure((11, 6), layout="constrained")
    plot_roc(labels, scores, log=True, ax=figure.subplots())
    with atomic_path(path) as temporary:
        figure.savefig(temporary)
