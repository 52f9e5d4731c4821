"""Training texts, counted once and then weighed for any rows and recipe.

A term that only one row has may be a secret, so no vocabulary from here holds its text. Copies of
a text count as one row. Such a word or run of words is kept as a hash, since small data has
little else to learn from. Such a run of characters is dropped: it is short enough to be found from
its hash, and overlapping runs would spell out the word.
"""

import math
from typing import NamedTuple

import numpy as np

from softmargin._core import text
from softmargin._core.arguments import Analysis, Floats, Longs, Matrix, Supervision, Weighting
from softmargin.data.documents import as_text
from softmargin.models.text_features import Block, TextFields
from softmargin.models.vocabulary import Vocabulary
from softmargin.system.budget import memory_budget
from softmargin.training.terms import inverse_document_frequencies
from softmargin.training.turns import LANES, solver_bytes
from softmargin.tuning.tasks import Classification, Task

COLUMNS_LENGTH = 0.5  # of the columns' own words together, against the words of all the text
SMOOTHING_ROWS = 5
MIN_ROWS_TO_NAME = 2
MAX_CLASSES_FOR_RANKING = 200
MAX_WEIGHTS = 250_000_000  # for one block: a gigabyte


def may_rank(task: Task) -> bool:
    """Whether the search may try Crammer–Singer, which trains all the classes together."""
    return isinstance(task, Classification) and 2 < task.outputs <= MAX_CLASSES_FOR_RANKING


class TermChoice(NamedTuple):
    punctuation: bool
    word_ngrams: int
    characters: str | None
    char_ngrams: tuple[int, int]
    weighting: str


class Counts(NamedTuple):
    bags: text.Bags
    vocabulary: Vocabulary
    has_words: bool
    note: str | None = None


class Corpus:
    """Rows with the same number in `copies` are copies of one text."""

    def __init__(self, fields: TextFields, copies: Longs, task: Task, threads: int) -> None:
        self.notes: list[str] = []  # on the latest blocks
        self._fields, self._task, self._supervision = fields, task, Supervision(threads)
        self._copies = copies
        self.is_for_trees = False  # which hold no weight for each term and label
        self._counts: dict[tuple[int, Analysis], Counts] = {}

    def blocks(self, choice: TermChoice, rows: Longs, total: float = 1) -> tuple[Block, ...]:
        """Features that are fitted to these rows alone. A row of them has the length `total`."""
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
                "logarithm", factors, "l2", total * length / math.hypot(*lengths.values())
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
        vocabulary = Vocabulary(terms)
        frequencies, distinct = self._frequencies(bags, np.arange(len(texts)))
        is_shared, has_words = distinct >= MIN_ROWS_TO_NAME, not analysis.units.startswith("char")
        is_kept, note = is_shared | has_words, None
        if np.count_nonzero(is_kept) > (most_terms := self._most_terms):
            too_few = int(np.partition(frequencies[is_kept], -most_terms - 1)[-most_terms - 1])
            is_kept &= frequencies > too_few
            note = (
                f"Terms in at most {too_few} rows were dropped, to keep the weights of "
                f"{self._task.outputs:,} classes within "
                + ("a gigabyte." if most_terms == MAX_WEIGHTS // self._task.outputs else "memory.")
            )
        if not is_kept.all():
            bags.keep(is_kept, self._supervision)
            vocabulary, is_shared = vocabulary.keeping(is_kept), is_shared[is_kept]
        if not is_shared.all():
            vocabulary, columns = vocabulary.hashing(~is_shared)
            bags.renumber(columns, vocabulary.size, self._supervision)
        return Counts(bags, vocabulary, has_words, note)

    @property
    def _most_terms(self) -> int:
        """In one of the two large blocks. The solver must have room for a job's machines."""
        outputs = 1 if self.is_for_trees else self._task.outputs
        together = self._task.outputs if may_rank(self._task) else min(self._task.outputs, LANES)
        affordable = memory_budget().solver / 2 // solver_bytes(0, 1, together)
        return max(1, min(MAX_WEIGHTS // outputs, int(affordable)))

    def _frequencies(self, bags: text.Bags, rows: Longs) -> tuple[Floats, Floats]:
        """How many of these rows have each term, and how many without the further copies."""
        is_first = np.zeros(len(rows), bool)
        is_first[np.unique(self._copies[rows], return_index=True)[1]] = True
        distinct = bags.frequencies(True, self._supervision, rows[is_first])
        if is_first.all():
            return distinct, distinct
        return distinct + bags.frequencies(True, self._supervision, rows[~is_first]), distinct

    def _factors(self, counts: Counts, rows: Longs, weighting: str) -> Floats:
        frequencies, distinct = self._frequencies(counts.bags, rows)
        factors = inverse_document_frequencies(frequencies, len(rows), smooth=True)
        # Only other rows made the rest into terms.
        factors *= frequencies > 0 if counts.has_words else distinct >= MIN_ROWS_TO_NAME
        if weighting == "divergence":
            members = self._task.members(rows)
            divergences = counts.bags.divergences(members, SMOOTHING_ROWS, self._supervision)
            factors *= np.sqrt(np.sqrt(divergences))
        return factors
