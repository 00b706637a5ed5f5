"""detect-faces: find, draw, crop and hide the faces in photos, folders, videos or a camera's picture."""

import argparse
import contextlib
import gc
import math
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence

from facedetect.cli.common import command
from facedetect.cli.printing import FORMATS
from facedetect.defaults import CROP_MARGIN, HIDING_MARGIN, HIDING_STYLES, HIDING_THRESHOLD, THRESHOLD
from facedetect.media.suffixes import has_media_suffix, suffix

_EXAMPLES = """\
examples:
  detect-faces photo.jpg -o boxed.jpg
  detect-faces photos/ --results faces.jsonl --resume
  detect-faces photos/ clip.mp4 --blur -o safe/
  detect-faces photos/ --biggest --crop faces/ --crop-size 256 --align
  detect-faces --camera 0 --fast

exit status: 0 done, 1 an input failed, 2 bad usage, 3 no face (only with --quiet)"""


@command
def main(argv: Sequence[str] | None = None) -> int:
    args = parse_arguments(argv)
    with _quick_start():
        # Imported this late so that --help and usage errors do not wait for NumPy.
        from facedetect.cli.detect_run import load_detector, run

        detector = load_detector(args)
    return run(args, detector)


@contextlib.contextmanager
def _quick_start() -> Iterator[None]:
    """Importing and compiling make many lasting objects. Collecting among them, then and at exit, is time lost."""
    if "numpy" in sys.modules:  # called from a program, whose settings are its own
        yield
        return
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # unused, and its threads spin as they start
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    """The arguments, checked against each other."""
    parser = _parser()
    words = list(sys.argv[1:] if argv is None else argv)
    end = words.index("--") if "--" in words else len(words)  # which parse_intermixed_args overlooks
    args = parser.parse_intermixed_args(words[:end])
    args.inputs = args.inputs + words[end + 1 :]
    live, listed = args.camera is not None, args.files_from is not None
    batch_options = (args.inputs, listed, args.crop, args.results, args.scheduler, args.quiet)
    mistakes = {
        "give a photo, a video or a folder, or --files-from or --camera": not (args.inputs or listed or live),
        "--camera goes with no inputs, --crop, --results, --scheduler or --quiet": live and any(batch_options),
        "with --camera, -o is the folder for saved pictures": live and has_media_suffix(args.output or ""),
        "standard input can be read only once": [*args.inputs, args.files_from].count("-") > 1,
        "--min-size is larger than --max-size": (args.min_size or 0) > (args.max_size or math.inf),
        f"--{args.hide} needs -o, to say where the copy goes": args.hide and not (args.output or live),
        f"--biggest with --{args.hide} would leave the other faces visible": args.hide and args.biggest,
        "--margin needs --crop, --blur, --pixelate or --fill": args.margin is not None
        and not (args.crop or args.hide or live),
        "--crop-size needs --crop": args.crop_size and not args.crop,
        "--align needs --crop": args.align and not args.crop,
        "--null needs --files-from": args.null and not listed,
        "--resume needs --results FILE, the file to continue": args.resume and not args.results,
        "-o is for pictures; write results with --results FILE": args.output == "-"
        or suffix(args.output or "") in (".json", ".jsonl", ".csv", ".txt"),
        "--results is for text; write pictures with -o": has_media_suffix(args.results or ""),
        "a path is empty": "" in (*args.inputs, args.output, args.crop, args.results, args.files_from, args.model),
    }
    for message, mistaken in mistakes.items():
        if mistaken:
            parser.error(message)
    if args.format is None and not live:
        ending = suffix(args.results or "")[1:]
        args.format = ending if ending in FORMATS else "text"
    return args


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="detect-faces",
        usage="%(prog)s [options] INPUT...\n       %(prog)s [options] --camera N",
        description="Find, draw, crop and hide the faces in photos, folders, videos or a camera's picture.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    size = _number(int, 1, 1 << 30)

    add = parser.add_argument_group("inputs").add_argument
    add("inputs", nargs="*", metavar="INPUT", help="a photo, a video, a folder (searched to any depth), or - for stdin")
    add("--files-from", metavar="LIST", help="a file of further inputs, one a line; - for stdin")
    add("--null", action="store_true", help="the paths in LIST end in NUL, as from find -print0")
    add("--camera", metavar="N", help="show camera N live in a window; a video file can stand in for it")

    add = parser.add_argument_group("detection").add_argument
    add("--model", metavar="FILE", help="a trained .npz model or an OpenCV .xml cascade (default: the face model)")
    add(
        "--threshold",
        type=_number(float, 0, 1),
        metavar="SCORE",
        help=f"the least score, from 0 to 1 (default: {THRESHOLD}, or {HIDING_THRESHOLD} when hiding faces)",
    )
    add("--min-size", type=size, metavar="PIXELS", help="the smallest face; larger is faster (default: the model's)")
    add("--max-size", type=size, metavar="PIXELS", help="the largest face (default: no limit)")
    add(
        "--fast",
        action="store_true",
        help="miss some faces, mostly small ones, for speed: for webcams and small boards",
    )
    add("--all-rotations", action="store_true", help="also find faces on their side or upside down; 4 times the work")
    add("--biggest", action="store_true", help="keep only the largest face of each picture")

    add = parser.add_argument_group("results").add_argument
    add("--format", choices=FORMATS, help="(default: text, or by the extension of --results)")
    add("--results", metavar="FILE", help="write the results to FILE instead of stdout")
    add("--resume", action="store_true", help="continue --results FILE, skipping the inputs that it already has")
    add(
        "-q", "--quiet", action="store_true", help="print only errors; exit 0 if there is a face and 3 if there is none"
    )

    pictures = parser.add_argument_group("pictures")
    add = pictures.add_argument
    add(
        "-o", "--output", metavar="PATH", help="write a copy with boxes: to a file, or a folder that mirrors the inputs"
    )
    hiding = pictures.add_mutually_exclusive_group()
    for style, how in zip(HIDING_STYLES, ("by blurring", "under large pixels", "under black"), strict=True):
        hiding.add_argument(
            f"--{style}", dest="hide", action="store_const", const=style, help=f"in the copy, hide faces {how} instead"
        )
    add("--crop", metavar="FOLDER", help="write each face to a file of its own")
    add("--crop-size", type=_crop_size, metavar="W[xH]", help="scale each crop to this many pixels")
    add("--align", action="store_true", help="turn each crop upright, with every face at one size and place")
    add(
        "--margin",
        type=_number(float, 0, 10),
        metavar="SIZES",
        help=f"face sizes to add on each side (default: {CROP_MARGIN} to crop, {HIDING_MARGIN} to hide)",
    )

    add = parser.add_argument_group("scale").add_argument
    add("--threads", type=_number(int, 1, 4096), metavar="N", help="(default: every core)")
    add("--scheduler", metavar="ADDRESS", help="run on this Dask cluster, whose workers see the same paths")
    return parser


def _number(kind: type, low: int, high: int) -> Callable[[str], float]:
    def parse(text: str) -> float:
        try:
            if low <= (value := kind(text)) <= high:
                return value
        except ValueError:
            pass
        raise argparse.ArgumentTypeError(f"{text!r} is not a {'whole ' * (kind is int)}number from {low} to {high}")

    return parse


def _crop_size(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"([1-9]\d{0,3})(?:[xX]([1-9]\d{0,3}))?", text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a size such as 256 or 300x400, up to 9999")
    return int(match[1]), int(match[2] or match[1])


if __name__ == "__main__":
    raise SystemExit(main())
