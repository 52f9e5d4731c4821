"""Models of tables of text, numbers and categories, which choose their own settings."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.utils import ClassifierTags, RegressorTags, Tags

from softmargin.data.documents import columns_in, texts_in
from softmargin.data.inputs import Inputs
from softmargin.data.labels import Labelling
from softmargin.data.matrices import checked_matrix
from softmargin.estimators import parameters as rules
from softmargin.estimators.tuned import AIM, AUTO, CLASSIFIER_SETTINGS, SETTINGS, Tuned
from softmargin.io.frames import frame_table, is_categorical
from softmargin.io.labelled_rows import times_in
from softmargin.io.layout import Layout
from softmargin.io.roles import ColumnChoice, choose_roles
from softmargin.models.decisions import Estimate
from softmargin.models.file.record import Record
from softmargin.tuning.dataset import Dataset, dataset_of
from softmargin.tuning.tuner import TunedModel

KERNEL_SETTINGS = {
    "kernel": AUTO | rules.one_of("linear", "rbf", "poly", "sigmoid"),
    "gamma": AUTO | rules.POSITIVE,
    "degree": AUTO | rules.KERNEL["degree"],
    "coef0": AUTO | rules.FINITE,
}
NAMES = rules.NONE | rules.Rule(
    "a list of column names",
    lambda names: isinstance(names, Sequence | np.ndarray) and not isinstance(names, str),
)
TABLE_RULES = {"text": NAMES, "features": NAMES, "device": rules.KERNEL["device"]}


class TableEstimator(Tuned):
    text: Sequence[str] | None
    features: Sequence[str] | None
    device: str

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

    def _dataset(
        self, X: Any, labelling: Labelling, earlier: TunedModel | None, **others: Any
    ) -> Dataset:
        time = others.pop("time")
        given_time = None if time is False else time
        if sparse.issparse(X) or (earlier and earlier.model.features.given):
            array = X if sparse.issparse(X) else np.asarray(X)
            matrix, _ = checked_matrix(array, others["threads"], distinct_columns=True)
            return dataset_of(Inputs([], matrix=matrix), (), labelling, time=given_time, **others)
        if (columns := _columns_in(X)) is None:
            return dataset_of(Inputs([texts_in(X)]), (), labelling, time=given_time, **others)

        table, named = frame_table(columns), self._named_columns(earlier)
        if not named.names and not _has_names(X):
            # An array's columns have no names to tell an identifier by, so each one counts.
            is_numeric = all(table.kind(name) == "number" for name in table.names)
            named = ColumnChoice(features=table.names if is_numeric else ())
        categorical = {name for name, column in columns.items() if is_categorical(column)}
        named = replace(named, no_time=time is not None)
        roles = choose_roles(table, named, uses_all=True, categorical=categorical)
        layout = Layout.for_roles(roles)
        time = times_in(table, roles, is_named=False) if roles.time else given_time
        data = dataset_of(layout.inputs(table), layout.text, labelling, time=time, **others)
        notes = [f"The column {roles.time!r} orders the rows in time."] * bool(roles.time)
        if unused := roles.unused(table):
            notes.append(f"These columns are not used: {', '.join(map(repr, unused[:20]))}.")
        return replace(data, notes=(*notes, *data.notes))

    def _named_columns(self, earlier: TunedModel | None) -> ColumnChoice:
        if earlier and self.text is None and self.features is None:
            layout = Layout.of(earlier.model.features)
            return ColumnChoice(text=layout.text, features=layout.numbers + layout.categories)
        text = None if self.text is None else list(map(str, self.text))
        features = [] if self.features is None else list(map(str, self.features))
        return ColumnChoice(text=text, features=features)

    def _inputs(self, X: Any) -> Inputs:
        features = self._fitted.model.features
        columns = _columns_in(X) if features.names and not sparse.issparse(X) else None
        if columns is None:
            return features.rows(X)
        reads_all = self.text is None and self.features is None
        if reads_all and not _has_names(X) and len(columns) != (width := len(features.names)):
            raise ValueError(f"X has {len(columns)} columns, but the model reads {width}.")
        if absent := [name for name in features.names if name not in columns]:
            raise ValueError(f"The model reads a table's columns, and {absent} are not there.")
        return Layout.of(features).inputs(frame_table({n: columns[n] for n in features.names}))

    def _map_outputs(self, X: Any, function: Any) -> Any:
        model = self._fit.model
        if (machines := model.machines.on(self.device)) is not model.machines:
            model = replace(model, machines=machines)
        return model.map_outputs(self._inputs(X), self.n_jobs, function)

    def _restore(self, record: Record) -> None:
        super()._restore(record)
        is_estimate = isinstance(self._fit.model.decision, Estimate)
        record.require(is_estimate == self._is_regression, "is of another kind", "decision")


def _has_names(X: Any) -> bool:
    return not isinstance(X, np.ndarray | list | tuple)


def _columns_in(X: Any) -> dict[str, Any] | None:
    """None for plain texts. A list of rows is a table too."""
    if isinstance(X, list | tuple) and X and isinstance(X[0], list | tuple | np.ndarray):
        X = np.array(X, object)
    return columns_in(X)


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
    device : {"cpu", "cuda"}, default="cpu"
        Where a kernel's values are computed.

    Attributes
    ----------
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
        aim: str = "accuracy",
        kernel: str = "auto",
        C: float | str = "auto",
        gamma: float | str = "auto",
        degree: int | str = "auto",
        coef0: float | str = "auto",
        multi_class: str = "auto",
        loss: str = "auto",
        class_weight: str | None = "auto",
        punctuation: bool | str = "auto",
        word_ngrams: int | str = "auto",
        characters: str | None = "auto",
        char_ngrams: tuple[int, int] | str = "auto",
        weighting: str = "auto",
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
        max_time: float | None = None,
        verbose: int = False,
        device: str = "cpu",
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
        self.punctuation = punctuation
        self.word_ngrams = word_ngrams
        self.characters = characters
        self.char_ngrams = char_ngrams
        self.weighting = weighting
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.max_time = max_time
        self.verbose = verbose
        self.device = device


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
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
        max_time: float | None = None,
        verbose: int = False,
        device: str = "cpu",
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
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.max_time = max_time
        self.verbose = verbose
        self.device = device
