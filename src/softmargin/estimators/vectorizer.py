"""What the vectorizers share: from scikit-learn's parameters to a native analysis.

The core does every step that is not given as a callable or as a pattern of the user's own.
"""

import re
import warnings
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy.sparse import issparse
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS
from sklearn.utils import Tags

from softmargin._core import text
from softmargin._core.arguments import Analysis, Hashing, Supervision, Weighting
from softmargin.data.documents import as_text, columns_in, documents_in, is_missing
from softmargin.estimators.base import sparse_type
from softmargin.estimators.parameters import Rule, check_parameters
from softmargin.estimators.saving import Savable
from softmargin.models.file.container import Fields
from softmargin.models.file.pieces import check_tokenizer, tokenizer_record
from softmargin.models.file.record import Record
from softmargin.models.vocabulary import Vocabulary
from softmargin.system.resources import thread_count

SCIKIT_LEARN_PATTERNS = (r"(?u)\b\w\w+\b", r"\b\w\w+\b")
ONE_THREAD = Supervision()
Step = Callable[[Any], Any]


class Plan(NamedTuple):
    steps: list[Step]  # in Python, on a decoded document
    analysis: Analysis  # in the core, on their result
    stop_words: frozenset[str] | None = None

    def family(self, columns: Vocabulary | Hashing | None = None) -> text.Family:
        stop_words = _index_of(self.stop_words) if self.stop_words else None
        if isinstance(columns, Vocabulary):
            return text.Family(self.analysis, stop_words, columns.index, None)
        return text.Family(self.analysis, stop_words, None, columns)

    def normalize(self, document: Any) -> str:
        return self.family().normalize(as_text(document))

    def terms(self, document: Any) -> list[str]:
        return self.family().terms(self.prepare(document))

    def prepare(self, document: Any, row: int | None = None) -> str | bytes:
        if is_missing(document):
            return ""
        for step in self.steps:
            document = step(document)
        if self.analysis.units == "given_tokens":
            return text.join_terms(document)
        return as_text(document, row)


