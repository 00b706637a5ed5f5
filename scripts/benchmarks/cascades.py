"""OpenCV's XML cascades on decoded FDDB photos: facedetect.CascadeClassifier beside cv2.CascadeClassifier.

Needs OpenCV 4 (pip install "opencv-python-headless<5") and, for the LBP files, Debian's opencv-data.
"""

import argparse
import functools
from pathlib import Path
from typing import Any

import cv2
import numpy as np

import facedetect
from benchmarks import best_times, fddb_photos


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", help="time only the files whose names hold one of these")
    parser.add_argument("--data", type=Path, required=True, metavar="FOLDER", help="holds fddb/")
    parser.add_argument(
        "--lbp", type=Path, default=Path("/usr/share/opencv4/lbpcascades"), help="the LBP files' folder"
    )
    parser.add_argument("--photos", type=int, default=20, help="how many (default: %(default)s)")
    parser.add_argument("--size", type=int, nargs=2, metavar=("WIDTH", "HEIGHT"), help="resize the photos first")
    parser.add_argument("--scale-factor", type=float, default=1.1)
    parser.add_argument("--min-size", type=int, default=0)
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--repeats", type=int, default=2)


def run(args: argparse.Namespace) -> None:
    if not hasattr(cv2, "CascadeClassifier"):
        raise SystemExit(f"this suite needs OpenCV 4, not {cv2.__version__}")
    images = [cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) for path in fddb_photos(args.data / "fddb", args.photos)]
    if args.size:
        images = [cv2.resize(image, args.size, interpolation=cv2.INTER_CUBIC) for image in images]
    paths = sorted([*Path(cv2.data.haarcascades).glob("*.xml"), *args.lbp.glob("*.xml")], key=lambda path: path.name)
    paths = [path for path in paths if not args.names or any(name in path.name for name in args.names)]
    options = {"scaleFactor": args.scale_factor, "minSize": (args.min_size, args.min_size)}
    print(f"{len(images)} photos; milliseconds a photo for OpenCV {cv2.__version__} and for facedetect")
    print(" " * 40 + "".join(f"{f'threads={threads}':>26}" for threads in args.threads))
    for path in paths:
        print(f"{path.stem:40}" + "".join(_compare(path, images, options, n, args.repeats) for n in args.threads))


def _compare(path: Path, images: list[np.ndarray], options: dict[str, Any], threads: int, repeats: int) -> str:
    cv2.setNumThreads(threads)
    classifiers = {
        "opencv": cv2.CascadeClassifier(str(path)),
        "ours": facedetect.CascadeClassifier(path, threads=threads),
    }
    boxes = {}

    def search(name: str) -> None:
        boxes[name] = [classifiers[name].detectMultiScale(image, **options) for image in images]

    for classifier in classifiers.values():
        classifier.detectMultiScale(images[0][:100, :100])
    times = best_times({name: functools.partial(search, name) for name in classifiers}, repeats)
    if any(sorted(map(tuple, a)) != sorted(map(tuple, b)) for a, b in zip(*boxes.values(), strict=True)):
        raise SystemExit(f"{path.name}: the boxes differ")
    theirs, ours = (1000 * seconds / len(images) for seconds in times.values())
    return f"{theirs:10.1f}{ours:8.2f}{theirs / ours:7.1f}x"
