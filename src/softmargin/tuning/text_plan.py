"""The settings of a linear model of text, and how they are chosen.

The search tunes on words alone, which is several times cheaper, and adds characters last. The
starting values and the order come from validation splits of seven public corpora.
"""

import math
import re
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, ClassVar

from softmargin.training.linear_fit import LinearSettings
from softmargin.tuning import many_labels
from softmargin.tuning.corpus import MAX_CLASSES_FOR_RANKING, TermChoice, may_rank
from softmargin.tuning.dataset import Dataset
from softmargin.tuning.search import Search
from softmargin.tuning.tasks import REGRESSION_LOSS, Regression

TRIAL_TOL, FINAL_TOL = 0.03, 0.01  # Tighter ones change few predictions.
RANKING_C = 1.0
# Work is the matrix's entries times its groups of 16 classes. Two cores do about 10⁸ a second.
MAX_WORK_WITH_CHARACTERS, MAX_WORK_WITH_PAIRS, MAX_WORK_IN_A_TRIAL = 2e9, 6e8, 1e8
ENTRIES_PER_CHARACTER = {"words": 0.15, "characters": 2.5}  # words: for each length of n-gram
MAX_CHARACTERS = 150_000_000  # whose n-grams take about 8 GB
SHORT_TEXT = 300  # characters
SYLLABIC = re.compile("[\u2e80-\u9fff\uac00-\ud7af]")


@dataclass(frozen=True)
class Recipe:
    punctuation: bool = True
    word_ngrams: int = 2
    characters: str | None = "char_wb"
    char_ngrams: tuple[int, int] = (2, 5)
    weighting: str = "idf"
    loss: str = "squared_hinge"
    C: float = 1.5
    class_weight: str | None = None
    n_trees: int = 0
    encoder_share: ClassVar[float] = 0

    def __post_init__(self) -> None:
        # Pinned settings may come as lists or NumPy's numbers.
        for name, kind in [
            ("punctuation", bool),
            ("word_ngrams", int),
            ("C", float),
            ("n_trees", int),
        ]:
            object.__setattr__(self, name, kind(getattr(self, name)))
        object.__setattr__(self, "char_ngrams", tuple(map(int, self.char_ngrams)))

    @property
    def terms(self) -> TermChoice:
        return TermChoice(*(getattr(self, name) for name in TermChoice._fields))

    def machine(self, seed: int, *, is_trial: bool) -> LinearSettings:
        tol = TRIAL_TOL if is_trial else FINAL_TOL
        if self.loss == "ranking":
            return LinearSettings(self.C, "hinge", tol, "crammer_singer", seed=seed)
        settings = LinearSettings(self.C, self.loss, tol, seed=seed)
        return many_labels.with_trees(settings, self.n_trees, is_trial=is_trial)

    def shown(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value or name != "n_trees"}


def affords_characters(size: int, machines: int) -> bool:
    """Whether texts of so many characters in all are worth their character n-grams."""
    work = many_labels.exact_work(ENTRIES_PER_CHARACTER["characters"] * size, machines)
    return work < MAX_WORK_WITH_CHARACTERS and size <= MAX_CHARACTERS


