"""An ONNX graph under construction. Each value in it is known by its name."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import AttributeProto, NodeProto, TensorProto, helper, numpy_helper

from softmargin._core.arguments import Floats, Matrix

MIN_OPSET = 13
AXES_AS_INPUT_OPSET = 18  # ReduceSum has taken them so since 13.
MAX_BYTES = 2**31 - 2**24  # Protobuf's limit on a message, less room for the nodes
DOUBLE, INT64 = TensorProto.DOUBLE, TensorProto.INT64


class Graph:
    """`unique_name` turns a hint into a name that no other value has."""

    def __init__(self, opset: int, unique_name: Callable[[str], str]) -> None:
        if opset < MIN_OPSET:
            raise ValueError(f"target_opset must be {MIN_OPSET} or higher, but is {opset}.")
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self._opset, self._unique_name, self._bytes = opset, unique_name, 0

    def op(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node. An input that is not a name becomes a constant."""
        return self.op_with_outputs(operator, 1, *inputs, **attributes)[0]

    def op_with_outputs(
        self, operator: str, count: int, *inputs: Any, domain: str = "", **attributes: Any
    ) -> list[str]:
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        outputs = [self._fresh_name(operator, at) for at in range(count)]
        node = helper.make_node(operator, names, outputs, outputs[0], domain=domain)
        node.attribute.extend(_attribute(name, value) for name, value in attributes.items())
        self.nodes.append(node)
        return outputs

    def constant(self, value: Any) -> str:
        array = np.asarray(value)
        self._check_room(array.nbytes)
        self._bytes += array.nbytes
        name = self._fresh_name("constant", len(self.constants))
        self.constants.append(numpy_helper.from_array(array, name))
        return name

    def doubles(self, array: NDArray[np.floating]) -> str:
        """A large constant, stored in single precision if that loses nothing."""
        with np.errstate(over="ignore"):
            singles = array.astype(np.float32, copy=False)
        return self.cast(singles if np.array_equal(singles, array) else array, DOUBLE)

    def dense(self, matrix: Matrix) -> Floats:
        """ONNX has no sparse product. The size is checked before any memory is taken."""
        self._check_room(matrix.shape[0] * matrix.shape[1] * matrix.values.itemsize)
        return np.asarray(matrix.array().toarray() if matrix.is_sparse else matrix.array())

    def cast(self, value: Any, to: int) -> str:
        return self.op("Cast", value, to=to)

    def reduce(self, operator: str, value: str, axis: int, *, keep: bool = True) -> str:
        if operator == "ReduceSum" or self._opset >= AXES_AS_INPUT_OPSET:
            return self.op(operator, value, [axis], keepdims=int(keep))
        return self.op(operator, value, axes=[axis], keepdims=int(keep))

    def is_highest(self, scores: str, columns: int) -> str:
        """True for the first of each row's highest scores."""
        return self.op("Equal", self.op("ArgMax", scores, axis=1), np.arange(columns))

    def rename(self, value: str, name: str, to: int) -> None:
        """Give a value the name and the type of an output."""
        typed = value if to == TensorProto.STRING else self.cast(value, to)
        node_name = self._fresh_name("Identity", 0)
        self.nodes.append(helper.make_node("Identity", [typed], [name], node_name))

    def _fresh_name(self, hint: str, number: int) -> str:
        return self._unique_name(f"{hint}_{len(self.nodes)}_{number}")

    def _check_room(self, size: int) -> None:
        if self._bytes + size > MAX_BYTES:
            raise ValueError(
                f"As dense arrays, the model takes at least {(self._bytes + size) / 1e9:.1f} GB, "
                "and an ONNX file holds 2 GB. Use fewer features, classes or support vectors."
            )


def _attribute(name: str, value: Any) -> AttributeProto:
    """onnx would take seconds to work out the type of a vocabulary's list."""
    if not isinstance(value, list):
        return helper.make_attribute(name, value)
    if isinstance(value[0], str):
        strings = map(str.encode, value)
        return AttributeProto(name=name, type=AttributeProto.STRINGS, strings=strings)
    return AttributeProto(name=name, type=AttributeProto.INTS, ints=value)
