"""Importing this package lets `skl2onnx.to_onnx` convert softmargin's estimators."""

from importlib.util import find_spec

if find_spec("skl2onnx") is None:
    raise ModuleNotFoundError("softmargin.onnx needs an extra: pip install 'softmargin[onnx]'")

from softmargin.onnx.registration import register, register_own_classes

__all__ = ["register"]

register_own_classes()