class TextPlan:
    """Where the search starts, what it may vary, and the fraction of rows that it can afford."""

    def __init__(self, data: Dataset, pinned: dict[str, Any]) -> None:
        task, texts = data.task, data.inputs.fields[0]
        self.notes: list[str] = []
        self.free = {setting.name for setting in fields(Recipe)} - pinned.keys()
        self.free -= {"word_ngrams", "char_ngrams", "n_trees", *task.needless_settings}
        if not may_rank(task):
            self.free.discard("loss")

        self._size, self._lanes = sum(map(len, texts)), math.ceil(task.outputs / 16)
        sample = "".join(text[:200] for text in texts[:: 1 + len(texts) // 500])
        is_syllabic = len(SYLLABIC.findall(sample)) > len(sample) / 4
        self._crosses_words = not is_syllabic and self._size < SHORT_TEXT * len(texts)
        loss = REGRESSION_LOSS if isinstance(task, Regression) else "squared_hinge"
        usual = Recipe(char_ngrams=(1, 3) if is_syllabic else (2, 5), loss=loss)
        self.start = replace(usual, **pinned)

        self._labels = task.outputs
        self._least_fraction = many_labels.least_fraction(len(texts), task.outputs)
        words_alone = self._entries(replace(self.start, characters=None))
        sizes = self._entries(self.start), words_alone
        if any(many_labels.wants_trees(size, task.outputs, pinned) for size in sizes):
            self.start = replace(self.start, n_trees=1)
            self.free.add("n_trees")
        if self.start.n_trees:
            self._plan_for_trees(pinned, (2, 2) if is_syllabic else (5, 5))
        else:
            self._leave_out_what_is_costly(pinned)

    def _plan_for_trees(self, pinned: dict[str, Any], few_characters: tuple[int, int]) -> None:
        """Costly data gets fewer trials, if a sample would have too few rows of each label."""
        self._crosses_words = False
        self.free.discard("loss")
        if "word_ngrams" not in pinned:
            self.free.add("word_ngrams")
        words = self._entries(replace(self.start, characters=None))
        if many_labels.TREE_GROUPS * words > MAX_WORK_IN_A_TRIAL:
            self.free.discard("word_ngrams")
            # Among many labels, each has too few rows to learn from pairs of words.
            self.start = replace(self.start, word_ngrams=pinned.get("word_ngrams", 1))
            if self._least_fraction >= 0.5:
                self.free &= {"characters", "n_trees"}
                self.notes.append("With so much text and so many labels, few settings were tried.")

        def is_costly() -> bool:
            return many_labels.affordable_trees(self._entries(self.start)) < self.start.n_trees

        if is_costly() and "char_ngrams" not in pinned:
            self.start = replace(self.start, char_ngrams=few_characters)
        if is_costly() and "characters" in self.free:
            self._leave_out_characters()

    def _leave_out_characters(self) -> None:
        self.start = replace(self.start, characters=None)
        self.free.remove("characters")
        self.notes.append(
            f"Character n-grams were left out, as too costly for {self._size:,} characters "
            f"and {self._labels:,} machines."
        )

    def _leave_out_what_is_costly(self, pinned: dict[str, Any]) -> None:
        if "characters" in self.free and not affords_characters(self._size, self._labels):
            self._leave_out_characters()
        has_many_machines = self._labels > MAX_CLASSES_FOR_RANKING
        is_costly = self._work > MAX_WORK_WITH_PAIRS and not self.start.characters
        if is_costly and has_many_machines and "word_ngrams" not in pinned:
            self.start = replace(self.start, word_ngrams=1)
            self.notes.append(
                "Pairs of words were left out, as too costly. Pin word_ngrams for them."
            )

    @property
    def fraction(self) -> float:
        """Once a sample is needed it is kept small, since two fits on all rows follow."""
        if self.start.n_trees:
            work = many_labels.TREE_GROUPS * self._entries(self.start)
            return max(MAX_WORK_IN_A_TRIAL / (work + 1), self._least_fraction)
        fraction = MAX_WORK_IN_A_TRIAL / self._work
        return fraction if fraction >= 0.5 else fraction / 3

    @property
    def probes(self) -> list[Recipe]:
        """First trials, which show how well a model can do."""
        return [replace(self.start, characters=None)]

    def choose(self, search: Search) -> Recipe:
        start, free = self.start, self.free
        best = replace(start, characters=None)
        challenges: dict[str, dict[str, Any]] = {
            "punctuation": {"punctuation": not start.punctuation},
            "word_ngrams": {"word_ngrams": 1},
            "weighting": {"weighting": "divergence"},
            "class_weight": {"class_weight": "balanced"},
            "loss": {"loss": "ranking", "C": RANKING_C if "C" in free else start.C},
        }
        for name, changes in challenges.items():
            if name in free:
                best = search.better(best, replace(best, **changes))
        if "C" in free:
            best = search.climb(best, "C", 2)

        if "n_trees" in free:
            # The methods are compared on words, at the cost that they would have in the end.
            entries = self._entries(replace(best, characters=start.characters))
            best = many_labels.choose_method(search, best, entries, self._labels)
            if "C" in free and not best.n_trees:
                best = search.climb(best, "C", 1 / 2, hurdle=0)

        words_alone, best = best, replace(best, characters=start.characters)
        if "characters" in free:
            best = search.better(best, words_alone)
            if best.characters and self._crosses_words:
                best = search.better(best, replace(best, characters="char"))
        return best

    def _entries(self, recipe: Recipe) -> float:
        """Of its matrix, roughly."""
        density = ENTRIES_PER_CHARACTER["words"] * recipe.word_ngrams
        if recipe.characters:
            shortest, longest = recipe.char_ngrams
            density += ENTRIES_PER_CHARACTER["characters"] * min(longest - shortest + 1, 4) / 4
        return density * self._size

    @property
    def _work(self) -> float:
        density = ENTRIES_PER_CHARACTER["words"] * self.start.word_ngrams
        if self.start.characters:
            density = ENTRIES_PER_CHARACTER["characters"]
        return density * self._size * self._lanes + 1
