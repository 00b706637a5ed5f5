"""Where copies and crops go. They mirror the folders of the inputs, and never replace an input."""

import contextlib
import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from facedetect.batch.inputs import OUTPUT_MARKER, STDIN, URL, Input, find_inputs, stamp_of
from facedetect.batch.ledger import OutputFolder, check_may_show_faces
from facedetect.errors import InputError
from facedetect.media.suffixes import IMAGE_FORMATS, VIDEO_FORMATS, has_media_suffix, suffix

COPY, CROP = "copy", "crop"
OTHER_VIDEO_SUFFIX = ".mkv"  # is added to the name of a video in a container that is not written
VIDEO_STILL_SUFFIX = ".jpg"


class Written(NamedTuple):
    """A `COPY` or a `CROP`, by its name below its folder."""

    kind: str
    name: str
    size: int


@dataclass(frozen=True)
class Destinations:
    """Absolute paths, so that they hold on a cluster too. `root` is the deepest folder that holds every input."""

    root: str = ""
    copy_file: Path | None = None
    folders: dict[str, OutputFolder] = field(default_factory=dict)  # for `COPY` and `CROP`, if they are wanted
    inputs: frozenset[int] = frozenset()  # the `_identity` of each

    @property
    def has_copies(self) -> bool:
        return self.copy_file is not None or COPY in self.folders

    def name(self, item: Input, own_suffix: str = "") -> str:
        """What an input is called below an output folder. `own_suffix` suits content that came without a name."""
        if (url := URL.match(item.name)) or item.name == STDIN:
            name = re.sub(r"[^\w.-]+", "_", url["address"]).strip("._") if url else "stdin"
            return name if has_media_suffix(name) else name + own_suffix
        path = _normalised(item.path)
        below = os.path.relpath(path, self.root) if self.root else path.replace(":", "").lstrip("\\/")
        return below.replace(os.sep, "/")

    def free_path(self, kind: str, name: str) -> Path:
        """`path`, or InputError if an input or another's file is there."""
        self._refuse_input(path := self.path(kind, name))
        folder = self.folders.get(kind)
        if folder and not folder.overwrite and os.path.lexists(path) and not folder.owns(path):
            raise InputError(
                f"{path} is kept, as it is not an earlier output or has been edited; --overwrite replaces it"
            )
        return path

    def remove_crop(self, name: str) -> bool:
        """Remove a crop if an earlier run wrote it. Returns whether any file had this name."""
        exists = (path := self.path(CROP, name)).exists()
        if exists and self.folders[CROP].owns(path) and _identity(path) not in self.inputs:
            path.unlink()
        return exists

    def path(self, kind: str, name: str) -> Path:
        return self.folders[kind].path / name if kind in self.folders else self.copy_file or Path(name)

    @contextlib.contextmanager
    def writing(self, kind: str, path: Path, outputs: list[Written]) -> Iterator[Path]:
        """The place to write what is to be `path`. Once that is done, it is added to `outputs`."""
        folder = self.folders.get(kind)
        with folder.writing(path) if folder else contextlib.nullcontext(path) as place:
            yield place
        outputs.append(Written(kind, folder.name(path) if folder else path.name, path.stat().st_size))

    def has_outputs(self, item: Input, outputs: list[Any]) -> bool:
        """Whether what an earlier run wrote for `item` is still there, and where this run would put it."""
        stem = os.path.splitext(self.name(item))[0]
        for kind, name, size in outputs:
            stamp = stamp_of(str(self.path(kind, name)))
            if not stamp or stamp.size != size or (kind in self.folders and not name.startswith(stem)):
                return False
        return True

    def remove_outdated(self, inputs: Iterable[Input]) -> None:
        """Clear the way for hidden copies, as `OutputFolder.take_for_hiding` describes."""
        if not (folder := self.folders.get(COPY)) or not folder.hides:
            return
        copies = set(map(self.name, inputs))

        def is_replaced(name: str) -> bool:
            stem, ending = os.path.splitext(name)
            may_be_added = ending in (OTHER_VIDEO_SUFFIX, VIDEO_STILL_SUFFIX) or not has_media_suffix(stem)
            return name in copies or (may_be_added and stem in copies)

        paths = folder.take_for_hiding(is_replaced)
        if folder.overwrite:  # unknown files may show faces too
            places = (folder.path / name for name in copies if has_media_suffix(name))
            paths += [path for path in places if path.is_file() and not folder.owns(path)]
        for path in paths:
            self._refuse_input(path)
        for path in paths:
            path.unlink(missing_ok=True)

    def _refuse_input(self, path: Path) -> None:
        if _identity(path) in self.inputs:
            raise InputError(f"{path}: this is one of the inputs, which are never overwritten; choose another output")


