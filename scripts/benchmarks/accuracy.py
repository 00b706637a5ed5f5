"""What the face model finds: on FDDB as it is, dimmed, compressed, turned and tiled, and on held-out training data."""

import argparse
import functools
import io
import itertools
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import numpy as np
from PIL import Image

import facedetect
from benchmarks._fddb import Fddb, Rows
from classifiers.runtime.threads import thread_map
from facedetect.boxes import overlaps
from facedetect.defaults import THRESHOLD
from facedetect.training.data.dataset import Dataset, load_dataset
from facedetect.training.recipe import read_recipe

_PARTS = ("folds", "robustness", "calibration", "tone", "mosaics", "landmarks", "sizes")
_RECIPE = Path(__file__).resolve().parents[2] / "data" / "face.toml"
_MOSAIC = 4000, 3000
Changed = tuple[Image.Image, np.ndarray]  # a photo and its ellipses


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--data", type=Path, required=True, metavar="FOLDER", help="the research data, beside tools/")
    parser.add_argument("--model", type=Path, help="default: the face model")
    parser.add_argument("--only", nargs="+", choices=_PARTS, default=_PARTS)


def run(args: argparse.Namespace) -> None:
    study = _Study(args.data, args.model)
    for part in args.only:
        print(f"\n{getattr(study, part).__doc__}", flush=True)
        getattr(study, part)()


def _rows(faces: list[facedetect.Face]) -> np.ndarray:
    """x, y, width, height, score, and x and y of each landmark."""
    return np.reshape([(*face.box, face.score, *np.ravel(face.landmarks)) for face in faces], (-1, 15))


def _dimmed(photo: Image.Image, ellipses: np.ndarray) -> Changed:
    return photo.point(lambda value: round(value / 4)), ellipses


def _compressed(photo: Image.Image, ellipses: np.ndarray) -> Changed:
    file = io.BytesIO()
    photo.save(file, "JPEG", quality=30)
    return Image.open(file), ellipses


def _turned(degrees: float, photo: Image.Image, ellipses: np.ndarray) -> Changed:
    """On a black canvas that holds the whole photo. Half go each way."""
    degrees *= (-1) ** sum(photo.size)
    turned, moved = photo.rotate(degrees, Image.Resampling.BICUBIC, expand=True), ellipses.copy()
    centres = (ellipses[:, 3:] - np.divide(photo.size, 2)) @ [1, 1j] * np.exp(-1j * np.radians(degrees))
    moved[:, 2] -= np.radians(degrees)
    moved[:, 3:] = np.column_stack([centres.real, centres.imag]) + np.divide(turned.size, 2)
    return turned, moved


def _tiled(pictures: Iterable[np.ndarray]) -> Iterable[tuple[np.ndarray, list[tuple[int, int, int]]]]:
    """Full mosaics of grey pictures in rows, at their own size; and the index, left and top of each picture."""
    canvas, places, (x, y, bottom) = np.zeros(_MOSAIC[::-1], np.uint8), [], (0, 0, 0)
    for index, picture in enumerate(pictures):
        height, width = picture.shape
        if x + width > _MOSAIC[0]:
            x, y = 0, bottom
        if y + height > _MOSAIC[1]:
            yield canvas, places
            canvas, places, (x, y, bottom) = np.zeros_like(canvas), [], (0, 0, 0)
        canvas[y : y + height, x : x + width] = picture
        places.append((index, x, y))
        x, bottom = x + width, max(bottom, y + height)


