"""scikit-learn's text vectorizers, on a native and threaded pipeline."""

import warnings
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.base import TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS as ENGLISH_STOP_WORDS
from sklearn.feature_extraction.text import TfidfTransformer as TfidfTransformer
from sklearn.utils import Tags, check_array, metadata_routing

from softmargin._core.arguments import Hashing, Weighting
from softmargin._core.text import Bags
from softmargin.data.documents import documents_in
from softmargin.estimators import parameters as rules
from softmargin.estimators.vectorizer import Step, Vectorizer
from softmargin.models.file import pieces
from softmargin.models.file.container import Fields
from softmargin.models.file.record import Record
from softmargin.models.vocabulary import Vocabulary
from softmargin.training.terms import inverse_document_frequencies, prune

__all__ = ["CountVectorizer", "HashingVectorizer", "TfidfVectorizer"]

Terms = Mapping[str, int] | Iterable[str]


class CountVectorizer(Vectorizer):
    r"""Turns documents into a sparse matrix of the counts of their terms.

    Parameters
    ----------
    input : {"content", "filename", "file"}, default="content"
        What each document is: text or bytes, a path, or an object with ``read``.
    encoding, decode_error : str, default="utf-8", "strict"
        How bytes are decoded.
    strip_accents : {"unicode", "ascii"}, callable or None, default=None
        After NFKD, drop combining marks, or all but ASCII.
    lowercase : bool, default=True
        Lower the case of every document.
    preprocessor : callable or None, default=None
        Takes the place of the two steps above.
    tokenizer : callable or None, default=None
        Takes the place of `token_pattern`.
    stop_words : "english", collection of str or None, default=None
        Tokens to drop before n-grams are formed.
    token_pattern : str or None, default=None
        None is a tokenizer for every script. ``r"(?u)\b\w\w+\b"`` gives scikit-learn's
        features, as fast. Any other pattern is matched by `re`.
    ngram_range : (int, int), default=(1, 1)
        The fewest and the most tokens or characters in a term.
    analyzer : {"word", "char", "char_wb"} or callable, default="word"
        "char_wb" stays within words, padded with a space. A callable returns the terms.
    max_df, min_df : int or float, default=1.0, 1
        Keep the terms that occur in this number of documents, or this share of them.
    max_features : int or None, default=None
        Keep only so many terms, those that occur most often.
    vocabulary : mapping, iterable of str or None, default=None
        Fixed terms. The three limits above then have no effect.
    binary : bool, default=False
        Count a term once in each document.
    dtype : dtype, default=np.int64
        The type of the matrix's values.
    n_jobs : int or None, default=None
        Threads. None is every allowed core. The result does not depend on it.

    Attributes
    ----------
    vocabulary_ : dict
        Each term's column. It is built on first access; assign to it to change it.
    fixed_vocabulary_ : bool
        Whether `vocabulary` was given.
    """

    __metadata_request__fit: ClassVar = {"raw_documents": metadata_routing.UNUSED}
    __metadata_request__transform: ClassVar = {"raw_documents": metadata_routing.UNUSED}
    _rules: ClassVar = rules.COUNTING
    _vocabulary: Vocabulary

    def __init__(
        self,
        *,
        input: str = "content",
        encoding: str = "utf-8",
        decode_error: str = "strict",
        strip_accents: str | Step | None = None,
        lowercase: bool = True,
        preprocessor: Step | None = None,
        tokenizer: Step | None = None,
        stop_words: str | Iterable[str] | None = None,
        token_pattern: str | None = None,
        ngram_range: tuple[int, int] = (1, 1),
        analyzer: str | Step = "word",
        max_df: float = 1.0,
        min_df: float = 1,
        max_features: int | None = None,
        vocabulary: Terms | None = None,
        binary: bool = False,
        dtype: Any = np.int64,
        n_jobs: int | None = None,
    ) -> None:
        self.input = input
        self.encoding = encoding
        self.decode_error = decode_error
        self.strip_accents = strip_accents
        self.lowercase = lowercase
        self.preprocessor = preprocessor
        self.tokenizer = tokenizer
        self.stop_words = stop_words
        self.token_pattern = token_pattern
        self.ngram_range = ngram_range
        self.analyzer = analyzer
        self.max_df = max_df
        self.min_df = min_df
        self.max_features = max_features
        self.vocabulary = vocabulary
        self.binary = binary
        self.dtype = dtype
        self.n_jobs = n_jobs

    def fit(self, raw_documents: Any, y: object = None) -> Self:
        """Learn the terms of an iterable of documents."""
        self._learn(raw_documents)
        return self

    def fit_transform(self, raw_documents: Any, y: object = None) -> Any:
        """Learn the terms and return the documents' matrix, reading them once."""
        return self._weigh(self._learn(raw_documents))

    def transform(self, raw_documents: Any) -> Any:
        """Return a row for each document. Unknown terms are ignored."""
        self._check_parameters()
        return self._weigh(self._count(raw_documents, self._fitted_vocabulary())[0])

    def inverse_transform(self, X: Any) -> list[NDArray[np.str_]]:
        """The terms of each row."""
        names = self.get_feature_names_out()
        rows = sparse.csr_array(check_array(X, accept_sparse="csr", copy=True))
        rows.eliminate_zeros()
        return [names[rows.indices[begin:end]].astype(str) for begin, end in pairwise(rows.indptr)]

    def get_feature_names_out(self, input_features: object = None) -> NDArray[np.object_]:
        """The term of each column."""
        return np.array(self._fitted_vocabulary().terms(), dtype=object)

    @property
    def vocabulary_(self) -> dict[str, int]:
        if not hasattr(self, "_vocabulary"):
            raise NotFittedError("Vocabulary not fitted or provided")
        return self._vocabulary.columns

    @vocabulary_.setter
    def vocabulary_(self, terms: Terms) -> None:
        self._vocabulary = _vocabulary_of(terms)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_vocabulary")

    def _fitted_vocabulary(self) -> Vocabulary:
        if not hasattr(self, "_vocabulary"):
            if self.vocabulary is None:
                raise NotFittedError("Vocabulary not fitted or provided")
            self._vocabulary, self.fixed_vocabulary_ = _vocabulary_of(self.vocabulary), True
        return self._vocabulary

    def _learn(self, documents: Any) -> Bags:
        self._check_parameters()
        self._warn_of_doubtful_parameters()
        if self.vocabulary is None:
            bags, vocabulary = self._learn_terms(documents)
        else:
            vocabulary = _vocabulary_of(self.vocabulary)
            self._warn_of_unreachable_terms(vocabulary.terms())
            bags, _ = self._count(documents, vocabulary)
        self._learn_weights(bags)
        self._vocabulary, self.fixed_vocabulary_ = vocabulary, self.vocabulary is not None
        return bags

    def _learn_terms(self, documents: Any) -> tuple[Bags, Vocabulary]:
        bags, vocabulary = self._count(documents, None)
        if bags.shape[1] == 0:
            raise ValueError(
                "The documents give an empty vocabulary. They may be empty, or all stop words."
            )
        limits = {name: getattr(self, name) for name in ("min_df", "max_df", "max_features")}
        vocabulary = prune(
            bags, vocabulary, self._supervision, binary=self.binary, dtype=self.dtype, **limits
        )
        if bags.shape[1] == 0:
            raise ValueError("After pruning, no terms remain. Lower min_df or raise max_df.")
        return bags, vocabulary

    def _learn_weights(self, bags: Bags) -> None:
        pass

    def _weigh(self, bags: Bags) -> Any:
        return self._matrix(bags, Weighting("presence" if self.binary else "count"), self.dtype)

    def _check_savable(self) -> None:
        self._fitted_vocabulary()  # A fixed one needs no fit.
        super()._check_savable()

    def _recorded_attributes(self) -> list[str]:
        return ["_vocabulary"]

    def _record(self) -> Fields:
        vocabulary = pieces.vocabulary_record(self._vocabulary)
        is_fixed = getattr(self, "fixed_vocabulary_", None)
        return super()._record() | {"vocabulary": vocabulary, "fixed_vocabulary": is_fixed}

    def _restore(self, record: Record) -> None:
        super()._restore(record)
        self._vocabulary = pieces.read_vocabulary(record["vocabulary"])
        record.require(self._vocabulary.joined.size > 0, "is empty", "vocabulary")
        if "fixed_vocabulary" in record:
            self.fixed_vocabulary_ = record.field("fixed_vocabulary", bool)


