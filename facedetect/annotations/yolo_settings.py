"""What stands round YOLO's labels: data.yaml, Darknet's obj.data and obj.names, or classes.txt."""

import contextlib
import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from facedetect.errors import InputError
from facedetect.media.suffixes import suffix

from .entries import Split, quoted
from .image_finder import visible
from .text import read_head, read_lines, read_text

SETTINGS_SUFFIXES = (".yaml", ".yml", ".data")
IMAGE_LIST, CLASS_LIST = "images.lst", "classes.txt"
FOR_ULTRALYTICS, FOR_US = "data.yaml", "facedetect.yaml"
_MAX_BYTES = 1 << 20
_PARTS = {"train": ("train", "val", "valid", "test"), "val": ("val", "valid", "validation", "test", "train")}
_NOTHING = ("", "~", "null", "None")


class Settings(NamedTuple):
    path: Path
    values: dict[str, Any]
    names: dict[str, str]  # by class number
    keypoints: bool | None = None  # None where nothing says

    def part(self, split: Split) -> list[Path]:
        """The folders or lists of images that make up a split, or the nearest that the dataset has."""
        keys = [key for key in _PARTS["val" if split == "val" else "train"] if self.values.get(key, "") not in _NOTHING]
        if not keys:
            raise InputError(f"{self.path}: it names no train, val or test images")
        parts = self._located(keys[0])
        for key in keys if split == "all" else ():
            with contextlib.suppress(InputError):  # Roboflow names all three, even those that it leaves out
                parts += self._located(key)
        return list(dict.fromkeys(parts))

    def _located(self, key: str) -> list[Path]:
        value = self.values[key]
        return [self.locate(key, name) for name in (value if isinstance(value, list) else [value])]

    def locate(self, key: str, name: Any) -> Path:
        """Such paths start wherever the author ran the trainer, so leading folders are dropped until one fits."""
        root = self.values.get("path", "")
        if not (isinstance(name, str) and isinstance(root, str) and len(root + name) < 1024):
            raise InputError(f"{self.path}: {key} is not a path")
        parts = Path(root.replace("\\", "/"), name.replace("\\", "/")).parts
        # Roboflow writes ../train/images for a folder beside the file, and a neighbour may have one of that name.
        starts = [1, 0] if parts[:1] == ("..",) else [0, 1]
        # The last two parts are what tells val/images from train/images.
        least = 2 if parts[-1:] == ("images",) and len(Path(name).parts) > 1 else 1
        for start in [*starts, *range(2, len(parts))]:
            found = self.path.parent.joinpath(*parts[start:])
            if len(parts) - start >= min(least, len(parts)) and os.path.exists(found):
                return Path(os.path.normpath(found))
        if os.path.exists(found := Path(*parts)):
            return found
        raise InputError(f"{self.path}: {key} is {quoted(name)}, and there is no such file or folder")


def format_settings(name: str, image_folder: str, classes: Sequence[str], landmarks: bool) -> bytes:
    """One of the files that go with our labels. JSON's strings and lists are also YAML's."""
    if name == CLASS_LIST:
        return "".join(f"{label}\n" for label in classes).encode()
    lines = [f"train: {IMAGE_LIST}", f"val: {IMAGE_LIST}"] if name == FOR_ULTRALYTICS else []
    lines += [f"image_folder: {json.dumps(image_folder, ensure_ascii=False)}"]
    lines += [f"nc: {len(classes)}", f"names: {json.dumps(classes, ensure_ascii=False)}"]
    lines += ["kpt_shape: [5, 3]", "flip_idx: [1, 0, 2, 4, 3]"] if landmarks else []
    return "\n".join([*lines, ""]).encode(errors="backslashreplace")


def ultralytics_finds(folder: str, image_folder: str, line: bytes) -> bool:
    """Whether it finds our labels for a line of the list. It puts labels for the last images in the image's path."""
    name = os.fsdecode(line.removeprefix(listed(image_folder, "")))
    image = os.path.join(folder, os.fsdecode(line)).replace(os.sep, "/")
    return os.path.normpath("/labels/".join(image.rsplit("/images/", 1))) == os.path.normpath(f"{folder}/{name}")


def listed(image_folder: str, name: str) -> bytes:
    """An image's line in the list. Ultralytics starts from the list's folder only after a ./"""
    start = "" if os.path.isabs(image_folder) else "./"
    return (start + (name if image_folder == "." else f"{image_folder}/{name}")).encode(errors="backslashreplace")


def is_settings(head: str) -> bool:
    return all(re.search(f"^({keys}) *[:=]", head, re.M) for keys in ("train|val|valid|test|image_folder", "names|nc"))


def read_settings(path: Path) -> Settings:
    if suffix(path) == ".data":
        pairs = (line.partition("=") for _, line in read_lines(path, _MAX_BYTES))
        settings = Settings(path, {key.strip(): value.strip() for key, _, value in pairs}, {})
        if "names" in settings.values:
            return settings._replace(names=_read_names(settings.locate("names", settings.values["names"])))
        return settings
    values = _read_yaml(path)
    names = values.get("names") or {}
    names = {str(index): name for index, name in enumerate(names)} if isinstance(names, list) else names
    if not (isinstance(names, dict) and all(isinstance(name, str) for name in names.values())):
        raise InputError(f"{path}: names is not a list of the classes' names")
    return Settings(path, values, names, "kpt_shape" in values)


def nearby_settings(folder: Path) -> Settings:
    """The names of the classes, for labels that were given without their settings."""
    for place in folder, *folder.parents[: 2 if "labels" in folder.parts[-2:] else 1]:
        files = filter(os.path.isfile, visible(place) if os.access(place, os.R_OK) else [])
        for file in sorted(files, key=lambda file: suffix(file) not in (".yaml", ".yml")):  # which says the most
            if suffix(file) in (".yaml", ".yml") and re.search(r"^names *:", read_head(file), re.M):
                return read_settings(file)
            if suffix(file) == ".names" or file.name.lower() in ("classes.txt", "_darknet.labels"):
                return Settings(file, {}, _read_names(file))
    return Settings(folder, {}, {})


def _read_names(path: Path) -> dict[str, str]:
    return {str(index): name for index, (_, name) in enumerate(read_lines(path, _MAX_BYTES))}


def _read_yaml(path: Path) -> dict[str, Any]:
    import yaml

    try:
        # This loader makes only strings, lists and mappings: a class may be named "no", and nothing is merged or run.
        values = yaml.load(read_text(path, _MAX_BYTES), yaml.BaseLoader)
    except InputError:
        raise
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError) as error:
        line = f", line {mark.line + 1}" if (mark := getattr(error, "problem_mark", None)) else ""
        raise InputError(f"{path}{line}: not valid YAML: {getattr(error, 'problem', 'it cannot be parsed')}") from None
    if not isinstance(values, dict):
        raise InputError(f"{path}: not a YOLO dataset's settings, which name its train and val images")
    return values
