"""compare-classifiers: fit every textbook classifier on the same Haar features."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from facedetect.cli.common import command
from facedetect.cli.train_cascade import add_data_arguments, check_data_arguments

_LIMITS = {
    "samples": (20, 500_000),
    "features": (1, 2000),
    "hard": (0, 1),
    "object_size": (8, 32),
    "repeats": (2, 100),
    "seed": (0, 2**32 - 1),
}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="compare-classifiers", description="Fit every textbook classifier on the same Haar features."
    )
    add_data_arguments(parser)
    test = parser.add_argument_group("test data (default: a quarter of the photos above)")
    for name in "annotations", "positives", "backgrounds":
        test.add_argument(f"--test-{name}", metavar="PATH", nargs="+", action="extend", default=[], type=Path)
    add = parser.add_argument
    add("-o", "--output", metavar="TABLE", type=Path, help="a .csv or .json file; the ROC plot goes beside it")
    add("--only", metavar="NAME", nargs="+", help="just these classifiers")
    add("--samples", type=int, default=10_000, help="most objects, and most negatives, on each side (%(default)s)")
    add("--features", type=int, default=200, help="how many Haar features (%(default)s)")
    add("--select", choices=("boosting", "random"), default="boosting", help="how to choose them (%(default)s)")
    add("--hard", metavar="SHARE", type=float, default=0.0, help="of the negatives to mine, from 0 to 1 (0)")
    add("--model", type=Path, help="the cascade that mines and proposes (default: a short one, trained now)")
    add("--rescore", metavar="FOLDER", type=Path, help="run each classifier as a detector on these photos")
    add("--detections", metavar="FOLDER", type=Path, help="where --rescore writes a JSON Lines file for each")
    add("--object-size", type=int, default=24, help="in pixels (%(default)s)")
    add("--repeats", type=int, default=3, help="how many seeds to average over (%(default)s)")
    add("--seed", type=int, default=0, help="the first of them (%(default)s)")
    return parser


@command
def main(argv: Sequence[str] | None = None) -> int:
    parser = _parser()
    args = parser.parse_args(argv)
    check_data_arguments(parser, args)
    for name, (least, most) in _LIMITS.items():
        if not least <= getattr(args, name) <= most:
            parser.error(f"--{name.replace('_', '-')} must be from {least} to {most}")
    if (args.rescore is None) != (args.detections is None):
        parser.error("--rescore and --detections go together")
    if args.output:
        if args.output.suffix.lower() not in (".csv", ".json"):
            parser.error("the table's name must end in .csv or .json")
        tables = [*args.annotations, *args.positives, *args.test_annotations, *args.test_positives]
        if args.output.exists() and any(path.exists() and args.output.samefile(path) for path in tables):
            parser.error("the table would overwrite an input")
        folders = [*args.positives, *args.backgrounds, *args.test_positives, *args.test_backgrounds, args.rescore]
        if any(folder and args.output.resolve().is_relative_to(folder.resolve()) for folder in folders):
            parser.error("the table must lie outside the folders of images, where its plot would become an input")

    from facedetect.baselines.lineup import lineup
    from facedetect.cli.compare_run import run

    names = [baseline.name for baseline in lineup(args.features, args.seed, args.threads)]
    if unknown := set(args.only or []) - set(names):
        parser.error(f"no classifier is named {min(unknown)!r}; choose from {', '.join(names)}")
    run(args, list(dict.fromkeys(args.only or names)))
    return 0


if __name__ == "__main__":
    raise SystemExit(main())
