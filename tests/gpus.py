"""Fixtures for device="cuda": the real GPU, and a stand-in that lets any computer test the core."""

from collections import Counter

import numpy as np
import pytest
from reference import kernel_matrix

from softmargin import cuda

needs_gpu = pytest.mark.skipif(not cuda.has_gpu(), reason="needs CuPy and an NVIDIA GPU")


class StandIn:
    """In training, its float32 values are as coarse as a tensor core's."""

    def __init__(self, device, kernel, x, z):
        self._settings = kernel._asdict() | {"kernel": kernel.name}
        self._x, self._z, self._is_training = (
            x.array().astype(float),
            z.array().astype(float),
            x is z,
        )

    def open(self, origin, x_norms, z_norms):
        assert (len(x_norms), len(z_norms)) == (self._x.shape[0], self._z.shape[0])

    def block(self, rows, dtype):
        return self._values(rows, rows, dtype)

    def products(self, targets, sources, factors, dtype):
        return self._values(targets, sources, dtype).astype(float) @ factors.array()

    def _values(self, targets, sources, dtype):
        values = kernel_matrix(self._x[targets], self._z[sources], **self._settings)
        is_rough = dtype == np.float32 and self._is_training
        return (values.astype(np.float16) if is_rough else values).astype(dtype)


class Spy:
    """Has even the smallest request go to the GPU, and counts them by their precision."""

    min_work = 0

    def __init__(self, gpu, requests):
        self._gpu, self._requests, self.open = gpu, requests, gpu.open

    def block(self, rows, dtype):
        self._requests[dtype.name] += 1
        return self._gpu.block(rows, dtype)

    def products(self, targets, sources, factors, dtype):
        self._requests[dtype.name] += 1
        return self._gpu.products(targets, sources, factors, dtype)


def spy_on(make, monkeypatch):
    requests = Counter()

    def gpu_for(device, *problem):
        return None if device == "cpu" else Spy(make(device, *problem), requests)

    monkeypatch.setattr(cuda, "gpu_for", gpu_for)
    monkeypatch.setattr(cuda, "has_gpu", lambda: True)
    monkeypatch.setattr(cuda, "check_device", lambda device: None)
    return requests
