"""Where copies and crops go. They mirror the folders of the inputs, and never replace an input."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from facedetect.batch.inputs import OUTPUT_MARKER, STDIN, Input, find_inputs
from facedetect.batch.keys import Keys, text_key
from facedetect.errors import InputError
from facedetect.media.suffixes import IMAGE_FORMATS, VIDEO_FORMATS, suffix


@dataclass(frozen=True)
class Destinations:
    """Absolute paths, so that they hold on a cluster too. `root` is the deepest folder that holds every input."""

    root: str
    copy_file: Path | None
    copy_folder: Path | None
    crop_folder: Path | None
    inputs: Keys

    def copy(self, item: Input, own_suffix: str, added_suffix: str = "") -> Path | None:
        """The path of the painted copy, if one is wanted. `own_suffix` suits content that came without a name."""
        if self.copy_folder is not None:
            return self._checked(self.copy_folder / (self._relative(item, own_suffix) + added_suffix))
        return self.copy_file and self._checked(self.copy_file)

    def crop(self, item: Input, own_suffix: str, face: int, frame: int | None, added_suffix: str = "") -> Path:
        """The path of one crop: ``photo_face1.jpg``, or ``clip.mp4_face1_frame000012.jpg`` with an `added_suffix`."""
        assert self.crop_folder is not None
        path = self.crop_folder / (self._relative(item, own_suffix) + added_suffix)
        return self._checked(path.with_stem(f"{path.stem}_face{face}" + ("" if frame is None else f"_frame{frame:06}")))

    def _relative(self, item: Input, own_suffix: str) -> str:
        if item.name == STDIN:
            return f"stdin{own_suffix}"
        path = _normalised(item.path)
        return os.path.relpath(path, self.root) if self.root else path.replace(":", "").lstrip("\\/")

    def _checked(self, path: Path) -> Path:
        if (key := _identity(path)) is not None and key in self.inputs:
            raise InputError(f"{path}: this is one of the inputs, which are never overwritten; choose another output")
        return path


def plan_destinations(paths: Callable[[], Iterable[str]], output: str | None, crops: str | None) -> Destinations:
    """Check the outputs against the inputs, which `paths` lists afresh on each call, and make the folders."""
    is_file = output is not None and _names_a_file(output)
    copy_folder = Path(output).absolute() if output is not None and not is_file else None
    crop_folder = Path(crops).absolute() if crops is not None else None
    folders = [folder for folder in (copy_folder, crop_folder) if folder is not None]
    if len({folder.resolve() for folder in folders}) < len(folders):
        raise InputError(f"{crops}: copies and crops need a folder each")

    root: str | None = None
    nested: set[Path] = set()
    for count, name in enumerate(paths(), 1):
        is_folder = name != STDIN and os.path.isdir(name)
        if is_file and (is_folder or count > 1):
            raise InputError(f"{output}: several inputs need a folder to go to, not one file")
        if is_folder:
            nested.update(folder for folder in folders if _is_nested(folder, name))
        if name != STDIN and os.path.exists(name):
            home = _normalised(name) if is_folder else os.path.dirname(_normalised(name))
            root = home if root is None else _common_folder(root, home)
    for folder in folders:
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder}: not a folder, and not named as an image or a video")
        folder.mkdir(parents=True, exist_ok=True)
    for folder in nested:
        (folder / OUTPUT_MARKER).touch()

    identities = (_identity(item.path) for item in find_inputs(paths(), read_pipes=False))
    copy_file = Path(output).absolute() if output is not None and is_file else None
    return Destinations(root or "", copy_file, copy_folder, crop_folder, Keys(filter(None, identities)))


def _names_a_file(output: str) -> bool:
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


def _common_folder(first: str, second: str) -> str:
    try:
        return os.path.commonpath([first, second])
    except ValueError:  # on two drives of Windows
        return ""


def _identity(path: str | Path) -> int | None:
    """The same for every name of a file, and on every machine that mounts it; None if there is no such file."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return text_key(f"{status.st_ino} {status.st_size} {status.st_mtime_ns}")
