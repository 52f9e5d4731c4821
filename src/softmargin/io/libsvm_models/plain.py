"""A model reduced to what LIBSVM and LIBLINEAR know: indices from 1, and integers for labels."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from softmargin._core.arguments import Floats, Kernel
from softmargin.models.columns import Number
from softmargin.models.decisions import ManyLabels, OneLabel
from softmargin.models.features import Features
from softmargin.models.machines import KernelMachines
from softmargin.models.model import Model
from softmargin.models.trees import Machines, TreeMachines

WHOLE_NUMBER = re.compile(r"[+-]?[0-9]{1,20}(\.0*)?")
NAMED_COLUMNS = 20


@dataclass(frozen=True, eq=False)
class PlainModel:
    """The outputs are kernel(x, vectors) @ duals + intercepts, laid out as `OneLabel`'s.

    A linear model has no kernel, and its vectors are the outputs' weights.
    """

    kernel: Kernel | None
    vectors: sparse.csr_array[Any]  # column j is index j + 1
    duals: sparse.coo_array[Any]
    intercepts: Floats
    labels: list[int]  # none for regression
    pairwise: bool


def is_linear(machines: Machines) -> bool:
    return not isinstance(machines, KernelMachines) or machines.kernel.name == "linear"


def plain_model(model: Model, first_index: int) -> tuple[PlainModel, list[str]]:
    """Also return what its user should know."""
    columns = _numeric_columns(model.features)
    labels, notes = _integer_labels(model)
    kernel, vectors, duals = _expansion(model.machines)
    intercepts = model.machines.intercepts
    if columns:
        if kernel and any((c.centre, c.factor, c.mark) != (0, 1, 0) for c in columns):
            raise ValueError(
                "The model scales its columns before its kernel, and LIBSVM's format has no place "
                "for that. Train with the linear kernel, or on an svmlight file of scaled values."
            )
        vectors, shifts = _unscaled(vectors, columns)
        intercepts = intercepts if kernel else intercepts + shifts
        notes += _table_notes(columns)
    elif first_index == 0:
        if vectors[:, :1].count_nonzero():
            raise ValueError(
                "The model uses index 0, but LIBSVM and LIBLINEAR count from 1. Export it with a "
                "first index of 1, and add 1 to each index in the data."
            )
        vectors = vectors[:, 1:]
    return PlainModel(kernel, vectors, duals, intercepts, labels, model.is_pairwise), notes


def _numeric_columns(features: Features) -> list[Number]:
    others = [column.name for column in features.columns if not isinstance(column, Number)]
    if features.text or others:
        what = "text" if features.text else f"categories in the column {others[0]!r}"
        raise ValueError(
            f"The model reads {what}, but LIBSVM and LIBLINEAR read only numbers. "
            "Write the features to an svmlight file, and train on that."
        )
    return [column for column in features.columns if isinstance(column, Number)]


def _integer_labels(model: Model) -> tuple[list[int], list[str]]:
    if isinstance(model.decision, ManyLabels):
        raise ValueError(
            "The model gives a row several labels, but LIBSVM and LIBLINEAR give it one. "
            "Train a model for each label."
        )
    if not isinstance(model.decision, OneLabel):
        return [], []
    labels: dict[int, Any] = {}
    for label in model.decision.classes.tolist():
        spelling = str(int(label) if isinstance(label, bool) else label)
        number = int(spelling.partition(".")[0]) if WHOLE_NUMBER.fullmatch(spelling) else None
        if number is None or not -(2**31) <= number < 2**31:
            raise ValueError(
                f"The labels of LIBSVM and LIBLINEAR are 32-bit integers, which {label!r:.60} "
                "is not. Number the classes, and train again."
            )
        if number in labels:
            raise ValueError(
                f"The labels {labels[number]!r} and {label!r} are the same number to LIBSVM and "
                "LIBLINEAR. Number the classes, and train again."
            )
        labels[number] = label
    notes = [
        f"Labels are written as integers, such as {number} for {label!r}."
        for number, label in labels.items()
        if isinstance(label, str | bool) and label != str(number)
    ]
    return list(labels), notes[:1]


def _expansion(machines: Machines) -> tuple[Kernel | None, Any, Any]:
    if isinstance(machines, TreeMachines):
        raise ValueError(
            "The model is a label tree, which LIBSVM and LIBLINEAR do not have. Train it "
            "one-against-all."
        )
    if isinstance(machines, KernelMachines):
        vectors = sparse.csr_array(machines.support_vectors.array(), dtype=np.float64)
        duals = sparse.coo_array(machines.duals.array(), dtype=np.float64)
        if not is_linear(machines):
            return machines.kernel, vectors, duals
        weights: Any = duals.T @ vectors
    else:
        weights = machines.weights.array().T
    identity = sparse.eye_array(len(machines.intercepts), format="coo")
    return None, sparse.csr_array(weights, dtype=np.float64), identity


def _unscaled(weights: Any, columns: list[Number]) -> tuple[Any, Floats]:
    """w · factor · (x − centre) is (w · factor) · x, plus a shift that is returned too."""
    starts = np.cumsum([0, *(len(column.feature_names) for column in columns[:-1])])
    folded = weights[:, starts] @ sparse.diags_array([float(c.factor) for c in columns])
    return sparse.csr_array(folded), -(folded @ np.array([c.centre for c in columns]))


def _table_notes(columns: list[Number]) -> list[str]:
    names = [f"{at}:{column.name!r}" for at, column in enumerate(columns, 1)]
    if len(names) > NAMED_COLUMNS:
        names[NAMED_COLUMNS - 1 : -1] = ["…"]
    notes = [f"Give the columns unscaled, with these indices: {' '.join(names)}."]
    if gapped := [column.name for column in columns if column.mark]:
        notes.append(
            f"The model allows for missing values, as in {gapped[0]!r}, and the exported one "
            "does not: it takes an absent index for 0."
        )
    return notes
