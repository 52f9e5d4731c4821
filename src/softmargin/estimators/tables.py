"""Models of tables of text, numbers and categories, which choose their own settings."""

import os
import warnings
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.utils import ClassifierTags, RegressorTags, Tags

from softmargin.data.documents import columns_in, texts_in
from softmargin.data.inputs import Inputs
from softmargin.data.labels import Labelling
from softmargin.data.matrices import checked_matrix
from softmargin.estimators import parameters as rules
from softmargin.estimators.tuned import AIM, AUTO, CLASSIFIER_SETTINGS, SETTINGS, Tuned
from softmargin.estimators.validation import records_as_columns, unwrapped
from softmargin.io.frames import categorical_names, frame_table, index_names_of
from softmargin.io.labelled_rows import times_in
from softmargin.io.layout import Layout
from softmargin.io.roles import ColumnChoice, choose_roles
from softmargin.models.decisions import Estimate
from softmargin.models.features import Features
from softmargin.models.file.container import Fields
from softmargin.models.file.record import Record
from softmargin.tuning.dataset import Dataset, dataset_of
from softmargin.tuning.tuned_model import TunedModel

KERNEL_SETTINGS = {
    "kernel": AUTO | rules.one_of("linear", "rbf", "poly", "sigmoid"),
    "gamma": AUTO | rules.POSITIVE,
    "degree": AUTO | rules.KERNEL["degree"],
    "coef0": AUTO | rules.FINITE,
}
NAMES = rules.NONE | rules.Rule(
    "a list of column names",
    lambda names: isinstance(names, Collection) and not isinstance(names, str),
)
MIN_ROWS_TO_WARN = 20
TABLE_RULES = {"text": NAMES, "features": NAMES}


class TableEstimator(Tuned):
    text: Sequence[str] | None
    features: Sequence[str] | None
    _width = 0  # of the array that it was fitted on, whose columns are known by their places

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        inputs = tags.input_tags
        inputs.string = inputs.categorical = inputs.allow_nan = inputs.sparse = True
        tags.target_tags.required = True
        if self._is_regression:
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        else:
            tags.estimator_type = "classifier"
            tags.classifier_tags = ClassifierTags(multi_label=True)
        return tags

    @property
    def _unnamed_columns(self) -> int:
        return self._width or super()._unnamed_columns

    def _dataset(
        self, X: Any, labelling: Labelling, earlier: TunedModel | None, **others: Any
    ) -> Dataset:
        time = others.pop("time")
        time_name = time if isinstance(time, str) else None
        given_time = None if time is False or time_name else time
        if sparse.issparse(X) or (earlier and earlier.model.features.given):
            array = X if sparse.issparse(X) else np.asarray(X)
            matrix, _ = checked_matrix(array, others["threads"], distinct_columns=True)
            return dataset_of(Inputs([], matrix=matrix), (), labelling, time=given_time, **others)
        if (columns := columns_in(X)) is None:
            return dataset_of(Inputs([texts_in(X)]), (), labelling, time=given_time, **others)

        table, named = frame_table(columns, index_names_of(X)), self._named_columns(earlier)
        if not named.names and isinstance(X, np.ndarray):
            # An array's columns have no names to tell an identifier by, so each one counts.
            is_numeric = all(table.kind(name) == "number" for name in table.names)
            named = ColumnChoice(features=table.names if is_numeric else ())
        categorical = categorical_names(table, columns)
        if earlier:
            categorical.update(Layout.of(earlier.model.features).categories)
        named = replace(named, time=time_name, no_time=time is not None and not time_name)
        roles = choose_roles(table, named, uses_all=True, categorical=categorical)
        layout = Layout.for_roles(roles)
        time = times_in(table, roles, is_named=bool(time_name)) if roles.time else given_time
        data = dataset_of(layout.inputs(table), layout.text, labelling, time=time, **others)
        notes = [f"The column {roles.time!r} orders the rows in time."] * bool(roles.time)
        if unused := roles.unused(table):
            notes.append(f"These columns are not used: {', '.join(map(repr, unused[:20]))}.")
        return replace(data, notes=(*notes, *data.notes))

    def _tune(
        self, X: Any, y: Any, earlier: TunedModel | None, validation: Any, **others: Any
    ) -> Self:
        X = _as_table(X)
        super()._tune(X, unwrapped(y), earlier, validation, **others)
        self._width = X.shape[1] if isinstance(X, np.ndarray) and X.ndim == 2 else 0
        return self

    def _named_columns(self, earlier: TunedModel | None) -> ColumnChoice:
        if earlier and self.text is None and self.features is None:
            layout = Layout.of(earlier.model.features)
            return ColumnChoice(text=layout.text, features=layout.numbers + layout.categories)
        text = None if self.text is None else list(map(str, self.text))
        features = [] if self.features is None else list(map(str, self.features))
        return ColumnChoice(text=text, features=features)

    def _inputs(self, X: Any) -> Inputs:
        features, X = self._fitted.model.features, _as_table(X)
        if self._width and isinstance(X, np.ndarray) and X.ndim == 2 and X.shape[1] != self._width:
            raise ValueError(f"X has {X.shape[1]} columns, but the model reads {self._width}.")
        rows = self._read(X, features)
        if rows.size >= MIN_ROWS_TO_WARN and features.names:
            _warn_of_lost_columns(features.gaps(rows), rows.size)
        return rows

    def _read(self, X: Any, features: Features) -> Inputs:
        X = _as_table(X)
        columns = columns_in(X) if features.names and not sparse.issparse(X) else None
        if columns is None:
            return features.rows(X)
        if absent := [name for name in features.names if name not in columns]:
            if features.text and not features.columns and features.text.takes_unnamed(columns):
                return features.rows(X)
            raise ValueError(f"The model reads a table's columns, and {absent} are not there.")
        return Layout.of(features).inputs(frame_table({n: columns[n] for n in features.names}))

    def _recorded_attributes(self) -> list[str]:
        return [*super()._recorded_attributes(), "_width"]

    def _record(self) -> Fields:
        return super()._record() | {"array_width": self._width or None}

    def _restore(self, record: Record) -> None:
        super()._restore(record)
        self._width = record.integer("array_width") if "array_width" in record else 0
        is_estimate = isinstance(self._fit.model.decision, Estimate)
        record.require(is_estimate == self._is_regression, "is of another kind", "decision")


