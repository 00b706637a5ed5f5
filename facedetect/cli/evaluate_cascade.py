"""evaluate-cascade: measure a model against annotated photos."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from facedetect.cli.common import command
from facedetect.defaults import THRESHOLD

_RATES = (0.01, 0.1, 0.35, 1.0)


@command
def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="evaluate-cascade", description="Measure a model against annotated photos.")
    parser.add_argument("--annotations", metavar="CSV", required=True, type=Path, help="as for train-cascade")
    parser.add_argument("--model", type=Path, help="a trained .npz or an OpenCV .xml (default: the face model)")
    parser.add_argument("--min-size", type=int, help="search from this size up, and leave smaller objects out")
    parser.add_argument("--threads", type=int, help="default: every core")
    args = parser.parse_args(argv)
    if any(value is not None and value < 1 for value in (args.min_size, args.threads)):
        parser.error("--min-size and --threads must be at least 1")

    from facedetect.models import load_model
    from facedetect.training.annotations import read_annotations
    from facedetect.training.evaluation import evaluate

    model, images = load_model(args.model), read_annotations(args.annotations)
    result = evaluate(
        lambda grey: model.find(grey, 0, args.min_size, None, 1), images, args.min_size or 0, args.threads
    )
    print(f"{result.n_objects:,} objects in {result.n_images:,} images")
    print(f"{'':24}{'threshold':>10}{'recall':>8}{'false alarms an image':>23}")
    rows = {"default": THRESHOLD} | {f"up to {rate:g} an image": result.threshold_for(rate) for rate in _RATES}
    for name, threshold in rows.items():
        recall, false_alarms = result.at_threshold(threshold)
        print(f"{name:24}{threshold:10.4f}{recall:8.3f}{false_alarms:23.3f}")
    return 0
