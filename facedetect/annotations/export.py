"""Writing faces as labels, a photo at a time, for labelling tools, trainers and photo managers.

A label file may hold someone's corrections, so none is replaced unless that is asked for.
"""

import contextlib
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any

from facedetect.errors import InputError
from facedetect.face import FACE_LABEL, Frame
from facedetect.files import atomic_path

from . import LABEL_FORMATS, coco, labelme, voc, xmp, yolo
from .entries import PathLike, quoted
from .header import read_header
from .image_finder import LABEL_SUFFIXES, is_image_name
from .sidecars import new_sidecar
from .text import MAX_BYTES_AN_IMAGE, read_bytes, read_lines
from .yolo_settings import CLASS_LIST, FOR_ULTRALYTICS, FOR_US, IMAGE_LIST, format_settings, listed, ultralytics_finds

_SUFFIXES = {"yolo": ".txt", "voc": ".xml", "labelme": ".json", "xmp": ".xmp"}
_NOT_TEXT = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


@contextlib.contextmanager
def open_labels(
    format: str,
    destination: PathLike | IO[bytes] | None,
    root: PathLike,
    *,
    label: str | None = None,
    classes: Sequence[str] = (),
    landmarks: bool = True,
    overwrite: bool = False,
) -> Iterator["Labels"]:
    """Start writing labels. Call ``add(path, frame)`` on the result for each photo.

    Parameters
    ----------
    format : {"coco", "yolo", "voc", "labelme", "xmp"}
        docs/exports.md says what each holds.
    destination : path, binary stream or None
        For COCO, the file. For the others, a folder that will mirror `root`, or None to write beside each photo.
    root : path
        A folder that holds every photo.
    label : str, optional
        The class of every box, in place of each face's own `label`.
    classes : sequence of str
        The order in which COCO and YOLO number the classes. Any others are numbered as they come.
    landmarks : bool
        Whether COCO and YOLO are to have keypoints.
    overwrite : bool
        Replace label files that differ. An XMP sidecar is only ever added to.

    Examples
    --------
    >>> import io, json
    >>> from facedetect import Face, Frame
    >>> with open_labels("coco", stream := io.BytesIO(), "data") as labels:
    ...     labels.add("data/astronaut.jpg", Frame(512, 512, [Face(180, 60, 90, 110, 0.9)]))
    >>> json.loads(stream.getvalue())["annotations"][0]["bbox"]
    [180, 60, 90, 110]
    """
    if format not in LABEL_FORMATS:
        raise InputError(f"the format of labels is one of {', '.join(LABEL_FORMATS)}, not {format!r}")
    file = Path(destination) if isinstance(destination, str | os.PathLike) else None
    if (destination is None) if format == "coco" else not (file or destination is None):
        raise InputError(f"{format} labels go to a {'file' if format == 'coco' else 'folder'}")
    settings = format, os.path.join(os.path.abspath(root), ""), label, [label] if label else list(classes)
    if format != "coco":
        kind = {"yolo": _YoloFiles, "xmp": _Sidecars}.get(format, _LabelFiles)
        with contextlib.closing(kind(*settings, file or Path(root), landmarks, overwrite)) as files:
            yield files
        return
    if file and os.path.lexists(file) and not (overwrite and file.is_file()):
        raise _kept(file)
    with contextlib.ExitStack() as stack:
        stream: Any = stack.enter_context(stack.enter_context(atomic_path(file)).open("wb")) if file else destination
        writer = coco.CocoWriter(stream, _way(file.parent if file else ".", root), landmarks)
        yield (labels := _CocoLabels(*settings, writer))
        writer.finish(labels._classes or [FACE_LABEL])


@dataclass
class Labels:
    """What `open_labels` gives. Once the block has ended, `note` says anything that its user should know."""

    _format: str
    _root: str  # absolute, and ending with a slash
    _label: str | None
    _classes: list[str]
    note = ""

    def add(self, image: PathLike, frame: Frame) -> None:
        """Write the faces of one photo. After an InputError or OSError, the other photos can still be added."""
        if frame.number is not None:
            raise InputError(f"{image}: labels are for single pictures; for videos and pages, use json, jsonl or csv")
        if not os.path.isfile(image):
            raise InputError(f"{image}: labels name their image, so it must be a file")
        if self._label:
            frame = replace(frame, faces=[replace(face, label=self._label) for face in frame.faces])
        self._classes = list(dict.fromkeys([*self._classes, *(face.label for face in frame.faces)]))
        if not (path := os.path.abspath(image)).startswith(self._root):
            raise InputError(f"{image}: not in {self._root}, the folder that is being labelled")
        self._write(path.removeprefix(self._root).replace(os.sep, "/"), frame)

    def _write(self, name: str, frame: Frame) -> None:
        """`name` is the path from the root, with forward slashes."""
        raise NotImplementedError


@dataclass
class _CocoLabels(Labels):
    _writer: coco.CocoWriter

    def _write(self, name: str, frame: Frame) -> None:
        self._writer.add(name, frame, self._classes)


