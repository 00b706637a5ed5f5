"""train-cascade: train a detector from boxed photos, cropped examples and backgrounds."""

import argparse
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from facedetect.cli.common import command, printable
from facedetect.errors import InputError


def add_data_arguments(parser: argparse.ArgumentParser) -> None:
    """The options that name training data, and those that say how to work on it."""
    data = parser.add_argument_group("data (each option takes one or more paths)")
    for name, metavar, text in [
        ("--annotations", "PATH", "photos with every object boxed, in any known format; the rest is background"),
        ("--positives", "PATH", "a folder or .vec file of cropped objects, or boxes whose photos are not background"),
        ("--backgrounds", "PATH", "a folder or list of images without the object"),
    ]:
        data.add_argument(name, metavar=metavar, nargs="+", action="extend", default=[], type=Path, help=text)
    text = "the object to learn, where the dataset has several kinds"
    parser.add_argument("--class", dest="classes", metavar="NAME", nargs="+", action="extend", default=[], help=text)
    parser.add_argument("--threads", type=int, help="default: every core")


def check_data_arguments(parser: argparse.ArgumentParser, args: argparse.Namespace) -> None:
    if not (getattr(args, "dataset", None) or args.annotations or (args.positives and args.backgrounds)):
        parser.error(f"give {'a dataset, ' * ('dataset' in args)}--annotations, or both --positives and --backgrounds")
    if args.threads is not None and args.threads < 1:
        parser.error("--threads must be at least 1")


_SETTINGS = [
    ("--object-size", int, "the smallest object: the mean of its width and height, in pixels"),
    ("--aspect", float, "the object's width / height"),
    ("--samples", int, "positives, and negatives, in each round"),
    ("--held-out", float, "the share of the photos that is kept for validation"),
    ("--jitter", float, "how far examples are shifted and stretched; 0 is not at all, 1 the usual"),
    ("--stumps", int, "stumps for each view"),
    ("--seed", int, "default: 0"),
]
_CLASSIC_SETTINGS = [
    ("--stages", int, "default: 20"),
    ("--stage-recall", float, "the share of the positives that each stage must pass (default: 0.995)"),
    ("--stage-false-alarms", float, "the share of the negatives that each stage may pass (default: 0.5)"),
]


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="train-cascade",
        usage="%(prog)s DATASET -o MODEL [options]",
        description="Train a detector from boxed photos, or from cropped examples and backgrounds.",
        epilog="A checkpoint is kept beside the model until it is finished: run the same command again to carry on.",
    )
    text = "an annotated dataset, or a folder that holds folders named positives and backgrounds"
    parser.add_argument("dataset", metavar="DATASET", nargs="*", type=Path, help=text)
    text = "the .npz file to write; with --classic, the .xml"
    parser.add_argument("-o", "--output", metavar="MODEL", required=True, type=Path, help=text)
    add_data_arguments(parser)
    text = "where the annotated images are, if not in a usual place beside the annotations"
    parser.add_argument("--images", metavar="FOLDER", type=Path, help=text)
    parser.add_argument("--recipe", metavar="TOML", type=Path, help="a file of settings; the options below override it")
    common = parser.add_argument_group("settings (default: chosen from the data)", argument_default=argparse.SUPPRESS)
    classic = parser.add_argument_group("Viola and Jones's own detector", argument_default=argparse.SUPPRESS)
    classic.add_argument("--classic", action="store_true", help="train that detector, and write OpenCV's XML")
    for group, settings in (common, _SETTINGS), (classic, _CLASSIC_SETTINGS):
        for name, kind, text in settings:
            group.add_argument(name, metavar="N", type=kind, help=text)
    common.add_argument("--label", metavar="NAME", help="what results call the object (default: its class, or MODEL)")
    common.add_argument("--no-mirror", dest="mirror", action="store_false", help="never flip examples")
    common.add_argument("--no-colour", dest="colour", action="store_false", help="learn from grey alone")
    text = "train stumps alone, without trying a network"
    common.add_argument("--no-network", dest="networks", action="store_const", const=(), help=text)
    return parser


@command
def main(argv: Sequence[str] | None = None) -> int:
    parser = _parser()
    args = parser.parse_args(argv)
    check_data_arguments(parser, args)

    from facedetect.training.recipe import Recipe, read_settings
    from facedetect.training.run import check_request, train_cascade

    given = {name: value for name, value in vars(args).items() if name in Recipe.__dataclass_fields__}
    from_file = read_settings(args.recipe) if args.recipe else {}
    try:
        check_request(args.output, from_file | given)
    except InputError as error:
        parser.error(str(error))
    start = time.monotonic()

    def say(message: str) -> None:
        minutes, seconds = divmod(round(time.monotonic() - start), 60)
        print(f"{minutes:3}:{seconds:02}  {printable(message)}", file=sys.stderr, flush=True)

    try:
        train_cascade(**vars(args), log=say)
    except KeyboardInterrupt:
        say("stopped; the same command carries on from the last complete round")
        raise
    return 0


if __name__ == "__main__":
    raise SystemExit(main())
