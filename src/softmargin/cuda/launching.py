"""Calling the functions of kernels.cu."""

import struct
from functools import cache
from importlib import resources
from typing import Any

import cupy
import numpy as np
from numpy.typing import NDArray

C_TYPES = {np.dtype(np.float32): "float", np.dtype(np.float64): "double"}


@cache
def function(name: str, *types: np.dtype[Any]) -> Any:
    """An instance of a template. CuPy compiles it when first asked, and keeps it on disk."""
    instance = f"{name}<{', '.join(C_TYPES[dtype] for dtype in types)}>"
    code = resources.files(__package__).joinpath("kernels.cu").read_text()
    return cupy.RawModule(code=code, name_expressions=[instance]).get_function(instance)


def packed(layout: str, *fields: float) -> NDArray[np.void]:
    """A C struct, in the form in which CuPy passes one by value."""
    return np.frombuffer(struct.pack(layout, *fields), f"V{struct.calcsize(layout)}")


def blocks_for(items: int, per_block: int) -> int:
    return -(-items // per_block)
