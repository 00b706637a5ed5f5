"""A results file that an interrupted run can continue.

Beside the results lies a journal: the settings on its first line, then for each finished input the hash of its path
and the length of the results after it. An entry is written after its results, so the last whole entry always marks
a clean place to continue from, however the run ended.
"""

import contextlib
import json
import os
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np

from facedetect.batch.inputs import Input
from facedetect.batch.keys import Keys, text_key
from facedetect.errors import InputError

_ENTRY = struct.Struct("<QQQ")  # the key of the path, the length of the results, the number of faces


class Journal:
    """`results` is open at the end of the inputs that are done, in which `n_faces` were found.

    `length` is that of the results up to the end of the last input that was recorded.
    """

    def __init__(self, results: IO[bytes], log: IO[bytes], entries: np.ndarray) -> None:
        self.results = results
        self.n_done = len(entries)
        self.n_faces = int(entries[:, 2].sum())
        self.length = results.tell()
        self._log = log
        self._done = Keys(entries[:, 0])

    def was_done(self, item: Input) -> bool:
        """Whether an earlier run did `item`. Ask once for each time that it is listed."""
        return self.n_done > 0 and self._done.take(_key(item))

    def record(self, item: Input, n_faces: int) -> None:
        """Note that all the lines of `item` have been written to `results`."""
        self.results.flush()
        self.length = self.results.tell()
        self._log.write(_ENTRY.pack(_key(item), self.length, n_faces))
        self._log.flush()


@contextlib.contextmanager
def open_journal(path: Path, settings: dict[str, Any], resume: bool) -> Iterator[Journal]:
    """Start the results file `path` afresh or, if `resume` and it exists, cut it back to its last finished input."""
    log_path = path.with_name(f".{path.name}.journal")
    header = json.dumps(settings).encode() + b"\n"
    entries = np.zeros((0, 3), np.uint64)
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(log_path, "a+b") as log, open(path, "ab") as results:
        _lock(log, path)
        if resume and path.stat().st_size > 0:
            log.seek(0)
            entries = _finished_entries(path, log.read(), settings)
        if len(entries):
            log.seek(0)
            log.truncate(len(log.readline()) + len(entries) * _ENTRY.size)
        else:
            log.truncate(0)
            log.write(header)
            log.flush()
        results.seek(results.truncate(int(entries[-1, 1]) if len(entries) else 0))
        journal = Journal(results, log, entries)
        try:
            yield journal
        finally:
            try:
                results.close()
            except OSError:  # a full disk, which has taken a part of a line
                os.truncate(path, journal.length)
                raise


def _finished_entries(path: Path, journal: bytes, settings: dict[str, Any]) -> np.ndarray:
    try:
        header, _, body = journal.partition(b"\n")
        earlier = dict(json.loads(header))
    except (ValueError, TypeError):
        raise InputError(
            f"{path}: cannot be resumed, because the journal that --results keeps beside it is missing"
        ) from None
    if changed := [name for name, value in json.loads(json.dumps(settings)).items() if earlier.get(name) != value]:
        raise InputError(f"{path}: cannot be resumed, because it was begun with another {', '.join(changed)}")
    entries = np.frombuffer(body, "<u8", len(body) // _ENTRY.size * 3).reshape(-1, 3)
    # After a power cut, either file may have lost its end or had it filled with zeros.
    sound = (entries[:, 0] != 0) & (entries[:, 1] <= path.stat().st_size)
    return entries[np.logical_and.accumulate(sound)]


def _lock(log: IO[bytes], path: Path) -> None:
    """Two runs on one file would double its lines."""
    if os.name == "posix":
        import fcntl

        try:
            fcntl.lockf(log, fcntl.LOCK_EX | fcntl.LOCK_NB)  # which, unlike flock, forked workers do not inherit
        except (BlockingIOError, PermissionError):
            raise InputError(f"{path}: another run is writing to it") from None
        except OSError:  # a network file system without locks
            pass


def _key(item: Input) -> int:
    return text_key(os.path.normpath(item.path))
