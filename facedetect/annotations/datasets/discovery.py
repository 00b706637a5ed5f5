"""Working out which format a file is in, and which annotation files a folder holds."""

import itertools
import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from facedetect.annotations import coco, cvat, dlib, fddb, info, labelme, results, table, voc, wider, xmp, yolo
from facedetect.annotations.entries import Entry, Split
from facedetect.annotations.image_finder import IMAGE_FOLDERS, absolute, is_image, is_image_name, twins, visible
from facedetect.annotations.image_lists import list_images
from facedetect.annotations.text import read_head, read_text
from facedetect.annotations.yolo_settings import SETTINGS_SUFFIXES, is_settings
from facedetect.errors import InputError
from facedetect.media.suffixes import suffix

CSV, WIDER, FDDB, VOC, COCO, YOLO, DLIB, INFO = (
    "CSV", "WIDER FACE", "FDDB", "Pascal VOC", "COCO", "YOLO", "dlib XML", "OpenCV info"
)  # fmt: skip
LABELME, CVAT, XMP, RESULTS = "LabelMe", "CVAT", "XMP", "results"
_READERS: dict[str, Callable[[Path, Sequence[Path]], Iterator[Entry]]] = {
    CSV: table.read,
    WIDER: wider.read,
    FDDB: fddb.read,
    VOC: voc.read,
    COCO: coco.read,
    DLIB: dlib.read,
    INFO: info.read,
    LABELME: labelme.read,
    CVAT: cvat.read,
    XMP: xmp.read,
    RESULTS: results.read,
}
_KNOWN = ", ".join([*_READERS, YOLO])
_LIST = "a list of images"
_BY_SUFFIX = {".csv": CSV, ".tsv": CSV, ".json": COCO, ".jsonl": RESULTS, **dict.fromkeys(SETTINGS_SUFFIXES, YOLO)}
_SUFFIXES = {*_BY_SUFFIX, ".xml", ".xmp", ".txt", ".dat", ".info", ".lst", ".idx"}
_XML_ROOTS = {"annotation": VOC, "annotations": CVAT, "dataset": DLIB}
_PER_IMAGE = {".xml": VOC, ".json": LABELME, ".xmp": XMP, ".txt": YOLO}
_INCIDENTAL = (XMP, RESULTS)  # a dataset's folder may hold these as well as its own annotations
_DEPTH = 4  # for a file that lists a whole dataset; those of single images lie as deep as the images
_MOST_OPENED = 200  # files of one kind in one folder
_COCO_KEYS = re.compile(r'"(file_name|image_id|category_id|categories|licenses|segmentation)"\s*:')
_OTHER_COCO_TASKS = ("captions_", "person_keypoints_", "stuff_", "panoptic_", "image_info_")
_SPLIT_WORDS = {"train": "train", "training": "train", "trainval": "trainval", "test": "test", "testing": "test"}
_SPLIT_WORDS |= dict.fromkeys(("val", "valid", "validation"), "val")
_PREFERENCE = {"train": ("train", "trainval", "", "val", "test"), "val": ("val", "test", "", "trainval", "train")}


class LabelSet(NamedTuple):
    """An annotation file, or a folder that has one for each image."""

    format: str
    path: Path

    def read(self, split: Split, images: Sequence[Path] = ()) -> Iterator[Entry]:
        if self.format == YOLO:
            return yolo.read(absolute(self.path), split, images)
        entries = _READERS[self.format](self.path if self.format == CSV else absolute(self.path), images)
        return _of_split(list(entries), split) if self.format == CVAT and split != "all" else entries

    def is_ours(self) -> bool:
        """Whether these are the results of detect-faces."""
        return self.format == RESULTS or (self.format == CSV and table.is_results(self.path))


def is_annotated(path: Path) -> bool:
    """False for a plain folder or list of images, one image, and a .vec file."""
    if os.path.isdir(path):
        return bool(_candidates(path))
    return suffix(path) != ".vec" and not is_image_name(path) and _format_of(path) != _LIST


