"""A model as one matrix of features and one of weights, whose product gives its outputs.

A cascade is linear too, once the features say which stage answers. They are the second stage's
features, then the first stage's, and last a 1 where the first stage answers. A row has zeros in the
features of the stage that does not answer it.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from softmargin._core.arguments import Floats, Supervision
from softmargin.data.inputs import Inputs
from softmargin.models.decisions import Estimate
from softmargin.models.feature_names import distinct, feature_names
from softmargin.models.machines import KernelMachines, LinearMachines
from softmargin.models.model import Model

FIRST_STAGE = "first stage"


def feature_matrix(model: Model, rows: Inputs, n_jobs: int | None) -> Any:
    """A new array, or a CSR array."""
    supervision = model.supervision(rows, n_jobs)
    if not model.cascade or isinstance(model.decision, Estimate):
        return _stage_matrix(model, rows, supervision)
    (first, gate), decision = model.cascade, model.decision
    is_sure = first.map_outputs(rows, n_jobs, lambda outputs: gate.passes(decision, outputs))
    unsure, sure = np.flatnonzero(~is_sure), np.flatnonzero(is_sure)
    second_x = sparse.csr_array(_stage_matrix(model, rows.take(unsure), supervision))
    first_x = sparse.csr_array(_stage_matrix(first, rows.take(sure), supervision))
    marked = sparse.hstack([first_x, sparse.csr_array(np.ones((len(sure), 1), np.float32))])
    stacked: Any = sparse.block_diag([second_x, marked], "csr")
    return stacked[np.argsort(np.append(unsure, sure))]


def names(model: Model, column_names: Mapping[str, str]) -> NDArray[np.object_]:
    """Of the columns of `feature_matrix`."""
    found = feature_names(model.features, column_names)
    if model.cascade:
        first = feature_names(model.cascade[0].features, column_names)
        found += [*(f"{FIRST_STAGE} {name}" for name in first), FIRST_STAGE]
    return np.array(distinct(found), object)


def coefficients(model: Model) -> Any:
    """Outputs × features, sparse if dense ones would be too large."""
    machines = _linear_machines(model)
    if not model.cascade or isinstance(model.decision, Estimate):
        return machines.coefficients()
    first, gate = _linear_machines(model.cascade[0]), model.cascade[1]
    change = gate.rescaled(model.decision, first.intercepts) - machines.intercepts
    parts = [machines.coefficients(), gate.scale * first.coefficients(), change[:, None]]
    if any(map(sparse.issparse, parts)):
        return sparse.hstack(list(map(sparse.csr_array, parts)), "csr")
    return np.hstack(parts)


def intercepts(model: Model) -> Floats:
    if model.cascade:
        _linear_machines(model.cascade[0])
    return _linear_machines(model).intercepts


def _stage_matrix(stage: Model, rows: Inputs, supervision: Supervision) -> Any:
    if rows.size == 0:
        return sparse.csr_array((0, stage.features.width), dtype=np.float32)
    matrix = stage.features.matrix(rows, supervision).array()
    return matrix.copy() if rows.matrix else matrix  # That one is the caller's own.


def _linear_machines(stage: Model) -> LinearMachines:
    if isinstance(machines := stage.machines, LinearMachines):
        return machines
    if isinstance(machines, KernelMachines):
        kind = f"the {machines.kernel.name} kernel"
        remedy = "encoder_kernel='linear'" if stage.features.embedding else "kernel='linear'"
    else:
        kind, remedy = "label trees", "n_trees=0"
    raise AttributeError(
        f"This model has no coef_ or intercept_. It uses {kind}, so its scores are not a weighted "
        f"sum of its features. Fit it with {remedy} to get them."
    )
