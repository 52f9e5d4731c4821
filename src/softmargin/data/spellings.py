"""One value, however a file spells it: `1` and `1.0`, or `True` and `true`. `007` is a code."""

import re
import unicodedata
from collections.abc import Hashable, Iterable
from decimal import Decimal
from typing import Any

import numpy as np

TRUTH_VALUES = {"true": True, "false": False}
# An exponent has a sign, as programs write it. "2e10" could be a code.
NUMBER = re.compile(r"[+-]?(0|[1-9][0-9]{0,39})(\.[0-9]{0,40})?([eE][+-][0-9]{1,2})?")


def tidy(text: str) -> str:
    """Texts that look the same are the same."""
    return unicodedata.normalize("NFC", text.strip())


def value_of(text: str) -> bool | int | str:
    """A truth value, a whole number, or else the text. So sections 1.1 and 1.10 stay apart."""
    if text.lower() in TRUTH_VALUES:
        return TRUTH_VALUES[text.lower()]
    if NUMBER.fullmatch(text) and (number := Decimal(text)) == number.to_integral_value():
        return int(number)
    return text


def typed(texts: Iterable[str]) -> dict[str, Any]:
    """The label that each distinct text stands for.

    Labels are numbers or truth values if all are. If not, they are their value's first spelling.
    """
    values = {text: value_of(text) for text in texts}
    kinds = set(map(type, values.values()))
    if kinds == {bool} or (kinds == {int} and all(abs(int(v)) < 2**63 for v in values.values())):
        return values
    firsts: dict[str, str] = {}
    return {text: firsts.setdefault(repr(value), text) for text, value in values.items()}


class ByValue[Found]:
    """A mapping that also finds a key under its other spellings and types."""

    def __init__(self, exact: dict[Any, Found]) -> None:
        self._exact = exact
        self._loose = {_loosely(key): found for key, found in reversed(exact.items())}

    def get(self, key: Any, default: Any = None) -> Any:
        return self._exact[key] if key in self._exact else self._loose.get(_loosely(key), default)


def _loosely(key: Any) -> Hashable:
    text = tidy(str(key.item() if isinstance(key, np.generic) else key))
    return Decimal(text) if NUMBER.fullmatch(text) else value_of(text)
