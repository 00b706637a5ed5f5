"""The examples in facedetect's docstrings run as written, beside the sample photos."""

import shutil
import subprocess
import sys

from tests.media.helpers import DATA

RUN = """
import doctest, importlib, sys
results = {name: doctest.testmod(importlib.import_module(name), optionflags=doctest.ELLIPSIS) for name in sys.argv[1:]}
sys.exit(", ".join(name for name, result in results.items() if result.failed or not result.attempted) or 0)
"""


def test_the_examples_in_docstrings(tmp_path):
    """In a process of their own, since one of them patches cv2."""
    shutil.copytree(DATA, tmp_path / "data")
    files = [path for path in sorted((DATA.parent / "facedetect").rglob("*.py")) if b">>> " in path.read_bytes()]
    names = [".".join(path.relative_to(DATA.parent).with_suffix("").parts).removesuffix(".__init__") for path in files]
    ran = subprocess.run([sys.executable, "-c", RUN, *names], cwd=tmp_path, capture_output=True, text=True)
    assert "facedetect" in names and ran.returncode == 0, ran.stdout + ran.stderr
