"""Regular expressions, in RE2's syntax, for all the cells that are read as one category.

A cell is case-folded, stripped and normalised, and is then found by its text or by its value: see
`Category.read` and `ByValue`. ONNX can do none of that to a string, but it can match a pattern.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from decimal import Decimal
from functools import cache
from itertools import pairwise

from softmargin.data.spellings import NUMBER, TRUTH_VALUES

CHANGING_CODES = range(0x30000)  # No later character has a case, decomposes or is white space.
MAX_CLUSTER = 16  # characters. A cluster's spellings grow exponentially with its length.
EXPONENTS = range(-99, 100)  # as in NUMBER
MAX_DIGITS = 40  # on either side of NUMBER's point

Patterns = tuple[str, ...]  # A cell must match them all.


def category_patterns(categories: tuple[str, ...]) -> list[tuple[Patterns, int]]:
    """Tests with the position of their category. The first test that a cell passes decides."""
    by_text: list[tuple[Patterns, int]] = []
    by_value: list[tuple[Patterns, int]] = []
    for position, category in enumerate(categories):
        by_text.append(((_text_pattern(category),), position))
        if category in TRUTH_VALUES or NUMBER.fullmatch(category):
            value = Decimal(TRUTH_VALUES.get(category, category))
            by_value.append((_number_patterns(value), position))
            words = [word for word, truth in TRUTH_VALUES.items() if truth == value]
            by_value += [((_text_pattern(word),), position) for word in words]
    return [(tuple(map(_padded, patterns)), at) for patterns, at in by_text + by_value]


def _padded(pattern: str) -> str:
    return f"{_white_space()}*(?:{pattern}){_white_space()}*"


@cache
def _white_space() -> str:
    return _one_of(filter(str.isspace, map(chr, CHANGING_CODES)))


def _one_of(characters: Iterable[str]) -> str:
    escaped = (c if c.isalnum() else rf"\x{{{ord(c):x}}}" for c in characters)
    return f"[{''.join(escaped)}]"


def _number_patterns(value: Decimal) -> Patterns:
    """Two numbers are equal if their sign, significant digits and order of magnitude are."""
    if not value:
        return NUMBER.pattern, "[+-]?[0.]+(?:[eE].*)?"
    digits = "".join(map(str, value.as_tuple().digits)).strip("0")
    significant = ("-" if value < 0 else r"\+?") + "[0.]*" + r"\.?".join(digits) + "[0.]*"
    return NUMBER.pattern, significant + "(?:[eE].*)?", _magnitude_pattern(value.adjusted())


@cache
def _magnitude_pattern(magnitude: int) -> str:
    """For the numbers whose first significant digit stands for 10 to this power."""
    forms = []
    for exponent in EXPONENTS:
        if abs(place := magnitude - exponent) > MAX_DIGITS:
            continue
        is_whole = place >= 0
        start = rf"[1-9]\d{{{place}}}(?:\.\d*)?" if is_whole else rf"0\.0{{{-place - 1}}}[1-9]\d*"
        sign = re.escape("-" if exponent < 0 else "+")
        forms.append(start + (f"[eE]{sign}0?{abs(exponent)}" if exponent else "(?:[eE][+-]0+)?"))
    return f"[+-]?(?:{'|'.join(forms)})"


def _text_pattern(category: str) -> str:
    """A cell matches if folding and decomposing it gives the decomposed category."""
    clusters: list[str] = []
    last_base = ""
    for character in unicodedata.normalize("NFD", category):
        is_mark = bool(unicodedata.combining(character))
        if clusters and (is_mark or (last_base, character) in _joined_bases()):
            clusters[-1] += character
        else:
            clusters.append(character)
        last_base = last_base if is_mark else character
    if any(len(cluster) > MAX_CLUSTER for cluster in clusters):
        raise ValueError(f"The category {category!r:.60} has too many spellings to list in ONNX.")
    return "".join(map(_cluster_pattern, clusters))


@cache
def _cluster_pattern(cluster: str) -> str:
    """One character may stand for several: "ß" for "ss", or "é" for "e" and its accent."""
    forms = []
    for first in dict.fromkeys(cluster):
        for piece, characters in ({first: [first]} | _pieces().get(first, {})).items():
            if (rest := _without(cluster, piece)) is not None:
                forms.append(_one_of(characters) + _cluster_pattern(rest))
    return f"(?:{'|'.join(forms)})" if len(forms) > 1 else "".join(forms)


def _without(text: str, start: str) -> str | None:
    """The rest of a decomposed text, if it can be written with that start. Marks may swap."""
    rest = text
    for character in start:
        rest = rest.replace(character, "", 1)
    return rest if unicodedata.normalize("NFD", start + rest) == text else None


@cache
def _pieces() -> dict[str, dict[str, list[str]]]:
    """The characters that fold and decompose into each piece, by the piece's first character."""
    pieces: dict[str, dict[str, list[str]]] = defaultdict(dict)
    for character in map(chr, CHANGING_CODES):
        if (piece := unicodedata.normalize("NFD", character.casefold())) != character:
            is_itself = len(piece) == 1 and piece.casefold() == piece
            pieces[piece[0]].setdefault(piece, [piece] * is_itself).append(character)
    return dict(pieces)


@cache
def _joined_bases() -> set[tuple[str, str]]:
    """The neighbours, marks aside, that can come from one character."""
    pieces = (piece for group in _pieces().values() for piece in group)
    bases = ([c for c in piece if not unicodedata.combining(c)] for piece in pieces)
    return {pair for own in bases for pair in pairwise(own)}
