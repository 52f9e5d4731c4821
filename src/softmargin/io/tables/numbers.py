"""Numbers as people write them."""

import math
import re
import unicodedata

import numpy as np
from numpy.typing import NDArray

MISSING = frozenset(["", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-"])
# What a failed calculation leaves. It does not make a column text, and it is not a number.
FAILED = re.compile(r"\s*([+-]?inf(inity)?|#(div/0|value|ref|num)!|#name\?)\s*", re.IGNORECASE)
LEADING_ZERO = re.compile(r"\n\s*0[0-9]")
# What a column shows of its decimal mark: 1234, 1.234 (which may be thousands) or 1.5.
NO_POINTS, DOUBTFUL_POINTS, EVIDENT_POINTS = range(3)
_DECIMAL_POINT = re.compile(r"\.(?![0-9]{3}\b)")  # One that cannot be separating thousands.
PLAIN = re.compile(r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")

_NOT_PLAIN = re.compile(r"[^-+0-9.eE\n ]")
_DECORATED = re.compile(
    r"(?P<before>[-+(]?[$€£¥]? ?[-+]?)(?P<digits>[0-9.,][0-9.,' ]*?)(?P<exponent>[eE][-+]?[0-9]+)?"
    r" ?(?P<unit>[$€£¥%]?)(?P<after>[-)]?)"
)
_DIGITS = {
    mark: re.compile(
        rf"(?=.*[0-9])([0-9]*|[1-9][0-9]{{0,2}}(([{other}' ])[0-9]{{3}})(\3[0-9]{{3}})*"
        rf"|[1-9][0-9]?([{other}][0-9]{{2}})+[{other}][0-9]{{3}})([{mark}][0-9]*)?"  # India's way.
    )
    for mark, other in (".,", ",.")
}


def read_number(text: str) -> tuple[float | None, float | None]:
    """Its value with a decimal point and with a decimal comma: None if bad, NaN if missing."""
    text = unicodedata.normalize("NFKC", text).replace("−", "-").replace("’", "'").strip()
    if text.lower() in MISSING:
        return math.nan, math.nan
    parts = _DECORATED.fullmatch(text)
    if not parts or ("(" in parts["before"]) != (parts["after"] == ")"):
        return None, None
    if parts["after"] and re.search("[-+]", parts["before"]):
        return None, None
    return _value(parts, "."), _value(parts, ",")


def plain_numbers(texts: list[str]) -> tuple[NDArray[np.float64], int] | None:
    """The quick way, for a column of nothing but numbers as programs write them."""
    if any(map(_NOT_PLAIN.search, texts[:1])) or _NOT_PLAIN.search(joined := "\n".join(texts)):
        return None
    try:
        numbers = np.array([float(text or "nan") for text in texts])
    except ValueError:
        return None
    if "." not in joined:
        return numbers, NO_POINTS
    return numbers, EVIDENT_POINTS if _DECIMAL_POINT.search(joined) else DOUBTFUL_POINTS


def _value(parts: re.Match[str], mark: str) -> float | None:
    if not _DIGITS[mark].fullmatch(parts["digits"]):
        return None
    digits = re.sub(f"[^0-9{mark}]", "", parts["digits"]).replace(",", ".")
    value = float(digits + (parts["exponent"] or "")) / (100 if parts["unit"] == "%" else 1)
    return -value if "-" in parts["before"] or parts["after"] else value