def find_label_sets(path: Path, split: Split = "train") -> list[LabelSet]:
    """What `read_annotations` reads when it is given `path`."""
    if os.path.isdir(path):
        return _choose(path, _candidates(path), split)
    if suffix(path) == ".vec" or is_image_name(path):
        raise InputError(f"{path}: this holds pictures, not annotations")
    if path.name and os.path.isfile(ellipses := path.with_name(f"{path.stem}-ellipseList.txt")):
        path = ellipses  # FDDB keeps them beside the plain list of a fold's images
    kind = _format_of(path) or _BY_SUFFIX.get(suffix(path))
    if kind == _LIST:
        list_images(path)  # the labels may be missing only because the images are
        raise InputError(f"{path}: a list of images, with no boxes in it and no YOLO label files for them")
    if not kind:
        cause = "not annotations in a known format" if read_text(path).strip() else "the file is empty"
        raise InputError(f"{path}: {cause} (the formats are {_KNOWN})")
    return [LabelSet(kind, path)]


def _format_of(path: Path) -> str | None:
    head = read_head(path)
    if suffix(path) == ".xml":
        root = re.search(r"<(annotations?|dataset)[\s>/]", head, re.I)
        return root and _XML_ROOTS[root[1].lower()]
    if suffix(path) == ".xmp":
        return XMP if xmp.has_regions(path) else None
    if results.is_results(head):
        return RESULTS
    if suffix(path) == ".json":
        if re.search(r'"(shapes|imagePath|imageData)"\s*:', head):
            return LABELME
        return COCO if head.lstrip().startswith("{") and _COCO_KEYS.search(head) else None
    if suffix(path) in SETTINGS_SUFFIXES:
        return YOLO if is_settings(head) else None
    if table.find_header(head.split("\n")):
        return CSV
    lines = [text for line in head.split("\n") if (text := line.strip()) and text[0] != "#"]
    if not lines or suffix(path) in _BY_SUFFIX:
        return None
    if "ImageSets" in absolute(path).parts[-3:-1]:
        return VOC
    return _format_of_lines(path, lines)


def _format_of_lines(path: Path, lines: list[str]) -> str | None:
    if yolo.is_row(lines[0]):
        return YOLO
    name, words = info.split_line(lines[0])
    if len(lines) > 1 and lines[1].isdecimal():
        columns = next((len(line.split()) for line in lines[2:] if yolo.is_row(line)), 0)
        if len(lines) > 2 and lines[1] != "0" and lines[2].isdecimal():  # a stage that opencv_haartraining left
            return None
        return FDDB if columns in (5, 6) else WIDER if is_image_name(name) else None
    if not is_image_name(name):
        return None
    if words:
        # A list for a classifier has one number after each name, but no boxes.
        return INFO if any(len(info.split_line(line)[1]) >= 5 for line in lines) or set(words) == {"0"} else None
    return YOLO if yolo.lists_labelled_images(path) else _LIST


def _candidates(folder: Path) -> list[LabelSet]:
    """The annotations in a folder or, for a folder of a dataset's images, those that belong to it."""
    label_sets = list(_search(folder, _DEPTH))
    if meant := [labels for labels in label_sets if labels.format not in _INCIDENTAL] or label_sets:
        return meant
    full = absolute(folder)
    part = full.parent if full.name == "images" else full
    for twin in filter(os.path.isdir, twins(full, IMAGE_FOLDERS, ("labels", "Annotations", "annotations"))):
        if label_sets := list(_search(twin, _DEPTH)):
            return label_sets
    if full.name == "originalPics" and os.path.isdir(full.parent / "FDDB-folds"):
        return list(_search(full.parent / "FDDB-folds", 0))
    known = [(WIDER, part.parent / "wider_face_split" / f"wider_face_{part.name.removeprefix('WIDER_')}_bbx_gt.txt")]
    known += [(COCO, root / "annotations" / f"instances_{full.name}.json") for root in full.parents[:2]]
    return [LabelSet(kind, path) for kind, path in known if os.path.isfile(path)][:1]


