"""A folder of copies or crops, and the record of which files in it are ours to replace.

The record is a hidden file in the folder, with a line for each file that was ever written there. The line is added
before the file appears, so however a run ends, none of its files is unaccounted for. A file is ours while it has the
name and the content of some line: one that the user has retouched is theirs.
"""

import contextlib
import json
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import NamedTuple

from facedetect.batch.inputs import OUTPUT_MARKER
from facedetect.batch.keys import text_key
from facedetect.errors import ImageError, InputError
from facedetect.files import atomic_path, fingerprint, lock

LEDGER = f"{OUTPUT_MARKER}.log"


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

    def check(self, path: Path) -> None:
        """Refuse a place that another's file has."""
        if not self.overwrite and os.path.lexists(path) and not self.owns(path):
            raise InputError(
                f"{path} is kept, as it is not an earlier output or has been edited; --overwrite replaces it"
            )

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
        with atomic_path(path) as temporary:
            try:
                yield temporary
            except ImageError as error:
                raise ImageError(str(error).replace(str(temporary), str(path))) from error
            line = _Line(self.name(path), fingerprint(temporary) or "", self.recipe, self.hides)
            with open(self.path / LEDGER, "ab") as ledger:
                lock(ledger, wait=True)  # on a network file system, appending alone is not enough
                ledger.write(json.dumps(line).encode() + b"\n")

    def outdated(self, is_replaced: Callable[[str], bool]) -> list[Path]:
        """Our files that must go before the first new one comes, so that a run cut short leaves no mixture.

        Those are the ones that this run replaces, if they were made another way and either run hides faces. If others
        would stay that differ in hiding, the folder is refused.
        """
        unlike: dict[tuple[str, str], _Line] = {}
        for _, line in self._lines(0):
            if line.recipe != self.recipe and (line.hides or self.hides):
                unlike[line.name, line.fingerprint] = line
            else:
                unlike.pop((line.name, line.fingerprint), None)
        at_stake = [line for line in unlike.values() if line.hides != self.hides or is_replaced(line.name)]
        present = [line.name for line in at_stake if fingerprint(self.path / line.name) == line.fingerprint]
        if staying := [name for name in present if not is_replaced(name)]:
            theirs, ours = ("showing", "hidden") if self.hides else ("hidden", "showing")
            raise InputError(
                f"{self.path}: it holds earlier outputs with faces {theirs}, such as {staying[0]}, which must not be"
                f" mixed with faces {ours}; choose another folder, or remove them"
            )
        return [self.path / name for name in present]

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
