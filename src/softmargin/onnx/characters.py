"""What a vectorizer does with each Unicode character, found by giving it all of them.

ONNX Runtime's lower case depends on the locale, and its `\\w` is ASCII. These tables replace both.
"""

import sys
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from softmargin._core.arguments import Analysis
from softmargin.estimators.vectorizer import Plan

Codes = NDArray[np.uint32]
CODE_COUNT = sys.maxunicode + 1
SURROGATES = range(0xD800, 0xE000)  # UTF-8, and so ONNX, has none.
UNCASED, CASED, CASE_IGNORABLE = range(3)


class Replacements(NamedTuple):
    """The character with code c becomes codes[starts[c] : starts[c] + lengths[c]]."""

    codes: Codes
    starts: NDArray[np.intp]
    lengths: NDArray[np.intp]


def codes_of(text: str) -> Codes:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")


@cache
def replacements(lowercase: bool, strip_accents: str | None) -> Replacements:
    """Only a capital sigma's replacement depends on its neighbours."""
    normalize = Plan([], Analysis(lowercase=lowercase, strip_accents=strip_accents)).normalize
    codes = codes_of(normalize(_for_each_character("?\0")))
    ends = np.flatnonzero(codes == 0)[1:]  # The first is the character 0 itself.
    starts = np.append(0, ends[:-1] + 1)
    return Replacements(codes, starts, ends - starts)


@cache
def case_classes() -> NDArray[np.intp]:
    """By code. Σ becomes ς after a cased character and before none, ignorable ones aside."""

    def makes_final(template: str) -> NDArray[np.bool_]:
        lowered = Plan([], Analysis(lowercase=True)).normalize(_for_each_character(template))
        codes = codes_of(lowered)
        return np.asarray(codes[np.flatnonzero(codes == 0)[1:] - 1] == ord("ς"))

    return np.select([makes_final("?Σ\0"), makes_final("a?Σ\0")], [CASED, CASE_IGNORABLE], UNCASED)


def token_characters(tokenize: Callable[[str], list[str]]) -> NDArray[np.bool_]:
    """By code, for a tokenizer whose tokens are the runs of one set of characters."""
    is_found = np.zeros(CODE_COUNT, bool)
    is_found[codes_of("".join(tokenize(_for_each_character("??"))))] = True
    return is_found


def _for_each_character(template: str) -> str:
    """The template once for each code, with that character for every "?"."""
    characters, pattern = np.arange(CODE_COUNT, dtype="<u4"), codes_of(template)
    characters[SURROGATES] = ord("\N{REPLACEMENT CHARACTER}")
    return np.where(pattern == ord("?"), characters[:, None], pattern).tobytes().decode("utf-32-le")
