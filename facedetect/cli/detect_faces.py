"""detect-faces: find, draw, crop and hide the faces in photos, folders, videos or a camera's picture."""

import argparse
import contextlib
import gc
import math
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import NoReturn

from facedetect.annotations import LABEL_FORMATS
from facedetect.cli.common import command, say
from facedetect.defaults import CROP_MARGIN, HIDING_MARGIN, HIDING_SHAPES, HIDING_STYLES, HIDING_THRESHOLD, THRESHOLD
from facedetect.errors import without_password
from facedetect.media.suffixes import IMAGE_FORMATS, has_media_suffix, suffix

_EXAMPLES = """\
examples:
  detect-faces photo.jpg -o boxed.jpg
  detect-faces photos/ --results faces.jsonl --resume
  detect-faces photos/ clip.mp4 --blur -o safe/ --report check.html
  detect-faces photos/ clip.mp4 --blur -o safe/ --faces faces.json
  detect-faces photos/ --thumbnail 320x180 -o small/
  detect-faces photos/ --format coco --results labels.json
  detect-faces photos/ --biggest --crop faces/ --crop-size 256 --align
  detect-faces --camera 0 --fast
  detect-faces rtsp://camera/stream --events --crop visitors/ --best-crop

exit status: 0 done, 1 an input failed, 2 bad usage, 3 no face (only with --quiet)
--version prints the version"""
_RESULTS_FORMATS = {
    **dict.fromkeys(("", ".txt", ".text", ".log", ".out"), "text"),
    ".json": "json",
    **dict.fromkeys((".jsonl", ".ndjson"), "jsonl"),
    ".csv": "csv",
}
_PATH_OPTIONS = ("output", "crop", "results", "files_from", "faces", "report", "camera")
_CROP_FORMATS = ("jpg", "png", "webp", "avif", "heic", "tif", "bmp")
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from malloc.h
_LARGEST_REUSED = 32 << 20  # bytes; glibc allows no more


@command
def main(argv: Sequence[str] | None = None) -> int:
    args = parse_arguments(argv)
    with contextlib.ExitStack() as stack:
        with _quick_start():
            # Imported this late so that --help and usage errors do not wait for NumPy.
            from facedetect.cli.detect_run import load_detector, run
            from facedetect.compiling import compile_ahead, compiling_on_every_core

            if args.compile:
                if not args.quiet:
                    say("compiling for this processor and for others like it")
                compile_ahead(args.model, args.threads)
                return 0
            stack.enter_context(compiling_on_every_core(args.threads))
            detector = load_detector(args)
        return run(args, detector)


@contextlib.contextmanager
def _quick_start() -> Iterator[None]:
    """Importing and compiling make many lasting objects. Collecting among them, then and at exit, is time lost."""
    if "numpy" in sys.modules:  # called from a program, whose settings are its own
        yield
        return
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # unused, and its threads spin as they start
    _reuse_freed_memory()
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _reuse_freed_memory() -> None:
    """Left alone, glibc returns each picture's memory to the system, and the next waits for it a page at a time."""
    import ctypes

    if sys.platform == "linux" and (set_option := getattr(ctypes.CDLL(None), "mallopt", None)):
        set_option(_M_MMAP_THRESHOLD, _LARGEST_REUSED)
        set_option(_M_TRIM_THRESHOLD, 2 * _LARGEST_REUSED)


def parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    """The arguments, checked against each other."""
    parser = _parser()
    words = list(sys.argv[1:] if argv is None else argv)
    end = words.index("--") if "--" in words else len(words)  # which parse_intermixed_args overlooks
    args = parser.parse_intermixed_args(words[:end])
    args.inputs = args.inputs + words[end + 1 :]
    live, listed = args.camera is not None, args.files_from is not None
    has_inputs = args.inputs or listed or live
    search_options = (args.model, args.threshold is not None, args.min_size, args.max_size, args.fast, args.fps)
    crop_options = [name for name in ("crop_size", "crop_format", "align", "arcface", "best_crop") if vars(args)[name]]
    may_hide = args.hide or live or args.window  # a key in the window turns hiding on
    ending = suffix(args.results or "")
    ending = "" if ending[1:].isdecimal() else ending  # faces.2024 names no kind of file
    mistakes = {
        "give a photo, a video or a folder, or --files-from or --camera": not (has_inputs or args.compile),
        "--compile takes no input": args.compile and has_inputs,
        "--camera goes with no other input": live and (args.inputs or listed),
        "--events goes with neither --resume nor a format of labels": args.events
        and (args.resume or args.format in LABEL_FORMATS),
        "standard input can be read only once": [*args.inputs, args.files_from].count("-") > 1,
        "--min-size is larger than --max-size": (args.min_size or 0) > (args.max_size or math.inf),
        f"--{args.hide} needs -o, to say where the copy goes": args.hide and not (args.output or live or args.window),
        f"--biggest with --{args.hide} would leave the other faces visible": args.hide and args.biggest,
        "--margin needs --crop, --blur, --pixelate or --fill": args.margin is not None and not (args.crop or may_hide),
        "--keep needs --blur, --pixelate or --fill": args.keep and not args.hide,
        "--keep takes one video, since each has its own ids": args.keep
        and (listed or len(args.inputs) > 1 or any(map(os.path.isdir, args.inputs))),
        "--shape needs --blur, --pixelate or --fill": args.shape and not may_hide,
        **{f"--{name.replace('_', '-')} needs --crop": not args.crop for name in crop_options},
        "--arcface crops are square": args.arcface and len(set(args.crop_size or ())) > 1,
        "--arcface sets the margin itself": args.arcface and args.margin is not None and not args.hide,
        "--thumbnail needs -o, to say where it goes": args.thumbnail and not args.output,
        "a thumbnail is a still image": args.thumbnail
        and has_media_suffix(args.output or "")
        and suffix(args.output) not in IMAGE_FORMATS,
        "--quality needs --crop or -o": args.quality and not (args.crop or args.output),
        "--faces takes the place of the search, so it goes with none of the options for detection": args.faces
        and (any(search_options) or args.all_rotations or args.region),
        "standard input has no name by which --faces or a label file could know it": "-" in args.inputs
        and (args.faces or args.format in LABEL_FORMATS),
        "--report writes a web page; name it FILE.html": args.report and suffix(args.report) not in (".html", ".htm"),
        "--report and --results need a file each": args.report and args.report == args.results,
        f"--format {args.format} cannot be resumed; resume in jsonl, and convert that with --faces": args.resume
        and args.format in LABEL_FORMATS,
        "--null needs --files-from": args.null and not listed,
        "--resume needs --results FILE, the file to continue": args.resume and not args.results,
        "-o is for pictures; write results with --results FILE": args.output == "-"
        or suffix(args.output or "") in (".json", ".jsonl", ".csv", ".txt"),
        "--results is for text; write pictures with -o": has_media_suffix(args.results or ""),
        f"--results does not write {ending} files; choose .txt, .json, .jsonl or .csv, or give --format": (
            args.format is None and ending not in _RESULTS_FORMATS
        ),
        "a path is empty": "" in (*args.inputs, *args.model, *map(vars(args).get, _PATH_OPTIONS)),
    }
    for message, mistaken in mistakes.items():
        if mistaken:
            parser.error(message)
    if args.format is None and args.results:
        args.format = _RESULTS_FORMATS[ending]
    return args


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(without_password(message))


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="detect-faces",
        usage="%(prog)s [options] INPUT...\n       %(prog)s [options] --camera N",
        description="Find, draw, crop and hide the faces in photos, folders, videos or a camera's picture.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    size = _number(int, 1, 1 << 30)

    add = parser.add_argument_group("inputs").add_argument
    add("inputs", nargs="*", metavar="INPUT", help="a photo, a video, a folder, a URL, or - for stdin")
    add("--files-from", metavar="LIST", help="a file of further inputs, one a line; - for stdin")
    add("--null", action="store_true", help="the paths in LIST end in NUL, as from find -print0")
    add("--camera", metavar="N", help="watch camera N; a video file can stand in for it")
    add("--window", action=argparse.BooleanOptionalAction, help="show a live source (default: a camera, if possible)")

    add = parser.add_argument_group("detection").add_argument
    text = "a trained .npz model, an OpenCV cascade, 'face' (the default) or 'stumps'; repeat it to run several"
    add("--model", action="append", default=[], help=text)
    add(
        "--threshold",
        type=_number(float, 0, 1),
        metavar="SCORE",
        help=f"the least score, from 0 to 1 (default: {THRESHOLD}, or {HIDING_THRESHOLD} when hiding faces)",
    )
    add("--min-size", type=size, metavar="PIXELS", help="the smallest face; larger is faster (default: the model's)")
    add("--max-size", type=size, metavar="PIXELS", help="the largest face (default: no limit)")
    add("--region", type=_region, metavar="X,Y,W,H", help="search only this part of each picture")
    add("--fast", action="store_true", help="miss some faces, mostly small ones, for speed")
    add("--all-rotations", action="store_true", help="also find faces on their side or upside down; 4 times the work")
    add("--biggest", action="store_true", help="keep only the largest face of each picture")
    add("--fps", type=_number(float, 0.001, 1000), metavar="N", help="search at most N frames of each second of video")
    add("--faces", metavar="FILE", help="do not search: take the faces from results or labels, perhaps corrected")

    add = parser.add_argument_group("results").add_argument
    formats = *dict.fromkeys(_RESULTS_FORMATS.values()), *LABEL_FORMATS
    add("--format", choices=formats, help="(default: text, or by the extension of --results)")
    add("--results", metavar="FILE", help="write the results to FILE instead of stdout; labels, to this folder")
    add("--measures", action="store_true", help="also give the roll, yaw and sharpness of each face")
    add("--events", action="store_true", help="in video, print a line only when a face appears and when it leaves")
    add("--report", metavar="FILE.html", help="write a page on which to check the run, and to correct its boxes")
    add("--resume", action="store_true", help="continue --results FILE, skipping the inputs that it already has")
    add("-q", "--quiet", action="store_true", help="print only errors; exit 3 if there is no face")

    pictures = parser.add_argument_group("pictures")
    add = pictures.add_argument
    add("-o", "--output", metavar="PATH", help="write a copy with boxes, to this file or into this folder")
    hiding = pictures.add_mutually_exclusive_group()
    for style in HIDING_STYLES:
        hiding.add_argument(
            f"--{style}", dest="hide", action="store_const", const=style, help=f"{style} faces in the copy"
        )
    text = "in a video, leave visible the face to which a first run gave this id; may be repeated"
    add("--keep", type=_number(int, 0, 1 << 30), action="append", metavar="ID", help=text)
    add("--shape", choices=HIDING_SHAPES, help=f"what hides a face (default: {HIDING_SHAPES[0]})")
    add("--thumbnail", type=_crop_size, metavar="W[xH]", help="make each copy a thumbnail in which faces stay whole")
    add("--crop", metavar="FOLDER", help="write each face to a file of its own")
    add("--crop-size", type=_crop_size, metavar="W[xH]", help="scale each crop to this many pixels")
    add("--crop-format", choices=_CROP_FORMATS, help="(default: the input's, or jpg for a video)")
    align = pictures.add_mutually_exclusive_group().add_argument
    align("--align", action="store_true", help="turn each crop upright, with every face at one size and place")
    align("--arcface", action="store_true", help="align each crop as face recognisers expect, in 112x112 pixels")
    add("--best-crop", action="store_true", help="in a video, crop each face once, from the frame that shows it best")
    add("--quality", type=_number(int, 1, 100), metavar="N", help="of JPEG, WebP, AVIF and HEIC images, from 1 to 100")
    add("--overwrite", action="store_true", help="also replace results and outputs that are edited, or not ours")
    add(
        "--margin",
        type=_number(float, 0, 10),
        metavar="SIZES",
        help=f"face sizes to add on each side (default: {CROP_MARGIN} to crop, {HIDING_MARGIN} to hide)",
    )

    add = parser.add_argument_group("scale").add_argument
    add("--threads", type=_number(int, 1, 4096), metavar="N", help="(default: every core)")
    add("--compile", action="store_true", help="compile all that later runs can need, for these models, and exit")
    add("--scheduler", metavar="ADDRESS", help="run on this Dask cluster, whose workers see the same paths")
    return parser


def _number(kind: type, low: float, high: int) -> Callable[[str], float]:
    def parse(text: str) -> float:
        with contextlib.suppress(ValueError):
            if low <= (value := kind(text)) <= high:
                return value
        raise argparse.ArgumentTypeError(f"{text!r} is not a {'whole ' * (kind is int)}number from {low} to {high}")

    return parse


def _region(text: str) -> tuple[int, ...]:
    if not re.fullmatch(r"(\d{1,9},){2}[1-9]\d{0,8},[1-9]\d{0,8}", text.replace(", ", ",")):
        raise argparse.ArgumentTypeError(f"{text!r} is not a left, top, width and height, such as 0,100,640,380")
    return tuple(map(int, text.split(",")))


def _crop_size(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"([1-9]\d{0,3})(?:[xX]([1-9]\d{0,3}))?", text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a size such as 256 or 300x400, up to 9999")
    return int(match[1]), int(match[2] or match[1])


if __name__ == "__main__":
    raise SystemExit(main())
