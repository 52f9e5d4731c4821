"""From a model file to the estimator that saved it."""

import os
from typing import Any

from softmargin import estimators, text
from softmargin.estimators.saving import Savable
from softmargin.estimators.tuned import Tuned
from softmargin.models.file.record import open_model

KINDS: dict[str, type[Savable]] = {
    "LinearSVC": estimators.LinearSVC,
    "LinearSVR": estimators.LinearSVR,
    "SVC": estimators.SVC,
    "NuSVC": estimators.NuSVC,
    "SVR": estimators.SVR,
    "NuSVR": estimators.NuSVR,
    "OneClassSVM": estimators.OneClassSVM,
    "TextClassifier": estimators.TextClassifier,
    "TableClassifier": estimators.TableClassifier,
    "TableRegressor": estimators.TableRegressor,
    "CountVectorizer": text.CountVectorizer,
    "TfidfVectorizer": text.TfidfVectorizer,
    "HashingVectorizer": text.HashingVectorizer,
}


def load(path: str | os.PathLike[str], *, encoder: Any = None) -> Any:
    """Read the model that `save` wrote to `path`, in this or any earlier release.

    No code in the file is run, and the model does not depend on the file afterwards. A damaged,
    inconsistent, foreign or newer file raises ValueError.

    A model with a pretrained encoder opens that too, and downloads it if need be. Pass `encoder`
    if it was an object, or has moved. Any other encoder raises ValueError.
    """
    with open_model(path) as record:
        if (kind := record.field("kind", str)) == "TableModel":  # one kind for both, in version 1
            is_estimate = record["decision"].field("type", str) == "estimate"
            kind = "TableRegressor" if is_estimate else "TableClassifier"
        if kind not in KINDS:
            raise record.too_new(f"a model of kind {kind!r:.50}")
        model = KINDS[kind]._from_record(record)
    if isinstance(model, Tuned):
        model._open_encoder(encoder)
    elif encoder is not None:
        raise ValueError(f"A {kind} has no encoder.")
    return model
