"""Which of a table's columns is the label, the time, the text and the other features."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from softmargin.data.labels import TaskName
from softmargin.io import column_traits as traits
from softmargin.io.column_traits import informative, is_named_text, is_prose, words_of
from softmargin.io.tables import Table
from softmargin.system.errors import OptionError

MAX_LISTED, MAX_DATE_CATEGORIES = 40, 20


@dataclass(frozen=True)
class ColumnChoice:
    """What the user has said of the columns."""

    label: Sequence[str] = ()  # Several are a 0/1 column for each label.
    text: Sequence[str] | None = None
    features: Sequence[str] = ()
    ignore: Sequence[str] = ()
    time: str | None = None
    no_time: bool = False
    group: str | None = None
    task: TaskName | None = None
    label_separator: str | None = None

    @property
    def names(self) -> tuple[str, ...]:
        named = (
            *self.label,
            *(self.text or ()),
            *self.features,
            *self.ignore,
            self.time,
            self.group,
        )
        return tuple(filter(None, named))


class Roles(NamedTuple):
    text: list[str]
    numbers: list[str]
    categories: list[str]
    time: str | None
    group: str | None
    notes: list[str]

    def unused(self, table: Table, labels: Sequence[str] = ()) -> list[str]:
        used = {*labels, *self.text, *self.numbers, *self.categories, self.time, self.group}
        return [name for name in table.names if name not in used]


def label_columns(table: Table, named: ColumnChoice) -> tuple[str, ...]:
    if named.label:
        return tuple(map(table.find, named.label))
    return (evident_label(table, _unnamed(table, named)),)


def choose_roles(
    table: Table, named: ColumnChoice, *, uses_all: bool = False, categorical: Collection[str] = ()
) -> Roles:
    """Beside text, no other column is used unasked, since one may give the label away.

    `uses_all` is for a table that holds only inputs. The `categorical` columns are never numbers.
    """
    if named.time and named.no_time:
        raise OptionError("`time` and `time=False` contradict each other.")
    labels, text, features, ignored = (
        list(map(table.find, names))
        for names in (named.label, named.text or (), named.features, named.ignore)
    )
    uses = Counter([*labels, *text, *features, *ignored])
    if twice := [name for name, count in uses.items() if count > 1]:
        raise OptionError(f"The column {twice[0]!r} is named twice, but can have only one role.")
    time, group = (name and table.find(name) for name in (named.time, named.group))

    others = [name for name in _unnamed(table, named) if not traits.is_empty(table, name)]
    if not time and not named.no_time:
        time = _evident_time(table, others)
        others = [name for name in others if name != time]
    mirrors: list[str] = []
    if not text and not (features and named.text is not None):
        mirrors = [n for n in others if len(labels) == 1 and traits.mirrors(table, n, labels[0])]
        restating = {name for name in mirrors if traits.restates(table, name, labels[0])}
        fair = [name for name in others if name not in restating]
        candidates = informative(table, fair, categorical)
        candidates = candidates or informative(table, [] if features else others)
        if named.text is not None:
            features = [name for name in candidates if traits.is_measurement(table, name)]
        elif features:
            text = _named_texts(table, candidates)
        else:
            text, features = _evident_inputs(table, candidates, uses_all)
    if not text and not features:
        raise _question(table, "to learn from", "`text` or `features`")
    for name in features:
        if name not in categorical:
            _check_feature(table, name)
    is_number = {n: n not in categorical and traits.holds_numbers(table, n) for n in features}
    numbers, categories = ([n for n in features if is_number[n] == kind] for kind in (True, False))
    notes = [
        f"The column {name!r} alone gives the label away. "
        + (
            "If new rows will not have it, leave it out with `ignore`."
            if name in (*text, *features)
            else "It is not used, unless you name it with `features`."
        )
        for name in mirrors
    ]
    return Roles(text, numbers, categories, time, group, notes)


def evident_label(table: Table, names: list[str]) -> str:
    axes = {"y"} if {"x", "y", "z"} <= set(map(words_of, names)) else set()
    for usual in traits.LABEL_NAMES:
        if found := [name for name in names if words_of(name) in usual - axes]:
            break
    else:
        found = [
            n for n in informative(table, names) if not (is_named_text(n) or is_prose(table, n))
        ]
    if len(found) != 1:
        raise _question(table, "is the label", "`label`")
    return found[0]


def evident_text(table: Table, names: list[str]) -> list[str]:
    """Of informative columns: those that are named as texts, or else the only one of prose."""
    if found := _named_texts(table, names):
        return found
    if len(names) == 1:
        return [name for name in names if table.kind(name) == "text"]
    prose = [name for name in names if is_prose(table, name)]
    if len(prose) > 1 or any(traits.LATER_TEXT.search(words_of(name)) for name in prose):
        raise _question(table, "to learn from", "`text` or `features`, or use `ignore`")
    return prose


def _check_feature(table: Table, name: str) -> None:
    """As categories, lists and dates would seldom come again."""
    if table.kind(name) == "list":
        raise OptionError(f"The column {name!r} holds lists. To use them, name it with `text`.")
    if table.kind(name) == "date" and len(set(table.texts(name))) > MAX_DATE_CATEGORIES:
        raise OptionError(
            f"The column {name!r} holds dates, which new rows will not repeat. To learn from it, "
            "make columns such as the weekday or the age in days."
        )


def _unnamed(table: Table, named: ColumnChoice) -> list[str]:
    used = set(map(table.find, named.names))
    return [name for name in table.names if name not in used]


def _named_texts(table: Table, names: list[str]) -> list[str]:
    return [name for name in names if is_named_text(name) and table.kind(name) == "text"]


def _evident_inputs(table: Table, names: list[str], uses_all: bool) -> tuple[list[str], list[str]]:
    """The texts and the other features."""
    # Among several numbers, a column of prose is one more measurement, unless it holds names.
    has_numbers = sum(table.kind(name) != "text" for name in names) > 1
    if has_numbers:
        names = [name for name in names if not traits.holds_names(table, name)]
    if uses_all and len(names) > 1:
        text = [name for name in names if _named_texts(table, [name]) or is_prose(table, name)]
    else:
        text = evident_text(table, names)
    if text and not uses_all and (is_named_text(text[0]) or not has_numbers):
        return text, []
    features = [name for name in names if name not in text and traits.is_measurement(table, name)]
    return text, features


def _evident_time(table: Table, names: list[str]) -> str | None:
    dates = [name for name in names if traits.holds_dates(table, name)]
    if len(dates) > 1:
        dates = [name for name in dates if traits.TIME_NAMES.fullmatch(words_of(name))] or dates
    if len(dates) > 1:
        raise _question(table, "is the time", "`time`, or pass `time=False`")
    return dates[0] if dates else None


def _question(table: Table, role: str, options: str) -> OptionError:
    is_cut = len(table.names) > MAX_LISTED
    lines = []
    for name in (*table.names[:20], *table.names[-5:]) if is_cut else table.names:
        example = next(filter(str.strip, table.texts(name)), None)
        such_as = "" if example is None else f", such as {example[:40]!r}"
        lines.append(f"  {name!r} ({table.kind(name)}){such_as}")
    return OptionError(
        f"It is not evident which column of {table.name} {role}. Name it with {options}. "
        f"{'Some of its' if is_cut else 'Its'} columns are:\n" + "\n".join(lines)
    )
