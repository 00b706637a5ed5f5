"""From the paths that a user gives to the files to search, one at a time and always in the same order."""

import os
import re
import stat
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from facedetect.errors import InputError, describe, without_password
from facedetect.face import Frame
from facedetect.files import TEMPORARY_PREFIX
from facedetect.media.suffixes import VIDEO_FORMATS, has_media_suffix, suffix

STDIN = "-"
URL = re.compile(r"\w\w+://(?:[^/]*@)?(?P<address>.*)")
_LONGEST_RUN = 16
OUTPUT_MARKER = ".facedetect-output"  # a folder that holds this file is left out of a search


@dataclass(frozen=True, slots=True)
class Input:
    """A file to search.

    `name` is as the user would write it and `path` is absolute. An `optional` file was found in a folder and has no
    image or video extension, so it is no error if it is neither. `data` is the content of a pipe or a URL, which is
    read only once. `error` says why it cannot be used. `given` holds its faces if they come from a file and
    not from a search, and is empty if that file does not list it.
    """

    name: str
    path: str
    optional: bool = False
    data: bytes | None = None
    error: str | None = None
    given: Sequence[Frame] | None = None


class Stamp(NamedTuple):
    """What changes when a file is written to, and stays when it is moved."""

    size: int
    modified: int


def stamp_of(path: str) -> Stamp | None:
    """None for anything but an ordinary file."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return Stamp(status.st_size, status.st_mtime_ns) if stat.S_ISREG(status.st_mode) else None


def find_inputs(paths: Iterable[str], read: Callable[[str], bytes | None] = lambda name: None) -> Iterator[Input]:
    """The files that `paths` name, with each folder searched to any depth in the order of its names.

    `read` gives the content of a name that is no ordinary file.
    """
    for name in paths:
        shown = without_password(name)
        path = os.path.join(os.getcwd(), shown)
        if os.path.isdir(path) and name not in (STDIN, ""):
            yield from _walk(name, path, ())
            continue
        try:
            item = Input(shown, path if name else "", data=read(name))
        except InputError as error:
            item = Input(shown, path, error=str(error))
        yield item


def in_runs(inputs: Iterable[Input], n_workers: int) -> Iterator[list[Input]]:
    """Inputs in runs to hand to other processes, since handing over one photo can cost as much as searching it.

    Runs start short and grow slowly, so that the workers finish together however few files there are.
    """
    run: list[Input] = []
    for index, item in enumerate(inputs):
        run.append(item)
        if len(run) >= min(1 + index // (16 * n_workers), _LONGEST_RUN) or suffix(item.name) in VIDEO_FORMATS:
            yield run
            run = []
    if run:
        yield run


def read_path_list(file: str, null: bool) -> Iterator[str]:
    """The paths in a UTF-8 file, or on stdin: one a line, or if `null` as ``find -print0`` writes them."""
    source = sys.stdin.fileno() if file == STDIN else file
    with open(
        source, encoding="utf-8-sig", errors="surrogateescape", closefd=file != STDIN, newline="" if null else None
    ) as text:
        if null:
            rest = ""
            while block := text.read(1 << 16):
                *names, rest = (rest + block).split("\0")
                yield from filter(None, names)
            yield from filter(None, [rest])
            return
        for line in text:
            if "\0" in line:
                raise InputError(f"{file}: not a UTF-8 list with a path a line; save it as UTF-8, or add --null")
            if line.strip():
                yield _unwrapped(line.removesuffix("\n"))


def _unwrapped(line: str) -> str:
    """A path without the spaces or quotes that typing, spreadsheets and "Copy as path" put round it."""
    bare = line.strip()
    if len(bare) > 2 and bare[0] == bare[-1] == '"':
        bare = bare[1:-1]
    return line if bare == line or os.path.lexists(line) else bare


def _walk(name: str, path: str, ancestors: tuple[str, ...]) -> Iterator[Input]:
    real = os.path.realpath(path)
    if real in ancestors:  # a link that loops
        return
    try:
        children = sorted(os.listdir(path))
    except OSError as error:
        error.filename = name
        yield Input(name, path, error=describe(error))
        return
    if ancestors and OUTPUT_MARKER in children:
        return
    for child in children:
        child_name, child_path = os.path.join(name, child), os.path.join(path, child)
        expected = has_media_suffix(child) and not child.startswith(".")  # macOS leaves a ._photo.jpg by each photo
        try:
            mode = os.stat(child_path).st_mode
        except OSError:  # a broken link
            mode = stat.S_IFREG if expected else 0
        if stat.S_ISDIR(mode):
            yield from _walk(child_name, child_path, (*ancestors, real))
        elif stat.S_ISREG(mode) and not child.startswith((TEMPORARY_PREFIX, OUTPUT_MARKER)):
            yield Input(child_name, child_path, optional=not expected)
