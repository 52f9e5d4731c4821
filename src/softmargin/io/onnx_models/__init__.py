"""Models as ONNX graphs, for the command and for `softmargin.onnx` alike."""

from importlib.util import find_spec

if find_spec("onnx") is None:
    raise ModuleNotFoundError("ONNX export needs an extra: pip install 'softmargin[onnx]'")
