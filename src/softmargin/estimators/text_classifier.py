"""A classifier of raw text that chooses its own settings."""

import sys
import warnings
from collections.abc import Callable
from dataclasses import asdict, fields, replace
from functools import partial
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from softmargin._core.arguments import Floats
from softmargin.estimators import parameters as rules
from softmargin.estimators.base import seed_of
from softmargin.estimators.parameters import check_parameters
from softmargin.estimators.saving import Savable
from softmargin.models import explanation
from softmargin.models.decisions import Abstention, ManyLabels, top_classes
from softmargin.models.explanation import Explanation, Term
from softmargin.models.file.container import Fields
from softmargin.models.file.record import Record
from softmargin.models.resources import thread_count
from softmargin.selection.scoring import evaluate_predictions
from softmargin.training.examples import checked_examples
from softmargin.training.recipe import Recipe, Trial
from softmargin.training.supervision import Supervisor
from softmargin.training.targets import Task, plain
from softmargin.training.text import TextFit, fit_text
from softmargin.training.text_records import read_text_fit, text_fit_record

AUTO = rules.one_of("auto")


class Suspect(NamedTuple):
    """With lists of labels, one of the two is None: a label is either spurious or lacking."""

    row: int
    label: Any
    suggested: Any
    margin: float  # by which the row's label wins without the row's own help; below zero


