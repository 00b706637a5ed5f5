"""A results file that an interrupted run can continue.

Beside the results lies a journal in JSON Lines: the settings, then for each input a line a frame, and a line that
says which file that was and what was written for it. That line comes last, so an input that has it is whole, however
the run ended. Resuming keeps the entries that still hold true, and writes the results again from them.
"""

import contextlib
import json
import os
import tempfile
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

from facedetect.batch.inputs import Input, Stamp, stamp_of
from facedetect.errors import InputError
from facedetect.face import Face, Frame
from facedetect.files import atomic_path, lock

_FINISHED = b'"finished"\n'


class Entry(NamedTuple):
    """One input, as it was when it was read. `outputs` are rows of `facedetect.batch.destinations.Written`."""

    name: str
    stamp: Stamp | None
    outputs: list[Any]
    failed: bool
    frames: list[Frame]


Render = Callable[[IO[bytes], Iterable[Entry]], int]
"""Writes the results for some entries, and returns their length short of any closing bracket."""


class Journal:
    """The journal of `results`, an open file. Neither is changed before `start`."""

    def __init__(self, results: IO[bytes], path: Path, settings: dict[str, Any]) -> None:
        self.results = results
        self._name, self._path = path, path.with_name(f".{path.name}.journal")
        self._settings = json.loads(json.dumps(settings))
        self._log: IO[bytes] | None = None
        self._resumed = False
        self._done: Counter[str] = Counter()
        self._length = 0  # of the results, up to the end of the last input

    def resume(self, render: Render) -> None:
        """Take up the earlier run, or say why that cannot be done."""
        try:
            with self._path.open("rb") as log:
                earlier = dict(json.loads(log.readline()))
                log.seek(max(0, log.seek(0, os.SEEK_END) - len(_FINISHED)))
                was_finished = log.read() == _FINISHED
        except (FileNotFoundError, ValueError, TypeError):
            if self.results.seek(0, os.SEEK_END) == 0:
                return
            raise self._refusal("the journal that --results keeps beside it is missing") from None
        if changed := [name for name, value in self._settings.items() if earlier.get(name) != value]:
            raise self._refusal(
                f"it was begun with another {', '.join(changed[: 1 if 'version' in changed else None])}"
            )
        self._resumed = True
        if self._was_edited(render, was_finished):
            raise self._refusal("it has been edited, and the changes would be lost")

    def start(self, inputs: Callable[[], Iterable[Input]], has_outputs: Callable[[Input, list[Any]], bool]) -> None:
        """Empty the results, and leave in the journal only the entries that need not be done again."""
        kept = self._still_true(inputs(), has_outputs) if self._resumed else ()
        with atomic_path(self._path) as temporary, temporary.open("wb") as log:
            log.write(_line(self._settings))
            for entry in kept:
                log.writelines([*map(_frame_line, entry.frames), _entry_line(entry)])
            self.results.truncate(self.results.seek(0))
        self._log = self._path.open("ab")

    def entries(self) -> Iterator[Entry]:
        frames = []
        # After a power cut, the file may have lost its end or had it filled with zeros.
        with self._path.open("rb") as log, contextlib.suppress(ValueError, TypeError, KeyError):
            log.readline()
            for record in map(json.loads, log):
                if isinstance(record, list):
                    width, height, faces, number, time = record
                    frames.append(Frame(width, height, list(map(Face.from_dict, faces)), number, time))
                else:
                    stamp = record["stamp"] and Stamp(*record["stamp"])
                    yield Entry(record["name"], stamp, record["outputs"], record["failed"], frames)
                    frames = []

    def was_done(self, item: Input) -> bool:
        """Whether an earlier run did `item`. Ask once for each time that it is listed."""
        if not self._done or not self._done[path := os.path.abspath(item.path)]:
            return False
        self._done[path] -= 1
        return True

    def add_frame(self, frame: Frame) -> None:
        assert self._log is not None
        self._log.write(_frame_line(frame))

    def end_input(self, entry: Entry) -> None:
        """Note that all the frames of an input have been added, and written to `results`."""
        assert self._log is not None
        self.mark_results()
        self._log.write(_entry_line(entry))
        self._log.flush()

    def mark_results(self) -> None:
        """Note that the results end with a whole input."""
        self.results.flush()
        self._length = self.results.tell()

    def close(self, finished: bool) -> None:
        try:
            self.results.close()
        except OSError:  # a full disk, which has taken a part of a line
            os.truncate(self._name, self._length)
            raise
        finally:
            if self._log:
                with self._log:
                    self._log.write(_FINISHED if finished else b"")

    def _still_true(self, inputs: Iterable[Input], has_outputs: Callable[[Input, list[Any]], bool]) -> Iterator[Entry]:
        """The entries of files that are unchanged, under their new names if they have moved, or no longer listed."""
        listed = {os.path.abspath(item.path): item.name for item in inputs}
        known = {os.path.abspath(entry.name) for entry in self.entries()}
        newcomers: dict[tuple[str, int], deque[str]] = defaultdict(deque)  # by name and size, in the order listed
        for path in listed:
            if path not in known and (stamp := stamp_of(path)):
                newcomers[os.path.basename(path), stamp.size].append(path)
        for entry in self.entries():
            path = os.path.abspath(entry.name)
            twins = newcomers.get((os.path.basename(path), entry.stamp.size)) if entry.stamp else None
            if twins and not os.path.exists(path):  # it has moved
                path = twins.popleft()
                entry = entry._replace(name=listed[path])
            if path in listed:
                is_unchanged = entry.stamp is not None and entry.stamp == stamp_of(path)
                if entry.failed or not (is_unchanged and has_outputs(Input(entry.name, path), entry.outputs)):
                    continue
                self._done[path] += 1
            yield entry

    def _was_edited(self, render: Render, was_finished: bool) -> bool:
        """Results may end early, or in zeros. Those of an unfinished run may also go on past the journal."""
        with tempfile.TemporaryFile() as expected:
            n_certain = render(expected, self.entries())
            if not was_finished:
                expected.truncate(n_certain)
            expected.seek(0)
            self.results.seek(0)
            while block := self.results.read(1 << 20):
                found, wanted = block.rstrip(b"\0"), expected.read(len(block))
                if not (wanted.startswith(found) or (found.startswith(wanted) and not was_finished)):
                    return True
        return False

    def _refusal(self, cause: str) -> InputError:
        return InputError(f"{self._name}: cannot be resumed, because {cause}")


@contextlib.contextmanager
def open_journal(path: Path, settings: dict[str, Any], resume: bool, render: Render) -> Iterator[Journal]:
    """The journal of the results file `path`, which continues the earlier one if `resume` and the file exists."""
    existed = path.exists()
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "a+b") as results:
        if not lock(results, wait=False):  # two runs on one file would double its lines
            raise InputError(f"{path}: another run is writing to it")
        journal, finished = Journal(results, path, settings), False
        try:
            if resume and existed:
                journal.resume(render)
            yield journal
            finished = True
        finally:
            journal.close(finished)


def _frame_line(frame: Frame) -> bytes:
    return _line([frame.width, frame.height, [face.to_dict() for face in frame.faces], frame.number, frame.time])


def _entry_line(entry: Entry) -> bytes:
    return _line({"name": entry.name, "stamp": entry.stamp, "outputs": entry.outputs, "failed": entry.failed})


def _line(record: Any) -> bytes:
    return json.dumps(record).encode() + b"\n"
