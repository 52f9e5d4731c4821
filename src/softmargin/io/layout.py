"""Taking a model's inputs from a file, whole or a batch at a time."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from softmargin.data.inputs import Inputs
from softmargin.io.column_traits import informative, is_named_text
from softmargin.io.roles import Roles, evident_text
from softmargin.io.streams import File
from softmargin.io.svmlight.reading import read_feature_batches
from softmargin.io.tables import Table, detect_format, read_batches
from softmargin.io.tables.dialect import SEPARATORS
from softmargin.io.tables.notes import Notes
from softmargin.models.columns import Category, Number
from softmargin.models.features import Features
from softmargin.models.text_features import fields_of
from softmargin.system.errors import OptionError

ReadOptions = Mapping[str, Any]  # options of `read_table`

UNNAMED_FORMATS = ("lines", "fasttext", "prefixed", "folder")  # Their columns' names are ours.


class InputBatch(NamedTuple):
    table: Table | None  # none for svmlight
    inputs: Inputs
    notes: list[str]


@dataclass(frozen=True)
class Layout:
    """The columns that are read; or, from svmlight, `width` features from `first_index`."""

    text: tuple[str, ...] = ()
    numbers: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    allows_missing: bool = True
    is_text_named: bool = False  # by the user, so that no other column will do
    width: int = 0
    first_index: int = 0

    @classmethod
    def of(cls, features: Features, **others: Any) -> Layout:
        numbers, categories = (
            tuple(column.name for column in features.columns if isinstance(column, kind))
            for kind in (Number, Category)
        )
        text = (features.text.columns or ("text",)) if features.text else ()
        return cls(text, numbers, categories, width=features.given, **others)

    @classmethod
    def for_roles(cls, roles: Roles) -> Layout:
        return cls(tuple(roles.text), tuple(roles.numbers), tuple(roles.categories))

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.text, *self.numbers, *self.categories)

    @property
    def is_one_text(self) -> bool:
        return len(self.names) == len(self.text) == 1

    def text_column_of(self, table: Table) -> str:
        """For a model of one text, whose column may have another name here."""
        try:
            return table.find(self.text[0])
        except ValueError as error:
            if self.is_text_named:
                raise
            is_bare = table.format in UNNAMED_FORMATS or not len(table)
            is_alone = is_bare and len(table.names) == 1
            found = list(table.names) if is_alone else _likely_texts(table)
            if len(found) != 1:
                raise OptionError(f"{error} Name the column of text with `text`.") from None
        if table.format not in UNNAMED_FORMATS:
            note = f"{table.name} has no column {self.text[0]!r}, so {found[0]!r} is read instead."
            if table.format == "csv" and len(table.names) == 1:
                note += ' If that is a text and not a header, pass `format="lines"`.'
            table.notes.append(note)
        return found[0]

    def inputs(self, table: Table) -> Inputs:
        cells = {name: table.numbers(name) for name in self.numbers}
        for name, values in cells.items():
            if not self.allows_missing and (is_absent := np.isnan(values)).any():
                place = table.place(int(is_absent.argmax()))
                raise ValueError(
                    f"{table.name}, {place}: {name!r} is missing, and the model needs it."
                )
        others = {name: Category.read(table.texts(name)) for name in self.categories}
        texts = {name: table.texts(name) for name in self.text}
        return Inputs(fields_of(texts) if texts else [], cells | others)

    def batches(self, file: File, reading: ReadOptions, keep: list[str]) -> Iterator[InputBatch]:
        """At least one. `keep` names other columns that the caller wants."""
        if self.width:
            self.check_format(file, reading)
            if keep:
                raise OptionError("An svmlight file has no columns to keep.")
            notes, is_zero_based = Notes(), self.first_index == 0
            for matrix, skipped in read_feature_batches(file, self.width, zero_based=is_zero_based):
                notes.add_lines("Skipped blank lines and comments", skipped)
                yield InputBatch(None, Inputs([], matrix=matrix), [])
            yield InputBatch(None, Inputs([], matrix=matrix.rows(0, 0)), notes.drain())
            return
        fallback = "lines" if self.is_one_text and set(keep) <= {"text"} else None
        layout = None
        for table in read_batches(file, fallback=fallback, expect=self.names, **reading):
            if layout is None and table.format == "lines" and not reading.get("format"):
                _check_is_plain(table)
            layout = layout or self.fitted_to(table)
            yield InputBatch(table, layout.inputs(table), table.notes)

    def fitted_to(self, table: Table) -> Layout:
        return Layout((self.text_column_of(table),)) if self.is_one_text else self

    def check_format(self, file: File, reading: ReadOptions) -> None:
        is_rereadable = isinstance(file, Path) and file.is_file()
        found = reading.get("format") or (detect_format(file) if is_rereadable else "svmlight")
        if found not in ("svmlight", "lines"):
            raise OptionError(f"The model reads svmlight files, but {file} is {found}.")


def _likely_texts(table: Table) -> list[str]:
    try:
        return evident_text(table, informative(table, list(table.names)))
    except OptionError:  # Its question offers options that only training has.
        return []


def _check_is_plain(lines: Table) -> None:
    """A table without the model's column would be labelled line by line, header and all."""
    first = lines.texts("text")[:2]
    for separator in SEPARATORS if len(first) == 2 else ():
        if all(separator in line for line in first) and f"{separator} " not in first[0]:
            for name in filter(is_named_text, first[0].replace('"', "").split(separator)):
                raise OptionError(
                    f'{lines.name} looks like a table. Pass `text="{name}"` to read that column, '
                    'or `format="lines"` if each line is a text.'
                )
