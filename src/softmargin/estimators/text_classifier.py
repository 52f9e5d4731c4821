"""A classifier of raw text that chooses its own settings."""

import os
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from sklearn.utils import ClassifierTags, Tags

from softmargin.data.documents import columns_in, texts_in
from softmargin.data.inputs import Inputs
from softmargin.data.labels import Labelling
from softmargin.estimators.tuned import AIM, AUTO, CLASSIFIER_SETTINGS, SETTINGS, Tuned
from softmargin.estimators.validation import records_as_columns
from softmargin.models.features import Features
from softmargin.models.file.record import Record
from softmargin.models.text_features import fields_of
from softmargin.tuning.dataset import Dataset, dataset_of
from softmargin.tuning.encoder_plan import SETTINGS as ENCODER_SETTINGS
from softmargin.tuning.tuned_model import TunedModel


class TextClassifier(Tuned):
    """Classifies raw text, with features, weighting, loss and C chosen on validation rows.

    X is a column of texts, or a table of several. Lists of labels make it multi-label. Any
    setting that is not "auto" is pinned.

    Parameters
    ----------
    aim : {"auto", "accuracy", "macro_f1"}, default="auto"
        What tuning maximises. "macro_f1" also tunes the decision threshold. "auto" is accuracy,
        unless that would neglect a rare class. With lists of labels, accuracy means micro-F1.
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
    class_weight : dict, "balanced", None or "auto"
        A weight for each class, and 1 for one that a dict lacks. "balanced" gives every class the
        same total weight.
    n_trees : int or "auto"
        How many label trees to average, or 0 for none. "auto" tries them with over 200 labels.
    encoder : str, path, object or None, default=None
        A pretrained sentence encoder, whose embedding joins the words: a model's name on the
        Hugging Face Hub, a folder, or any object with ``encode(texts)``.
    encoder_share : float or "auto"
        The embedding's part of a row's squared length. 0 drops it, and 1 drops the words.
    encoder_C : float or "auto"
        C for the model that has the embedding.
    encoder_kernel : {"linear", "rbf"} or "auto"
        "rbf" is a kernel machine on the embedding alone.
    encoder_cache : path or None, default=None
        A file that keeps the training texts' embeddings for later fits.
    cascade : bool, default=True
        With an encoder, whether words alone answer the texts that they are sure of.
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
    coef_ : ndarray or sparse matrix of shape (n_outputs, n_features)
        The weight of each column of `transform`. Two classes have one row, and more have one for
        each class. A kernel model or a label tree has none.
    intercept_ : ndarray of shape (n_outputs,)
        What is added to each score.
    aim_ : str
        The aim that it was tuned for.
    settings_ : dict
        The eight settings from `punctuation` to `class_weight`, as chosen or pinned, and those of
        any trees or encoder.
    trials_ : list of dict
        The settings that were tried, each with its "score".
    validation_score_ : float or None
        The chosen settings' aim. They were chosen on the same rows, so it is no test score.
    notes_ : list of str
        What you should know: what was left out or cut short, why the aim is macro-F1, and whether
        the model is no better than a constant or never predicts some class.
    thresholds_ : ndarray
        Only with lists of labels: the score above which each label is given.
    converged_ : bool
        Whether the last fit reached its tolerance.
    feature_names_in_ : ndarray
        Only if the texts came in a table.
    """

    _settings: ClassVar = SETTINGS | CLASSIFIER_SETTINGS
    _other_rules: ClassVar = {"aim": AIM}

    def __init__(
        self,
        *,
        aim: str = "auto",
        punctuation: bool | str = "auto",
        word_ngrams: int | str = "auto",
        characters: str | None = "auto",
        char_ngrams: tuple[int, int] | str = "auto",
        weighting: str = "auto",
        loss: str = "auto",
        C: float | str = "auto",
        class_weight: str | Mapping[Any, float] | None = "auto",
        n_trees: int | str = "auto",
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
        self.aim = aim
        self.punctuation = punctuation
        self.word_ngrams = word_ngrams
        self.characters = characters
        self.char_ngrams = char_ngrams
        self.weighting = weighting
        self.loss = loss
        self.C = C
        self.class_weight = class_weight
        self.n_trees = n_trees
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

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags(multi_label=True)
        tags.input_tags.string = tags.target_tags.required = True
        tags.input_tags.two_d_array = False
        return tags

    def _dataset(
        self, X: Any, labelling: Labelling, earlier: TunedModel | None, **others: Any
    ) -> Dataset:
        X = records_as_columns(X)
        table, names = columns_in(X), earlier.model.features.names if earlier else []
        if table and names and table.keys() >= set(names):
            table = {name: table[name] for name in names}
        if others["time"] is False:
            others["time"] = None
        fields = [texts_in(X)] if table is None else fields_of(table)
        return dataset_of(Inputs(fields), tuple(table or ()), labelling, **others)

    def _read(self, X: Any, features: Features) -> Inputs:
        return super()._read(records_as_columns(X), features)

    def _restore(self, record: Record) -> None:
        super()._restore(record)
        record.require(self._fit.model.is_text_classifier, "is not a linear classifier of text")
        settings = self._fit.settings
        optional = {"n_trees", *ENCODER_SETTINGS}
        are_sound = settings.keys() | optional == self._settings.keys() and all(
            self._settings[name].allows(value) and not AUTO.allows(value)
            for name, value in settings.items()
        )
        record["training"].require(are_sound, "are invalid", "settings")
