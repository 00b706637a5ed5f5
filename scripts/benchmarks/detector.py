"""The face model beside OpenCV's cascades, dlib and YuNet: time on decoded FDDB photos, recall, and two threads.

Peers that are not installed are left out. OpenCV's cascades need OpenCV 4 (pip install "opencv-python-headless<5").
"""

import argparse
import functools
import importlib.util
import json
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

import facedetect
from benchmarks import SHARED_DATA, _peers, best_times, fddb_photos, mosaic

_LBP = Path("/usr/share/opencv4/lbpcascades/lbpcascade_frontalface.xml")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--data", type=Path, default=SHARED_DATA, help="holds fddb/ and peers/, beside tools/")
    parser.add_argument("--photos", type=int, default=100, help="how many to time (default: %(default)s)")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", nargs="+", default=[""], help="just the peers whose names hold one of these")
    parser.add_argument("--recall", action="store_true", help="also score each detector on all of the photos")


def run(args: argparse.Namespace) -> None:
    cv2.setNumThreads(1)
    colour = [cv2.imread(str(path)) for path in fddb_photos(args.data / "fddb", args.photos)]
    jobs = {}
    for name, find in _contenders(args, scored=False).items():
        images = [_as_taken(name, image) for image in colour]
        find(images[0])
        jobs[name] = functools.partial(_find_all, find, images)
    times = best_times(jobs, args.repeats)
    scored = _contenders(args, scored=True) if args.recall else {}
    print(f"{len(colour)} photos, one thread each; OpenCV {cv2.__version__}")
    print(f"{'':22}{'ms':>8}{'x ours':>8}" + "   recall at 0.01, 0.1 and 0.35 false alarms an image" * args.recall)
    for name, seconds in times.items():
        recalls = _recalls(name, scored[name], args.data) if args.recall else ""
        print(
            f"{name:22}{seconds / len(colour) * 1e3:8.2f}{seconds / times['facedetect']:8.1f}   {recalls}", flush=True
        )

    photo = np.asarray(mosaic(args.data, 4000, 3000, 4))
    detectors = {f"{n}": functools.partial(facedetect.Detector(threads=n).detect, photo) for n in (1, 2)}
    one, two = best_times(detectors, 4 * args.repeats).values()
    print(f"12 megapixels, RGB: {one * 1e3:.0f} ms on one thread, {two * 1e3:.0f} ms on two: {one / two:.2f}x")


def _contenders(args: argparse.Namespace, scored: bool) -> dict[str, _peers.Finder]:
    detector = facedetect.Detector(threads=1, threshold=0.01) if scored else facedetect.Detector(threads=1)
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
        for name, shrink in ("YuNet", 1), ("YuNet at half size", 2):
            peers[name] = _peers.yunet(args.data, 0.3 if scored else 0.7, shrink)
    chosen = {name: find for name, find in peers.items() if any(part in name for part in args.only)}
    return {
        "facedetect": lambda image: np.array([(*face.box, face.score) for face in detector.detect(image)]),
        **chosen,
    }


def _as_taken(name: str, image: np.ndarray) -> np.ndarray:
    """Colour for the network, which needs it, and the same grey for the rest."""
    return image if name.startswith("YuNet") else cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)


def _find_all(find: _peers.Finder, images: Sequence[np.ndarray]) -> None:
    for image in images:
        find(image)


def _recalls(name: str, find: _peers.Finder, data: Path) -> str:
    with tempfile.TemporaryDirectory() as folder:
        detections = Path(folder, "detections.jsonl")
        with detections.open("w") as file:
            for path in fddb_photos(data / "fddb"):
                rows = find(_as_taken(name, cv2.imread(str(path)))).tolist()
                faces = [dict(zip(("x", "y", "width", "height", "score"), row, strict=True)) for row in rows]
                print(json.dumps({"image": str(path), "faces": faces}), file=file)
        command = [sys.executable, data.parent / "tools" / "score_fddb.py", data / "fddb", detections]
        result = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    return "  ".join(f"{result[f'recall@{rate}']:.3f}" for rate in (0.01, 0.1, 0.35))
