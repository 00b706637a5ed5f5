"""What a face model finds: on FDDB as it is and changed, on WIDER FACE val, and on photos held out of its training."""

import argparse
import csv
import functools
import io
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

import facedetect
from benchmarks._fddb import Fddb, Rows
from classifiers.runtime.threads import thread_map
from facedetect.boxes import detections, overlaps
from facedetect.defaults import THRESHOLD
from facedetect.training.data.dataset import Dataset, Photo
from facedetect.training.data.listing import ListedImage, list_sources
from facedetect.training.evaluation.wider_subsets import find_subsets, subset_precisions
from facedetect.training.recipe import read_recipe

_PARTS = "folds robustness blind_spots calibration sizes wider groups small held_out children pets landmarks mosaics"
_RECIPE = Path(__file__).resolve().parents[2] / "data" / "face.toml"
_MOSAIC = 4000, 3000
_CLEAR_SIZE = 32
_TONES = {"I": "I-II", "II": "I-II", "III": "III-IV", "IV": "III-IV", "V": "V-VI", "VI": "V-VI"}
Changed = tuple[Image.Image, np.ndarray]  # a photo and its ellipses


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--data", type=Path, required=True, metavar="FOLDER", help="laid out as in docs/datasets.md")
    parser.add_argument("--model", help="a file, or stumps (default: the face model)")
    parser.add_argument("--only", nargs="+", choices=_PARTS.split(), default=_PARTS.split())


def run(args: argparse.Namespace) -> None:
    study = _Study(args.data, args.model)
    for part in args.only:
        print(f"\n{getattr(study, part).__doc__}", flush=True)
        getattr(study, part)()


def _rows(faces: list[facedetect.Face]) -> np.ndarray:
    """x, y, width, height, score, and x and y of each landmark."""
    return np.reshape([(*face.box, face.score, *np.ravel(face.landmarks)) for face in faces], (-1, 15))


def _found(rows: np.ndarray, boxes: np.ndarray, least_overlap: float = 0.5) -> np.ndarray:
    """Which of the boxes have a detection at the default threshold."""
    return (overlaps(rows[rows[:, 4] >= THRESHOLD], np.reshape(boxes, (-1, 4))) >= least_overlap).any(axis=0)


def _grey(photo: Image.Image, ellipses: np.ndarray) -> Changed:
    return photo.convert("L"), ellipses


def _dimmed(photo: Image.Image, ellipses: np.ndarray) -> Changed:
    return photo.point(lambda value: round(value / 4)), ellipses