class _Study:
    """A method for each of `_PARTS`."""

    def __init__(self, data: Path, model: Path | None) -> None:
        self._data, self._fddb = data, Fddb(data)
        self._detector = facedetect.Detector(model, threshold=0.01, threads=1)

    def folds(self) -> None:
        """Recall at 0.01, 0.1 and 0.35 false alarms an image; recall and false alarms at the default threshold"""
        for mode, found in ("default", self._found), ("--fast", self._search(self._detector.replace(fast=True))[0]):
            for label, folds in ("1-3", slice(3)), ("4-5", slice(3, 5)), ("1-5", slice(5)):
                part = {name: found[name] for fold in self._fddb.folds[folds] for name in fold}
                usual = self._fddb.score(self._confident(part))
                numbers = *self._fddb.recalls(part), usual["recall_all"], usual["false_alarms_per_image_all"]
                print(f"{mode:8} folds {label}", *(f"{number:.3f}" for number in numbers), sep="  ")

    def robustness(self) -> None:
        """Recall at 0.1 false alarms an image, and at the default threshold, with their changes in points"""

        def recalls(found: Rows, ellipses: Rows) -> np.ndarray:
            usual = self._fddb.score(self._confident(found), ellipses)
            return np.array([self._fddb.score(found, ellipses)["recall@0.1"], usual["recall_all"]])

        plain = recalls(self._found, self._fddb.ellipses)
        changes = {"a quarter of the brightness": _dimmed, "JPEG quality 30": _compressed}
        changes |= {f"turned by {degrees} degrees": functools.partial(_turned, degrees) for degrees in (20, 40)}
        for label, change in changes.items():
            pairs = zip(recalls(*self._search(self._detector, change)), plain, strict=True)
            print(f"{label:28}", *(f"{new:.3f} {100 * (new - old):+.1f}" for new, old in pairs), sep="   ", flush=True)

    def calibration(self) -> None:
        """The share of detections that are faces (and their number) by score, on FDDB as it is and turned by 30"""
        rows, right = self._judged(self._found, self._fddb)
        turned = Fddb(self._data)
        found, turned.ellipses = self._search(self._detector, functools.partial(_turned, 30))
        across = (rows[:, 9] - rows[:, 0]) / rows[:, 2] - 0.5
        views = {"frontal": (rows[abs(across) < 0.2], right[abs(across) < 0.2])}
        views |= {"side": (rows[abs(across) >= 0.2], right[abs(across) >= 0.2]), "tilted": self._judged(found, turned)}
        bands = list(itertools.pairwise([0.01, 0.3, 0.7, 0.8, 0.97, 1.01]))
        print(" " * 8, *(f"{low} to {min(high, 1)}".rjust(14) for low, high in bands))
        for view, (rows, right) in views.items():
            parts = (right[(low <= rows[:, 4]) & (rows[:, 4] < high)] for low, high in bands)
            print(f"{view:8}", *(f"{part.sum() / max(len(part), 1):.2f} ({len(part)})".rjust(14) for part in parts))

    def tone(self) -> None:
        """Recall at the default threshold by the grey level in the middle of a face, darkest quarter first"""
        claims, faces = self._fddb.claims(self._confident(self._found)), []
        for name, ellipses in self._fddb.ellipses.items():
            grey = Image.open(self._fddb.path(name)).convert("L")
            for index, (a, b, _, x, y) in enumerate(ellipses):
                reach = min(a, b) / 2
                middle = grey.crop((x - reach, y - reach, x + reach, y + reach))
                faces.append((np.mean(middle), index in claims[name], a + b >= 80))
        for label, chosen in ("all faces", faces), ("80 pixels or more", [face for face in faces if face[2]]):
            quarters = np.array_split(np.array(sorted(chosen)), 4)
            print(f"{label:18}", *(f"{part[:, 1].mean():.3f} (to {part[-1, 0]:.0f})" for part in quarters), sep="  ")

    def mosaics(self) -> None:
        """12-megapixel mosaics at default settings"""
        detector = self._detector.replace(threshold=THRESHOLD, threads=None)
        backgrounds = sorted((photo.pixels for photo in self._held_out.photos if not len(photo.boxes)), key=len)
        counts = [len(detector.detect(canvas)) for canvas, _ in _tiled(backgrounds + [b[:, ::-1] for b in backgrounds])]
        print("false alarms in each of held-out backgrounds, and of their mirror images:", *counts)

        names, found = list(self._fddb.ellipses)[::2], {}
        greys = [np.asarray(Image.open(self._fddb.path(name)).convert("L")) for name in names]
        for canvas, places in _tiled(greys):
            rows = _rows(detector.detect(canvas))
            for index, *corner in places:
                centres = rows[:, :2] + rows[:, 2:4] / 2 - corner
                inside = ((centres >= 0) & (centres < greys[index].shape[::-1])).all(axis=1)
                found[names[index]] = rows[inside, :5] - (*corner, 0, 0, 0)
        alone = self._confident({name: self._found[name] for name in found})
        tiled, single = (self._fddb.score(rows)["recall_all"] for rows in (found, alone))
        print(f"recall on {len(found)} FDDB photos: {tiled:.3f} in mosaics, {single:.3f} one by one")

    def landmarks(self) -> None:
        """Mean distance from the model-labelled landmarks of held-out faces, in box widths"""
        marked, errors = [positive for positive in self._held_out.positives if positive.landmarks], []
        for pixels, box, _, _, landmarks in marked:
            rows = _rows(self._detector.detect(pixels))
            for row in rows[overlaps(rows, np.array([box]))[:, 0] >= 0.5][:1]:
                errors.append(np.linalg.norm((row[5:] - landmarks).reshape(5, 2), axis=1) / box[2])
        left, right, nose, *mouth = np.mean(errors, axis=0)
        print(f"eyes {(left + right) / 2:.3f}, nose {nose:.3f}, mouth {np.mean(mouth):.3f}", end="")
        print(f"; {len(errors):,} of {len(marked):,} faces were found")

    def sizes(self) -> None:
        """The share of 500 of FDDB's largest faces that is found at the default threshold"""
        largest = sorted((-a - b, name, x, y) for name, rows in self._fddb.ellipses.items() for a, b, _, x, y in rows)
        cases = {  # the picture's side in face sizes and in pixels, and the least size asked for
            "a 128-pixel portrait that fills the frame": (1.0, 128, None),
            "a 128-pixel portrait, cut tighter still": (0.8, 128, None),
            "24 pixels": (4, 96, None),
            "16 pixels, with --min-size 16": (4, 64, 16),
            "12 pixels, with --min-size 12": (4, 48, 12),
        }
        for label, (n_sizes, side, min_size) in cases.items():
            detector, n_found = self._detector.replace(threshold=THRESHOLD, min_size=min_size), 0
            for axes, name, x, y in largest[:500]:
                size = -0.87 * axes  # of our box; the ellipse takes in the forehead too
                y, reach = y + 0.05 * size, n_sizes * size / 2
                picture = Image.open(self._fddb.path(name)).crop((x - reach, y - reach, x + reach, y + reach))
                box = np.array([[-0.5, -0.5, 1, 1]]) * side / n_sizes + (side / 2, side / 2, 0, 0)
                n_found += (overlaps(_rows(detector.detect(picture.resize((side, side)))), box) > 0.35).any()
            print(f"{label:44}{n_found / 500:.3f}", flush=True)

    @functools.cached_property
    def _found(self) -> Rows:
        return self._search(self._detector)[0]

    @functools.cached_property
    def _held_out(self) -> Dataset:
        recipe, data = read_recipe(_RECIPE), self._data
        inputs = [data / "photos" / "photos.csv"], [data / "faces" / "faces.csv"], [data / "backgrounds"]
        return load_dataset(*inputs, recipe.object_size).split(recipe.held_out, recipe.seed)[1]

    def _search(self, detector: facedetect.Detector, change: Callable[..., Changed] | None = None) -> tuple[Rows, Rows]:
        """The detections and the ellipses."""

        def search(name: str) -> tuple[np.ndarray, np.ndarray]:
            photo, ellipses = self._fddb.path(name), self._fddb.ellipses[name]
            if change:
                photo, ellipses = change(Image.open(photo), ellipses)
            return _rows(detector.detect(photo)), ellipses

        names = list(self._fddb.ellipses)
        found, ellipses = zip(*thread_map(search, names, None), strict=True)
        return dict(zip(names, found, strict=True)), dict(zip(names, ellipses, strict=True))

    @staticmethod
    def _confident(found: Mapping[str, np.ndarray]) -> Rows:
        return {name: rows[rows[:, 4] >= THRESHOLD] for name, rows in found.items()}

    @staticmethod
    def _judged(found: Rows, fddb: Fddb) -> tuple[np.ndarray, np.ndarray]:
        """Every detection, and whether it is a face."""
        return np.concatenate(list(found.values())), np.concatenate(list(fddb.claims(found).values())) >= 0
