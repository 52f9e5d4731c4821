"""Meta-estimators and pipeline steps that skl2onnx's own converters would get wrong."""

from collections.abc import Iterator
from typing import Any

from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_extraction.text import TfidfTransformer, TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline

from softmargin.onnx.conversion import Step


def check_wrappers(step: Step) -> None:
    for other in step.all_models:
        if isinstance(other, CalibratedClassifierCV):
            for own in other.calibrated_classifiers_:
                _check_calibrated(step.model, _answering(own.estimator))
        elif isinstance(other, OneVsRestClassifier):
            is_inside = _holds(other, step.model)
            if is_inside and (other.multilabel_ or not step.options.get("raw_scores")):
                raise ValueError(
                    "skl2onnx gives a OneVsRestClassifier the right labels only with the option "
                    "'raw_scores': True, and with one label a row. LinearSVC and SVC can do "
                    "without it: they have multi_class='ovr'."
                )


def check_other_steps(step: Step) -> None:
    for other in step.all_models:
        if isinstance(other, TfidfTransformer | TfidfVectorizer) and other.sublinear_tf:
            raise ValueError(
                f"For scikit-learn's {type(other).__name__} with sublinear_tf=True, skl2onnx "
                "computes ln(1 + count) in place of 1 + ln(count). Use "
                "softmargin.text.TfidfVectorizer."
            )


def _check_calibrated(model: Any, calibrated: Any) -> None:
    if not _holds(calibrated, model):
        return
    if calibrated is not model and not isinstance(calibrated, OneVsRestClassifier):
        raise ValueError(
            "skl2onnx can give CalibratedClassifierCV the wrong scores of a "
            f"{type(calibrated).__name__}. Calibrate the {type(model).__name__} alone."
        )
    if model.probability:
        name = type(model).__name__
        raise ValueError(
            f"CalibratedClassifierCV calibrates the probabilities of this {name}, but skl2onnx "
            f"would give it the scores. Use probability=False, or the {name} alone."
        )


def _holds(estimator: Any, model: Any) -> bool:
    """Whether the estimator's answers are made from the model's."""
    answering = _answering(estimator)
    return answering is model or any(_holds(member, model) for member in _members(answering))


def _members(ensemble: Any) -> Iterator[Any]:
    yield from getattr(ensemble, "estimators_", ())
    if hasattr(ensemble, "final_estimator_"):
        yield ensemble.final_estimator_


def _answering(estimator: Any) -> Any:
    """The estimator whose answers this one passes on unchanged."""
    if isinstance(estimator, FrozenEstimator):
        return _answering(estimator.estimator)
    if hasattr(estimator, "best_estimator_"):
        return _answering(estimator.best_estimator_)
    return _answering(estimator[-1]) if isinstance(estimator, Pipeline) else estimator
