from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent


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
