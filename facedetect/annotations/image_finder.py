"""Finding the image that an annotation names, though the dataset may have been made on another computer."""

import functools
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path, PureWindowsPath

from facedetect.media.suffixes import IMAGE_FORMATS, suffix

from .entries import quoted

IMAGE_FOLDERS = ("images", "JPEGImages", "Images", "imgs", "img")
LABEL_FOLDERS = ("Annotations", "annotations", "annotation", "annots", "labels", "Labels", "xml", "xmls", "json")
LABEL_SUFFIXES = (".txt", ".xml", ".json", ".xmp")
_FOREIGN = re.compile(r"/|[A-Za-z]:/|\.\./|\w+://")  # the start of a path that says where the dataset once was
_LONGEST_NAME = 1024


def absolute(path: Path) -> Path:
    """A path whose parents can be taken. Links are left as they are, since datasets are often made of them."""
    return Path(os.path.abspath(path))


def is_image_name(name: str | Path) -> bool:
    return suffix(name) in IMAGE_FORMATS


def is_image(path: Path) -> bool:
    """Going by its name, unless it is a folder."""
    return is_image_name(path) and not os.path.isdir(path)


def existing(file: Path, noun: str = "image") -> Path:
    """A file that `ImageFinder` gave, or ValueError if it is gone."""
    if not os.path.isfile(file):
        raise ValueError(f"there is no {noun} {quoted(str(file))}")
    return file


def visible(folder: Path) -> list[Path]:
    """What a folder holds, in order, less hidden files and the copies that macOS adds to archives."""
    return [folder / name for name in sorted(os.listdir(folder)) if name[0] != "." and name != "__MACOSX"]


def twins(folder: Path, names: Sequence[str], others: Sequence[str]) -> list[Path]:
    """`folder` with its last part that is one of `names` replaced by each of `others`: labels/val, images/val."""
    parts, wanted = folder.parts, {name.lower() for name in names}
    matches = [index for index, part in enumerate(parts) if part.lower() in wanted]
    return [Path(*parts[:index], other, *parts[index + 1 :]) for index in matches[-1:] for other in others]


def usual_folders(file: Path) -> list[Path]:
    """Where the paths in a list may start from: its own folder above all, and last the working directory."""
    above = absolute(file).parent.parent
    return [file.parent, *(file.parent / name for name in IMAGE_FOLDERS), above, above / "images", above.parent, Path()]


def result_folders(file: Path, first_name: str) -> list[Path]:
    """Where the names in the results of detect-faces start from. It wrote them as they were typed, wherever it ran."""
    here, there = Path(first_name), file.parent / first_name
    if os.path.isfile(here) and os.path.isfile(there) and not here.samefile(there):
        raise ValueError(f"{quoted(first_name)} is both here and in {file.parent}; say which with --images")
    return [file.parent, Path(), *usual_folders(file)]


def files_of_images(path: Path, ending: str) -> list[Path]:
    """The label files in a folder, or the one that `path` is."""
    return [file for file in visible(path) if suffix(file) == ending] if path.is_dir() else [path]


def folders_of_pair(folder: Path) -> list[Path]:
    """Where an image may be, given the folder of its own label file."""
    beside = [root / name for root in (folder, folder.parent) for name in IMAGE_FOLDERS]
    return [folder, *twins(folder, LABEL_FOLDERS, IMAGE_FOLDERS), *beside, folder.parent]


class ImageFinder:
    """Looks images up under `folders`.

    The first folder that holds a relative name must hold all the others, so that a missing image is never replaced
    by a namesake from elsewhere. Letter case, Unicode form and a missing extension are forgiven.
    """

    def __init__(self, folders: Iterable[Path]) -> None:
        folders = list(dict.fromkeys(folders))
        self._folders = self._bases = [folder for folder in folders if os.path.isdir(folder)] or folders[:1]
        self._found: dict[str, Path] = {}
        self._moved: dict[Path, str] = {}
        self._described: dict[Path, Path] = {}
        self._listing = functools.cache(_listing)
        self._holds_images = functools.cache(lambda folder: any(map(is_image_name, self._listing(folder))))

    def find(self, *names: str) -> Path:
        """The image under the first of these names that there is or, if it is gone, the place where it should be."""
        names = tuple(filter(None, names))
        for name in names:
            if path := self._found.get(name) or self._search(name.replace("\\", "/")):
                self._found[name] = path
                return path
        if not names:
            raise ValueError("the image is blank")
        return self._bases[0] / names[0]

    def find_pair(self, file: Path, stated: str) -> Path:
        """The image of a label file. Renaming the two leaves the old name inside, so the file's own counts for more."""
        stated = "" if suffix(stated) in LABEL_SUFFIXES else stated  # LabelMe may name its own file
        name = PureWindowsPath(stated)
        agree = file.stem in (name.stem, name.name)
        image = self.find(stated, name.name, file.stem) if agree else self.find(file.stem, stated, name.name)
        if (other := self._described.setdefault(image, file)) != file:
            raise ValueError(f"{other.name} also describes {image}")
        return image

    def _search(self, name: str) -> Path | None:
        if len(name) > _LONGEST_NAME:
            return None
        for folder in self._bases:
            if path := self._under(folder, name):
                self._bases = self._bases if _FOREIGN.match(name) else [folder]
                return path
        # Where the stated folder still holds images, this one was deleted: the dataset has not moved.
        has_moved = _FOREIGN.match(name) and not self._holds_images((self._bases[0] / name).parent)
        parts = name.split("/") if has_moved else []
        for start in range(1, len(parts)):
            for folder in self._folders:
                if parts[start] and (path := self._under(folder, "/".join(parts[start:]))):
                    if (other := self._moved.setdefault(path, name)) != name:
                        raise ValueError(f"{path} could be either {quoted(name)} or {quoted(other)}")
                    return path
        return None

    def _under(self, folder: Path, name: str) -> Path | None:
        if os.path.isfile(folder / name):
            return folder / name
        parts = Path(name).parts
        for depth, part in enumerate(parts, 1):
            matches = [part] if part in ("/", "..") else self._listing(folder).get(plain(part), [])
            if len(matches) > 1:  # a folder named a is no rival to a.jpg
                matches = [match for match in matches if os.path.isdir(folder / match) == (depth < len(parts))]
            if not matches:
                return None
            if len(matches) > 1 and part not in matches:
                raise ValueError(f"{quoted(name)} could be either {matches[0]!r} or {matches[1]!r} in {folder}")
            folder = folder / (part if part in matches else matches[0])
        return folder if os.path.isfile(folder) else None


def _listing(folder: Path) -> dict[str, list[str]]:
    """The names in a folder under their `plain` forms, and those of images also without their extensions."""
    listing = defaultdict(list)
    for name in sorted(os.listdir(folder)) if os.path.isdir(folder) and os.access(folder, os.R_OK) else []:
        listing[plain(name)].append(name)
        if is_image_name(name):
            listing[plain(os.path.splitext(name)[0])].append(name)
    return listing


def plain(name: str) -> str:
    """A name without the differences that a reader would not see or mind."""
    return unicodedata.normalize("NFKC", name).casefold().strip()
