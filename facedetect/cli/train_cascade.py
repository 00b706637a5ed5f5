"""train-cascade: train a detector from boxed photos, cropped examples and backgrounds."""

import argparse
import dataclasses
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
        ("--annotations", "CSV", "photos with every object boxed (image,x,y,width,height); the rest is background"),
        ("--positives", "PATH", "a folder of cropped objects, or a table of boxes whose photos are not background"),
        ("--backgrounds", "FOLDER", "images without the object"),
    ]:
        data.add_argument(name, metavar=metavar, nargs="+", action="extend", default=[], type=Path, help=text)
    parser.add_argument("--threads", type=int, help="default: every core")


def check_data_arguments(parser: argparse.ArgumentParser, args: argparse.Namespace) -> None:
    if not (args.annotations or (args.positives and args.backgrounds)):
        parser.error("give --annotations, or both --positives and --backgrounds")
    if args.threads is not None and args.threads < 1:
        parser.error("--threads must be at least 1")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="train-cascade",
        description="Train a detector from boxed photos, cropped examples and backgrounds.",
        epilog="A checkpoint is kept beside the model until it is finished: run the same command again to carry on.",
    )
    add_data_arguments(parser)
    parser.add_argument("-o", "--output", metavar="MODEL", required=True, type=Path, help="the .npz file to write")
    parser.add_argument("--recipe", metavar="TOML", type=Path, help="a file of settings; the options below override it")
    parser.add_argument("--stumps", type=int, help="stumps for each view (default: 512)")
    parser.add_argument("--samples", type=int, help="positives, and negatives, in each round (default: 20000)")
    parser.add_argument("--object-size", type=int, help="the smallest object, in pixels (default: 24)")
    parser.add_argument("--no-mirror", dest="mirror", action="store_const", const=False, help="never flip examples")
    parser.add_argument("--seed", type=int, help="default: 0")
    return parser


@command
def main(argv: Sequence[str] | None = None) -> int:
    parser = _parser()
    args = parser.parse_args(argv)
    check_data_arguments(parser, args)
    if args.output.suffix.lower() != ".npz" or args.output.is_dir():
        parser.error("the model must be a file whose name ends in .npz")

    from facedetect.models.file_format import save_model
    from facedetect.training.dataset import load_dataset
    from facedetect.training.recipe import Recipe, read_recipe
    from facedetect.training.trainer import Progress, train

    recipe = read_recipe(args.recipe) if args.recipe else Recipe()
    given = {name: getattr(args, name) for name in ("stumps", "samples", "object_size", "mirror", "seed")}
    try:
        recipe = dataclasses.replace(recipe, **{name: value for name, value in given.items() if value is not None})
    except InputError as error:
        parser.error(str(error))
    start = time.monotonic()

    def say(message: str) -> None:
        minutes, seconds = divmod(round(time.monotonic() - start), 60)
        print(f"{minutes:3}:{seconds:02}  {printable(message)}", file=sys.stderr, flush=True)

    def report(progress: Progress) -> None:
        n_stumps, n_wanted, n_negatives, n_photos = progress
        say(f"{n_stumps:,} of {n_wanted:,} stumps; mined {n_negatives:,} negatives in {n_photos:,} scans")

    say("reading the data")
    dataset = load_dataset(args.annotations, args.positives, args.backgrounds, recipe.object_size, args.threads)
    say(f"{len(dataset.positives):,} positives, and {len(dataset.photos):,} images to take negatives from")
    checkpoint = args.output.with_suffix(".checkpoint")
    if checkpoint.exists():
        say(f"carrying on from {checkpoint}")
    model = train(dataset, recipe, checkpoint, args.threads, report)
    save_model(model, args.output)
    checkpoint.unlink(missing_ok=True)
    say(f"wrote {args.output}: {len(model.cascade.stages):,} stumps in all")
    return 0
