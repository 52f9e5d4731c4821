"""Telling texts that hold several labels, as "egg|baking" does, from classes such as "Food, drink".

Tags combine freely: one that comes first in one text comes later in another, or stands alone.
The parts of a class's name keep their places.
"""

import re
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from softmargin.data.spellings import NUMBER

LIST_MARKS = ("|", ";", ",", "\n", "\t", "，", "、", "；")  # These seldom stand within a name.
WORD_MARKS = ("-", "_", ".", "'")  # These often do.
MARK = re.compile(r"\s*((?:[^\w\s]|_)+)\s*|\s")
MAX_MARKS, MAX_TEXTS = 8, 20_000  # that are looked at
# As Python, JSON, NumPy, R and databases print a list.
PRINTED_LIST = re.compile(
    r"(?:\[|\{|frozenset\(\{|(?:c|set|frozenset)?\()(.*?)(?:\]|\}\)?|\))", re.DOTALL
)
BRACKETED_TAGS = re.compile(r"(<[^<>]+>)+")
NESTED = re.compile(r"""[\[{(]\s*([\[{(]|("[^"]*"|'[^']*')\s*:)""")
NO_LIST = ("", "nan", "null", "none", "na")
QUOTED_ITEM = re.compile(r"""'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)"|([^\s,'"][^,'"]*)""")


class Joining(NamedTuple):
    mark: str
    example: str
    is_evident: bool  # If not, the texts could also be classes.


def split_at(mark: str, text: str) -> list[str]:
    return list(filter(None, map(str.strip, text.split(None if mark == " " else mark))))


def joining_of(texts: Collection[str], *, has_several: bool = False) -> Joining | None:
    """The mark between the labels of these distinct texts, if they hold several or might."""
    texts = sorted(texts)[:: 1 + len(texts) // MAX_TEXTS]
    counts = Counter(mark or " " for text in texts for mark in dict.fromkeys(MARK.findall(text)))
    marks = [mark for mark in LIST_MARKS if any(mark in text for text in texts)]
    others = [mark for mark, _ in counts.most_common(MAX_MARKS) if mark not in marks]
    found = [
        joining for mark in [*marks, *others] if (joining := _joining_at(mark, texts, has_several))
    ]
    return max(found, key=lambda joining: joining.is_evident, default=None)


def _joining_at(mark: str, texts: list[str], has_several: bool) -> Joining | None:
    lists = [parts for text in texts if (parts := split_at(mark, text))]
    joined = [parts for parts in lists if len(parts) > 1]
    if not joined:
        return None
    alone = {parts[0] for parts in lists if len(parts) == 1}
    free = alone | {parts[0] for parts in joined} & {p for parts in joined for p in parts[1:]}
    uses = Counter(part for parts in joined for part in parts)
    freedom = sum(uses[part] for part in free) / uses.total()
    recombines = len(lists) > len(uses.keys() | alone)
    if mark in LIST_MARKS:
        is_evident = has_several or freedom > 0.5
        # Commas are common in names, so more is needed to doubt those.
        is_possible = freedom > 0.25 or (recombines if mark == "," else max(uses.values()) > 1)
    else:
        is_possible = freedom > 0.75 and (recombines or mark not in WORD_MARKS)
        varies = len(set(map(len, lists))) > 1
        is_told = has_several and (is_possible or mark not in (*WORD_MARKS, " "))
        is_evident = is_told or (is_possible and recombines and varies and mark not in WORD_MARKS)
    example = next(text for text in texts if len(split_at(mark, text)) > 1)
    return Joining(mark, example, is_evident) if is_evident or is_possible else None


def is_printed_list(text: str) -> bool:
    return bool(PRINTED_LIST.fullmatch(text) or BRACKETED_TAGS.fullmatch(text))


def are_printed_lists(texts: Collection[str]) -> bool:
    """Whether some hold quoted items, or most are lists.

    Names in brackets, as "[removed]", are classes, and so are ranges.
    """
    texts = [text for text in texts if text.lower() not in NO_LIST]
    printed = list(filter(is_printed_list, texts))
    if any(re.match(r"""\w*[\[{(]+['"]""", text) for text in printed):
        return True
    lists = list(map(printed_items, printed))
    return 2 * len(printed) > len(texts) and not (
        all(len(items) == 1 for items in lists) or _are_ranges(lists)
    )


def refuse_nested(text: str) -> None:
    if NESTED.match(text):
        raise ValueError(
            f"A label such as {text!r:.60} holds objects or further lists. Write each row's labels "
            "as one plain list, or as a 0/1 column for each label."
        )


def printed_items(text: str) -> list[str]:
    """A text that is no list is one item."""
    refuse_nested(text)
    if BRACKETED_TAGS.fullmatch(text):
        return text[1:-1].split("><")
    if not (found := PRINTED_LIST.fullmatch(text)):
        return [text]
    inner = found[1]
    if all(map(NUMBER.fullmatch, inner.split())):  # NumPy prints no commas.
        return inner.split()
    items = (single or double or bare for single, double, bare in QUOTED_ITEM.findall(inner))
    return [_unescaped(item).strip() for item in items]


def _are_ranges(lists: list[list[str]]) -> bool:
    if not all(len(items) == 2 and all(map(NUMBER.fullmatch, items)) for items in lists):
        return False
    ends = [float(end) for pair in sorted(lists, key=lambda pair: float(pair[0])) for end in pair]
    return ends == sorted(ends) and len(set(ends)) > 2


def _unescaped(item: str) -> str:
    if "\\" not in item:
        return item
    return item.encode("latin-1", "backslashreplace").decode("unicode_escape", "replace")
