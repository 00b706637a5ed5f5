"""The face models beside OpenCV's cascades, dlib, YuNet and SCRFD: time on decoded photos, and accuracy.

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
from classifiers.runtime.threads import thread_map
from facedetect.boxes import detections
from facedetect.defaults import THRESHOLD
from facedetect.training.evaluation.wider_subsets import find_subsets, subset_precisions

_LBP = Path("/usr/share/opencv4/lbpcascades/lbpcascade_frontalface.xml")
_IN_COLOUR = "facedetect", "YuNet", "SCRFD"
_COLOURS = {"facedetect": "#0072b2", "YuNet": "#d55e00", "SCRFD": "#009e73", "OpenCV": "#666666", "dlib": "#666666"}
_CHARTS = {  # the figures that are printed, and the one that is drawn
    "fddb": ("recall at 0.01, 0.1 and 0.35 false alarms", "FDDB folds 1-5", "Recall at 0.1 false alarms an image"),
    "wider": ("average precision: easy, medium, hard", "WIDER FACE val", "Average precision on the medium faces"),
}
Points = dict[str, tuple[float, float]]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    text = "holds fddb/, wider_val/ and peers/"
    parser.add_argument("--data", type=Path, required=True, metavar="FOLDER", help=text)
    parser.add_argument("--sets", nargs="*", choices=_CHARTS, default=list(_CHARTS))
    parser.add_argument("--photos", type=int, default=100, help="how many of each set to time (default: %(default)s)")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", nargs="+", default=[""], help="just the peers whose names hold one of these")
    parser.add_argument("--recall", action="store_true", help="also score each detector")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="score on every Nth photo of WIDER")
    parser.add_argument("--plot", type=Path, help="with --recall, draw accuracy against time in this file")


def run(args: argparse.Namespace) -> None:
    cv2.setNumThreads(1)
    points = {name: _compare(args, name) for name in args.sets}
    if args.plot and args.recall:
        _plot(points, args.plot)

    photo = np.asarray(mosaic(args.data, 4000, 3000, 4))
    detectors = {f"{n}": functools.partial(facedetect.Detector(threads=n).detect, photo) for n in (1, 2)}
    one, two = best_times(detectors, 4 * args.repeats).values()
    print(f"12 megapixels, RGB: {one * 1e3:.0f} ms on one thread, {two * 1e3:.0f} ms on two: {one / two:.2f}x")


def _compare(args: argparse.Namespace, photo_set: str) -> Points:
    if photo_set == "fddb":
        paths, score = fddb_photos(args.data / "fddb"), _recalls
    else:
        paths, score = sorted(args.data.glob("wider_val/WIDER_val/images/*/*.jpg"))[:: args.every], _precisions
    count = min(args.photos, len(paths))
    colour, jobs = [cv2.imread(str(paths[index * len(paths) // count])) for index in range(count)], {}
    for name, find in _contenders(args, photo_set, scored=False).items():
        images = [_as_taken(name, image) for image in colour]
        find(images[0])
        jobs[name] = functools.partial(_find_all, find, images)
    times, points = best_times(jobs, args.repeats), {}
    print(f"{_CHARTS[photo_set][1]}: {count} photos, one thread each; OpenCV {cv2.__version__}")
    print(f"{'':28}{'ms':>8}{'x ours':>8} ", _CHARTS[photo_set][0] * args.recall)
    for name, find in _contenders(args, photo_set, scored=True).items():
        milliseconds, figures = times[name] / count * 1e3, []
        if args.recall:
            threads = None if name.startswith(_IN_COLOUR) else 1  # OpenCV's cascades and dlib cannot be shared
            found = thread_map(functools.partial(_best_first, name, find), paths, threads)
            figures = score(dict(zip(paths, found, strict=True)), args.data)
            points[name] = milliseconds, figures[1]
        ratio = times[name] / times["facedetect"]
        print(f"{name:28}{milliseconds:8.2f}{ratio:8.2f} ", *(f" {figure:.3f}" for figure in figures), flush=True)
    return points


def _contenders(args: argparse.Namespace, photo_set: str, scored: bool) -> dict[str, _peers.Finder]:
    def ours(model: str | None = None, **settings: int) -> _peers.Finder:
        detector = facedetect.Detector(model, 0.01 if scored else THRESHOLD, threads=1, **settings)
        return lambda image: np.reshape([(*face.box, face.score) for face in detector.detect(image, bgr=True)], (-1, 5))

    peers, is_fddb = {}, photo_set == "fddb"
    if is_fddb and hasattr(cv2, "CascadeClassifier"):
        for name in "default", "alt2":
            path = Path(cv2.data.haarcascades, f"haarcascade_frontalface_{name}.xml")
            peers[f"OpenCV Haar {name}"] = _peers.opencv(path, scored)
        if _LBP.exists():
            peers["OpenCV LBP"] = _peers.opencv(_LBP, scored)
    if is_fddb and importlib.util.find_spec("dlib"):
        peers["dlib HOG"] = _peers.dlib_hog(scored)
    if importlib.util.find_spec("onnxruntime"):
        low = 0.3 if is_fddb else 0.05  # average precision needs the long tail
        for shrink in (1, 2, 3) if is_fddb else (1, 2):
            name = "YuNet" + f" at 1/{shrink} size" * (shrink > 1)
            peers[name] = _peers.yunet(args.data, low if scored else 0.7, shrink)
        for size in "500m", "2.5g":
            peers[f"SCRFD {size.upper()}"] = _peers.scrfd(args.data, size, 0.05 if scored else 0.5)
    own = {"facedetect": ours(), "facedetect --model stumps": ours("stumps")}
    own |= {"facedetect --fast": ours(fast=True)} if is_fddb else {"facedetect --min-size 12": ours(min_size=12)}
    return own | {name: find for name, find in peers.items() if any(part in name for part in args.only)}


def _as_taken(name: str, image: np.ndarray) -> np.ndarray:
    """Colour for those that use it, and the same grey for the rest."""
    return image if name.startswith(_IN_COLOUR) else cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)


def _find_all(find: _peers.Finder, images: Sequence[np.ndarray]) -> None:
    for image in images:
        find(image)


def _best_first(name: str, find: _peers.Finder, path: Path) -> np.ndarray:
    rows = find(_as_taken(name, cv2.imread(str(path))))
    return rows[np.argsort(-rows[:, 4], kind="stable")]


def _recalls(found: Mapping[Path, np.ndarray], data: Path) -> list[float]:
    fddb = Fddb(data)
    by_real_path = {path.resolve(): rows for path, rows in found.items()}
    return fddb.figures({photo: by_real_path[photo.resolve()] for photo in fddb.ellipses}, 0)[:3]


def _precisions(found: Mapping[Path, np.ndarray], data: Path) -> list[float]:
    records = {path.stem: detections(rows[:, :4], rows[:, 4]) for path, rows in found.items()}
    return list(subset_precisions(find_subsets([data / "wider_val"]), records).values())


def _plot(charts: Mapping[str, Points], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((6 * len(charts), 4.6), layout="constrained")
    for ax, (photo_set, points) in zip(figure.subplots(1, len(charts), squeeze=False)[0], charts.items(), strict=True):
        for name, point in points.items():
            colour = _COLOURS[name.split()[0]]
            on_left = name.startswith("facedetect")
            place = {"xytext": (-6, 3), "ha": "right"} if on_left else {"xytext": (5, -9 if "YuNet" not in name else 4)}
            if "--model" in name or "--min-size" in name:
                place = {"xytext": (0, 7) if "--model" in name else (0, -14), "ha": "center"}
            ax.plot(*point, "o", color=colour)
            ax.annotate(
                name.replace("facedetect --", "--"), point, textcoords="offset points", color=colour, size=9, **place
            )
        times = [time for time, _ in points.values()]
        ax.set(xscale="log", xlim=(min(times) / 2.5, 4 * max(times)))
        ax.set(xlabel="Milliseconds a photo, one thread", ylabel=_CHARTS[photo_set][2])
        ax.set_title(f"{_CHARTS[photo_set][1]}: up and to the left is better", loc="left")
        ax.xaxis.set_major_formatter("{x:g}")
        ax.margins(y=0.08)
        ax.grid(color="#e6e6e6")
        ax.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=100)
