import itertools

import numpy as np
import pytest

from tests.viola_jones.helpers import new_layout, random_model


@pytest.fixture
def save(tmp_path):
    """Writes text or bytes to a new file, and returns its path."""
    numbers = itertools.count()

    def write(content, name=None):
        path = tmp_path / (name or f"cascade{next(numbers)}.xml")
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return str(path)

    return write


@pytest.fixture
def xml(save):
    """A cascade that finds a few dozen objects in the sample photos."""
    return save(new_layout(random_model(np.random.default_rng(0), "tilted", (20, 24), n_stages=14)))
