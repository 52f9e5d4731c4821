"""What joins a conversion to the model that skl2onnx is putting together."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from skl2onnx import get_model_alias
from skl2onnx._parse import _apply_zipmap
from skl2onnx.common.data_types import DoubleTensorType, FloatTensorType, guess_proto_type

from softmargin.io.onnx_models.graph import Graph

DOMAIN_VERSIONS = {"ai.onnx.ml": 2, "com.microsoft": 1}
REAL_TYPES = (FloatTensorType, DoubleTensorType)


@dataclass(frozen=True)
class Step:
    """One estimator of a pipeline, with skl2onnx's variables for its inputs."""

    model: Any
    inputs: list[Any]
    options: dict[str, Any]
    scope: Any

    @property
    def all_models(self) -> list[Any]:
        """Those that skl2onnx has met so far, which include any that wrap this one."""
        return [operator.raw_operator for operator in self.scope.operators.values()]

    @property
    def real_type(self) -> Any:
        has_doubles = any(isinstance(variable.type, DoubleTensorType) for variable in self.inputs)
        return DoubleTensorType if has_doubles else FloatTensorType


@dataclass(frozen=True)
class Conversion:
    """Its methods are the parser, shape calculator and converter that skl2onnx asks for."""

    output_types: Callable[[Step], dict[str, Any]]
    output_values: Callable[[Graph, Step], list[str]]
    options: Mapping[str, Sequence[Any]]
    zipmap: Callable[[Step], bool | str] = lambda step: False

    def parse(self, scope: Any, model: Any, inputs: list[Any], custom_parsers: Any = None) -> Any:
        step = Step(model, inputs, scope.get_options(model), scope)
        operator = scope.declare_local_operator(get_model_alias(type(model)), model)
        operator.inputs = inputs
        for name, tensor_type in self.output_types(step).items():
            operator.outputs.append(scope.declare_local_variable(name, tensor_type))
        outputs = list(operator.outputs)
        if zipmap := self.zipmap(step):
            if zipmap != "columns":  # ZipMap takes no doubles.
                outputs[-1].type = FloatTensorType(outputs[-1].type.shape)
            return _apply_zipmap(zipmap, scope, model, outputs[-1].type, outputs)
        return outputs

    def set_shapes(self, operator: Any) -> None:
        """A meta-estimator declares the outputs itself. It knows only the precision it wants."""
        types = self.output_types(_step_of(operator, operator.scope_inst))
        for output, own in zip(operator.outputs, types.values(), strict=False):
            are_real = isinstance(own, REAL_TYPES) and isinstance(output.type, REAL_TYPES)
            output.type = type(output.type)(own.shape) if are_real else own

    def convert(self, scope: Any, operator: Any, container: Any) -> None:
        graph = Graph(container.target_opset, scope.get_unique_variable_name)
        values = self.output_values(graph, _step_of(operator, container))
        for value, output in zip(values, operator.outputs, strict=True):
            graph.rename(value, output.full_name, guess_proto_type(output.type))
        container.initializers.extend(graph.constants)
        for node in graph.nodes:
            container.add_node(
                node.op_type,
                list(node.input),
                list(node.output),
                op_domain=node.domain,
                op_version=DOMAIN_VERSIONS.get(node.domain),
                name=node.name,
            )
            container.nodes[-1].attribute.extend(node.attribute)


def _step_of(operator: Any, holder_of_options: Any) -> Step:
    model = operator.raw_operator
    options = holder_of_options.get_options(model)
    return Step(model, list(operator.inputs), options, operator.scope_inst)