def _as_table(X: Any) -> Any:
    """Rows, as lists or as records, make a table too."""
    if isinstance(X, np.ndarray) and X.dtype.names:
        return {name: X[name] for name in X.dtype.names}
    X = records_as_columns(unwrapped(X))
    first = X[0] if isinstance(X, list | tuple) and X else None
    return np.array(X, object) if isinstance(first, list | tuple | np.ndarray) else X


def _warn_of_lost_columns(gaps: Counter[tuple[str, str]], rows: int) -> None:
    """A few gaps are usual. A column that is all empty, or mostly unknown, has changed."""
    for (name, kind), count in gaps.items():
        if count == rows or (kind == "unseen" and count > rows / 2):
            phrase = "missing" if kind == "missing" else "unknown to the model"
            warnings.warn(f"{count:,} of {rows:,} values in {name!r} are {phrase}.", stacklevel=5)


class TableClassifier(TableEstimator):
    """Classifies the rows of a table, with features and settings chosen on validation rows.

    X is a pandas, Polars or Arrow table, a dict of columns, an array or a list of texts. A sparse
    matrix is used as it is. With text the machine is linear. Without, an RBF kernel is tried too.
    Lists of labels, or a 0/1 matrix, make it multi-label.

    The other parameters, and the attributes, are `TextClassifier`'s. Any setting that is not "auto"
    is pinned.

    Parameters
    ----------
    text : list of str or None, default=None
        The columns of text. If only `features` is given, those named like "subject" or "body".
    features : list of str or None, default=None
        The columns of numbers and categories. If both are None, every column is used but dates
        and identifiers, and its values tell whether it is text.
    kernel : {"linear", "rbf", "poly", "sigmoid"} or "auto"
        As in `SVC`.
    gamma, degree, coef0 : number or "auto"
        The kernel's, on the scaled features.
    multi_class : {"ovr", "ovo", "crammer_singer"} or "auto"
        One-against-all, pairwise voting, or one ranking machine.

    Attributes
    ----------
    coef_ : ndarray or sparse matrix of shape (n_outputs, n_features)
        With "ovo", there is a row for each pair of classes. A regressor's has one dimension.
    feature_names_in_ : ndarray
        The columns that it reads.
    n_features_in_ : int
        Only for a sparse matrix or an svmlight file: its width.
    """

    _settings: ClassVar = (
        SETTINGS
        | KERNEL_SETTINGS
        | CLASSIFIER_SETTINGS
        | {"multi_class": AUTO | rules.MULTICLASS_METHOD}
    )
    _other_rules: ClassVar = TABLE_RULES | {"aim": AIM}

    def __init__(
        self,
        *,
        text: Sequence[str] | None = None,
        features: Sequence[str] | None = None,
        aim: str = "auto",
        kernel: str = "auto",
        C: float | str = "auto",
        gamma: float | str = "auto",
        degree: int | str = "auto",
        coef0: float | str = "auto",
        multi_class: str = "auto",
        loss: str = "auto",
        class_weight: str | Mapping[Any, float] | None = "auto",
        n_trees: int | str = "auto",
        punctuation: bool | str = "auto",
        word_ngrams: int | str = "auto",
        characters: str | None = "auto",
        char_ngrams: tuple[int, int] | str = "auto",
        weighting: str = "auto",
        encoder: Any = None,
        encoder_share: float | str = "auto",
        encoder_C: float | str = "auto",
        encoder_kernel: str = "auto",
        encoder_cache: str | os.PathLike[str] | None = None,
        cascade: bool = True,
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
        max_time: float | None = None,
        verbose: int = False,
    ) -> None:
        self.text = text
        self.features = features
        self.aim = aim
        self.kernel = kernel
        self.C = C
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.multi_class = multi_class
        self.loss = loss
        self.class_weight = class_weight
        self.n_trees = n_trees
        self.punctuation = punctuation
        self.word_ngrams = word_ngrams
        self.characters = characters
        self.char_ngrams = char_ngrams
        self.weighting = weighting
        self.encoder = encoder
        self.encoder_share = encoder_share
        self.encoder_C = encoder_C
        self.encoder_kernel = encoder_kernel
        self.encoder_cache = encoder_cache
        self.cascade = cascade
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.max_time = max_time
        self.verbose = verbose


