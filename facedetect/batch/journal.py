"""A results file that an interrupted run can continue.

Beside the results lies a journal in JSON Lines: the settings, then for each input a line a frame, and a line that
says which file that was and what was written for it. That line comes last, so an input that has it is whole, however
the run ended. Resuming keeps the entries that still hold true, and writes the results again from them.

The journal also shows whether the results have been edited, and so whether another run may replace them.
"""

import contextlib
import io
import json
import os
import re
import tempfile
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

from facedetect.batch.inputs import Input, Stamp, stamp_of
from facedetect.errors import InputError
from facedetect.face import Face, Frame
from facedetect.files import atomic_path, lock

HIDE, FACES = "--blur, --pixelate or --fill", "--faces"  # two of the settings
_FINISHED = "finished"  # the last line of a run that got to its end; one that was stopped leaves the results' length


class Entry(NamedTuple):
    """One input, as it was when it was read. `outputs` are rows of `facedetect.batch.destinations.Written`."""

    name: str
    stamp: Stamp | None
    outputs: list[Any]
    failed: bool
    frames: list[Frame]


Settings = dict[str, Any]
Render = Callable[[Settings, IO[bytes], Iterable[Entry]], int]
"""Writes the results for some entries, and returns their length short of any closing bracket."""


class Journal:
    """The journal of `results`, an open file. Neither is changed before `start`."""

    def __init__(self, results: IO[bytes], path: Path, settings: Settings) -> None:
        self.results = results
        self._name, self._path = path, _journal_path(path)
        self._settings = json.loads(json.dumps(settings))
        self._log: IO[bytes] = io.BytesIO()  # nothing reaches the disk before `start`
        self._resumed = self._is_outdated = False
        self._done: Counter[str] = Counter()
        self._length = 0  # of the results, up to the end of the last input

    def resume(self) -> None:
        """Take up the earlier run, or say why that cannot be done."""
        if (earlier := earlier_settings(self._name)) is None:
            if self.results.seek(0, os.SEEK_END):
                raise InputError(f"{self._name}: cannot be resumed, because the journal beside it is missing")
            return
        # Only 0.3.0 named its version. Its hiding missed faces, and its hash of --faces cannot be compared with ours.
        self._is_outdated = "version" in earlier and bool(earlier.get(HIDE) or earlier.get(FACES))
        if self._is_outdated and earlier.get(FACES):
            earlier[FACES] = self._settings[FACES] or True
        if changed := [name for name, value in self._settings.items() if earlier.get(name) != value]:
            raise InputError(f"{self._name}: cannot be resumed, because it was begun with another {', '.join(changed)}")
        self._resumed = True

    def holds_others_work(self, render: Render) -> bool:
        """Whether the results hold anything but what the journal says that a run wrote.

        After a crash they may end early or in zeros, or go on past the journal.
        """
        length, earlier = self.results.seek(0, os.SEEK_END), earlier_settings(self._name)
        if length == 0 or earlier is None:
            return length > 0
        with tempfile.TemporaryFile() as expected:
            n_certain, ending = render(earlier, expected, self.entries()), self._ending()
            if ending is not None and length != (expected.tell() if ending == _FINISHED else ending):
                return True
            expected.truncate(length if ending == _FINISHED else n_certain)
            expected.seek(0)
            self.results.seek(0)
            while block := self.results.read(1 << 20):
                found, wanted = block.rstrip(b"\0"), expected.read(len(block))
                if not (wanted.startswith(found) or found.startswith(wanted)):
                    return True
        return False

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
        self._log.write(_frame_line(frame))

    def end_input(self, entry: Entry) -> None:
        """Note that all the frames of an input have been added, and written to `results`."""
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
            with self._log:
                self._log.write(_line(_FINISHED if finished else self._name.stat().st_size))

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
                is_unchanged = entry.stamp is not None and entry.stamp == stamp_of(path) and not self._is_outdated
                if entry.failed or not (is_unchanged and has_outputs(Input(entry.name, path), entry.outputs)):
                    continue
                self._done[path] += 1
            yield entry

    def _ending(self) -> str | int | None:
        """The line that `close` wrote, if it did."""
        with self._path.open("rb") as log:
            log.seek(max(0, log.seek(0, os.SEEK_END) - 32))
            match = re.search(rb'\n("finished"|\d+)\n\Z', log.read())
        return json.loads(match[1]) if match else None


@contextlib.contextmanager
def open_journal(path: Path, settings: Settings, render: Render, resume: bool, overwrite: bool) -> Iterator[Journal]:
    """The journal of the results file `path`, which continues the earlier one if `resume` and the file exists."""
    existed = path.exists()
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "a+b") as results:
        if not lock(results, wait=False):  # two runs on one file would double its lines
            raise InputError(f"{path}: another run is writing to it")
        journal, finished = Journal(results, path, settings), False
        try:
            if resume and existed:
                journal.resume()
            if not overwrite and journal.holds_others_work(render):
                raise InputError(
                    f"{path} is kept, as it has been edited or is not an earlier run's; --overwrite replaces it"
                )
            yield journal
            finished = True
        finally:
            journal.close(finished)


def earlier_settings(results: Path) -> Settings | None:
    """Those of the run that wrote a results file, if its journal is still beside it."""
    with contextlib.suppress(OSError, ValueError, TypeError), _journal_path(results).open("rb") as log:
        return dict(json.loads(log.readline()))
    return None


def _journal_path(results: Path) -> Path:
    return results.with_name(f".{results.name}.journal")


def _frame_line(frame: Frame) -> bytes:
    return _line([frame.width, frame.height, [face.to_dict() for face in frame.faces], frame.number, frame.time])


def _entry_line(entry: Entry) -> bytes:
    return _line({"name": entry.name, "stamp": entry.stamp, "outputs": entry.outputs, "failed": entry.failed})


def _line(record: Any) -> bytes:
    return json.dumps(record).encode() + b"\n"
