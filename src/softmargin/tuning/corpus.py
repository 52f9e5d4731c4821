"""Training texts, counted once and then weighed for any rows and recipe."""

import math
from typing import NamedTuple

import numpy as np

from softmargin._core import text
from softmargin._core.arguments import Analysis, Floats, Longs, Matrix, Supervision, Weighting
from softmargin.data.documents import as_text
from softmargin.models.text_features import Block, Fields
from softmargin.models.vocabulary import Vocabulary
from softmargin.training.terms import inverse_document_frequencies
from softmargin.tuning.tasks import Task

COLUMNS_LENGTH = 0.5  # of the columns' own words together, against the words of all the text
SMOOTHING_ROWS = 5
MAX_WEIGHTS = 250_000_000  # for one block: a gigabyte


class TermChoice(NamedTuple):
    punctuation: bool
    word_ngrams: int
    characters: str | None
    char_ngrams: tuple[int, int]
    weighting: str


class Counts(NamedTuple):
    bags: text.Bags
    vocabulary: Vocabulary
    min_df: int
    note: str | None = None


class Corpus:
    def __init__(self, fields: Fields, task: Task, threads: int) -> None:
        self.notes: list[str] = []  # on the latest blocks
        self._fields, self._task, self._supervision = fields, task, Supervision(threads)
        self._counts: dict[tuple[int, Analysis], Counts] = {}

    def blocks(self, choice: TermChoice, rows: Longs) -> tuple[Block, ...]:
        """Features that are fitted to these rows alone. A row of them has length 1."""
        units = "tokens_and_punctuation" if choice.punctuation else "tokens"
        words = Analysis(units, (1, choice.word_ngrams), lowercase=True, compose=True)
        lengths = {(0, words): 1.0}
        if choice.characters:
            characters = words._replace(units=choice.characters, ngram_range=choice.char_ngrams)
            lengths[0, characters] = 1
        for field in range(1, len(self._fields)):
            lengths[field, words] = COLUMNS_LENGTH / math.sqrt(len(self._fields) - 1)

        blocks = []
        for (field, analysis), length in lengths.items():
            counts = self._counted(field, analysis)
            factors = self._factors(counts, rows, choice.weighting).astype(np.float32)
            weighting = Weighting(
                "logarithm", factors, "l2", length / math.hypot(*lengths.values())
            )
            blocks.append(Block(field, analysis, counts.vocabulary, weighting))
        if not any(block.vocabulary.size for block in blocks):
            raise ValueError("The texts have no terms to learn from. Are they all empty?")
        self.notes = [note for key in lengths if (note := self._counts[key].note)]
        return tuple(blocks)

    def matrix(self, blocks: tuple[Block, ...], rows: Longs) -> Matrix:
        parts = [(self._counts[b.field, b.analysis].bags, b.weighting) for b in blocks]
        return text.weigh(parts, np.float32, self._supervision, rows)

    def forget(self) -> None:
        """Free the counts."""
        self._counts.clear()

    def _counted(self, field: int, analysis: Analysis) -> Counts:
        if (field, analysis) not in self._counts:
            self._counts[field, analysis] = self._count(self._fields[field], analysis)
        return self._counts[field, analysis]

    def _count(self, texts: list[str], analysis: Analysis) -> Counts:
        family = text.Family(analysis, None, None, None)
        bags, terms = family.count(texts, as_text, True, True, self._supervision)
        min_df = 2 if analysis.units.startswith("char") else 1
        most_terms = MAX_WEIGHTS // self._task.outputs
        if min_df == 1 and bags.shape[1] <= most_terms:
            return Counts(bags, Vocabulary(terms), min_df)
        frequencies = bags.frequencies(True, self._supervision)
        is_kept, note = frequencies >= min_df, None
        if np.count_nonzero(is_kept) > most_terms:
            too_few = int(np.partition(frequencies, -most_terms - 1)[-most_terms - 1])
            is_kept = frequencies > too_few
            note = (
                f"Terms in at most {too_few} rows were dropped, to keep the weights of "
                f"{self._task.outputs:,} classes within a gigabyte."
            )
        bags.keep(is_kept, self._supervision)
        return Counts(bags, Vocabulary(terms).keeping(is_kept), min_df, note)

    def _factors(self, counts: Counts, rows: Longs, weighting: str) -> Floats:
        frequencies = counts.bags.frequencies(True, self._supervision, rows)
        factors = inverse_document_frequencies(frequencies, len(rows), smooth=True)
        factors *= frequencies >= counts.min_df  # Only other rows made the rest into terms.
        if weighting == "divergence":
            members = self._task.members(rows)
            divergences = counts.bags.divergences(members, SMOOTHING_ROWS, self._supervision)
            factors *= np.sqrt(np.sqrt(divergences))
        return factors