class Vectorizer(Savable):
    _rules: ClassVar[dict[str, Rule]]
    input: str
    encoding: str
    decode_error: str
    strip_accents: str | Step | None
    lowercase: bool
    preprocessor: Step | None
    tokenizer: Step | None
    stop_words: str | Iterable[str] | None
    token_pattern: str | None
    ngram_range: tuple[int, int]
    analyzer: str | Step
    binary: bool
    dtype: Any
    n_jobs: int | None

    def decode(self, doc: Any) -> Any:
        """Read a document as `input` says, and turn bytes into text."""
        if self.input != "content":
            doc = Path(doc).read_bytes() if self.input == "filename" else doc.read()
        try:
            return doc.decode(self.encoding, self.decode_error) if isinstance(doc, bytes) else doc
        except LookupError:
            raise ValueError(f"Unknown encoding {self.encoding!r}.") from None

    def get_stop_words(self) -> frozenset[str] | None:
        """The tokens that are dropped before n-grams are formed."""
        if not isinstance(self.stop_words, str):
            return None if self.stop_words is None else frozenset(self.stop_words)
        if self.stop_words != "english":
            raise ValueError(f"{self.stop_words!r} is not a built-in stop list. Only 'english' is.")
        return frozenset(ENGLISH_STOP_WORDS)

    def build_preprocessor(self) -> Step:
        """A function that lowers a text's case and strips its accents."""
        self._check_parameters()
        if self.preprocessor is not None:
            return self.preprocessor
        strip = self.strip_accents
        native = Analysis(
            lowercase=self.lowercase,
            strip_accents=None if callable(strip) else strip,
            compose=self._uses_default_tokenizer,
        )
        # With nothing to do, a document need not be a string.
        normalize: Step = Plan([], native).normalize if native != Analysis() else _unchanged
        return partial(_in_turn, normalize, strip) if callable(strip) else normalize

    def build_tokenizer(self) -> Step:
        """A function that cuts a preprocessed text into tokens."""
        if self.tokenizer is not None:
            return self.tokenizer
        if (units := self._native_units) is not None:
            return Plan([], Analysis(units)).terms
        try:
            pattern = re.compile(self.token_pattern or "")
        except re.error as error:
            raise ValueError(f"token_pattern is not a regular expression: {error}.") from None
        if pattern.groups > 1:
            raise ValueError("More than 1 capturing group in token pattern. It may have one.")
        return pattern.findall

    def build_analyzer(self) -> Step:
        """A function that gives a document's terms."""
        self._check_parameters()
        analyze = self.analyzer if callable(self.analyzer) else self._plan().terms
        return partial(_in_turn, self.decode, analyze)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.input_tags.two_d_array = False
        return tags

    @property
    def _uses_default_tokenizer(self) -> bool:
        return self.token_pattern is None and self.tokenizer is None

    @property
    def _native_units(self) -> str | None:
        if self._uses_default_tokenizer:
            return "tokens"
        is_known = self.tokenizer is None and self.token_pattern in SCIKIT_LEARN_PATTERNS
        return "word_characters" if is_known else None

    @property
    def _supervision(self) -> Supervision:
        return Supervision(thread_count(self.n_jobs))

    def _supervision_of(self, rows: int | None) -> Supervision:
        """Counting the cores would take longer than reading one document."""
        return ONE_THREAD if rows == 1 else self._supervision

    def _overrides(self, method: str) -> bool:
        return getattr(getattr(self, method), "__func__", None) is not getattr(Vectorizer, method)

    def _plan(self) -> Plan:
        analyzer, strip = self.analyzer, self.strip_accents
        if callable(analyzer):
            return Plan([analyzer], Analysis("given_tokens"))
        stop_words = self.get_stop_words() if analyzer == "word" else None
        units = self._native_units if analyzer == "word" else analyzer
        if units is None or (analyzer == "word" and self._overrides("build_tokenizer")):
            steps = [self.build_preprocessor(), self.build_tokenizer()]
            return Plan(steps, Analysis("given_tokens", self.ngram_range), stop_words)
        compose = self._uses_default_tokenizer
        if self.preprocessor or callable(strip) or self._overrides("build_preprocessor"):
            analysis = Analysis(units, self.ngram_range, compose=compose)
            return Plan([self.build_preprocessor()], analysis, stop_words)
        analysis = Analysis(units, self.ngram_range, self.lowercase, strip, compose)
        return Plan([], analysis, stop_words)

    def _count(
        self, source: Any, columns: Vocabulary | Hashing | None
    ) -> tuple[text.Bags, Vocabulary]:
        """Without columns, also learn a vocabulary."""
        has_own_analyzer = self._overrides("build_analyzer")
        plan = (
            Plan([self.build_analyzer()], Analysis("given_tokens"))
            if has_own_analyzer
            else self._plan()
        )

        # The user's own functions may want the rows of an array.
        takes_rows = plan.steps and type(source) is np.ndarray
        documents = source if takes_rows else documents_in(_lone_column(source))

        def convert(item: Any, row: int) -> str | bytes:
            is_decoded = has_own_analyzer or is_missing(item)
            return plan.prepare(item if is_decoded else self.decode(item), row)

        takes_strings = not plan.steps and self.input == "content" and not self._overrides("decode")
        supervision = self._supervision_of(len(source) if type(source) is list else None)
        bags, terms = plan.family(columns).count(
            documents, convert, takes_strings, columns is None, supervision
        )
        return bags, Vocabulary(terms)

    def _matrix(self, bags: text.Bags, weighting: Weighting, dtype: Any) -> Any:
        native = dtype if dtype in (np.float32, np.int64) else np.float64
        weighed = text.weigh(
            [(bags, weighting)], np.dtype(native).type, self._supervision_of(bags.shape[0])
        )
        if np.dtype(dtype).kind in "iu" and dtype != native and weighed.values.size > 0:
            limits, counts = np.iinfo(dtype), (weighed.values.min(), weighed.values.max())
            if counts[0] < limits.min or counts[1] > limits.max:
                raise ValueError(
                    f"The counts range from {counts[0]:.0f} to {counts[1]:.0f}, "
                    f"which dtype={np.dtype(dtype)} cannot hold."
                )
        values = weighed.values.astype(dtype, copy=False)
        matrix = weighed._replace(values=values).array(sparse_type())
        matrix.has_canonical_format = True
        return matrix

    def _check_parameters(self) -> None:
        check_parameters(self, self._rules)

    def _record(self) -> Fields:
        return super()._record() | {"tokenizer": tokenizer_record()}

    def _restore(self, record: Record) -> None:
        check_tokenizer(record["tokenizer"])

    def _warn_of_doubtful_parameters(self) -> None:
        is_callable, is_word = callable(self.analyzer), self.analyzer == "word"
        has_pattern = self.token_pattern not in (None, *SCIKIT_LEARN_PATTERNS)
        unused = {
            ("token_pattern", "'tokenizer' is not None"): has_pattern and self.tokenizer,
            ("preprocessor", "'analyzer' is callable"): is_callable and self.preprocessor,
            ("ngram_range", "'analyzer' is callable"): is_callable and self.ngram_range[1] != 1,
            ("stop_words", "'analyzer' != 'word'"): not is_word and self.stop_words is not None,
            ("token_pattern", "'analyzer' != 'word'"): not is_word and has_pattern,
            ("tokenizer", "'analyzer' != 'word'"): not is_word and self.tokenizer,
        }
        for (name, reason), applies in unused.items():
            if applies:
                warnings.warn(
                    f"The parameter {name!r} will not be used since {reason}", stacklevel=3
                )
        if is_word and (missed := self._tokens_that_stop_words_miss()):
            warnings.warn(
                "Your stop_words may be inconsistent with your preprocessing. Tokenizing the stop "
                f"words generated tokens {missed!r} not in stop_words.",
                stacklevel=3,
            )

    def _warn_of_unreachable_terms(self, terms: list[str]) -> None:
        if self.lowercase and any(map(str.isupper, "".join(terms))):
            warnings.warn(
                "Upper case characters found in vocabulary while 'lowercase' is True. "
                "Those terms will match nothing.",
                stacklevel=4,
            )
        elif self.analyzer == "word" and self._uses_default_tokenizer:
            tokens = Plan([], Analysis(compose=True)).family().terms
            readings = ((term, " ".join(tokens(term))) for term in terms if not term.isascii())
            if recut := [pair for pair in readings if pair[0] != pair[1]]:
                warnings.warn(
                    f"{len(recut)} of the vocabulary's terms will match nothing. The tokenizer "
                    f"reads {recut[0][0]!r} as {recut[0][1]!r}.",
                    stacklevel=4,
                )

    def _tokens_that_stop_words_miss(self) -> list[str]:
        if not (stop_words := self.get_stop_words()):
            return []
        if not (plan := self._plan()).steps:
            words = Plan([], plan.analysis._replace(ngram_range=(1, 1))).terms(" ".join(stop_words))
            return sorted(set(words) - stop_words)
        preprocess, tokenize = self.build_preprocessor(), self.build_tokenizer()
        try:
            tokens = {token for word in stop_words for token in tokenize(preprocess(word))}
        except Exception:  # The user's functions may take only records, say.
            return []
        return sorted(tokens - stop_words)


def _lone_column(source: Any) -> Any:
    """A table of one column stands for that column. MLflow hands texts over in this form."""
    shape = (0, len(source)) if isinstance(source, Mapping) else getattr(source, "shape", ())
    table = columns_in(source) if tuple(shape[1:]) == (1,) and not issparse(source) else None
    return next(iter(table.values())) if table else source


def _unchanged(document: Any) -> Any:
    return document


def _in_turn(first: Step, second: Step, document: Any) -> Any:
    return second(first(document))


@lru_cache(maxsize=8)
def _index_of(stop_words: frozenset[str]) -> text.Index:
    return Vocabulary.of(stop_words).index
