"""Meta-estimators whose converters in skl2onnx would misread a classifier's outputs."""

from typing import Any

from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline

from softmargin.onnx.conversion import Step


def check_wrappers(step: Step) -> None:
    model, name = step.model, type(step.model).__name__
    for other in step.all_models:
        if isinstance(other, CalibratedClassifierCV) and model.probability:
            if any(_answering(own.estimator) is model for own in other.calibrated_classifiers_):
                raise ValueError(
                    "CalibratedClassifierCV calibrates the probabilities of this "
                    f"{name}, but skl2onnx would give it the scores. Use probability=False, or "
                    f"the {name} alone."
                )
        elif isinstance(other, OneVsRestClassifier):
            is_inside = any(_answering(own) is model for own in other.estimators_)
            if is_inside and (other.multilabel_ or not step.options.get("raw_scores")):
                raise ValueError(
                    "skl2onnx gives a OneVsRestClassifier the right labels only with the option "
                    "'raw_scores': True, and with one label a row. LinearSVC and SVC can do "
                    "without it: they have multi_class='ovr'."
                )


def _answering(estimator: Any) -> Any:
    if isinstance(estimator, FrozenEstimator):
        return _answering(estimator.estimator)
    return _answering(estimator[-1]) if isinstance(estimator, Pipeline) else estimator
