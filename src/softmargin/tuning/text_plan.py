"""The settings of a linear model of text, and how they are chosen.

The search tunes on words alone, which is several times cheaper, and adds characters last. The
starting values and the order come from validation splits of seven public corpora.
"""

import math
import re
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

from softmargin.training.linear_fit import LinearSettings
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

    def __post_init__(self) -> None:
        # Pinned settings may come as lists or NumPy's numbers.
        for name, kind in [("punctuation", bool), ("word_ngrams", int), ("C", float)]:
            object.__setattr__(self, name, kind(getattr(self, name)))
        object.__setattr__(self, "char_ngrams", tuple(map(int, self.char_ngrams)))

    @property
    def terms(self) -> TermChoice:
        return TermChoice(*(getattr(self, name) for name in TermChoice._fields))

    def machine(self, seed: int, *, is_trial: bool) -> LinearSettings:
        tol = TRIAL_TOL if is_trial else FINAL_TOL
        if self.loss == "ranking":
            return LinearSettings(self.C, "hinge", tol, "crammer_singer", seed=seed)
        return LinearSettings(self.C, self.loss, tol, seed=seed)

    def shown(self) -> dict[str, Any]:
        return asdict(self)


def affords_characters(size: int, machines: int) -> bool:
    """Whether texts of so many characters in all are worth their character n-grams."""
    work = ENTRIES_PER_CHARACTER["characters"] * size * math.ceil(machines / 16)
    return work < MAX_WORK_WITH_CHARACTERS and size <= MAX_CHARACTERS


class TextPlan:
    """Where the search starts, what it may vary, and the fraction of rows that it can afford."""

    def __init__(self, data: Dataset, pinned: dict[str, Any]) -> None:
        task, texts = data.task, data.inputs.fields[0]
        self.notes: list[str] = []
        self.free = {setting.name for setting in fields(Recipe)} - pinned.keys()
        self.free -= {"word_ngrams", "char_ngrams", *task.needless_settings}
        if not may_rank(task):
            self.free.discard("loss")

        self._size, self._lanes = sum(map(len, texts)), math.ceil(task.outputs / 16)
        sample = "".join(text[:200] for text in texts[:: 1 + len(texts) // 500])
        is_syllabic = len(SYLLABIC.findall(sample)) > len(sample) / 4
        self._crosses_words = not is_syllabic and self._size < SHORT_TEXT * len(texts)
        loss = REGRESSION_LOSS if isinstance(task, Regression) else "squared_hinge"
        usual = Recipe(char_ngrams=(1, 3) if is_syllabic else (2, 5), loss=loss)
        self.start = replace(usual, **pinned)

        if "characters" in self.free and not affords_characters(self._size, task.outputs):
            self.start = replace(self.start, characters=None)
            self.free.remove("characters")
            self.notes.append(
                f"Character n-grams were left out, as too costly for {self._size:,} characters "
                f"and {task.outputs:,} machines."
            )
        has_many_machines = task.outputs > MAX_CLASSES_FOR_RANKING
        is_costly = self._work > MAX_WORK_WITH_PAIRS and not self.start.characters
        if is_costly and has_many_machines and "word_ngrams" not in pinned:
            self.start = replace(self.start, word_ngrams=1)
            self.notes.append(
                "Pairs of words were left out, as too costly. Pin word_ngrams for them."
            )

    @property
    def fraction(self) -> float:
        """Once a sample is needed it is kept small, since two fits on all rows follow."""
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
            "weighting": {"weighting": "divergence"},
            "class_weight": {"class_weight": "balanced"},
            "loss": {"loss": "ranking", "C": RANKING_C if "C" in free else start.C},
        }
        for name, changes in challenges.items():
            if name in free:
                best = search.better(best, replace(best, **changes))
        if "C" in free:
            best = search.climb(best, "C", 2)

        words_alone, best = best, replace(best, characters=start.characters)
        if "characters" in free:
            best = search.better(best, words_alone)
            if best.characters and self._crosses_words:
                best = search.better(best, replace(best, characters="char"))
        return best

    @property
    def _work(self) -> float:
        density = ENTRIES_PER_CHARACTER["words"] * self.start.word_ngrams
        if self.start.characters:
            density = ENTRIES_PER_CHARACTER["characters"]
        return density * self._size * self._lanes + 1
