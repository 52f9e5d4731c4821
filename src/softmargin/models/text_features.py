"""Fitted text features: which terms of which columns, and how they are weighed."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softmargin._core import text
from softmargin._core.arguments import Analysis, Matrix, Supervision, Weighting
from softmargin.data.documents import as_text, columns_in, texts_in
from softmargin.models.vocabulary import Vocabulary

# A list of texts for each field. The first is all the text; several columns each add one.
TextFields = list[list[str]]


@dataclass(frozen=True, eq=False)
class Block:
    field: int
    analysis: Analysis
    vocabulary: Vocabulary
    weighting: Weighting

    @property
    def has_words(self) -> bool:
        return not self.analysis.units.startswith("char")

    def family(self) -> text.Family:
        return text.Family(self.analysis, None, self.vocabulary.index, None)

    def knows(self, texts: list[str], supervision: Supervision) -> NDArray[np.bool_]:
        """Whether each text has a term that is more than punctuation and spaces."""
        bags, _ = self.family().count(texts, as_text, True, False, supervision)
        x = text.weigh([(bags, self.weighting)], np.float32, supervision)
        assert x.offsets is not None
        is_telling = self.vocabulary.has_letters[x.indices] & (x.values > 0)
        return np.asarray(np.diff(np.append(0, is_telling.cumsum())[x.offsets]) > 0)

    def terms_at(self, columns: NDArray[np.integer], row: TextFields | None) -> list[str]:
        """A hashed term can be named only from a row that has it."""
        own_terms = self.family().terms(row[self.field][0]) if row else []
        return self.vocabulary.terms_at(columns, own_terms)


@dataclass(frozen=True, eq=False)
class TextFeatures:
    columns: tuple[str, ...]  # none if the texts did not come in a table
    blocks: tuple[Block, ...]

    @cached_property
    def starts(self) -> NDArray[np.intp]:
        """Each block's first feature, and then the number of features."""
        return np.cumsum([0, *(block.vocabulary.size for block in self.blocks)])

    @property
    def spans(self) -> list[tuple[Block, int, int]]:
        """Each block, with the start and end of its features."""
        return list(zip(self.blocks, self.starts.tolist(), self.starts[1:].tolist(), strict=False))

    def fields(self, source: Any) -> TextFields:
        table = columns_in(source)
        if table is None and len(self.columns) <= 1:
            return [texts_in(source)]
        if table is not None and (not self.columns or self.takes_unnamed(table)):
            if len(table) > 1:
                raise ValueError(f"The model reads one text a row, but got {list(table)}.")
            return fields_of(table)
        if table is None or not table.keys() >= set(self.columns):
            found = "plain texts" if table is None else list(table)
            raise ValueError(f"The model reads the columns {list(self.columns)}, but got {found}.")
        return fields_of({name: table[name] for name in self.columns})

    def takes_unnamed(self, table: dict[str, Any]) -> bool:
        """A lone column with a number for its name, as MLflow makes of a list, is plain texts."""
        return len(self.columns) == 1 and list(table) == ["0"]

    def matrix(self, fields: TextFields, supervision: Supervision) -> Matrix:
        parts = []
        for block in self.blocks:
            bags, _ = block.family().count(fields[block.field], as_text, True, False, supervision)
            parts.append((bags, block.weighting))
        return text.weigh(parts, np.float32, supervision)


def fields_of(table: dict[str, Any]) -> TextFields:
    columns = []
    for name, column in table.items():
        try:
            columns.append(texts_in(column))
        except (TypeError, ValueError) as error:
            raise type(error)(f"In the column {name!r}: {error}") from None
    if len(lengths := {len(column) for column in columns}) != 1:
        raise ValueError(f"The columns must be equally long, but have {sorted(lengths)} rows.")
    if len(columns) == 1:
        return columns
    return [list(map("\n".join, zip(*columns, strict=True))), *columns]