@dataclass
class _LabelFiles(Labels):
    """A file for each photo, which is all that VOC and LabelMe need."""

    _folder: Path
    _landmarks: bool
    _overwrite: bool

    def __post_init__(self) -> None:
        self._way_to_root, self._stems = _way(self._folder, self._root), dict[str, Counter[str]]()
        if os.path.lexists(self._folder) and not self._folder.is_dir():
            raise InputError(f"{self._folder}: {self._format} labels are a file for each photo, so give a folder")

    def close(self) -> None:
        """Write what had to wait for the last photo."""

    def _write(self, name: str, frame: Frame) -> None:
        formatted = voc.format_voc if self._format == "voc" else labelme.format_labelme
        self._save(self._file(name), formatted(frame, self._way_back(name)))
        if self._format == "labelme" and "/" in name and self._way_to_root != ".":
            self.note = f"LabelMe looks in no subfolder of {self._folder}: open one at a time, or leave out --results"

    def _file(self, name: str) -> Path:
        """``a.xml`` for ``a.jpg``, but ``a.jpg.xml`` if there is also an ``a.png``."""
        if self._format in ("yolo", "voc") and _NOT_TEXT.search(name):
            raise InputError(f"{self._format} labels cannot hold the name {quoted(name)}; rename the file")
        stem = os.path.splitext(name)[0]
        short, long = (self._folder / (start + _SUFFIXES[self._format]) for start in (stem, name))
        if self._format == "xmp":  # Adobe's programs use the short name, and the others the long
            return short if short.exists() and not (long.exists() or self._is_shared(name)) else long
        if self._format == "yolo" and (self._is_shared(name) or f"{stem}.txt".lower() == CLASS_LIST):
            raise InputError(f"{short}: YOLO gives another file this name too; rename {quoted(name)}")
        return long if self._is_shared(name) else short

    def _is_shared(self, name: str) -> bool:
        """Whether another picture differs only in its extension. For a sidecar, a raw file or a video counts too."""
        folder, _, file = name.rpartition("/")
        if folder not in self._stems:
            names = [other for other in os.listdir(self._root + folder) if not other.lower().endswith(LABEL_SUFFIXES)]
            rivals = names if self._format == "xmp" else filter(is_image_name, names)
            self._stems[folder] = Counter(os.path.splitext(other)[0].lower() for other in rivals)
        return self._stems[folder][os.path.splitext(file)[0].lower()] > 1

    def _way_back(self, name: str) -> str:
        """The path to a photo from its label file."""
        if self._way_to_root == ".":
            return name.rpartition("/")[2]
        return "../" * (0 if os.path.isabs(self._way_to_root) else name.count("/")) + f"{self._way_to_root}/{name}"

    def _save(self, file: PathLike, content: bytes) -> None:
        self._check_replaceable(file, content)
        _replace(file, content)

    def _check_replaceable(self, file: PathLike, ours: bytes) -> None:
        if os.path.lexists(file) and not (os.path.isfile(file) and (self._overwrite or _holds(file, ours))):
            raise _kept(file)


class _Sidecars(_LabelFiles):
    def _write(self, name: str, frame: Frame) -> None:
        file, photo = self._file(name), self._root + name
        old = read_bytes(file, MAX_BYTES_AN_IMAGE) if file.exists() else b""
        start = old if old.strip() else new_sidecar(photo)
        _replace(file, xmp.with_faces(start, frame.faces, read_header(photo), file))


class _YoloFiles(_LabelFiles):
    """A run adds to the classes and the list of images that an earlier one left, so no class changes its number."""

    def __post_init__(self) -> None:
        super().__post_init__()
        folder, image_list = self._folder, self._folder / IMAGE_LIST
        earlier = [name for _, name in read_lines(folder / CLASS_LIST)] if (folder / CLASS_LIST).exists() else []
        for name in CLASS_LIST, FOR_ULTRALYTICS, FOR_US:
            self._check_replaceable(folder / name, self._settings(name, earlier))
        self._classes = list(dict.fromkeys(earlier + self._classes))
        self._listed = dict.fromkeys(read_bytes(image_list).splitlines() if image_list.exists() else [])
        if not all(line.startswith(listed(self._way_to_root, "")) for line in self._listed):
            self._check_replaceable(image_list, b"")
            self._listed.clear()

    def close(self) -> None:
        folder = os.path.realpath(self._folder)
        can_train = all(ultralytics_finds(folder, self._way_to_root, line) for line in self._listed)
        for name in CLASS_LIST, FOR_ULTRALYTICS if can_train else FOR_US:
            _replace(self._folder / name, self._settings(name, self._classes or [FACE_LABEL]))
        _replace(self._folder / IMAGE_LIST, b"".join(line + b"\n" for line in self._listed))
        (self._folder / (FOR_US if can_train else FOR_ULTRALYTICS)).unlink(missing_ok=True)
        if not can_train:
            self.note = "no data.yaml was written: Ultralytics looks for the labels of SET/images only in SET/labels"

    def _write(self, name: str, frame: Frame) -> None:
        self._save(self._file(name), yolo.format_yolo(frame, self._classes, self._landmarks))
        # To YOLO a photo without labels has no objects, so only those that were searched may be listed.
        self._listed[listed(self._way_to_root, name)] = None

    def _settings(self, name: str, classes: Sequence[str]) -> bytes:
        return format_settings(name, self._way_to_root, classes, self._landmarks)


def _holds(file: PathLike, content: bytes) -> bool:
    return os.path.getsize(file) == len(content) and Path(file).read_bytes() == content


def _replace(file: PathLike, content: bytes) -> None:
    """A file that is there keeps its permissions, and a link to one stays a link."""
    exists = os.path.exists(file)
    if exists and _holds(file, content):
        return
    if exists and not os.access(file, os.W_OK):
        raise InputError(f"{file}: kept, as it is read-only")
    with atomic_path(os.path.realpath(file) if exists else file) as temporary:
        temporary.write_bytes(content)
        if exists:
            temporary.chmod(os.stat(file).st_mode)


def _kept(file: PathLike) -> InputError:
    return InputError(f"{file}: kept, as it may hold your own labels; write elsewhere, or give --overwrite")


def _way(start: PathLike, end: PathLike) -> str:
    """From one folder to another, so that the two can be moved together."""
    try:
        return os.path.relpath(os.path.realpath(end), os.path.realpath(start)).replace(os.sep, "/")
    except ValueError:  # on two drives of Windows
        return Path(end).resolve().as_posix()
