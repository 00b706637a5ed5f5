"""evaluate-cascade: measure models against annotated photos."""

import argparse
import contextlib
import importlib.util
import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from facedetect.cli.common import command, printable
from facedetect.cli.printing import counted
from facedetect.cli.progress import ProgressBars
from facedetect.defaults import THRESHOLD
from facedetect.errors import InputError


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="evaluate-cascade", description="Measure models against annotated photos.")
    several: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}
    add = parser.add_argument_group("data").add_argument
    text = "a dataset's folder or annotation file: WIDER FACE, FDDB, COCO, YOLO, VOC, LabelMe, CVAT, CSV and more"
    add("--annotations", metavar="PATH", type=Path, required=True, help=text, **several)
    add("--class", dest="classes", metavar="NAME", help="the classes that are the object, or all", **several)
    add("--images", metavar="FOLDER", type=Path, help="where the annotated images are, if not in a usual place")
    add("--backgrounds", metavar="PATH", type=Path, help="further images without the object", **several)
    add = parser.add_argument_group("models").add_argument
    add("--model", help="trained .npz files, OpenCV cascades, stumps, or built-in (the default)", **several)
    add("--min-size", metavar="PIXELS", type=int, help="search from this size up, and leave smaller objects out")
    add("--max-size", metavar="PIXELS", type=int, help="search up to this size, and leave larger objects out")
    add("--fast", action="store_true", help="search as detect-faces --fast does")
    add("--threads", type=int, help="default: every core")
    add = parser.add_argument_group("results").add_argument
    text = "false alarms an image at which to give the recall (default: 0.01 0.1 0.35 1)"
    add("--false-alarms", metavar="RATE", type=float, help=text, **several)
    add("--threshold", type=float, default=THRESHOLD, help="for recall by size and the sheets (default: %(default)s)")
    add("--no-fit", dest="fit", action="store_false", help="judge boxes as they are, not fitted to the dataset's style")
    add("--format", choices=("text", "json"), default="text", help="json adds the whole curves (default: text)")
    add("--plots", metavar="FOLDER", type=Path, help="write the ROC and precision-recall plots here")
    add("--sheets", metavar="FOLDER", type=Path, help="write contact sheets of the misses and false alarms here")
    return parser


@command
def main(argv: Sequence[str] | None = None) -> int:
    parser = _parser()
    args = parser.parse_args(argv)
    if any(value is not None and value < 1 for value in (args.min_size, args.max_size, args.threads)):
        parser.error("--min-size, --max-size and --threads must be at least 1")
    if args.min_size and args.max_size and args.min_size > args.max_size:
        parser.error("--min-size is larger than --max-size")
    if not 0 <= args.threshold <= 1:
        parser.error("--threshold must be from 0 to 1")
    if not all(0 <= rate <= 1e6 for rate in args.false_alarms):
        parser.error("--false-alarms must be from 0 to a million")
    if args.plots and not importlib.util.find_spec("matplotlib"):
        raise InputError("--plots needs matplotlib: pip install matplotlib")

    from facedetect.media.images.image_reader import configure_pillow
    from facedetect.training.evaluation import charts, measure, wider_subsets
    from facedetect.training.readers import find_label_sets

    configure_pillow()
    settings = {name: getattr(args, name) for name in ("min_size", "max_size", "fast")}
    least_score = min(args.threshold, measure.LEAST_SCORE)
    detectors = measure.load_detectors(args.model or [None], threshold=least_score, **settings)
    images = measure.read_test_set(args.annotations, args.classes, args.backgrounds, args.images)
    wider = wider_subsets.find_subsets(args.annotations)
    for folder in filter(None, (args.plots, args.sheets)):
        _prepare(folder, images, args.backgrounds)
    with contextlib.closing(ProgressBars(True, True, lambda: len(images))) as progress:
        for path in filter(Path.is_dir, args.annotations):
            for labels in find_label_sets(path, "val"):
                progress.say(printable(f"read {labels.path} ({labels.format})"))
        results = measure.evaluate_detectors(detectors, images, args.fit, args.threads, progress.file_done, wider)

    rates = args.false_alarms or measure.RATES
    summaries = {name: result.summary(args.threshold, rates) for name, result in results.items()}
    if args.format == "json":
        print(json.dumps([{"model": name} | summary for name, summary in summaries.items()]))
    else:
        _print_table(summaries)
    if args.plots:
        charts.save_plots(results, args.plots)
    if args.sheets:
        charts.save_sheets(results, args.sheets, args.threshold)
    return 0


def _prepare(folder: Path, images: Iterable[Path], backgrounds: Sequence[Path]) -> None:
    """Make a folder for pictures now, so that a bad one does not waste the run."""
    real = Path(os.path.realpath(folder))
    holds_images = any(real == parent.resolve() for parent in {image.parent for image in images})
    if holds_images or any(real.is_relative_to(path.resolve()) for path in backgrounds):
        raise InputError(f"{folder}: pictures written here could replace or join the dataset's; choose another folder")
    folder.mkdir(parents=True, exist_ok=True)
    if not os.access(folder, os.W_OK):
        raise InputError(f"{folder}: this folder cannot be written to")


def _print_table(summaries: Mapping[str, Mapping[str, Any]]) -> None:
    """A column for each model."""
    first = next(iter(summaries.values()))
    print(counted(first["objects"], "object"), "in", counted(first["images"], "image"))
    columns = [["", *(heading for heading, _ in _rows(first))]]
    columns += [[printable(name), *(cell for _, cell in _rows(summary))] for name, summary in summaries.items()]
    widths = [max(map(len, column)) + 2 for column in columns]
    for row in zip(*columns, strict=True):
        print("".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def _rows(summary: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    yield "average precision", f"{summary['average_precision']:.3f}"
    for subset, precision in summary.get("subsets", {}).items():
        yield f"  on WIDER FACE's {subset} faces", f"{precision:.4f}"
    yield "recall (and threshold) at", ""
    for point in summary["at_rates"]:
        yield f"  {point['rate']:g} false alarms an image", f"{point['recall']:.3f} ({point['threshold']})"
    point = summary["at_threshold"]
    yield f"at threshold {point['threshold']:g}", ""
    yield "  false alarms an image", f"{point['false_alarms_per_image']:.3f}"
    yield "  precision", f"{point['precision']:.3f}"
    yield "  recall", f"{point['recall']:.3f}"
    for row in summary["by_size"]:
        sizes = f"{row['from']} to {row['below']}" if row["below"] else f"from {row['from']}"
        yield f"    {sizes} px ({row['objects']:,})", f"{row['recall']:.3f}"
    down, wider, taller = summary["box_style"].values()
    fitted = (down, wider, taller) != (0, 1, 1)
    yield "boxes fitted: width, height, down", f"x{wider:.2f} x{taller:.2f} {down:+.2f}" if fitted else "no"


if __name__ == "__main__":
    raise SystemExit(main())