class TextClassifier(ClassifierMixin, Savable):
    """Classifies raw text, with features, weighting, loss and C chosen on validation rows.

    Lists of labels make it multi-label. Any setting that is not "auto" is pinned.

    Parameters
    ----------
    aim : {"accuracy", "macro_f1"}, default="accuracy"
        What the search maximises. With lists of labels, "accuracy" stands for micro-F1.
    punctuation : bool or "auto"
        Whether punctuation marks are tokens.
    word_ngrams : int or "auto"
        The most tokens in a term.
    characters : {"char_wb", "char"}, None or "auto"
        Character n-grams within words, across them, or not at all.
    char_ngrams : (int, int) or "auto"
    weighting : {"idf", "divergence"} or "auto"
        "divergence" also weighs each term by how much it says about the class.
    loss : {"squared_hinge", "hinge", "ranking"} or "auto"
    C : float or "auto"
    class_weight : "balanced", None or "auto"
    random_state : int, RandomState or None, default=None
        Seeds the validation rows and the solver. None is a fixed seed.
    n_jobs : int or None, default=None
        Threads. None is every allowed core. The model does not depend on it.
    max_time : float or None, default=None
        Seconds for the whole fit. The search ends early to leave the last fit its share.
    verbose : bool or int, default=False
        Report each trial, and the last fit's progress, on standard error.

    Attributes
    ----------
    classes_ : ndarray
    settings_ : dict
        The eight settings from `punctuation` to `class_weight`, as chosen or pinned.
    trials_ : list of dict
        The settings that were tried, each with its "score".
    validation_score_ : float or None
        The chosen settings' aim. They were chosen on the same rows, so it is no test score.
    notes_ : list of str
        What was left out or cut short, for the size of the data.
    thresholds_ : ndarray
        Only with lists of labels: the score above which each label is given.
    converged_ : bool
    feature_names_in_ : ndarray
        Only if the texts came in a table.
    """

    _rules: ClassVar = {
        "aim": rules.one_of("accuracy", "macro_f1"),
        "punctuation": AUTO | rules.BOOLEAN,
        "word_ngrams": AUTO | rules.integer(1, 100),
        "characters": AUTO | rules.one_of("char_wb", "char") | rules.NONE,
        "char_ngrams": AUTO | rules.NGRAM_RANGE,
        "weighting": AUTO | rules.one_of("idf", "divergence"),
        "loss": AUTO | rules.one_of("squared_hinge", "hinge", "ranking"),
        "C": AUTO | rules.POSITIVE,
        "class_weight": AUTO | rules.one_of("balanced") | rules.NONE,
        "random_state": rules.SEED,
    } | {name: rules.COMMON[name] for name in ("n_jobs", "max_time", "verbose")}
    _fit: TextFit

    def __init__(
        self,
        *,
        aim: str = "accuracy",
        punctuation: bool | str = "auto",
        word_ngrams: int | str = "auto",
        characters: str | None = "auto",
        char_ngrams: tuple[int, int] | str = "auto",
        weighting: str = "auto",
        loss: str = "auto",
        C: float | str = "auto",
        class_weight: str | None = "auto",
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
        max_time: float | None = None,
        verbose: int = False,
    ) -> None:
        self.aim = aim
        self.punctuation = punctuation
        self.word_ngrams = word_ngrams
        self.characters = characters
        self.char_ngrams = char_ngrams
        self.weighting = weighting
        self.loss = loss
        self.C = C
        self.class_weight = class_weight
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.max_time = max_time
        self.verbose = verbose

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None = None,
        *,
        groups: Any = None,
        time: Any = None,
    ) -> Self:
        """Choose the settings on validation rows, then train on every row.

        X is a column of texts, or a table of several. Weights are relative to each other. The
        rows of a group, like copies of a text, are never on both sides of the validation. With
        `time`, it is on the latest rows.
        """
        return self._fit_with({}, X, y, sample_weight, groups, time)

    def refit(
        self,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None = None,
        *,
        groups: Any = None,
        time: Any = None,
    ) -> Self:
        """As `fit`, but with `settings_` for all that is "auto". Give it old rows and new."""
        return self._fit_with(self.settings_, X, y, sample_weight, groups, time)

    def predict(self, X: Any, *, precision: float | None = None) -> Any:
        """An array of each text's label, or a list of lists of labels.

        With `precision`, a label that falls short of `abstention(precision).threshold` is
        withheld: it becomes None, or is left out of its list.
        """
        decision = self._fitted.decision
        predict: Callable[[Floats], NDArray[Any]] = decision.predict
        if precision is not None:
            predict = partial(
                decision.predict, least_probability=self.abstention(precision).threshold
            )
        labels = self._map_outputs(X, predict)
        return labels.tolist() if isinstance(decision, ManyLabels) else labels

    def decision_function(self, X: Any) -> Floats:
        """Score each text for each class. Two classes get one score, positive for the second."""
        outputs = self._map_outputs(X, lambda outputs: outputs)
        return outputs[:, 0] if self._has_one_score else outputs

    def predict_proba(self, X: Any) -> Floats:
        """Each class's probability, calibrated on the validation rows."""
        return self._map_outputs(X, self._fitted.decision.probabilities)

    def top_k(self, X: Any, k: int = 3) -> tuple[NDArray[Any], Floats]:
        """Each text's k most probable labels, and their probabilities, the highest first."""
        if not rules.integer(1).allows(k):
            raise ValueError(f"k must be an integer from 1, but is {k!r}.")
        top = self._map_outputs(X, partial(top_classes, self._fitted.decision, count=k))
        return self.classes_[top["position"]], top["probability"]

    def abstention(self, precision: float) -> Abstention:
        """The threshold for `predict(X, precision=precision)`, and its precision and coverage."""
        return self._fitted.curve.abstention(precision)

    def score(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> float:
        """Accuracy, or micro-F1 for lists of labels."""
        task: Task = "multilabel" if hasattr(self, "thresholds_") else "classification"
        report = evaluate_predictions(y, self.predict(X), sample_weight=sample_weight, task=task)
        return report.metrics["micro_f1" if task == "multilabel" else "accuracy"] or 0.0

    def explain(self, text: Any, label: Any = None) -> Explanation:
        """The terms that make up one text's score for a label, by default the most probable.

        For a model of several columns, `text` maps their names to strings.
        """
        fit = self._fitted
        row = {name: [cell] for name, cell in text.items()} if hasattr(text, "items") else [text]
        return explanation.explain(
            fit.machines, fit.decision, fit.machines.features.fields(row), label
        )

    def top_terms(self, count: int = 10, *, characters: bool = False) -> dict[Any, list[Term]]:
        """For each class, the words that speak most for it, and character n-grams on request."""
        if not rules.integer(1).allows(count):
            raise ValueError(f"count must be an integer from 1, but is {count!r}.")
        return explanation.top_terms(self._fitted.machines, self._fit.decision, count, characters)

    def likely_mislabelled(self, count: int = 20) -> list[Suspect]:
        """The training rows whose labels the other rows contradict most. Up to 1,000 are kept."""
        labels = [*map(plain, self.classes_), None]
        rows = zip(*(column[:count].tolist() for column in self._fit.doubts), strict=True)
        return [
            Suspect(row, labels[own], labels[other], margin) for row, own, other, margin in rows
        ]

    @property
    def classes_(self) -> NDArray[Any]:
        return self._fitted.decision.classes

    @property
    def settings_(self) -> dict[str, Any]:
        return asdict(self._fitted.recipe)

    @property
    def trials_(self) -> list[dict[str, Any]]:
        return [asdict(recipe) | {"score": score} for recipe, score in self._fitted.trials]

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
        if not isinstance(decision := self._fitted.decision, ManyLabels):
            raise AttributeError("Only a model of lists of labels has thresholds_.")
        return decision.thresholds

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        if not (columns := self._fitted.machines.features.columns):
            raise AttributeError("The texts did not come in a table with named columns.")
        return np.array(columns, object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.classifier_tags.multi_label = True
        tags.input_tags.two_d_array = False
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fit")

    @property
    def _fitted(self) -> TextFit:
        if not hasattr(self, "_fit"):
            check_is_fitted(self)
        return self._fit

    @property
    def _has_one_score(self) -> bool:
        return len(self.classes_) == 2 and not isinstance(self._fit.decision, ManyLabels)

    def _map_outputs(self, X: Any, function: Callable[[Floats], NDArray[Any]]) -> NDArray[Any]:
        machines = self._fitted.machines
        return machines.map_outputs(machines.features.fields(X), self.n_jobs, function)

    def _fit_with(
        self, earlier: dict[str, Any], X: Any, y: Any, weights: Any, groups: Any, time: Any
    ) -> Self:
        self._check_parameters()
        supervisor = Supervisor(thread_count(self.n_jobs), self.max_time, bool(self.verbose))
        settings = {setting.name: getattr(self, setting.name) for setting in fields(Recipe)}
        pinned = earlier | {name: value for name, value in settings.items() if value != "auto"}
        examples, rows = checked_examples(X, y, weights, groups, time, self.aim)
        fit = fit_text(examples, pinned, supervisor, seed_of(self.random_state), self._report)
        if self.verbose:
            print(*fit.notes, f"Chose {fit.recipe}", sep="\n", file=sys.stderr)
        if fit.shortfall:
            warnings.warn(fit.shortfall, ConvergenceWarning, stacklevel=3)
        self._fit = replace(fit, doubts=fit.doubts._replace(rows=rows[fit.doubts.rows]))
        return self

    def _report(self, trial: Trial) -> None:
        if self.verbose:
            print(f"{trial.score:.4f} {trial.recipe}", file=sys.stderr)

    def _check_parameters(self) -> None:
        check_parameters(self, self._rules)

    def _record(self) -> Fields:
        return super()._record() | text_fit_record(self._fit)

    def _restore(self, record: Record) -> None:
        self._fit = read_text_fit(record)
