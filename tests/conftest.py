import json
import re
import shutil
import signal
from dataclasses import dataclass
from pathlib import Path

import pytest

from facedetect.cli.detect_faces import main
from tests.media.helpers import portrait

ROOT = Path(__file__).resolve().parent.parent
# A shell's background job ignores Ctrl-C, and so would the commands that tests start and then interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


def without_notice(stderr):
    """Whether a rare kernel has yet to be compiled depends on the order of the tests."""
    return re.sub("Compiling for this machine.*\n", "", stderr)


@pytest.fixture(scope="session")
def data():
    """The project's own samples."""
    return ROOT / "data"


@pytest.fixture(scope="session")
def shared():
    """The research data, which is kept beside the checkout and is not distributed."""
    folder = ROOT.parent / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("needs the research data in ../shared, which is not distributed")
    return folder


@dataclass
class Ran:
    status: int
    out: str
    err: str

    @property
    def records(self):
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture
def scratch(tmp_path, monkeypatch, _compiled):
    """Runs a test in an empty folder."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def _compiled():
    """Compile first, so that no test sees the notice on stderr."""
    import facedetect

    for picture in portrait(), portrait().rotate(35):
        facedetect.hide_faces(picture)


@pytest.fixture
def cli(capfdbinary):
    """Runs detect-faces in this process."""

    def run(*arguments):
        capfdbinary.readouterr()
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as exit:
            status = exit.code
        out, err = capfdbinary.readouterr()
        return Ran(status, out.decode(errors="surrogateescape"), without_notice(err.decode()))

    return run


@pytest.fixture
def photo():
    """Saves the portrait under a name, and returns the name."""

    def save(name="photo.jpg", **options):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        portrait().save(name, **{"quality": 95} | options)
        return name

    return save


@pytest.fixture
def album(photo):
    """Makes a folder of so many photos, and returns their paths in order."""

    def make(count):
        names = [f"album/{index:04}.jpg" for index in range(count)]
        photo(names[0])
        for name in names[1:]:
            shutil.copy(names[0], name)
        return names

    return make
