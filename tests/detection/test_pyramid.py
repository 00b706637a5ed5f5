import numpy as np
import pytest

from facedetect.detection.pyramid import Pyramid
from facedetect.planes import Planes
from tests.detection import naive


@pytest.mark.parametrize(("shape", "n_octaves"), [((4, 4), 1), ((9, 301), 2), ((131, 97), 5)])
def test_each_octave_is_half_the_one_before(shape, n_octaves):
    planes = naive.planes(np.random.default_rng(shape), *shape)
    pyramid = Pyramid(planes)
    assert len(pyramid.layout) == n_octaves
    for octave in range(n_octaves):
        assert np.array_equal(pyramid[octave].grey, planes.grey)
        assert np.array_equal(pyramid[octave].colour, planes.colour)
        planes = planes.map(naive.halve)
    assert np.array_equal(pyramid[99].grey, pyramid[n_octaves - 1].grey)


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (3, 3), (40, 2)])
def test_a_sliver_has_no_plane_under_two_pixels(shape):
    planes = Pyramid(naive.planes(np.random.default_rng(0), *shape))[0]
    assert min(planes.size) >= 2 and not planes.colour


def test_colour_planes_of_two_shapes_are_refused():
    grey, blue, red = (np.zeros(shape, np.uint8) for shape in [(16, 16), (8, 8), (8, 4)])
    with pytest.raises(ValueError, match="one shape"):
        Pyramid(Planes(grey, (blue, red)))