class TfidfVectorizer(CountVectorizer):
    """Turns documents into a sparse matrix of counts weighed by each term's rarity.

    The other parameters and attributes are `CountVectorizer`'s.

    Parameters
    ----------
    dtype : {np.float64, np.float32}, default=np.float64
        The type of the matrix's values.
    norm : {"l2", "l1"} or None, default="l2"
        Scale each row to length 1.
    use_idf : bool, default=True
        Multiply a term's count by 1 + ln(documents / documents that have the term).
    smooth_idf : bool, default=True
        Add 1 to both those numbers.
    sublinear_tf : bool, default=False
        Take 1 + ln(count) for the count.

    Attributes
    ----------
    idf_ : ndarray of shape (n_features,)
        Each term's factor. Only with `use_idf`.
    """

    _rules: ClassVar = rules.COUNTING | rules.TFIDF
    _idf: NDArray[np.floating] | None

    def __init__(
        self,
        *,
        input: str = "content",
        encoding: str = "utf-8",
        decode_error: str = "strict",
        strip_accents: str | Step | None = None,
        lowercase: bool = True,
        preprocessor: Step | None = None,
        tokenizer: Step | None = None,
        analyzer: str | Step = "word",
        stop_words: str | Iterable[str] | None = None,
        token_pattern: str | None = None,
        ngram_range: tuple[int, int] = (1, 1),
        max_df: float = 1.0,
        min_df: float = 1,
        max_features: int | None = None,
        vocabulary: Terms | None = None,
        binary: bool = False,
        dtype: Any = np.float64,
        norm: str | None = "l2",
        use_idf: bool = True,
        smooth_idf: bool = True,
        sublinear_tf: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            input=input,
            encoding=encoding,
            decode_error=decode_error,
            strip_accents=strip_accents,
            lowercase=lowercase,
            preprocessor=preprocessor,
            tokenizer=tokenizer,
            analyzer=analyzer,
            stop_words=stop_words,
            token_pattern=token_pattern,
            ngram_range=ngram_range,
            max_df=max_df,
            min_df=min_df,
            max_features=max_features,
            vocabulary=vocabulary,
            binary=binary,
            dtype=dtype,
            n_jobs=n_jobs,
        )
        self.norm = norm
        self.use_idf = use_idf
        self.smooth_idf = smooth_idf
        self.sublinear_tf = sublinear_tf

    @property
    def idf_(self) -> NDArray[np.floating]:
        if not hasattr(self, "_idf"):
            raise NotFittedError("The TF-IDF vectorizer is not fitted yet. Call 'fit' first.")
        if self._idf is None:
            raise AttributeError("There is no idf_, because it was fitted with use_idf=False.")
        return self._idf

    @idf_.setter
    def idf_(self, idf: ArrayLike) -> None:
        if not self.use_idf:
            raise ValueError("`idf_` cannot be set when `use_idf=False`.")
        values = np.array(idf, _float_type(self.dtype))
        if self.vocabulary is not None:
            _check_idf(values, self._fitted_vocabulary().size)
        self._idf = values

    def transform(self, raw_documents: Any) -> Any:
        """Return a row for each document. Unknown terms are ignored."""
        if not self.__sklearn_is_fitted__():
            raise NotFittedError("The TF-IDF vectorizer is not fitted yet. Call 'fit' first.")
        return super().transform(raw_documents)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_idf")

    def _learn_weights(self, bags: Bags) -> None:
        if np.dtype(self.dtype).kind != "f":
            warnings.warn(f"dtype={self.dtype} will be converted to np.float64.", stacklevel=4)
        idf = None
        if self.use_idf:
            frequencies = bags.frequencies(True, self._supervision)
            idf = inverse_document_frequencies(frequencies, bags.shape[0], smooth=self.smooth_idf)
        self._idf = None if idf is None else idf.astype(_float_type(self.dtype), copy=False)

    def _weigh(self, bags: Bags) -> Any:
        if self._idf is not None:
            _check_idf(self._idf, bags.shape[1])
        frequency = "presence" if self.binary else "logarithm" if self.sublinear_tf else "count"
        weighting = Weighting(frequency, self._idf, self.norm)
        return self._matrix(bags, weighting, _float_type(self.dtype))

    def _recorded_attributes(self) -> list[str]:
        return [*super()._recorded_attributes(), "_idf"]

    def _record(self) -> Fields:
        return super()._record() | ({"idf": self._idf} if hasattr(self, "_idf") else {})

    def _restore(self, record: Record) -> None:
        super()._restore(record)
        if record.is_state and "idf" not in record.fields:
            return  # Only vocabulary_ had been assigned.
        self._idf, shape = None, (self._vocabulary.size,)
        if "idf" in record:
            self._idf = record.array("idf", shape, *pieces.FLOATS, within=pieces.FINITE)


