"""How many faces hiding leaves showing, how much else it covers, and how long it takes beside deface.

A face counts if it is 16 pixels or more, and not labelled invalid, heavily blurred or heavily covered. It is missed if
under 70% of its box is wholly hidden. A stray patch overlaps no labelled face by 0.1. The area includes every pixel
that is touched at all.
"""

import argparse
import csv
import dataclasses
import itertools
import json
import shutil
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageDraw

import facedetect
from benchmarks import _peers
from benchmarks._commands import DETECT_FACES, timed_command
from facedetect import Face, Frame, defaults
from facedetect.batch.review_page import miss_risk
from facedetect.boxes import Query, overlaps
from facedetect.face import FACE_LABEL, clipped_faces
from facedetect.media.images.image_reader import read_planes
from facedetect.media.orientation import upright
from facedetect.media.source import open_source
from facedetect.media.video.video_reader import open_video
from facedetect.models import load_model
from facedetect.planes import Planes
from facedetect.search.cuts import sketch
from facedetect.search.hiding import Band, HidingSearch
from facedetect.search.recordings import Searched, track_recording
from facedetect.search.tracking import detections_of

LEAST_SIZE, LARGE_SIZE, LEAST_COVER, LEAST_OVERLAP = 16, 48, 0.7, 0.1
LEAST_COVER_IN_CLIPS = 0.9  # of the oval in a face's box
# deface's own command, which also notes the edges of each box that it finds, and of the oval that hides it.
DEFACE_SCRIPT = """
import json, sys
from deface import deface
search, boxes = deface.image_detect, {}
def image_detect(ipath, centerface, **options):
    def noting(frame, threshold):
        found, landmarks = centerface(frame, threshold=threshold)
        edges = found[:, :4].astype(int)
        boxes[ipath] = [[int(edge) for edge in (*row, *deface.scale_bb(*row, 1.3))] for row in edges]
        return found, landmarks
    search(ipath=ipath, centerface=noting, **options)
deface.image_detect = image_detect
deface.main()
print(json.dumps(boxes))
"""


class Photo(NamedTuple):
    """`boxes` are x, y, width and height of every labelled face, and `counts` says which must be hidden."""

    path: Path
    boxes: np.ndarray
    counts: np.ndarray

    def turned(self, turn: int, size: tuple[int, int]) -> "Photo":
        """After a quarter turn of a picture of `size`: clockwise for 6, and the other way for 8."""
        x, y, width, height = self.boxes.T
        corner = (size[1] - y - height, x) if turn == 6 else (y, size[0] - x - width)
        return self._replace(boxes=np.column_stack([*corner, height, width]))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--only", nargs="+", choices=PARTS, default=["photos", "sideways"], help="(default: %(default)s)")
    add("--wider", type=Path, metavar="FOLDER", help="holds WIDER_val/ and wider_face_split/")
    add("--flowers", type=Path, metavar="CSV", help="lists photos of flowers, with the boxes of any faces")
    add("--data", type=Path, metavar="FOLDER", help="holds video/ and peers/")
    add("--every", type=int, default=1, metavar="N", help="take every Nth photo")
    add("--held-out", type=Path, metavar="FILE", help="names, one a line: take only these photos of a CSV")
    add("--deface", metavar="PYTHON", help="a Python that has deface, to compare with")
    add = parser.add_argument_group("tune: try other settings, on photos that are not WIDER val's").add_argument
    add("--boxes", type=Path, metavar="CSV", help="WIDER FACE train, with the columns ignore, blur and occlusion")
    add("--thresholds", type=float, nargs="+", default=[0.2, 0.1, 0.05, 0.03, 0.02, 0.01])
    add("--turn-scores", type=float, nargs="+", default=[defaults.HIDING_TURN_SCORE], help="0 is every turn in full")
    add("--small-sizes", type=int, nargs="+", default=[defaults.HIDING_MIN_SIZE])
    add("--large-sizes", type=int, nargs="+", default=[defaults.HIDING_LARGE_SIZE])
    add("--margins", type=float, nargs="+", default=[defaults.HIDING_MARGIN])
    add("--video-thresholds", type=float, nargs="+", default=[defaults.HIDING_VIDEO_THRESHOLD], help="for clips")


