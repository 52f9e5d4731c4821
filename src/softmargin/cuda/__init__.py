"""Kernel values from an NVIDIA GPU. CuPy is imported only when one is asked for."""

import sys
from functools import cache
from typing import Any

from softmargin._core.arguments import Gpu, Kernel, Matrix


def check_device(device: str) -> None:
    if device == "cpu":
        return
    try:
        import cupy
    except ImportError as error:
        raise ImportError(
            f'`device="cuda"` needs CuPy. Install softmargin with its "cuda" extra. ({error})'
        ) from None
    try:
        cupy.cuda.runtime.getDeviceCount()
    except cupy.cuda.runtime.CUDARuntimeError as error:
        raise RuntimeError(
            f'`device="cuda"` needs an NVIDIA GPU, and CUDA finds none to use ({error}). '
            'Check the driver with nvidia-smi, or use `device="cpu"`.'
        ) from None


@cache
def has_gpu() -> bool:
    try:
        check_device("cuda")
    except (ImportError, RuntimeError):
        return False
    return True


def gpu_for(device: str, kernel: Kernel, x: Matrix, z: Matrix) -> Gpu | None:
    """What the core needs to have the values k(x_i, z_j) computed on this device."""
    if device == "cpu":
        return None
    check_device(device)
    from softmargin.cuda.streams import Dispatcher

    return Dispatcher(kernel, x, z)


def on_host(values: Any) -> Any:
    """A CuPy array or sparse matrix as NumPy's or SciPy's. Anything else stays as it is."""
    if (cupy := sys.modules.get("cupy")) is None:
        return values
    cupy_sparse = sys.modules.get("cupyx.scipy.sparse")
    is_sparse = cupy_sparse is not None and cupy_sparse.issparse(values)
    return values.get() if is_sparse or isinstance(values, cupy.ndarray) else values
