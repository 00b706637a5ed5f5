"""The face model beside OpenCV's cascades, dlib and YuNet: time on decoded FDDB photos, recall, and two threads.

Peers that are not installed are left out. OpenCV's cascades need OpenCV 4 (pip install "opencv-python-headless<5").
"""

import argparse
import functools
import importlib.util
from collections.abc import Mapping, Sequence
from pathlib import Path

import cv2
import numpy as np

import facedetect
from benchmarks import _peers, best_times, fddb_photos, mosaic
from benchmarks._fddb import Fddb
from facedetect.defaults import THRESHOLD

_LBP = Path("/usr/share/opencv4/lbpcascades/lbpcascade_frontalface.xml")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--data", type=Path, required=True, metavar="FOLDER", help="holds fddb/ and peers/")
    parser.add_argument("--photos", type=int, default=100, help="how many to time (default: %(default)s)")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", nargs="+", default=[""], help="just the peers whose names hold one of these")
    parser.add_argument("--recall", action="store_true", help="also score each detector on all of the photos")
    parser.add_argument("--plot", type=Path, help="with --recall, draw recall against time in this file")


def run(args: argparse.Namespace) -> None:
    cv2.setNumThreads(1)
    colour = [cv2.imread(str(path)) for path in fddb_photos(args.data / "fddb", args.photos)]
    jobs = {}
    for name, find in _contenders(args, scored=False).items():
        images = [_as_taken(name, image) for image in colour]
        find(images[0])
        jobs[name] = functools.partial(_find_all, find, images)
    times = best_times(jobs, args.repeats)
    scored, points = _contenders(args, scored=True) if args.recall else {}, {}
    print(f"{len(colour)} photos, one thread each; OpenCV {cv2.__version__}")
    print(f"{'':24}{'ms':>8}{'x ours':>8}{'x --fast':>9}", "  recall at 0.01, 0.1, 0.35 false alarms" * args.recall)
    for name, seconds in times.items():
        milliseconds = seconds / len(colour) * 1e3
        recalls = _recalls(name, scored[name], Fddb(args.data)) if args.recall else []
        ratios = f"{seconds / times['facedetect']:8.2f}{seconds / times['facedetect --fast']:9.2f}"
        print(f"{name:24}{milliseconds:8.2f}{ratios} ", *(f" {recall:.3f}" for recall in recalls), flush=True)
        if recalls:
            points[name] = milliseconds, recalls[1]
    if args.plot and points:
        _plot(points, args.plot)

    photo = np.asarray(mosaic(args.data, 4000, 3000, 4))
    detectors = {f"{n}": functools.partial(facedetect.Detector(threads=n).detect, photo) for n in (1, 2)}
    one, two = best_times(detectors, 4 * args.repeats).values()
    print(f"12 megapixels, RGB: {one * 1e3:.0f} ms on one thread, {two * 1e3:.0f} ms on two: {one / two:.2f}x")


def _contenders(args: argparse.Namespace, scored: bool) -> dict[str, _peers.Finder]:
    def ours(model: str | None = None, fast: bool = False) -> _peers.Finder:
        detector = facedetect.Detector(model, 0.01 if scored else THRESHOLD, threads=1, fast=fast)
        return lambda image: np.reshape([(*face.box, face.score) for face in detector.detect(image, bgr=True)], (-1, 5))

    peers = {}
    if hasattr(cv2, "CascadeClassifier"):
        for name in "default", "alt2":
            path = Path(cv2.data.haarcascades, f"haarcascade_frontalface_{name}.xml")
            peers[f"OpenCV Haar {name}"] = _peers.opencv(path, scored)
        if _LBP.exists():
            peers["OpenCV LBP"] = _peers.opencv(_LBP, scored)
    if importlib.util.find_spec("dlib"):
        peers["dlib HOG"] = _peers.dlib_hog(scored)
    if importlib.util.find_spec("onnxruntime"):
        for shrink in 1, 2, 3, 4:
            name = "YuNet" + f" at 1/{shrink} size" * (shrink > 1)
            peers[name] = _peers.yunet(args.data, 0.3 if scored else 0.7, shrink)
    chosen = {name: find for name, find in peers.items() if any(part in name for part in args.only)}
    return {"facedetect": ours(), "facedetect --fast": ours(fast=True), "--model stumps": ours("stumps"), **chosen}


def _as_taken(name: str, image: np.ndarray) -> np.ndarray:
    """Colour for those that use it, and the same grey for the rest."""
    return image if name.startswith(("YuNet", "facedetect")) else cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)


def _find_all(find: _peers.Finder, images: Sequence[np.ndarray]) -> None:
    for image in images:
        find(image)


def _recalls(name: str, find: _peers.Finder, fddb: Fddb) -> list[float]:
    found = {photo: find(_as_taken(name, cv2.imread(str(photo)))) for photo in fddb.ellipses}
    return fddb.figures({photo: rows[np.argsort(-rows[:, 4], kind="stable")] for photo, rows in found.items()}, 0)[:3]


def _plot(points: Mapping[str, tuple[float, float]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((8, 4.8), layout="constrained")
    ax = figure.subplots()
    colours = {
        "facedetect": "#0072b2",
        "--model": "#0072b2",
        "YuNet": "#d55e00",
        "OpenCV": "#666666",
        "dlib": "#666666",
    }
    for family, colour in colours.items():
        members = {name: point for name, point in points.items() if name.startswith(family)}
        if members:
            ax.plot(*zip(*members.values(), strict=True), "o" if family == "OpenCV" else "o-", color=colour)
        for name, point in members.items():
            on_left = name.startswith("YuNet") and "1/3" not in name  # so that neighbours' names stay apart
            place = {"xytext": (-6, 4), "ha": "right"} if on_left or "fast" in name else {"xytext": (6, -4)}
            ax.annotate(name, point, textcoords="offset points", fontsize=9, **place)
    ax.set(xscale="log", xlabel="Milliseconds a photo, one thread", ylabel="Recall at 0.1 false alarms an image")
    ax.set_title("FDDB folds 1-5: up and to the left is better", loc="left")
    ax.set_xlim(min(time for time, _ in points.values()) / 3.5, 4 * max(time for time, _ in points.values()))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.margins(y=0.08)
    ax.grid(color="#e6e6e6")
    ax.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)