def run(args: argparse.Namespace) -> None:
    for name in args.only:
        part, option = PARTS[name]
        if getattr(args, option) is None:
            raise SystemExit(f"{name} needs --{option}")
        with tempfile.TemporaryDirectory() as scratch:
            (Path(scratch) / "in").mkdir()
            part(args, Path(scratch))


@dataclasses.dataclass
class Score:
    """The lists have an item for each photo, but `sizes` and `missed` one for each face that counts."""

    sizes: list[float] = dataclasses.field(default_factory=list)
    missed: list[bool] = dataclasses.field(default_factory=list)
    n_faces: list[int] = dataclasses.field(default_factory=list)
    has_miss: list[bool] = dataclasses.field(default_factory=list)
    n_strays: list[int] = dataclasses.field(default_factory=list)
    areas: list[float] = dataclasses.field(default_factory=list)

    def add(self, photo: Photo, patches: Any, left: np.ndarray) -> None:
        """`patches` are the boxes that were hidden, and `left` is what that leaves of a white picture."""
        start = len(self.missed)
        for x, y, width, height in photo.boxes[photo.counts].tolist():
            if (inside := left[max(y, 0) : y + height, max(x, 0) : x + width]).size:
                self.sizes.append((width + height) / 2)
                self.missed.append(np.count_nonzero(inside) > (1 - LEAST_COVER) * inside.size)
        self.n_faces.append(len(self.missed) - start)
        self.has_miss.append(any(self.missed[start:]))
        best_overlaps = overlaps(np.reshape(patches, (-1, 4)), photo.boxes).max(axis=1, initial=0)
        self.n_strays.append(np.count_nonzero(best_overlaps < LEAST_OVERLAP))
        self.areas.append(np.count_nonzero(left < 255) / left.size)

    def in_first_fifth(self, risks: list) -> float:
        """The share of the photos with a miss that are among the fifth with the highest `risks`."""
        first = np.argsort(np.negative(risks), kind="stable")[: len(risks) // 5]
        return np.array(self.has_miss)[first].sum() / max(sum(self.has_miss), 1)

    def __str__(self) -> str:
        patches = f"{np.mean(self.n_strays):.1f} strays a photo, in {np.mean(np.greater(self.n_strays, 0)):.0%} of them"
        patches += f", {np.mean(self.areas):.1%} of the area"
        if not self.missed:
            return patches
        large = np.array(self.missed)[np.array(self.sizes) >= LARGE_SIZE]
        misses = f"{np.mean(self.missed):.2%} of {len(self.missed)} faces missed"
        return f"{misses}, {large.sum() / max(len(large), 1):.2%} of the {len(large)} large; {patches}"


def photos(args: argparse.Namespace, scratch: Path) -> None:
    _compare("photos upright", _copied(list(_wider(args.wider))[:: args.every], scratch), args, scratch)


def sideways(args: argparse.Namespace, scratch: Path) -> None:
    turned = []
    for photo, turn in zip(list(_wider(args.wider))[:: args.every], itertools.cycle((6, 8))):
        picture, path = Image.open(photo.path).convert("RGB"), scratch / "in" / photo.path.name
        Image.fromarray(upright(np.asarray(picture), turn)).save(path, quality=95)
        turned.append(photo.turned(turn, picture.size)._replace(path=path))
    _compare("photos on their side", turned, args, scratch)


def flowers(args: argparse.Namespace, scratch: Path) -> None:
    _compare("photos of flowers", _copied(_listed(args.flowers, args), scratch), args, scratch)


def clips(args: argparse.Namespace, scratch: Path) -> None:
    """Faces are those that YuNet is sure of. A stray patch is one that covers under half of every face."""
    label, search = (
        _peers.yunet(args.data, threshold=0.7),
        HidingSearch(load_model(None), Query(defaults.HIDING_THRESHOLD)),
    )
    for path in sorted((args.data / "video").glob("*.m[kp][v4]")):
        searched, labels = [], []
        with open_source(path) as source, open_video(source, 1) as video:
            for frame in video.frames():
                planes = frame.planes(True)
                found = detections_of(search.find([planes]), FACE_LABEL)
                searched.append(Searched(Frame(*frame.size, [], frame.number, frame.time), found, sketch(planes.grey)))
                labels.append(label(np.ascontiguousarray(np.asarray(frame.picture())[:, :, ::-1]))[:, :4])
        for threshold in args.video_thresholds:
            n_faces = n_missed = n_strays = 0
            for step, boxes in zip(track_recording(searched, threshold), labels, strict=True):
                size = step.frame.size
                ovals = [oval for x, y, w, h in boxes if (oval := _ovals(size, [(x, y, x + w, y + h)]) == 0).any()]
                patches = [_left_by([face], size) == 0 for face in step.to_hide]
                hidden = np.any([np.zeros(size[::-1], bool), *patches], axis=0)
                n_faces += len(ovals)
                n_missed += sum(hidden[oval].mean() < LEAST_COVER_IN_CLIPS for oval in ovals)
                n_strays += sum(all(patch[oval].mean() < 0.5 for oval in ovals) for patch in patches)
            strays = f"{n_strays / len(labels):.2f} strays a frame"
            print(f"{path.name}, tracks from {threshold}: {n_missed} of {n_faces} faces missed, {strays}", flush=True)


def video(args: argparse.Namespace, scratch: Path) -> None:
    """The time that each command takes to blur a clip."""
    clip = args.data / "video" / "book.mkv"
    timed_command(*DETECT_FACES, clip, "--blur", "-o", scratch / "first.mkv")  # compiles
    ours = timed_command(*DETECT_FACES, clip, "--blur", "-o", scratch / "ours.mkv")
    print(f"{clip.name}: {ours}")
    if args.deface:
        theirs = timed_command(args.deface, "-c", DEFACE_SCRIPT, clip, "-o", scratch / "theirs.mkv")
        print(f"  deface: {theirs}; {ours.lead_over(theirs)}")


@dataclasses.dataclass(frozen=True)
class ThriftySearch(HidingSearch):
    """Searches of one picture share their `scans`, and each notes the `seconds` that its own would have taken."""

    scans: dict = dataclasses.field(default_factory=dict)
    seconds: list[float] = dataclasses.field(default_factory=list)

    def scan(self, planes: Planes, turn: int, band: Band, fast: bool = False, thorough: bool = False) -> np.ndarray:
        if (key := (turn, band, fast, thorough)) not in self.scans:
            start = time.process_time()
            self.scans[key] = super().scan(planes, *key), time.process_time() - start
        self.seconds.append(self.scans[key][1])
        return self.scans[key][0]


def tune(args: argparse.Namespace, scratch: Path) -> None:
    sets = {"upright": (args.boxes, 1), "on their side": (args.boxes, 6), "of flowers": (args.flowers, 1)}
    model, thresholds = load_model(None), sorted(args.thresholds, reverse=True)
    HidingSearch(model, Query()).find([read_planes(_listed(args.boxes, args)[0].path)])  # compiles
    for name, (table, turn) in sets.items():
        chosen = _listed(table, args) if table else []
        scores: dict[tuple, Score] = defaultdict(Score)
        seconds: dict[tuple, float] = defaultdict(float)
        for stored in chosen:
            planes, scans = read_planes(stored.path), {}
            photo = stored if turn == 1 else stored.turned(turn, planes.size)
            planes = planes.map(lambda plane, turn=turn: upright(plane, turn))
            for settings in itertools.product(args.small_sizes, args.large_sizes, args.turn_scores, args.margins):
                small, large, turn_score, margin = settings
                options = {"small_size": small, "large_size": large, "turn_score": turn_score or 1, "scans": scans}
                search = ThriftySearch(model, Query(thresholds[-1], threads=1), all_rotations=not turn_score, **options)
                faces = clipped_faces(search.find([planes]), *planes.size)
                seconds[settings] += sum(search.seconds)
                left = Image.new("L", planes.size, 255)
                for higher, threshold in itertools.pairwise([2, *thresholds]):
                    added = [face for face in faces if threshold <= face.score < higher]
                    left = facedetect.hide_faces(left, added, style="fill", margin=margin)
                    patches = [face.box for face in faces if threshold <= face.score]
                    scores[settings, threshold].add(photo, patches, np.asarray(left))
        for settings, total in seconds.items():
            listed = "sizes {} and {}, turn score {}, margin {}".format(*settings)
            print(f"{len(chosen)} photos {name}; {listed}: {1000 * total / len(chosen):.0f} ms of processor a search")
            for threshold in thresholds:
                print(f"  from {threshold}: {scores[settings, threshold]}", flush=True)


PARTS = {
    "photos": (photos, "wider"),
    "sideways": (sideways, "wider"),
    "flowers": (flowers, "flowers"),
    "clips": (clips, "data"),
    "video": (video, "data"),
    "tune": (tune, "boxes"),
}


def _compare(name: str, chosen: list[Photo], args: argparse.Namespace, scratch: Path) -> None:
    """Both commands blur, with their default settings. The masks of their boxes are then drawn on white."""
    timed_command(*DETECT_FACES, *(photo.path for photo in chosen[:8]), "--blur", "-o", scratch / "first")  # compiles
    ours = timed_command(*DETECT_FACES, scratch / "in", "--blur", "-o", scratch / "out", "--format", "jsonl")
    records = {Path(record["image"]): record for record in map(json.loads, ours.out.splitlines())}
    sizes = {path: (record["width"], record["height"]) for path, record in records.items()}
    score, risks = Score(), []
    for photo in chosen:
        faces = [Face.from_dict(fields) for fields in records[photo.path]["faces"]]
        score.add(photo, [face.box for face in faces], _left_by(faces, sizes[photo.path]))
        risks.append(miss_risk(faces))
    print(f"{len(chosen)} {name}: {score}; {ours}", flush=True)
    if n_with_miss := sum(score.has_miss):
        shares = (
            f"{score.in_first_fifth(risks):.0%} (in order of labelled faces, {score.in_first_fifth(score.n_faces):.0%})"
        )
        print(f"  of the {n_with_miss} photos with a miss, the first fifth of the review page has {shares}")
    if args.deface:
        theirs = timed_command(args.deface, "-c", DEFACE_SCRIPT, scratch / "in")
        found, score = json.loads(theirs.out.splitlines()[-1]), Score()
        for photo in chosen:
            rows, size = np.reshape(found[str(photo.path)], (-1, 8)), sizes[photo.path]
            boxes = np.hstack([rows[:, :2], rows[:, 2:4] - rows[:, :2]])
            score.add(photo, boxes, _ovals(size, rows[:, 4:].clip(0, size * 2)))
        print(f"  deface: {score}; {theirs}; {ours.lead_over(theirs)}", flush=True)


def _copied(chosen: list[Photo], scratch: Path) -> list[Photo]:
    return [photo._replace(path=Path(shutil.copy(photo.path, scratch / "in"))) for photo in chosen]


def _left_by(faces: Iterable[Face], size: tuple[int, int]) -> np.ndarray:
    return np.asarray(facedetect.hide_faces(Image.new("L", size, 255), faces, style="fill"))


def _ovals(size: tuple[int, int], edges: Iterable) -> np.ndarray:
    picture = Image.new("L", size, 255)
    for left, top, right, bottom in edges:
        ImageDraw.Draw(picture).ellipse((left, top, max(left, right), max(top, bottom)), 0)
    return np.asarray(picture)


def _photo(path: Path, rows: Any) -> Photo:
    """From rows of x, y, width, height, invalid, blur and occlusion."""
    table = np.reshape(rows, (-1, 7))
    table = table[table[:, 2:4].min(axis=1) > 0]
    _, _, width, height, invalid, blur, occlusion = table.T
    return Photo(path, table[:, :4], (width + height >= 2 * LEAST_SIZE) & (invalid == 0) & (blur < 2) & (occlusion < 2))


def _wider(root: Path) -> Iterator[Photo]:
    lines = iter((root / "wider_face_split" / "wider_face_val_bbx_gt.txt").read_text().splitlines())
    for name in lines:
        rows = np.array([next(lines).split() for _ in range(max(1, int(next(lines))))], int)
        yield _photo(root / "WIDER_val" / "images" / name, rows[:, [0, 1, 2, 3, 7, 4, 8]])


def _listed(table: Path, args: argparse.Namespace) -> list[Photo]:
    """The photos of a CSV file that --held-out and --every choose."""
    columns = "x", "y", "width", "height", "ignore", "blur", "occlusion"
    held_out = args.held_out and {Path(line).name for line in args.held_out.read_text().splitlines()}
    with table.open(newline="") as file:
        return [
            _photo(table.parent / name, [[round(float(row.get(key) or 0)) for key in columns] for row in rows])
            for name, rows in itertools.groupby(csv.DictReader(file), lambda row: row["image"])
            if held_out is None or Path(name).name in held_out
        ][:: args.every]
