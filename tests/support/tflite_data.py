"""Seeded data for the models that tests build."""

import numpy as np

from .tflite_builder import constant, given


class Data:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)

    def weights(self, *shape, low=-1.0, high=1.0):
        return self.rng.uniform(low, high, shape).astype(np.float32)

    def floats(self, *shape, low=-3.0, high=3.0):
        return given(self.weights(*shape, low=low, high=high))

    def positives(self, *shape):
        return self.floats(*shape, low=0.1)

    def ints(self, *shape, low=-50, high=50, dtype=np.int32):
        return given(self.rng.integers(low, high, shape, dtype))

    def divisors(self, *shape, dtype=np.int32):
        return given(self.rng.choice([-7, -3, -2, 1, 2, 5], shape).astype(dtype))

    def longs(self, *shape):
        """Too large for a float or an int32 to hold."""
        return self.ints(*shape, low=-(2**56), high=2**56, dtype=np.int64)

    def bools(self, *shape, share=0.5):
        return given(self.rng.random(shape) < share)

    def quantized(self, *shape, grid=(0.03, -5), dtype=np.int8):
        limits = np.iinfo(dtype)
        return given(self.rng.integers(limits.min, limits.max, shape, dtype, endpoint=True), grid)

    def int8_weights(self, *shape, axis=None):
        """Symmetric, with one scale for each index along `axis`."""
        scales = 0.005 if axis is None else self.weights(shape[axis], low=0.002, high=0.008)
        return constant(self.rng.integers(-127, 128, shape, np.int8), (scales, 0, axis or 0))

    def int32_bias(self, x, weights, count):
        scales = np.float32(x.grid[0]) * np.float32(weights.grid[0])
        return constant(self.rng.integers(-3000, 3000, count, np.int32), (scales, 0))
