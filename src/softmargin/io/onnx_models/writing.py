"""A whole model as an ONNX file."""

import json
import os
from collections.abc import Sequence

from onnx import ModelProto, TensorProto, ValueInfoProto, helper

from softmargin.io.onnx_models import decisions
from softmargin.io.onnx_models.columns import category_features, number_features
from softmargin.io.onnx_models.graph import DOUBLE, Graph
from softmargin.io.onnx_models.machines import machine_outputs
from softmargin.models.columns import Number
from softmargin.models.decisions import Decision, Estimate, ManyLabels
from softmargin.models.features import Features
from softmargin.models.model import Model
from softmargin.system.files import replacing

OPSET = 20  # the first with RegexFullMatch
PRODUCER = "softmargin"
ROWS = "rows"
MAX_LISTED = 20


def export_onnx(model: Model, path: str | os.PathLike[str], *, is_tuned: bool) -> list[str]:
    """Write the model, and return notes on its use. A refusal is a ValueError, and writes nothing.

    Only a tuned model takes missing values, and has probabilities for any set of labels.
    """
    if model.features.text or model.features.embedding:
        raise ValueError(
            "The model reads text, and ONNX cannot reproduce its tokenizer. To use text in ONNX, "
            "convert a pipeline of softmargin.text.TfidfVectorizer and LinearSVC with skl2onnx."
        )
    proto = _Builder(is_tuned).build(model)
    with replacing(path) as file:
        file.write(proto.SerializeToString())
    notes = [f"Inputs: {_listed(proto.graph.input)}.", f"Outputs: {_listed(proto.graph.output)}."]
    if model.features.given and is_tuned:
        notes.append("Column j of X is the svmlight index j, counted from 0.")
    return notes


class _Builder:
    def __init__(self, is_tuned: bool) -> None:
        self._is_tuned = is_tuned
        self._names = {""}  # which ONNX keeps for an absent input
        self._graph = Graph(OPSET, self._unique_name)
        self._inputs: list[ValueInfoProto] = []
        self._outputs: list[ValueInfoProto] = []

    def build(self, model: Model) -> ModelProto:
        graph = self._graph
        outputs = machine_outputs(graph, model.machines, self._features(model.features))
        self._answer(model.decision, outputs)
        proto = helper.make_model_gen_version(
            helper.make_graph(graph.nodes, PRODUCER, self._inputs, self._outputs, graph.constants),
            opset_imports=[helper.make_opsetid("", OPSET)],
            producer_name=PRODUCER,
        )
        if not isinstance(model.decision, Estimate):
            classes = decisions.label_values(model.decision.classes).tolist()
            helper.set_model_props(proto, {"classes": json.dumps(classes, ensure_ascii=False)})
        return proto

    def _features(self, features: Features) -> str:
        if not features.columns:
            return self._input("X", DOUBLE, features.given)
        # The inputs take their names before any node can.
        cells = [
            self._input(column.name, DOUBLE if isinstance(column, Number) else TensorProto.STRING)
            for column in features.columns
        ]
        parts = [
            number_features(self._graph, column, own, allows_missing=self._is_tuned)
            if isinstance(column, Number)
            else category_features(self._graph, column, own)
            for column, own in zip(features.columns, cells, strict=True)
        ]
        return self._graph.op("Concat", *parts, axis=1)

    def _answer(self, decision: Decision, outputs: str) -> None:
        if isinstance(decision, Estimate):
            return self._output("variable", outputs, DOUBLE, 1)
        graph, count = self._graph, len(decision.classes)
        if isinstance(decision, ManyLabels):
            label_shape, is_calibrated = [count], self._is_tuned or decision.bends is not None
        else:
            label_shape, is_calibrated = [], decision.calibration is not None
        scores = decisions.scores(graph, decision, outputs)
        labels = decisions.labels(graph, decision, scores)
        self._output("label", labels, decisions.label_type(decision), *label_shape)
        self._output("scores", scores, DOUBLE, count)
        if is_calibrated:
            probabilities = decisions.probabilities(graph, decision, outputs)
            self._output("probabilities", probabilities, DOUBLE, count)

    def _input(self, name: str, element: int, *row_shape: int) -> str:
        name = self._unique_name(name)
        self._inputs.append(helper.make_tensor_value_info(name, element, [ROWS, *row_shape]))
        return name

    def _output(self, name: str, value: str, element: int, *row_shape: int) -> None:
        name = self._unique_name(name)
        self._graph.rename(value, name, element)
        self._outputs.append(helper.make_tensor_value_info(name, element, [ROWS, *row_shape]))

    def _unique_name(self, name: str) -> str:
        while name in self._names:
            name += "_"
        self._names.add(name)
        return name


def _listed(values: Sequence[ValueInfoProto]) -> str:
    names = [
        f"{value.name!r} ({TensorProto.DataType.Name(value.type.tensor_type.elem_type).lower()})"
        for value in values[:MAX_LISTED]
    ]
    return ", ".join(names + ["…"] * (len(values) > MAX_LISTED))
