"""A classifier of raw text that chooses its own settings."""

import sys
import warnings
from dataclasses import fields, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import ClassifierTags, Tags

from softmargin.estimators import parameters as rules
from softmargin.estimators.base import seed_of
from softmargin.estimators.tuned import Tuned
from softmargin.models.file.record import Record
from softmargin.system.resources import thread_count
from softmargin.training.supervision import Supervisor
from softmargin.tuning.dataset import checked_examples
from softmargin.tuning.search import Trial
from softmargin.tuning.tasks import MultiLabel
from softmargin.tuning.text_plan import Recipe
from softmargin.tuning.tuner import Tuner

AUTO = rules.one_of("auto")
SETTINGS = [setting.name for setting in fields(Recipe)]


class TextClassifier(Tuned):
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
        The fewest and the most characters in a term.
    weighting : {"idf", "divergence"} or "auto"
        "divergence" also weighs each term by how much it says about the class.
    loss : {"squared_hinge", "hinge", "ranking"} or "auto"
        "ranking" is one machine for all classes; the others are one-against-all.
    C : float or "auto"
        The cost of slack.
    class_weight : "balanced", None or "auto"
        "balanced" gives every class the same total weight.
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
        The sorted labels.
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
        Whether the last fit reached its tolerance.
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

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags(multi_label=True)
        tags.input_tags.string = tags.target_tags.required = True
        tags.input_tags.two_d_array = False
        return tags

    def _fit_with(
        self, earlier: dict[str, Any], X: Any, y: Any, weights: Any, groups: Any, time: Any
    ) -> Self:
        self._check_parameters()
        supervisor = Supervisor(thread_count(self.n_jobs), self.max_time, bool(self.verbose))
        seed = seed_of(self.random_state)
        examples, folds, rows = checked_examples(X, y, weights, groups, time, self.aim, seed)
        is_multilabel = isinstance(examples.task, MultiLabel)
        if earlier and is_multilabel and not hasattr(self, "thresholds_"):
            # Ranking or balancing, chosen for one label a row, cannot serve several.
            earlier = earlier | {"loss": "squared_hinge", "class_weight": None}
        pinned = earlier | {n: getattr(self, n) for n in SETTINGS if getattr(self, n) != "auto"}
        tuner = Tuner(examples, folds, pinned, supervisor, seed, self._report)
        fit = tuner.train(np.arange(len(rows)), supervisor)
        if self.verbose:
            print(*fit.notes, f"Chose {fit.settings}", sep="\n", file=sys.stderr)
        if fit.shortfall:
            warnings.warn(fit.shortfall, ConvergenceWarning, stacklevel=3)
        self._fit = replace(
            fit, label_issues=fit.label_issues._replace(rows=rows[fit.label_issues.rows])
        )
        return self

    def _report(self, trial: Trial) -> None:
        if self.verbose:
            print(f"{trial.score:.4f} {trial.settings}", file=sys.stderr)

    def _check_parameters(self) -> None:
        rules.check_parameters(self, self._rules)

    def _restore(self, record: Record) -> None:
        super()._restore(record)
        record.require(self._fit.model.is_text_classifier, "is not a linear classifier of text")
        settings = self._fit.settings
        are_sound = settings.keys() == set(SETTINGS) and all(
            self._rules[name].allows(value) and not AUTO.allows(value)
            for name, value in settings.items()
        )
        record["training"].require(are_sound, "are invalid", "settings")
