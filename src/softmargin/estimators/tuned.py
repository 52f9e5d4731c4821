"""What the models that choose their own settings share."""

import os
import sys
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.base import TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from softmargin._core.arguments import Floats
from softmargin.data.inputs import Inputs
from softmargin.data.joined_labels import joining_of
from softmargin.data.labels import (
    Labelling,
    as_numbers,
    check_rows,
    read_labelling,
    read_labels_like,
    read_like,
    read_truth,
)
from softmargin.data.weights import given_weights
from softmargin.estimators import parameters as rules
from softmargin.estimators.base import seed_of, shown, sparse_type
from softmargin.estimators.saving import Savable
from softmargin.migration import moved_from
from softmargin.models import explanation, linear_form, metrics
from softmargin.models.answering import Answerer, Demands
from softmargin.models.decisions import Estimate, ManyLabels, OneLabel
from softmargin.models.encoders.encoder import Encoder
from softmargin.models.explanation import Explanation
from softmargin.models.features import Features, Term
from softmargin.models.file.container import Fields
from softmargin.models.file.record import Record
from softmargin.models.model import Model
from softmargin.models.operating_points import Abstention
from softmargin.models.trees import MAX_TREES
from softmargin.system.resources import thread_count
from softmargin.training.supervision import Supervisor
from softmargin.tuning.dataset import Dataset, with_validation
from softmargin.tuning.encoder_plan import Encoding
from softmargin.tuning.folds import Division
from softmargin.tuning.records import read_tuned, tuned_record
from softmargin.tuning.search import Trial
from softmargin.tuning.tuned_model import Suspect, TunedModel
from softmargin.tuning.tuner import Tuner

AUTO = rules.one_of("auto")
SETTINGS = {
    "punctuation": AUTO | rules.BOOLEAN,
    "word_ngrams": AUTO | rules.integer(1, 100),
    "characters": AUTO | rules.one_of("char_wb", "char") | rules.NONE,
    "char_ngrams": AUTO | rules.NGRAM_RANGE,
    "weighting": AUTO | rules.one_of("idf", "divergence"),
    "C": AUTO | rules.POSITIVE,
    "encoder_share": AUTO | rules.number("a number from 0 to 1", lambda v: 0 <= v <= 1),
    "encoder_C": AUTO | rules.POSITIVE,
    "encoder_kernel": AUTO | rules.one_of("linear", "rbf"),
}
CLASSIFIER_SETTINGS = {
    "loss": AUTO | rules.one_of("squared_hinge", "hinge", "ranking"),
    "class_weight": AUTO | rules.CLASSIFIER["class_weight"],
    "n_trees": AUTO | rules.integer(0, MAX_TREES),
}
AIM = AUTO | rules.one_of("accuracy", "macro_f1")
PATH = rules.Rule(
    "a name or a path", lambda v: isinstance(v, str | os.PathLike) and bool(os.fspath(v))
)
ENCODES = rules.Rule(
    "an object with encode(texts)", lambda v: not isinstance(v, str) and hasattr(v, "encode")
)
CONTROLS = {
    "random_state": rules.SEED,
    "encoder": rules.NONE | PATH | ENCODES,
    "encoder_cache": rules.NONE | PATH,
    "cascade": rules.BOOLEAN,
} | {name: rules.COMMON[name] for name in ("n_jobs", "max_time", "verbose")}
__getattr__ = moved_from(__name__)


def _has_classes(model: Tuned) -> bool:
    return not model._is_regression


