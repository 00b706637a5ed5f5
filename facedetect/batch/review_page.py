"""The page that `--report` writes, for checking a run by eye and correcting its boxes.

The page is review_page.html, and each input is one block of JSON in it, so nothing of the user's is ever markup. Small
pictures are embedded, and the full ones are linked.
"""

import base64
import contextlib
import json
import os
import urllib.parse
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import IO, Any

from facedetect.batch.previews import Preview
from facedetect.files import atomic_path

_PLACE = b"<!-- inputs -->"


@dataclass(frozen=True)
class ReviewPage:
    """`editable` is False where the pictures shown are not the shape of the inputs."""

    stream: IO[bytes]
    folder: Path
    editable: bool

    def add(
        self,
        name: str,
        records: Sequence[dict[str, Any]],
        n_faces: int,
        error: str | None,
        shown: Path | None,
        preview: Preview | None,
    ) -> None:
        """`records` are the input's results in JSON, and `preview` is that of the file `shown`."""
        fields = {"name": name, "records": records, "count": n_faces, "error": error}
        if preview:
            fields |= {"preview": base64.b64encode(preview.jpeg).decode(), "link": shown and self._link(shown)}
            fields["linkable"] = preview.linkable
            fields["editable"] = self.editable and len(records) == 1 and "frame" not in records[0]
        self.write("input", fields)

    def write(self, kind: str, fields: dict[str, Any]) -> None:
        text = json.dumps(fields, separators=(",", ":")).replace("<", "\\u003c")
        self.stream.write(f'<script type="application/json" class="{kind}">{text}</script>\n'.encode())

    def _link(self, path: Path) -> str:
        """Relative, so that the page and the copies can move together."""
        try:
            return "./" + urllib.parse.quote(os.fsencode(Path(os.path.relpath(path, self.folder)).as_posix()))
        except ValueError:  # on another drive of Windows
            return path.as_uri()


@contextlib.contextmanager
def open_review_page(path: Path, hides: bool, has_copies: bool, editable: bool) -> Iterator[ReviewPage]:
    """The page appears when the block ends. If the run `hides` faces, an earlier page, which may not, goes at once."""
    head, tail = resources.files(__package__).joinpath("review_page.html").read_bytes().split(_PLACE)
    if hides:
        path.unlink(missing_ok=True)
    with atomic_path(path) as temporary, temporary.open("wb") as stream:
        stream.write(head)
        page = ReviewPage(stream, path.absolute().parent, editable)
        page.write("run", {"hides": hides, "hasCopies": has_copies})
        yield page
        stream.write(tail)
