"""Reading only what predicts, from a file of any kind of model, without scikit-learn."""

import numpy as np
from numpy.typing import NDArray

from softmargin.models.columns import Number
from softmargin.models.decisions import Decision, Estimate, OneLabel
from softmargin.models.features import Features
from softmargin.models.file import pieces
from softmargin.models.file.model_pieces import read_decision, read_model
from softmargin.models.file.record import Record
from softmargin.models.file.values import read_labels
from softmargin.models.model import Model

TUNED_KINDS = ("TextClassifier", "TableClassifier", "TableRegressor", "TableModel")
CLASSIFIERS, REGRESSORS = ("LinearSVC", "SVC", "NuSVC"), ("LinearSVR", "SVR", "NuSVR")


def read_sketch(record: Record) -> NDArray[np.uint32] | None:
    """What a tuned model recognises its training rows by."""
    training = record["training"]
    return training.array("sketch", (None,), np.uint32) if "sketch" in training else None


def read_aim(record: Record) -> str | None:
    training = record["training"]
    return training.choice("aim", "accuracy", "macro_f1", "r2") if "aim" in training else None


def read_predictor(record: Record) -> Model:
    kind = record.field("kind", str)
    if kind in TUNED_KINDS:
        return read_model(record)
    if kind.endswith("Vectorizer"):
        raise ValueError(f"{record.file} holds a {kind}, which predicts nothing.")
    if record["parameters"].fields.get("kernel") == "precomputed":
        raise ValueError(f"{record.file} has a precomputed kernel, so it reads no features.")

    decision: Decision
    if kind == "LinearSVC" and "decision" in record:
        decision = read_decision(record["decision"])
    elif kind in CLASSIFIERS:
        decision = pieces.read_one_label(record)
    elif kind == "OneClassSVM":
        decision = OneLabel(np.array([-1, 1]), None)
    elif kind in REGRESSORS:
        decision = Estimate()
    else:
        raise record.too_new(f"a model of kind {kind!r:.50}")
    machines = pieces.read_machines(record["machines"], decision.outputs)
    if "feature_names" not in record:
        return Model(Features(given=machines.features), machines, decision)
    names = read_labels(record["feature_names"], machines.features)
    columns = tuple(Number(str(name), centre=0, factor=1, mark=0) for name in names)
    return Model(Features(columns=columns), machines, decision)
