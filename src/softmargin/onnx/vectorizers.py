"""The conversion of `CountVectorizer` and `TfidfVectorizer`, and the settings that prevent it."""

import re
from typing import Any, NoReturn

import numpy as np
from skl2onnx.common.data_types import FloatTensorType, StringTensorType
from sklearn.utils.validation import check_is_fitted

from softmargin.estimators.vectorizer import SCIKIT_LEARN_PATTERNS
from softmargin.io.onnx_models.graph import Graph
from softmargin.onnx.characters import token_characters
from softmargin.onnx.conversion import Conversion, Step
from softmargin.onnx.terms import Counting
from softmargin.onnx.wrappers import check_other_steps
from softmargin.text import TfidfVectorizer

# The token patterns that match the runs of one set of characters.
RUN_PATTERN = re.compile(r"(\(\?u\))?(\\b\\w\+\\b|(\\[wdS]|\[[^]]+\])\+)")
ADVICE = f'Fit it with token_pattern=r"{SCIKIT_LEARN_PATTERNS[0]}".'


def _types(step: Step) -> dict[str, Any]:
    return {"variable": FloatTensorType([None, step.model._fitted_vocabulary().size])}


def _values(graph: Graph, step: Step) -> list[str]:
    model, (first, *others) = step.model, step.inputs
    _check_settings(model)
    check_other_steps(step)
    is_one_column = not others and all(size in (1, None) for size in first.type.shape[1:])
    if not (isinstance(first.type, StringTensorType) and is_one_column):
        _refuse(model, "its input must be one column of strings.")
    # ONNX Runtime's tokenizer misshapes an empty batch, so one more text goes through it.
    texts = graph.op("Concat", graph.op("Reshape", first.full_name, [-1]), [""], axis=0)
    counts = graph.op("Slice", _counts(graph, model, texts), [0], [-1])
    if model.binary:
        counts = graph.op("Min", counts, 1.0)
    return [_weighed(graph, model, counts) if isinstance(model, TfidfVectorizer) else counts]


def _check_settings(model: Any) -> None:
    check_is_fitted(model)
    model._check_parameters()
    if model.input != "content":
        _refuse(model, f"input={model.input!r} reads files.")
    for name in ("analyzer", "preprocessor", "strip_accents", "tokenizer"):
        if callable(getattr(model, name)):
            _refuse(model, f"its {name} is a Python function.")
    if model.token_pattern is None:
        _refuse(
            model,
            "with the default token_pattern=None it puts text in Unicode's normal form NFC, "
            f"for which ONNX has no operator. {ADVICE}",
        )


def _counts(graph: Graph, model: Any, texts: str) -> str:
    terms = model._fitted_vocabulary().terms()
    counting = Counting(terms, model.ngram_range, model.lowercase, model.strip_accents)
    if model.analyzer == "char":
        return counting.characters(graph, texts)
    if model.analyzer == "char_wb":
        return counting.characters_in_words(graph, texts)
    pattern, tokenize = model.token_pattern, model.build_tokenizer()
    is_usual = pattern in SCIKIT_LEARN_PATTERNS
    if not is_usual and (not RUN_PATTERN.fullmatch(pattern) or tokenize(" ")):
        _refuse(
            model,
            f"ONNX Runtime's regular expressions do not match as Python's do, and {pattern!r} is "
            rf"not a plain run without spaces, such as \w+, \S+ or [a-z]+. {ADVICE}",
        )
    stop_words = model.get_stop_words() or ()
    return counting.words(
        graph, texts, token_characters(tokenize), stop_words, drops_single_characters=is_usual
    )


def _weighed(graph: Graph, model: TfidfVectorizer, counts: str) -> str:
    """As in csrc/text/weighting.hpp."""
    values = counts
    if model.sublinear_tf:
        logarithms = graph.op("Log", graph.op("Max", counts, 1.0))
        values = graph.op("Add", logarithms, graph.op("Min", counts, 1.0))
    if model._idf is not None:
        values = graph.op("Mul", values, graph.doubles(model._idf))
    if model.norm is None:
        return values
    lengths = graph.reduce("ReduceL1" if model.norm == "l1" else "ReduceL2", values, 1)
    return graph.op("Div", values, graph.op("Max", lengths, np.finfo(np.float64).tiny))


def _refuse(model: Any, reason: str) -> NoReturn:
    raise ValueError(f"{type(model).__name__} cannot be converted to ONNX: {reason}")


VECTORIZER = Conversion(_types, _values, {})
