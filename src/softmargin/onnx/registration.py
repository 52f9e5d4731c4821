"""Which conversion each class gets."""

from typing import Any, NoReturn

from skl2onnx import update_registered_converter

from softmargin import estimators, text
from softmargin.onnx.conversion import Conversion
from softmargin.onnx.estimators import CLASSIFIER, DETECTOR, REGRESSOR
from softmargin.onnx.vectorizers import VECTORIZER


def _refusal(reason: str) -> Conversion:
    def refuse(*arguments: Any) -> NoReturn:
        raise ValueError(reason)

    return Conversion(refuse, refuse, CLASSIFIER.options)


TABLE_REFUSAL = _refusal(
    "A table model is converted by the command. Save it, and run `softmargin export --format onnx`."
)
CONVERSIONS: dict[type, Conversion] = {
    estimators.LinearSVC: CLASSIFIER,
    estimators.SVC: CLASSIFIER,
    estimators.NuSVC: CLASSIFIER,
    estimators.LinearSVR: REGRESSOR,
    estimators.SVR: REGRESSOR,
    estimators.NuSVR: REGRESSOR,
    estimators.OneClassSVM: DETECTOR,
    text.CountVectorizer: VECTORIZER,
    text.TfidfVectorizer: VECTORIZER,
    text.HashingVectorizer: _refusal(
        "ONNX cannot hash the terms of a HashingVectorizer. Use TfidfVectorizer or CountVectorizer."
    ),
    estimators.TextClassifier: _refusal(
        "ONNX cannot reproduce the tokenizer of a TextClassifier. Convert a pipeline of "
        "softmargin.text.TfidfVectorizer and LinearSVC."
    ),
    estimators.TableClassifier: TABLE_REFUSAL,
    estimators.TableRegressor: TABLE_REFUSAL,
}
# A graph would ignore a subclass's own version of any of these.
ANSWERING_METHODS = (
    "predict",
    "predict_proba",
    "predict_log_proba",
    "decision_function",
    "score_samples",
    "transform",
    "decode",
    "build_preprocessor",
    "build_tokenizer",
    "build_analyzer",
)


def register(subclass: type) -> None:
    """Let skl2onnx convert a subclass of an estimator or vectorizer, as it does the base class.

    A subclass that overrides a method such as ``predict`` or ``transform`` raises ValueError.
    """
    base = next((parent for parent in subclass.__mro__ if parent in CONVERSIONS), None)
    if base is None:
        raise TypeError(f"{subclass.__name__} is not a subclass of a softmargin estimator.")
    for parent in subclass.__mro__[: subclass.__mro__.index(base)]:
        if overridden := [name for name in ANSWERING_METHODS if name in vars(parent)]:
            raise ValueError(
                f"{parent.__name__} overrides {overridden[0]}, and ONNX cannot run that code."
            )
    conversion = CONVERSIONS[base]
    update_registered_converter(
        subclass,
        f"Softmargin{base.__name__}",
        conversion.set_shapes,
        conversion.convert,
        parser=conversion.parse,
        options=conversion.options,
    )


def register_own_classes() -> None:
    for own_class in CONVERSIONS:
        register(own_class)
