"""A folder of copies or crops, and the record of which files in it are ours to replace.

The record is a hidden file in the folder, with a line for each file that was ever written there. The line is added
before the file appears, so however a run ends, none of its files is unaccounted for. A file is ours while it has the
name and the content of some line: one that the user has retouched is theirs.

A folder whose last line is of a run that hides faces is a folder of hidden copies. People publish such a folder whole,
so nothing that shows faces is written in it, at any depth. A run that hides adds a line first of all, which stops
other runs from then on.
"""

import contextlib
import json
import os
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import IO, NamedTuple

from facedetect.batch.inputs import OUTPUT_MARKER
from facedetect.errors import ImageError, InputError
from facedetect.files import atomic_path, fingerprint, lock, text_key
from facedetect.media.suffixes import has_media_suffix

LEDGER = f"{OUTPUT_MARKER}.log"
_TAIL = 8192  # bytes, which hold a whole line even after one that a full disk cut short


class _Line(NamedTuple):
    name: str  # below the folder
    fingerprint: str
    recipe: int
    hides: bool


@dataclass
class OutputFolder:
    """`recipe` stands for the settings of this run, `hides` says that its files have their faces hidden."""

    path: Path
    recipe: int
    hides: bool
    overwrite: bool
    _ours: set[int] = field(default_factory=set)
    _n_bytes_read: int = 0

    def owns(self, path: Path) -> bool:
        if (content := fingerprint(path)) is None:
            return False
        key = text_key(f"{content} {self.name(path)}")
        if key not in self._ours:  # this run's other workers add lines too
            for end, line in self._lines(self._n_bytes_read):
                self._ours.add(text_key(f"{line.fingerprint} {line.name}"))
                self._n_bytes_read = end
        return key in self._ours

    def name(self, path: Path) -> str:
        return path.relative_to(self.path).as_posix()

    @contextlib.contextmanager
    def writing(self, path: Path) -> Iterator[Path]:
        """A temporary path to write to, which is recorded and then becomes `path`."""
        with contextlib.ExitStack() as until_renamed, atomic_path(path) as temporary:
            try:
                yield temporary
            except ImageError as error:
                raise ImageError(str(error).replace(str(temporary), str(path))) from error
            line = _Line(self.name(path), fingerprint(temporary) or "", self.recipe, self.hides)
            ledger = until_renamed.enter_context(open(self.path / LEDGER, "a+b"))
            if not self.hides:
                check_may_show_faces(path)
            lock(ledger, wait=True)  # on a network file system, appending alone is not enough
            if not self.hides and _ends_hidden(ledger):
                raise _refusal(path, self.path)
            ledger.write(json.dumps(line).encode() + b"\n")
            ledger.flush()  # before the file appears

    def take_for_hiding(self, is_replaced: Callable[[str], bool]) -> list[Path]:
        """Make this a folder of hidden copies, or refuse it if outputs that show faces would stay in it.

        Returns the earlier copies that were made another way. They must go before the first new one comes, so that a
        run cut short leaves no mixture.
        """
        was_hidden = _holds_hidden_copies(self.path)
        self.mark(hides=True)
        lines = {(line.name, line.fingerprint): line for _, line in self._lines(0)}.values()
        unlike = [line for line in lines if line.recipe != self.recipe and (not line.hides or is_replaced(line.name))]
        present = [line.name for line in unlike if fingerprint(self.path / line.name) == line.fingerprint]
        showing = [name for name in present if not is_replaced(name)]
        known, strangers = {line.name for line in lines}, []
        for folder, _, files in os.walk(self.path):
            if LEDGER in files and Path(folder) != self.path:
                showing += [] if _holds_hidden_copies(Path(folder)) else [self.name(Path(folder))]
                continue
            names = (self.name(Path(folder, file)) for file in files if has_media_suffix(file) and file[0] != ".")
            strangers += [name for name in names if name not in known and not is_replaced(name)]
        if showing:
            self.mark(was_hidden)
            raise InputError(
                f"{self.path}: it holds earlier outputs with faces showing, such as {showing[0]}, which must not be"
                " mixed with faces hidden; choose another folder, or remove them"
            )
        if strangers:
            warnings.warn(f"{self.path} also holds pictures that may show faces, such as {strangers[0]}", stacklevel=1)
        return [self.path / name for name in present]

    def mark(self, hides: bool, name: str = "") -> None:
        """Add a line without a checksum. The file of that `name` is known from then on, but is never replaced."""
        with open(self.path / LEDGER, "ab") as ledger:
            lock(ledger, wait=True)
            ledger.write(json.dumps(_Line(name, "", self.recipe, hides)).encode() + b"\n")

    def _lines(self, start: int) -> Iterator[tuple[int, _Line]]:
        """Each sound line from a byte on, with the place of its end."""
        with contextlib.suppress(FileNotFoundError), open(self.path / LEDGER, "rb") as ledger:
            end = ledger.seek(start)
            for text in ledger:
                end += len(text)
                with contextlib.suppress(ValueError, TypeError):  # cut short by a full disk
                    line = _Line(*json.loads(text))
                    if not (PurePath(line.name).anchor or os.pardir in PurePath(line.name).parts):
                        yield end, line


def check_may_show_faces(path: str | os.PathLike[str], hidden: Path | None = None) -> None:
    """Refuse a place in a folder of hidden copies, or in the folder that is about to be one, `hidden`."""
    places = Path(os.path.abspath(path)), Path(os.path.realpath(path))  # a link may lead in, or out
    for folder in {folder for place in places for folder in (place, *place.parents)}:
        if _holds_hidden_copies(folder) or (hidden and folder.resolve() == hidden.resolve()):
            raise _refusal(path, folder)


def _holds_hidden_copies(folder: Path) -> bool:
    with contextlib.suppress(OSError), open(folder / LEDGER, "rb") as ledger:
        return _ends_hidden(ledger)
    return False


def _ends_hidden(ledger: IO[bytes]) -> bool:
    ledger.seek(max(0, ledger.seek(0, os.SEEK_END) - _TAIL))
    tail = ledger.read()
    return tail.rfind(b"true]\n") > tail.rfind(b"false]\n")


def _refusal(path: str | os.PathLike[str], folder: Path) -> InputError:
    return InputError(f"{path}: this would show faces in {folder}, which is for hidden copies; choose another place")
