"""Progress bars, shown only on a terminal, and messages that do not collide with them."""

import contextlib
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any


class Progress:
    """A bar for files and one for the frames of the current video. `count_files` may be slow, and runs aside."""

    def __init__(self, enabled: bool, many_files: bool, count_files: Callable[[], int] | None) -> None:
        self._tqdm: Any = None
        self._files: Any = None
        if enabled and sys.stderr.isatty():
            from tqdm import tqdm

            self._tqdm = tqdm
            if many_files:
                self._files = tqdm(unit=" files", leave=False, dynamic_ncols=True)
                if count_files:
                    threading.Thread(target=self._set_total, args=[count_files], daemon=True).start()

    def file_done(self) -> None:
        if self._files is not None:
            self._files.update()

    @contextlib.contextmanager
    def frames(self, label: str, n_frames: int | None) -> Iterator[Callable[[], object]]:
        if self._tqdm is None:
            yield lambda: None
        else:
            with self._tqdm(desc=label, total=n_frames, unit=" frames", leave=False, dynamic_ncols=True) as bar:
                yield bar.update

    def cleared(self) -> contextlib.AbstractContextManager[None]:
        """A context in which to write to the terminal."""
        return self._tqdm.external_write_mode() if self._tqdm else contextlib.nullcontext()

    def say(self, message: str) -> None:
        with self.cleared():
            print(message, file=sys.stderr)

    def close(self) -> None:
        if self._files is not None:
            self._files.close()

    def _set_total(self, count_files: Callable[[], int]) -> None:
        with contextlib.suppress(OSError, ValueError):  # the run itself reports a list that cannot be read
            self._files.total = count_files()
