"""The page that `--report` writes, for checking a run by eye and correcting its boxes.

The page is review_assets/page.html, with the files that it names in {{braces}} filled in. Each input is one block of
JSON in it, so nothing of the user's is ever markup. Small pictures are embedded, and the full ones are linked.
"""

import base64
import contextlib
import json
import os
import re
import time
import urllib.parse
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import IO, Any

from facedetect.batch.inputs import stamp_of
from facedetect.batch.job import Job, Outcome
from facedetect.defaults import THRESHOLD
from facedetect.face import Face
from facedetect.files import atomic_path

_PLACE = b"<!-- inputs -->"
_MORE_THAN_ANY_CROWD = 1e6


def miss_risk(faces: Iterable[Face]) -> float:
    """Ranks a picture with these faces by its chance of showing one more. The page lists the highest first.

    Each face in a picture is a chance to miss, and the sum of the scores estimates their number. Stray patches add
    little to it. A picture without a sure face outranks any crowd, as its very subject may be showing.
    """
    scores = [face.score for face in faces]
    return sum(scores) + (0 if max(scores, default=0) >= THRESHOLD else _MORE_THAN_ANY_CROWD)


@dataclass(frozen=True)
class ReviewPage:
    """`editable` is False where the pictures shown are not the shape of the inputs."""

    stream: IO[bytes]
    folder: Path
    editable: bool

    def add(self, outcome: Outcome, records: Sequence[dict[str, Any]], n_faces: int) -> None:
        """`records` are the input's results in JSON."""
        item, preview = outcome.item, outcome.preview
        fields: dict[str, Any] = {"name": item.name, "records": records, "count": n_faces, "error": outcome.error}
        fullest: list[Any] = max((record["faces"] for record in records), key=len, default=[])
        fields["risk"] = miss_risk(map(Face.from_dict, fullest))
        if item.data is None:
            stamp = stamp_of(item.path)
            fields |= {"original": self._link(Path(item.path)), "bytes": stamp and stamp.size}
        if preview:
            fields["stills"] = {number: base64.b64encode(jpeg).decode() for number, jpeg in preview.stills.items()}
            fields |= {"link": preview.file and self._link(preview.file), "linkable": preview.linkable}
            has_every_frame = records[-1].get("frame", 0) == len(records) - 1
            fields["editable"] = self.editable and item.data is None and has_every_frame
        self.write("input", fields)

    def write(self, kind: str, fields: dict[str, Any]) -> None:
        text = json.dumps(fields, separators=(",", ":")).replace("<", "\\u003c")
        self.stream.write(f'<script type="application/json" class="{kind}">{text}</script>\n'.encode())

    def _link(self, path: Path) -> str:
        """Relative, so that the page and the copies can move together."""
        try:
            return "./" + urllib.parse.quote(os.fsencode(Path(os.path.relpath(path, self.folder)).as_posix()))
        except ValueError:  # on another drive of Windows
            return path.absolute().as_uri()


@contextlib.contextmanager
def open_review_page(path: Path, job: Job, rerun: Sequence[str]) -> Iterator[ReviewPage]:
    """The page replaces an earlier one when the block ends. `rerun` are the arguments that go with its faces file."""
    assets = resources.files(__package__) / "review_assets"
    template = (assets / "page.html").read_bytes()
    head, tail = re.sub(rb"{{(.+?)}}", lambda name: (assets / name[1].decode()).read_bytes(), template).split(_PLACE)
    run = {"hides": job.pictures.style.hides, "hasCopies": job.destinations.has_copies, "rerun": rerun}
    run |= {"time": time.time(), "isWindows": os.name == "nt", "folder": os.getcwd(), "home": os.path.expanduser("~")}
    with atomic_path(path) as temporary, temporary.open("wb") as stream:
        stream.write(head)
        page = ReviewPage(stream, path.absolute().parent, editable=not job.pictures.thumbnail)
        page.write("run", run)
        yield page
        stream.write(tail)