class Tuned(TransformerMixin, Savable, ABC):
    _is_regression: ClassVar = False
    _settings: ClassVar[dict[str, rules.Rule]]  # Those that are not "auto" are pinned.
    _other_rules: ClassVar[dict[str, rules.Rule]]
    _fit: TunedModel
    encoder: Any
    encoder_cache: str | os.PathLike[str] | None
    cascade: bool
    random_state: Any
    n_jobs: int | None
    max_time: float | None
    verbose: int

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None = None,
        *,
        groups: Any = None,
        time: Any = None,
        validation: tuple[Any, Any] | None = None,
    ) -> Self:
        """Choose the settings on validation rows, then train on every row.

        Weights are relative to each other. The rows of a group, like copies of a row, are never on
        both sides of the validation. With `time`, it is on late rows. `validation` is your own
        (X, y) to validate on, which is not trained on.
        """
        return self._tune(
            X, y, None, validation, sample_weight=sample_weight, groups=groups, time=time
        )

    def refit(
        self,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None = None,
        *,
        groups: Any = None,
        time: Any = None,
        validation: tuple[Any, Any] | None = None,
    ) -> Self:
        """As `fit`, but with `settings_` for all that is "auto". Give it old rows and new."""
        earlier = self._fitted
        return self._tune(
            X, y, earlier, validation, sample_weight=sample_weight, groups=groups, time=time
        )

    def predict(
        self,
        X: Any,
        *,
        precision: float | None = None,
        recall: Mapping[Any, float] | None = None,
        allow_empty: bool = False,
    ) -> Any:
        """An array of each row's label or estimate, or several labels in the form that `fit` got.

        With `precision`, a label that is too unsure for its class to reach it is withheld: it
        becomes None, or is left out of its list. `recall` maps a label to the share of its rows
        that must be found. `allow_empty` lets a list of labels be empty, though none was in `fit`.
        """
        model = self._model
        decision = model.decision
        is_plain = precision is None and recall is None and not allow_empty
        if is_plain and not isinstance(decision, ManyLabels):
            return self._map_outputs(X, decision.predict)
        as_marks = isinstance(decision, ManyLabels) and decision.is_matrix
        answerer = Answerer(model, Demands(precision, recall, allow_empty), as_marks=as_marks)
        answers = answerer.answer(self._inputs(X), self.n_jobs)
        return answers.tolist() if isinstance(decision, ManyLabels) and not as_marks else answers

    @available_if(_has_classes)
    def decision_function(self, X: Any) -> Floats:
        """Score each row for each class. Two classes get one score, positive for the second."""
        scores = self._map_outputs(X, self._labeller.scores)
        return scores[:, 1] if self._labeller.outputs < len(self.classes_) else scores

    @available_if(_has_classes)
    def predict_proba(self, X: Any) -> Floats:
        """Each class's probability, calibrated on the validation rows."""
        return self._map_outputs(X, self._labeller.probabilities)

    def top_k(self, X: Any, k: int = 3) -> tuple[NDArray[Any], Floats]:
        """Each row's k most probable labels, and their probabilities, the highest first.

        `LinearSVC`, `SVC` and `NuSVC` give scores here, not probabilities.
        """
        classes, count = self.classes_, rules.checked_count(k, "k")
        top = self._model.top_classes(self._inputs(X), self.n_jobs, count)
        return classes[top["position"]], top["value"]

    def abstention(self, precision: float, label: Any = None) -> Abstention:
        """What `predict(X, precision=precision)` gave on validation rows, in all or for a label."""
        return self._fitted.model.abstention(precision, label)

    def score(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> float:
        """Accuracy, micro-F1 for lists of labels, or R² for estimates."""
        decision = self._fitted.model.decision
        answers = self.predict(X)
        truth = read_truth(y, self, answers)
        predicted = read_like(truth, answers, "the model's answer")
        check_rows(truth, len(predicted), "X")
        weights = given_weights(sample_weight, len(truth))
        if isinstance(decision, Estimate):
            return metrics.r_squared(as_numbers(truth, "y"), predicted, weights) or 0.0
        score = metrics.micro_f1 if isinstance(decision, ManyLabels) else metrics.accuracy
        return score(truth, predicted, weights)

    def transform(self, X: Any) -> Any:
        """The features that the model computes for each row, as a sparse matrix if X has text.

        For a linear model, ``transform(X) @ coef_.T + intercept_`` gives the scores. A pairwise
        model gets one for each pair of classes.
        """
        matrix = linear_form.feature_matrix(self._model, self._inputs(X), self.n_jobs)
        return sparse_type()(matrix) if sparse.issparse(matrix) else matrix

    def fit_transform(self, X: Any, y: Any = None, **fit_params: Any) -> Any:
        """`fit`, and then `transform` the same rows."""
        rows = list(X) if isinstance(X, Iterator) else X
        return self.fit(rows, y, **fit_params).transform(rows)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """A distinct name for each column of `transform`, such as "word:late" or "shop = oslo".

        If the model was fitted on an array, `input_features` can name the array's columns.
        """
        return linear_form.names(self._stages, self._column_names(input_features))

    def explain(self, row: Any, label: Any = None) -> Explanation:
        """The terms that make up one text's score for a label, by default the predicted one.

        For a model of several columns, `row` maps their names to values.
        """
        model = self._model
        if len(getattr(row, "shape", ())) != 2:
            row = {name: [cell] for name, cell in row.items()} if hasattr(row, "items") else [row]
        if (rows := self._inputs(row)).size != 1:
            raise ValueError(f"explain takes one row, but got {rows.size}.")
        return explanation.explain(model, rows, label)

    def top_terms(self, count: int = 10, *, characters: bool = False) -> dict[Any, list[Term]]:
        """For each class, the words that speak most for it, and character n-grams on request."""
        return explanation.top_terms(
            self._fitted.model, rules.checked_count(count, "count"), characters
        )

    def likely_mislabelled(self, count: int = 20) -> list[Suspect]:
        """The training rows whose labels the other rows contradict most. Up to 1,000 are kept."""
        return self._fitted.suspects(rules.checked_count(count, "count"))

    @property
    def classes_(self) -> NDArray[Any]:
        return self._labeller.classes

    @property
    def coef_(self) -> Any:
        weights = linear_form.coefficients(self._stages)
        if self._is_regression:
            weights = (weights.toarray() if sparse.issparse(weights) else weights)[0]
        return shown(weights)

    @property
    def intercept_(self) -> Floats:
        intercepts: Floats = shown(linear_form.intercepts(self._stages))
        return intercepts

    @property
    def aim_(self) -> str:
        return self._fitted.aim or getattr(self, "aim", "r2")

    @property
    def settings_(self) -> dict[str, Any]:
        return dict(self._fitted.settings)

    @property
    def trials_(self) -> list[dict[str, Any]]:
        return [settings | {"score": score} for settings, score in self._fitted.trials]

    @property
    def validation_score_(self) -> float | None:
        return self._fitted.score

    @property
    def notes_(self) -> list[str]:
        return list(self._fitted.notes)

    @property
    def converged_(self) -> bool:
        return self._fitted.shortfall is None

    @property
    def thresholds_(self) -> Floats:
        if not isinstance(decision := self._fitted.model.decision, ManyLabels):
            raise AttributeError("Only a model of lists of labels has thresholds_.")
        return decision.thresholds

    @property
    def n_features_in_(self) -> int:
        if not (width := self._fitted.model.features.given):
            raise AttributeError("Only a model of a matrix has n_features_in_.")
        return width

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        if not (names := self._fitted.model.features.names):
            raise AttributeError("The rows did not come in a table with named columns.")
        return np.array(names, object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = []
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fit")

    @property
    def _fitted(self) -> TunedModel:
        if not hasattr(self, "_fit"):
            check_is_fitted(self)
        return self._fit

    @property
    def _stages(self) -> Model:
        """With its cascade only if that is turned on."""
        model = self._fitted.model
        return model.without_cascade if model.cascade and not self.cascade else model

    @property
    def _model(self) -> Model:
        """Ready to answer."""
        model = self._stages
        if (embedding := model.features.embedding) and not embedding.encoder.is_open:
            embedding.encoder.open(self.encoder)
        return model

    @property
    def _unnamed_columns(self) -> int:
        """How many columns the model knows only by their numbers."""
        return self._fitted.model.features.given

    def _column_names(self, given: Any) -> dict[str, str]:
        if not (count := self._unnamed_columns):
            return {}
        names = [f"x{at}" for at in range(count)] if given is None else list(map(str, given))
        if len(names) != count:
            raise ValueError(
                f"input_features should have length equal to the {count} columns of X, but has "
                f"{len(names)} names."
            )
        return {str(at): name for at, name in enumerate(names)}

    def _open_encoder(self, source: Any) -> None:
        """After loading. Without a `source`, it is the one that the file names."""
        if embedding := self._fit.model.features.embedding:
            embedding.encoder.open(source)
        if source is not None:
            self.encoder = source

    def _saved_parameters(self) -> dict[str, Any]:
        """A file cannot hold an encoder that is an object."""
        parameters = super()._saved_parameters()
        for name in ("encoder", "encoder_cache"):
            parameters[name] = (
                os.fspath(parameters[name]) if PATH.allows(parameters[name]) else None
            )
        return parameters

    @property
    def _labeller(self) -> OneLabel | ManyLabels:
        if isinstance(decision := self._fitted.model.decision, Estimate):
            raise AttributeError("This model estimates a number, and has no classes.")
        return decision

    def _map_outputs(self, X: Any, function: Callable[[Floats], NDArray[Any]]) -> NDArray[Any]:
        return self._model.map_outputs(self._inputs(X), self.n_jobs, function)

    def _inputs(self, X: Any) -> Inputs:
        return self._read(X, self._fitted.model.features)

    def _read(self, X: Any, features: Features) -> Inputs:
        return features.rows(X)

    def _inputs_and_sketch(self, X: Any) -> tuple[Inputs, NDArray[np.uint32] | None]:
        return self._inputs(X), self._fitted.sketch

    @abstractmethod
    def _dataset(
        self, X: Any, labelling: Labelling, earlier: TunedModel | None, **others: Any
    ) -> Dataset:
        """`others` are for `dataset_of`."""

    def _tune(
        self, X: Any, y: Any, earlier: TunedModel | None, validation: Any, **others: Any
    ) -> Self:
        self._check_parameters()
        threads, seed = thread_count(self.n_jobs), seed_of(self.random_state)
        aim = getattr(self, "aim", "r2")
        supervisor = Supervisor(threads, self.max_time, bool(self.verbose))
        labelling = read_labelling(y, is_regression=self._is_regression)
        _warn_of_joined_labels(labelling)
        data = self._dataset(X, labelling, earlier, aim=aim, threads=threads, **others)
        if validation is not None:
            if not (isinstance(validation, tuple | list) and len(validation) == 2):
                raise ValueError("validation must be a pair (X, y).")
            targets = read_labels_like(labelling, validation[1], "the validation's y")
            data = with_validation(data, self._read(validation[0], data.outline), targets, threads)
        pins = {
            name: value for name in self._settings if not AUTO.allows(value := getattr(self, name))
        }
        encoding = None
        if self.encoder is not None:
            before = earlier.model.features.embedding if earlier else None
            encoder = before.encoder.resolve(self.encoder) if before else Encoder.of(self.encoder)
            encoding = Encoding(encoder, bool(self.cascade), self.encoder_cache)
        division = Division(data, seed)
        tuner = Tuner(data, division, pins, supervisor, seed, self._report, earlier, encoding)
        fit = tuner.train(np.arange(data.inputs.size), supervisor)
        if encoding:
            encoding.encoder.forget()
        if self.verbose:
            print(*fit.notes, f"Chose {fit.settings} for {fit.aim}", sep="\n", file=sys.stderr)
        if fit.shortfall:
            warnings.warn(fit.shortfall, ConvergenceWarning, stacklevel=3)
        self._fit = fit
        return self

    def _report(self, trial: Trial) -> None:
        if self.verbose:
            print(f"{trial.score:.4f} {trial.settings}", file=sys.stderr)

    def _check_parameters(self) -> None:
        rules.check_parameters(self, self._settings | self._other_rules | CONTROLS)

    def _record(self) -> Fields:
        return super()._record() | tuned_record(self._fit)

    def _restore(self, record: Record) -> None:
        self._fit = read_tuned(record)


def _warn_of_joined_labels(labelling: Labelling) -> None:
    if isinstance(labelling.targets[0], str):
        joining = joining_of(set(labelling.targets))
        if joining and joining.is_evident:
            warnings.warn(
                f"Each string of y, such as {joining.example!r:.60}, is taken as one class. If it "
                f"holds several labels, pass lists: [text.split({joining.mark!r}) for text in y].",
                stacklevel=4,
            )