def _search(folder: Path, depth: int, above: tuple[str, ...] = ()) -> Iterator[LabelSet]:
    """Below `depth`, only the label files of single images count. `above` guards against links that loop."""
    if (real := os.path.realpath(folder)) in above or not os.access(folder, os.R_OK):
        return
    others = [child for child in visible(folder) if not is_image(child)]
    per_image = set()
    for ending in sorted(_SUFFIXES & set(map(suffix, others))):
        files = (file for file in others if suffix(file) == ending and os.path.isfile(file))
        files = (file for file in files if file.stat().st_size and os.access(file, os.R_OK))
        for file in itertools.islice(files, None if ending == ".xmp" else _MOST_OPENED):  # most sidecars have no faces
            kind = _format_of(file)
            if kind and kind == _PER_IMAGE.get(ending) and (kind != YOLO or yolo.has_rows(file)):
                per_image.add(kind)
                break
            if kind and kind != _LIST and depth >= 0 and _stands_for_folder(kind, file):
                yield LabelSet(kind, file)
    if per_image & {VOC, LABELME}:
        per_image.discard(YOLO)  # which says less, and is made from them
    yield from (LabelSet(kind, folder) for kind in sorted(per_image))
    for child in filter(os.path.isdir, others):
        yield from _search(child, depth - 1, (*above, real))


def _stands_for_folder(kind: str, file: Path) -> bool:
    """Whether a file found in a dataset's folder is one that its user could mean."""
    if kind == VOC:
        return file.parent.name in ("Main", "ImageSets") and file.stem in _SPLIT_WORDS
    if kind == YOLO and suffix(file) not in SETTINGS_SUFFIXES:
        return bool(_split_of(Path(file.name)))
    return kind != COCO or not file.name.startswith(_OTHER_COCO_TASKS)


def _choose(folder: Path, label_sets: list[LabelSet], split: Split) -> list[LabelSet]:
    if not label_sets:
        raise InputError(f"{folder}: no annotations in this folder (the formats are {_KNOWN})")
    # Settings name lists, and lists name the files of folders, so the foremost of these stands for the rest.
    ranks = [2 if os.path.isdir(path) else 0 if suffix(path) in SETTINGS_SUFFIXES else 1 for _, path in label_sets]
    foremost = {kind: rank for rank, (kind, _) in sorted(zip(ranks, label_sets, strict=True), reverse=True)}
    label_sets = [labels for labels, rank in zip(label_sets, ranks, strict=True) if rank == foremost[labels.format]]
    by_split: dict[str, list[LabelSet]] = {}
    for labels in label_sets:
        by_split.setdefault(_split_of(Path(os.path.relpath(labels.path, folder))), []).append(labels)
    are_folders = all(os.path.isdir(labels.path) for labels in label_sets)
    if are_folders and by_split.keys() == {"", "train"}:  # an album with a folder named "train ride" has no splits
        by_split = {"": label_sets}
    if split == "all":
        return [labels for part in by_split.values() for labels in _one_set(folder, part)]
    return _one_set(folder, next(by_split[name] for name in _PREFERENCE[split] if name in by_split))


def _one_set(folder: Path, chosen: list[LabelSet]) -> list[LabelSet]:
    kinds = {labels.format for labels in chosen}
    if len(chosen) > 1 and not (len(kinds) == 1 and (kinds <= {FDDB, VOC} or os.path.isdir(chosen[0].path))):
        listing = ", ".join(f"{path} ({kind})" for kind, path in chosen[:8]) + ", ..." * (len(chosen) > 8)
        raise InputError(f"{folder}: it holds several sets of annotations; give the one you mean: {listing}")
    return chosen


def _of_split(entries: list[Entry], split: Split) -> Iterator[Entry]:
    """The entries of one part, in a file that says which part each is in."""
    splits = {subset: _split_of(Path(subset)) for subset in {entry.subset for entry in entries}}
    chosen = next((name for name in _PREFERENCE[split] if name in splits.values()), "")
    wanted = {"train", ""} if chosen == "train" else {chosen}
    return (entry for entry in entries if splits[entry.subset] in wanted)


def _split_of(path: Path) -> str:
    """The split that a relative path is named for, if any."""
    words = [word for word in re.findall("[a-z]+", str(path).lower()) if word in _SPLIT_WORDS]
    return _SPLIT_WORDS[words[-1]] if words else ""