def _tinted(colour: tuple[int, int, int], photo: Image.Image) -> Image.Image:
    return ImageOps.colorize(photo.convert("L"), "black", colour)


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
    """Full mosaics of RGB pictures in rows, at their own size; and the index, left and top of each picture."""
    canvas, places, (x, y, bottom) = np.zeros((*_MOSAIC[::-1], 3), np.uint8), [], (0, 0, 0)
    for index, picture in enumerate(pictures):
        height, width, _ = picture.shape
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

    def __init__(self, data: Path, model: str | None) -> None:
        self._data, self._fddb = data, Fddb(data)
        self._detector = facedetect.Detector(model, threshold=0.01, threads=1)

    def folds(self) -> None:
        """FDDB: recall at 0.01, 0.1 and 0.35 false alarms an image; recall and false alarms at the default threshold"""
        for mode, found in ("default", self._plain), ("--fast", self._search(self._detector.replace(fast=True))[0]):
            for label, folds in ("1-3", slice(3)), ("4-5", slice(3, 5)), ("1-5", slice(5)):
                part = {photo: found[photo] for fold in self._fddb.folds[folds] for photo in fold}
                print(f"{mode:8} folds {label}", *(f"{x:.3f}" for x in self._fddb.figures(part, THRESHOLD)), sep="  ")

    def robustness(self) -> None:
        """FDDB changed: recall at 0.1 false alarms an image, and at the default threshold"""
        changes = {"grey": _grey, "a quarter of the brightness": _dimmed, "JPEG quality 30": _compressed}
        changes |= {f"turned by {degrees} degrees": functools.partial(_turned, degrees) for degrees in (20, 40)}
        for label, change in changes.items():
            found, ellipses = self._search(self._detector, change)
            _, recall, _, usual, _ = self._fddb.figures(found, THRESHOLD, ellipses)
            print(f"{label:28}{recall:.3f}  {usual:.3f}", flush=True)

    def blind_spots(self) -> None:
        """Clear faces of FDDB's folds 4-5, of 48 pixels or more and a score of 0.9: the share that is lost"""
        changes = {
            "faded to a quarter of the contrast": lambda photo: photo.point(lambda value: round(value / 4 + 191))
        }
        colours = {"green": (50, 255, 50), "red": (255, 50, 50), "blue": (50, 50, 255)}
        changes |= {f"grey, tinted {name}": functools.partial(_tinted, colour) for name, colour in colours.items()}

        def search(path: Path) -> np.ndarray:
            rows, photo = self._plain[path], Image.open(path).convert("RGB")
            clear = rows[(rows[:, 4] >= 0.9) & (rows[:, 2:4].mean(axis=1) >= 48), :4]
            return np.array([_found(_rows(self._detector.detect(change(photo))), clear) for change in changes.values()])

        paths = [path for fold in self._fddb.folds[3:] for path in fold if path in self._plain]
        for label, found in zip(changes, np.hstack(thread_map(search, paths, None)), strict=True):
            print(f"{label:36}{1 - found.mean():.3f} of {len(found)}")

    def calibration(self) -> None:
        """The share of detections on FDDB that are labelled faces (and their number), by score"""
        scores, right = np.concatenate([rows[:, 4] for rows in self._plain.values()]), self._fddb.right(self._plain)
        for low, high in itertools.pairwise([0.01, 0.3, 0.7, 0.9, 0.97, 1.01]):
            part = right[(low <= scores) & (scores < high)]
            print(f"{low} to {min(high, 1)}: {part.sum() / max(len(part), 1):.2f} ({len(part)})")

    def sizes(self) -> None:
        """The share of 500 of FDDB's largest faces that is found at the default threshold"""
        largest = sorted((-a - b, path, x, y) for path, rows in self._fddb.ellipses.items() for a, b, _, x, y in rows)
        cases = {  # the picture's side in face sizes and in pixels, the least size asked for, and the face's shift
            "a 128-pixel portrait that fills the frame": (1.0, 128, None, 0),
            "a 128-pixel portrait, cut tighter still": (0.8, 128, None, 0),
            "cut in half by the left or right border": (3, 192, None, 0.5),
            "cut in half by the top or bottom border": (3, 192, None, 0.5j),
            "24 pixels": (4, 96, None, 0),
            "16 pixels, with --min-size 16": (4, 64, 16, 0),
            "12 pixels, with --min-size 12": (4, 48, 12, 0),
            "10 pixels, with --min-size 10": (4, 40, 10, 0),
        }
        counts = dict.fromkeys(cases, 0)
        for index, (axes, path, x, y) in enumerate(largest[:500]):
            photo, size = Image.open(path), -0.87 * axes  # of our box; the ellipse takes in the forehead too
            for label, (n_sizes, side, min_size, shift) in cases.items():
                shift, reach = complex(shift * (-1) ** index), n_sizes * size / 2
                centre = complex(x, y + 0.05 * size) - 2 * reach * shift
                picture = photo.crop(
                    (centre.real - reach, centre.imag - reach, centre.real + reach, centre.imag + reach)
                )
                middle = side * (0.5 + np.array([shift.real, shift.imag]))
                low, high = ((middle + half * side / n_sizes).clip(0, side) for half in (-0.5, 0.5))
                rows = _rows(self._detector.replace(min_size=min_size).detect(picture.resize((side, side))))
                counts[label] += _found(rows, np.r_[low, high - low], 0.35)[0]
        for label, count in counts.items():
            print(f"{label:44}{count / 500:.3f}")

    def wider(self) -> None:
        """WIDER FACE val: average precision on its easy, medium and hard faces"""
        self._print_precisions(self._wider)

    def small(self) -> None:
        """The same with --min-size 12"""
        self._print_precisions(self._search_wider(self._detector.replace(min_size=12)))

    def groups(self) -> None:
        """WIDER FACE val's faces of 32 pixels or more: the share found at the default threshold (and their number)"""
        tallies = defaultdict(list)
        with (self._data / "wider_val" / "demographics_val.csv").open() as file:
            for face in csv.DictReader(file):
                box = np.array([face[name] for name in ("x_min", "y_min", "width", "height")], float)
                if box[2:].mean() >= _CLEAR_SIZE:
                    tone, found = (
                        _TONES.get(face["perceived_skin"], "unknown"),
                        _found(self._wider[Path(face["file"]).stem], box),
                    )
                    for group in ("skin", tone), ("age", face["perceived_age"]), ("gender", face["perceived_gender"]):
                        tallies[group].append(found[0])
        for group, found in sorted(tallies.items()):
            print(f"{' '.join(group):24}{np.mean(found):.3f} ({len(found)})")

    def held_out(self) -> None:
        """Held-out faces of 32 pixels or more: the share found at the default threshold (and their number)"""
        for name, what in ("mafa", "masked or covered"), ("fairface", "close-ups"):
            found = []
            for source in self._held_out(name):
                faces = np.reshape([box[:4] for box in source.boxes if not box.ignore], (-1, 4))
                faces, size = faces[faces[:, 2:].mean(axis=1) >= _CLEAR_SIZE], Image.open(source.image).size
                low, high = faces[:, :2].clip(0, size), (faces[:, :2] + faces[:, 2:]).clip(0, size)
                found += _found(_rows(self._detector.detect(source.image)), np.hstack([low, high - low])).tolist()
            print(f"{name}, {what}: {np.mean(found):.3f} ({len(found)})")

    def children(self) -> None:
        """FairFace's children under three, by the ages in DATA/fairface_label_train.csv: the share found"""
        with (self._data / "fairface_label_train.csv").open() as file:
            names = {Path(row["file"]).name for row in csv.DictReader(file) if row["age"] == "0-2"}
        unseen = {source.image.name for source in self._held_out("fairface")}
        paths = [path for path in sorted(self._data.glob("train/fairface/*.jpg")) if path.name in names]
        for label, is_unseen in ("held out", True), ("trained on", False):
            some = (_rows(self._detector.detect(path)) for path in paths if (path.name in unseen) == is_unseen)
            found = [((rows[:, 4] >= THRESHOLD) & (rows[:, 2] > 100)).any() for rows in some]
            print(f"{label}: {np.mean(found):.3f} ({len(found)})")

    def pets(self) -> None:
        """Held-out photos of dogs and cats without people: false faces at the default threshold"""
        photos = [source.image for source in self._held_out("pets") if not source.boxes]
        print(
            sum((_rows(self._detector.detect(photo))[:, 4] >= THRESHOLD).sum() for photo in photos), "in", len(photos)
        )

    def landmarks(self) -> None:
        """Held-out WIDER faces of 48 pixels or more that show both eyes well: mean error over the eyes' outer span"""
        errors = []
        for source in self._held_out("wider"):
            rows = _rows(self._detector.detect(source.image))
            for face in source.boxes:
                points = np.reshape(face.landmarks or np.zeros(10), (5, 2))
                span = np.linalg.norm(points[0] - points[1])
                if face.width + face.height >= 96 and span >= 0.35 * face.width:
                    for row in rows[overlaps(rows, np.array([face[:4]]))[:, 0] >= 0.5][:1]:
                        # The labels mark the eyes' centres; their outer corners are about 1.4 times as far apart.
                        errors.append(np.linalg.norm(row[5:].reshape(5, 2) - points, axis=1).mean() / (1.4 * span))
        print(f"{np.mean(errors):.3f} on {len(errors)} faces; the median is {np.median(errors):.3f}")

    def mosaics(self) -> None:
        """12-megapixel mosaics at default settings"""
        detector = self._detector.replace(threshold=THRESHOLD, threads=None)
        scenes = [np.asarray(Image.open(s.image).convert("RGB")) for s in self._held_out("scenes") if not s.boxes]
        scenes.sort(key=len)
        counts = [len(detector.detect(canvas)) for canvas, _ in _tiled(scenes + [scene[:, ::-1] for scene in scenes])]
        print("false alarms in each of held-out scenes, and of their mirror images:", *counts)

        paths, found = list(self._fddb.ellipses)[::2], {}
        photos = [np.asarray(Image.open(path).convert("RGB")) for path in paths]
        for canvas, places in _tiled(photos):
            rows = _rows(detector.detect(canvas))
            for index, *corner in places:
                centres = rows[:, :2] + rows[:, 2:4] / 2 - corner
                inside = ((centres >= 0) & (centres < photos[index].shape[1::-1])).all(axis=1)
                found[paths[index]] = rows[inside, :5] - (*corner, 0, 0, 0)
        tiled, single = (self._fddb.figures(rows, THRESHOLD)[3] for rows in (found, {p: self._plain[p] for p in found}))
        print(f"recall on {len(found)} FDDB photos: {tiled:.3f} in mosaics, {single:.3f} one by one")

    @functools.cached_property
    def _plain(self) -> Rows:
        return self._search(self._detector)[0]

    @functools.cached_property
    def _wider(self) -> dict[str, np.ndarray]:
        return self._search_wider(self._detector)

    def _held_out(self, folder: str) -> list[ListedImage]:
        return [source for source in self._unseen if folder in Path(source.name).parts[-3:-1]]

    @functools.cached_property
    def _unseen(self) -> list[ListedImage]:
        """The split depends on the photos' order alone, so none need be decoded."""
        sets = [*sorted(self._data.glob("train/*")), *sorted(self._data.glob("scenes/*"))]
        recipe, sources = (
            read_recipe(_RECIPE),
            {source.name: source for source in list_sources(sets, [], [])},
        )
        listed = Dataset([], [Photo(np.empty(0), np.empty(0), name) for name in sources])
        return [sources[photo.photo] for photo in listed.split(recipe.held_out, recipe.seed)[1].photos]

    def _search(self, detector: facedetect.Detector, change: Callable[..., Changed] | None = None) -> tuple[Rows, Rows]:
        """The detections and the ellipses."""

        def search(path: Path) -> tuple[np.ndarray, np.ndarray]:
            ellipses = self._fddb.ellipses[path]
            photo, ellipses = change(Image.open(path), ellipses) if change else (path, ellipses)
            return _rows(detector.detect(photo)), ellipses

        paths = list(self._fddb.ellipses)
        found, ellipses = zip(*thread_map(search, paths, None), strict=True)
        return dict(zip(paths, found, strict=True)), dict(zip(paths, ellipses, strict=True))

    def _search_wider(self, detector: facedetect.Detector) -> dict[str, np.ndarray]:
        paths = sorted(self._data.glob("wider_val/WIDER_val/images/*/*.jpg"))
        return dict(thread_map(lambda path: (path.stem, _rows(detector.detect(path))), paths, None))

    def _print_precisions(self, found: dict[str, np.ndarray]) -> None:
        records = {name: detections(rows[:, :4], rows[:, 4]) for name, rows in found.items()}
        print(
            *(f"{k} {v:.3f}" for k, v in subset_precisions(find_subsets([self._data / "wider_val"]), records).items())
        )