def plan_destinations(
    paths: Callable[[], Iterable[str]], output: str | None, crops: str | None, recipe: int, hides: bool, overwrite: bool
) -> Destinations:
    """Check the outputs against the inputs, which `paths` lists afresh on each call, and make the folders.

    The last three arguments are those of `OutputFolder`.
    """
    is_file = output is not None and names_a_file(output)
    places = {COPY: None if is_file else output, CROP: crops}
    folders = {kind: Path(place).absolute() for kind, place in places.items() if place is not None}
    if len({folder.resolve() for folder in folders.values()}) < len(folders):
        raise InputError(f"{crops}: copies and crops need a folder each")
    if output is not None and not hides:
        check_may_show_faces(output)
    if crops is not None:
        check_may_show_faces(crops, folders.get(COPY) if hides else None)

    nested: set[Path] = set()
    for count, name in enumerate(paths(), 1):
        is_folder = name != STDIN and os.path.isdir(name)
        if is_file and (is_folder or count > 1):
            raise InputError(f"{output}: several inputs need a folder to go to, not one file")
        if is_folder:
            nested.update(folder for folder in folders.values() if _is_nested(folder, name))
    for folder in folders.values():
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder}: not a folder, and not named as an image or a video")
        folder.mkdir(parents=True, exist_ok=True)
    for folder in nested:
        (folder / OUTPUT_MARKER).touch()

    identities = (_identity(item.path) for item in find_inputs(paths()))
    return Destinations(
        common_root(paths()),
        Path(output).absolute() if output is not None and is_file else None,
        {kind: OutputFolder(path, recipe, hides and kind == COPY, overwrite) for kind, path in folders.items()},
        frozenset(filter(None, identities)),
    )


def common_root(paths: Iterable[str]) -> str:
    """The deepest folder that holds all of these that exist, or "" if there is none."""
    present = (name for name in paths if name != STDIN and os.path.exists(name))
    homes = (_normalised(name) if os.path.isdir(name) else os.path.dirname(_normalised(name)) for name in present)
    try:
        return os.path.commonpath(list(set(homes)))
    except ValueError:  # none exists, or they are on two drives of Windows
        return ""


def names_a_file(output: str) -> bool:
    return suffix(output) in IMAGE_FORMATS | VIDEO_FORMATS and not os.path.isdir(output)


def _is_nested(output: Path, searched: str) -> bool:
    """Whether `output` lies in a searched folder. If so, it must hold nothing but earlier outputs."""
    if not output.resolve().is_relative_to(Path(searched).resolve()):
        return False
    if output.resolve() == Path(searched).resolve() or (
        output.is_dir() and any(output.iterdir()) and not (output / OUTPUT_MARKER).exists()
    ):
        raise InputError(f"{output}: this folder holds inputs, which are never overwritten; choose a new folder")
    return True


def _normalised(path: str) -> str:
    """Absolute and without "..". Links are kept, so that outputs take the names that the user sees."""
    # After a link, ".." is not the folder that the text suggests, and two files could get one name.
    head, dots, tail = path.rpartition(f"{os.pardir}{os.sep}")
    if dots and (not head or head.endswith(os.sep)):
        return os.path.normpath(os.path.join(os.path.realpath(head + dots), tail.lstrip(os.sep)))
    return os.path.abspath(path)


def _identity(path: str | Path) -> int | None:
    """The same for every name of a file, and on every machine that mounts it; None if there is no such file."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return hash((status.st_ino, status.st_size, status.st_mtime_ns))