class TableRegressor(TableEstimator):
    """Estimates a number for each row of a table, with settings chosen for R² on validation rows.

    The parameters and attributes are those of `TableClassifier` that are not about classes.
    """

    _is_regression: ClassVar = True
    _settings: ClassVar = SETTINGS | KERNEL_SETTINGS
    _other_rules: ClassVar = TABLE_RULES

    def __init__(
        self,
        *,
        text: Sequence[str] | None = None,
        features: Sequence[str] | None = None,
        kernel: str = "auto",
        C: float | str = "auto",
        gamma: float | str = "auto",
        degree: int | str = "auto",
        coef0: float | str = "auto",
        punctuation: bool | str = "auto",
        word_ngrams: int | str = "auto",
        characters: str | None = "auto",
        char_ngrams: tuple[int, int] | str = "auto",
        weighting: str = "auto",
        encoder: Any = None,
        encoder_share: float | str = "auto",
        encoder_C: float | str = "auto",
        encoder_kernel: str = "auto",
        encoder_cache: str | os.PathLike[str] | None = None,
        cascade: bool = True,
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
        max_time: float | None = None,
        verbose: int = False,
    ) -> None:
        self.text = text
        self.features = features
        self.kernel = kernel
        self.C = C
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.punctuation = punctuation
        self.word_ngrams = word_ngrams
        self.characters = characters
        self.char_ngrams = char_ngrams
        self.weighting = weighting
        self.encoder = encoder
        self.encoder_share = encoder_share
        self.encoder_C = encoder_C
        self.encoder_kernel = encoder_kernel
        self.encoder_cache = encoder_cache
        self.cascade = cascade
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.max_time = max_time
        self.verbose = verbose
