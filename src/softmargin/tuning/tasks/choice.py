"""Which task some labels call for."""

import numpy as np
from scipy import sparse

from softmargin._core.arguments import Floats
from softmargin.data.groups import group_numbers
from softmargin.data.labels import Labelling, as_numbers, check_learnable, encode, flatten, has_sets
from softmargin.tuning.tasks.classification import Classification
from softmargin.tuning.tasks.multilabel import MultiLabel
from softmargin.tuning.tasks.regression import Regression

TARGET_BINS = 10
Task = Classification | MultiLabel | Regression


def task_for(labelling: Labelling, weights: Floats, aim: str) -> Task:
    if not labelling.is_regression:
        return _classification(labelling, weights, aim)
    targets = as_numbers(labelling.targets, labelling.name)
    if not 0 < np.ptp(targets) < 1e100:
        raise ValueError("The numbers to estimate must differ, and by less than 1e100.")
    values, places = np.unique(targets, return_inverse=True)
    bins = _classification(Labelling(places * TARGET_BINS // len(values)), weights, "r2")
    return Regression(bins.classes, bins.marks, bins.strata, weights, bins.aim, targets)


def _classification(labelling: Labelling, weights: Floats, aim: str) -> Classification | MultiLabel:
    targets, columns = labelling.targets, labelling.columns
    rows, labels = flatten(targets)
    classes, codes = encode(labels)
    check_learnable(np.bincount(codes), labelling.name)
    if columns is not None:
        positions = {name: at for at, name in enumerate(columns.tolist())}
        classes, codes = columns, np.array([positions[name] for name in classes], np.intp)[codes]
    elif classes.dtype == object and len(classes) and not isinstance(classes[0], str):
        classes = np.array(classes.tolist())  # Numbers from lists come as objects.
    if classes.dtype.kind == "f" and (fractions := classes[classes % 1 != 0]).size:
        raise ValueError(
            f"Labels must be classes, but one is the fraction {fractions[0]}. "
            "To estimate a number, use a regressor."
        )
    marks = sparse.csr_array((np.ones(len(rows)), (rows, codes)), (len(targets), len(classes)))
    if not has_sets(targets):
        if len(classes) < 2:
            only = classes.tolist()[0]
            raise ValueError(f"Training needs at least 2 classes, but has 1 class: {only!r}.")
        return Classification(classes, marks, codes.astype(np.int32), weights, aim)
    sets = group_numbers(targets).astype(np.int32)
    if not sets.any():
        raise ValueError(
            f"Every row has the same labels, {sorted(targets[0])}, so none can be learnt."
        )
    aim = "accuracy" if aim == "auto" else aim
    return MultiLabel(classes, marks, sets, weights, aim, is_matrix=columns is not None)
