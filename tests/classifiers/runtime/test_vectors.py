import numba
import numpy as np
import pytest

from classifiers.runtime import simd


@numba.njit
def integer_operations(a, b, out):
    x, y = simd.load(a, 1, 16), simd.load(b, 1, 16)
    results = (
        x + y,
        3 - x,
        x * y,
        (x & y) | (x ^ 5),
        (x >> 3) << 1,
        simd.minimum(x, y),
        simd.maximum(x, 7),
        simd.saturating_add(x, y),
        simd.where(x >= y, x, 0),
        simd.cumsum(x),
        simd.last(x),
    )
    for row in range(len(results)):
        simd.store(out, 16 * row, results[row])
    return simd.lowest_bit(simd.bits(x > y)), simd.any_true(x != x), simd.lane(y, 3)


@pytest.mark.parametrize("dtype", [np.int16, np.uint8])
def test_integer_lanes_behave_as_numpy_arrays_do(dtype):
    limits = np.iinfo(dtype)
    a, b = np.random.default_rng(0).integers(limits.min, limits.max, (2, 17), dtype)
    out, x, y = np.empty((11, 16), dtype), a[1:], b[1:]
    assert integer_operations(a, b, out) == ((x > y).argmax(), False, y[3])
    saturated = (x.astype(int) + y).clip(limits.min, limits.max)
    expected = [x + y, 3 - x, x * y, (x & y) | (x ^ 5), (x >> 3) << 1, np.minimum(x, y), np.maximum(x, 7), saturated]
    assert (out == [*expected, np.where(x >= y, x, 0), x.cumsum(dtype=dtype), np.full(16, x[-1])]).all()


def test_gathering_converting_and_real_arithmetic():
    @numba.njit
    def compute(source, indices, out):
        x = simd.astype(simd.gather(source, indices, 0, np.int16, 8), np.float32)
        simd.store(out, 0, simd.sqrt(simd.absolute(x)) / 3 + simd.arange(np.float32, 8))

    source, indices = np.arange(-50, 50, dtype=np.int16), np.array([5, 99, 0, 5, 60, 61, 7, 1])
    compute(source, indices, out := np.empty(8, np.float32))
    assert (out == np.sqrt(abs(source[indices])) / 3 + np.arange(8, dtype=np.float32)).all()


@pytest.mark.parametrize("lanes", [4, 8, 16, 32])
def test_the_high_product_is_exact_at_every_width(lanes):
    @numba.njit
    def compute(a, b, out):
        for at in range(0, len(out), lanes):
            if simd.seldom(at != 32):
                simd.store(out, at, simd.high_product(simd.load(a, at, lanes), simd.load(b, at, lanes)))

    a, b = np.random.default_rng(0).integers(-32768, 32768, (2, 96), np.int16)
    a[:3], b[:3] = (-32768, -32768, 32767), (-32768, 32767, 32767)
    expected = a.astype(int) * b >> 16
    expected[32 : 32 + lanes] = 0
    compute(a, b, out := np.zeros(96, np.int16))
    assert (out == expected).all()


def test_three_registers_of_lanes_touch_nothing_past_their_end():
    @numba.njit(boundscheck=True)
    def scaled(source, out):
        simd.store(out, 1, simd.astype(simd.load(source, 0, 48) * 3 + 1, np.int16))

    scaled(source := np.arange(48, dtype=np.int32), out := np.full(70, -1, np.int16))
    assert out.tolist() == [-1, *(3 * source + 1), *[-1] * 21]