class HashingVectorizer(TransformerMixin, Vectorizer, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Turns documents into a sparse matrix of counts, with a term's hash for its column.

    It learns nothing. The other parameters are `CountVectorizer`'s.

    Parameters
    ----------
    n_features : int, default=2**20
        The number of columns.
    norm : {"l2", "l1"} or None, default="l2"
        Scale each row to length 1.
    alternate_sign : bool, default=True
        Give a count its hash's sign, so that collisions tend to cancel.
    dtype : dtype, default=np.float64
        The type of the matrix's values.
    """

    _rules: ClassVar = rules.HASHING

    def __init__(
        self,
        *,
        input: str = "content",
        encoding: str = "utf-8",
        decode_error: str = "strict",
        strip_accents: str | Step | None = None,
        lowercase: bool = True,
        preprocessor: Step | None = None,
        tokenizer: Step | None = None,
        stop_words: str | Iterable[str] | None = None,
        token_pattern: str | None = None,
        ngram_range: tuple[int, int] = (1, 1),
        analyzer: str | Step = "word",
        n_features: int = 2**20,
        binary: bool = False,
        norm: str | None = "l2",
        alternate_sign: bool = True,
        dtype: Any = np.float64,
        n_jobs: int | None = None,
    ) -> None:
        self.input = input
        self.encoding = encoding
        self.decode_error = decode_error
        self.strip_accents = strip_accents
        self.lowercase = lowercase
        self.preprocessor = preprocessor
        self.tokenizer = tokenizer
        self.stop_words = stop_words
        self.token_pattern = token_pattern
        self.ngram_range = ngram_range
        self.analyzer = analyzer
        self.n_features = n_features
        self.binary = binary
        self.norm = norm
        self.alternate_sign = alternate_sign
        self.dtype = dtype
        self.n_jobs = n_jobs

    def fit(self, X: Any = (), y: object = None) -> Self:
        """Check the parameters. The documents are not read."""
        self._check_parameters()
        self._warn_of_doubtful_parameters()
        if isinstance(X, str):
            documents_in(X)
        return self

    def partial_fit(self, X: Any, y: object = None) -> Self:
        """The same as `fit`."""
        return self.fit(X)

    def transform(self, X: Any) -> Any:
        """Return a row for each document."""
        self._check_parameters()
        bags, _ = self._count(X, Hashing(self.n_features, self.alternate_sign))
        weighting = Weighting("presence" if self.binary else "count", norm=self.norm)
        return self._matrix(bags, weighting, _float_type(self.dtype) if self.norm else self.dtype)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags


def _float_type(dtype: Any) -> type[np.floating]:
    return np.float32 if np.dtype(dtype) == np.float32 else np.float64


def _check_idf(idf: NDArray[np.floating], terms: int) -> None:
    if idf.shape != (terms,):
        raise ValueError(f"idf_ has shape {idf.shape}, but the vocabulary has {terms} terms.")


def _vocabulary_of(given: Terms) -> Vocabulary:
    if isinstance(given, Mapping):
        columns = set(given.values())
        if len(columns) != len(given):
            raise ValueError("Vocabulary contains repeated indices.")
        if gaps := set(range(len(given))) - columns:
            raise ValueError(f"Vocabulary of size {len(given)} doesn't contain index {min(gaps)}.")
        terms = sorted(given, key=given.__getitem__)
    else:
        terms = sorted(given) if isinstance(given, set | frozenset) else list(documents_in(given))
        if len(set(terms)) != len(terms):
            twice = Counter(terms).most_common(1)[0][0]
            raise ValueError(f"Duplicate term in vocabulary: {twice!r}")
    if not terms:
        raise ValueError("An empty vocabulary was given.")
    return Vocabulary.of(terms)
