"""The estimators' conversions, with the outputs that skl2onnx gives scikit-learn's own."""

from dataclasses import replace
from typing import Any

import numpy as np
from onnx import TensorProto
from skl2onnx.common.data_types import Int64TensorType, StringTensorType

from softmargin.io.onnx_models import decisions
from softmargin.io.onnx_models.graph import DOUBLE, Graph
from softmargin.io.onnx_models.machines import machine_outputs
from softmargin.models.decisions import ManyLabels, OneLabel
from softmargin.onnx.conversion import Conversion, Step
from softmargin.onnx.wrappers import check_other_steps, check_wrappers

EITHER = (False, True)


def _classifier_types(step: Step) -> dict[str, Any]:
    decision = _decision(step)
    count = len(decision.classes)
    is_text = decisions.label_type(decision) == TensorProto.STRING
    label_type = StringTensorType if is_text else Int64TensorType
    columns = decision.outputs if _gives_pair_scores(step) else count
    types = {
        "label": label_type([None] if isinstance(decision, OneLabel) else [None, count]),
        "probabilities": step.real_type([None, columns]),
    }
    if step.options.get("output_class_labels"):
        if _zipmap(step):
            raise ValueError("The option 'output_class_labels' needs 'zipmap': False.")
        types["class_labels"] = label_type([count])
    return types


def _classifier_values(graph: Graph, step: Step) -> list[str]:
    check_wrappers(step)
    decision, outputs = _decision(step), _machine_outputs(graph, step)
    scores = decisions.scores(graph, decision, outputs)
    values = [decisions.labels(graph, decision, scores)]
    if _gives_probabilities(step):
        values.append(decisions.probabilities(graph, decision, outputs))
    else:
        values.append(outputs if _gives_pair_scores(step) else scores)
    if step.options.get("output_class_labels"):
        values.append(graph.constant(decisions.label_values(decision.classes)))
    return values


def _decision(step: Step) -> OneLabel | ManyLabels:
    decision: OneLabel | ManyLabels = step.model._decision
    positions = np.arange(len(decision.classes))
    return replace(decision, classes=positions) if step.options.get("nocl") else decision


def _zipmap(step: Step) -> bool | str:
    """As for scikit-learn's SVMs, a model without probabilities gets no map by class."""
    has_map = isinstance(_decision(step), OneLabel) and _has_probabilities(step.model)
    return has_map and not _gives_pair_scores(step) and step.options.get("zipmap", True)


def _has_probabilities(model: Any) -> bool:
    return bool(model.probability and model._has_probabilities())


def _gives_probabilities(step: Step) -> bool:
    return _has_probabilities(step.model) and not step.options.get("raw_scores")


def _gives_pair_scores(step: Step) -> bool:
    wants_pairs = getattr(step.model, "decision_function_shape", None) == "ovo"
    if not wants_pairs or len(step.model.classes_) == 2 or _gives_probabilities(step):
        return False
    if not step.model._decision.pairwise:
        raise ValueError("decision_function_shape='ovo' needs a model with multi_class='ovo'.")
    return True


def _detector_types(step: Step) -> dict[str, Any]:
    reals = ["scores", "score_samples"] if step.options.get("score_samples") else ["scores"]
    return {"label": Int64TensorType([None, 1])} | {n: step.real_type([None, 1]) for n in reals}


def _detector_values(graph: Graph, step: Step) -> list[str]:
    scores = _machine_outputs(graph, step)
    values = [graph.op("Where", graph.op("Greater", scores, 0.0), 1, -1), scores]
    if step.options.get("score_samples"):
        values.append(graph.op("Add", scores, step.model.offset_))
    return values


def _machine_outputs(graph: Graph, step: Step) -> str:
    machines = step.model._fitted.machines
    if getattr(step.model, "_against", None):
        raise ValueError(
            "The kernel is a Python function, which ONNX cannot run. Use a built-in kernel, or "
            "kernel='precomputed'."
        )
    check_other_steps(step)
    _check_inputs(step, machines.features)
    columns = [graph.cast(variable.full_name, DOUBLE) for variable in _in_training_order(step)]
    return machine_outputs(graph, machines, graph.op("Concat", *columns, axis=1))


def _check_inputs(step: Step, features: int) -> None:
    widths = []
    for variable in step.inputs:
        shape = variable.type.shape or [None, None]
        if isinstance(variable.type, StringTensorType) or len(shape) != 2:
            raise ValueError(
                f"{type(step.model).__name__} reads a matrix of numbers, but the input "
                f"{variable.raw_name!r} is {variable.type}."
            )
        widths.append(shape[1])
    if all(isinstance(width, int) for width in widths) and sum(widths) != features:
        raise ValueError(f"The input has {sum(widths)} features, not {features}.")


def _in_training_order(step: Step) -> list[Any]:
    """skl2onnx makes an input of each column of a data frame."""
    by_name = {variable.raw_name: variable for variable in step.inputs}
    names = list(getattr(step.model, "feature_names_in_", ()))
    if by_name.keys() == set(names):
        return [by_name[name] for name in names]
    # Columns may be renamed, since skl2onnx refuses some names. They then go by position.
    places = {name: at for at, name in enumerate(names)} if len(by_name) == len(names) else {}
    for at, name in enumerate(by_name):
        if places.get(name, at) != at:
            raise ValueError(
                f"The input {name!r} is at position {at}, but was at {places[name]} in the fit. "
                "Give the inputs the names of the fit's columns, or their order."
            )
    return step.inputs


CLASSIFIER = Conversion(
    _classifier_types,
    _classifier_values,
    {
        "zipmap": (*EITHER, "columns"),
        "raw_scores": EITHER,
        "nocl": EITHER,
        "output_class_labels": EITHER,
    },
    _zipmap,
)
REGRESSOR = Conversion(
    lambda step: {"variable": step.real_type([None, 1])},
    lambda graph, step: [_machine_outputs(graph, step)],
    {},
)
DETECTOR = Conversion(_detector_types, _detector_values, {"score_samples": EITHER})
