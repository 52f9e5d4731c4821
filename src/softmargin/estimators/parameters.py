"""The values that each constructor parameter may take."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

# The abstract types come last, since they are ten times slower to test for.
REAL, INTEGRAL = (float, int, Real), (int, Integral)


class Rule(NamedTuple):
    description: str
    allows: Callable[[Any], bool]

    def __or__(self, other: Rule) -> Rule:
        return Rule(
            f"{self.description} or {other.description}",
            lambda value: self.allows(value) or other.allows(value),
        )


def one_of(*names: str) -> Rule:
    return Rule(" or ".join(map(repr, names)), lambda v: isinstance(v, str) and v in names)


def number(description: str, allows: Callable[[float], bool]) -> Rule:
    def allows_value(value: Any) -> bool:
        try:
            return _is(value, REAL) and allows(float(value))
        except OverflowError:  # An int has no limit.
            return False

    return Rule(description, allows_value)


def integer(least: int, most: int = 2**62) -> Rule:
    return Rule(
        f"an integer from {least}" + ("" if most == 2**62 else f" to {most}"),
        lambda v: _is(v, INTEGRAL) and least <= int(v) <= most,
    )


def _is(value: Any, kinds: tuple[type, ...]) -> bool:
    return isinstance(value, kinds) and type(value) is not np.timedelta64  # an integer to NumPy


def _is_numeric_type(value: Any) -> bool:
    try:
        return np.dtype(value).kind in "biufc"
    except TypeError, ValueError, SyntaxError:
        return False


NONE = Rule("None", lambda v: v is None)
BOOLEAN = Rule("True or False", lambda v: isinstance(v, (bool, np.bool_)))
FINITE = number("a finite number", math.isfinite)
POSITIVE = number("a finite number above 0", lambda v: 0 < v < math.inf)
POSITIVE_OR_INFINITE = number("a number above 0", lambda v: v > 0)
NON_NEGATIVE = number("a finite number from 0", lambda v: 0 <= v < math.inf)
FRACTION = number("a number above 0 and at most 1", lambda v: 0 < v <= 1)
MULTICLASS_METHOD = one_of("ovr", "ovo", "crammer_singer")
SEED = (
    NONE
    | integer(0, 2**32 - 1)
    | Rule("a RandomState", lambda v: isinstance(v, np.random.RandomState))
)
THREADS = NONE | Rule("an integer other than 0", lambda v: _is(v, INTEGRAL) and v != 0)
STRING = Rule("a string", lambda v: isinstance(v, str))
STRINGS = Rule(
    "a collection of strings",
    lambda v: (
        isinstance(v, Collection) and not isinstance(v, str) and set(map(type, v)) <= {str, np.str_}
    ),
)
CALLABLE = Rule("callable", callable)
NORM = NONE | one_of("l1", "l2")
ROW_COUNT_OR_SHARE = integer(1) | Rule(
    "a float from 0 to 1", lambda v: isinstance(v, float | np.floating) and bool(0 <= v <= 1)
)
NGRAM_RANGE = Rule(
    "a pair of integers with 1 <= shortest <= longest",
    lambda v: (
        isinstance(v, tuple | list)
        and len(v) == 2
        and all(map(integer(1).allows, v))
        and v[0] <= v[1]
    ),
)

COMMON = {
    "tol": POSITIVE,
    "verbose": BOOLEAN | integer(0),
    "n_jobs": THREADS,
    "max_time": NONE | POSITIVE_OR_INFINITE,
}
CLASSIFIER = {
    "class_weight": NONE | one_of("balanced") | Rule("a dict", lambda v: isinstance(v, Mapping)),
    "probability": BOOLEAN,
    "random_state": SEED,
}
LINEAR = COMMON | {
    "dual": one_of("auto") | BOOLEAN,
    "fit_intercept": BOOLEAN,
    "intercept_scaling": NONE | POSITIVE,
    "max_iter": integer(0),
    "random_state": SEED,
}
KERNEL = COMMON | {
    "kernel": one_of("rbf", "linear", "poly", "sigmoid", "precomputed") | CALLABLE,
    "degree": integer(0, 2**31 - 1),
    "gamma": one_of("scale", "auto") | NON_NEGATIVE,
    "coef0": FINITE,
    "shrinking": BOOLEAN,
    "cache_size": NONE | POSITIVE,
    "max_iter": integer(-1),
}

VECTORIZER = {
    "input": one_of("content", "filename", "file"),
    "encoding": Rule("a codec's name", lambda v: isinstance(v, str) and v.isprintable()),
    "decode_error": one_of("strict", "ignore", "replace"),
    "strip_accents": NONE | one_of("unicode", "ascii") | CALLABLE,
    "lowercase": BOOLEAN,
    "preprocessor": NONE | CALLABLE,
    "tokenizer": NONE | CALLABLE,
    "stop_words": NONE | one_of("english") | STRINGS,
    "token_pattern": NONE | STRING,
    "ngram_range": NGRAM_RANGE,
    "analyzer": one_of("word", "char", "char_wb") | CALLABLE,
    "binary": BOOLEAN,
    "dtype": Rule("a numeric type", _is_numeric_type),
    "n_jobs": THREADS,
}
COUNTING = VECTORIZER | {
    "max_df": ROW_COUNT_OR_SHARE,
    "min_df": ROW_COUNT_OR_SHARE,
    "max_features": NONE | integer(1),
    "vocabulary": NONE
    | Rule("a mapping or iterable", lambda v: isinstance(v, Iterable) and not isinstance(v, str)),
}
TFIDF = {"norm": NORM, "use_idf": BOOLEAN, "smooth_idf": BOOLEAN, "sublinear_tf": BOOLEAN}
HASHING = VECTORIZER | {
    "n_features": integer(1, 2**31 - 1),
    "norm": NORM,
    "alternate_sign": BOOLEAN,
}


def check_parameters(estimator: object, rules: Mapping[str, Rule]) -> None:
    # Our own defaults are sound, and most parameters keep them.
    constructor = type(estimator).__init__
    is_ours = constructor.__module__.startswith("softmargin.")
    defaults = constructor.__kwdefaults__ or {} if is_ours else {}
    for name, rule in rules.items():
        value = getattr(estimator, name)
        if not (name in defaults and value is defaults[name]):
            check_parameter(type(estimator).__name__, name, value, rule)


def check_parameter(owner: str, name: str, value: object, rule: Rule) -> None:
    if not rule.allows(value):
        raise ValueError(
            f"The {name!r} parameter of {owner} must be {rule.description}. Got {value!r} instead."
        )


def checked_count(value: int, name: str) -> int:
    if not integer(1).allows(value):
        raise ValueError(f"{name} must be an integer from 1, but is {value!r}.")
    return value
