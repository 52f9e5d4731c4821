"""A text classifier's settings, and the search for them.

The search changes one setting at a time and keeps what helps. It tunes on words alone, which is
several times cheaper, and adds characters last. The defaults and the order come from validation
splits of seven public corpora.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from softmargin.training.corpus import TermChoice
from softmargin.training.linear import LinearSettings
from softmargin.training.validation import Outcome, Validation

TRIAL_TOL = 0.03  # A tighter one changes few predictions.
HURDLE = 1  # standard errors by which a challenger must win; less only follows the noise
MOST_STEPS_IN_C = 5
RANKING_C = 1.0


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

    @property
    def is_balanced(self) -> bool:
        return self.class_weight == "balanced"

    def machine(self, tol: float, seed: int) -> LinearSettings:
        if self.loss == "ranking":
            return LinearSettings(self.C, "hinge", tol, "crammer_singer", seed=seed)
        return LinearSettings(self.C, self.loss, tol, seed=seed)


class Trial(NamedTuple):
    recipe: Recipe
    score: float


class Search:
    def __init__(
        self, validation: Validation[TermChoice], seed: int, on_trial: Callable[[Trial], None]
    ) -> None:
        self.outcomes: dict[Recipe, Outcome] = {}
        self._validation, self._seed, self._on_trial = validation, seed, on_trial

    def run(self, recipe: Recipe) -> Outcome:
        if recipe not in self.outcomes:
            settings = recipe.machine(TRIAL_TOL, self._seed)
            outcome = self._validation.run(recipe.terms, settings, balanced=recipe.is_balanced)
            self.outcomes[recipe] = outcome
            self._on_trial(Trial(recipe, outcome.verdict.score))
        return self.outcomes[recipe]

    def best(self, start: Recipe, free: Collection[str], *, crosses_words: bool) -> Recipe:
        """Vary the settings that are `free`."""
        best = replace(start, characters=None)
        challenges: dict[str, dict[str, Any]] = {
            "punctuation": {"punctuation": not start.punctuation},
            "weighting": {"weighting": "divergence"},
            "class_weight": {"class_weight": "balanced"},
            "loss": {"loss": "ranking", "C": RANKING_C if "C" in free else start.C},
        }
        for name, changes in challenges.items():
            if name in free:
                best = self._better(best, replace(best, **changes))
        if "C" in free:
            best = self._best_c(best)

        words_alone, best = best, replace(best, characters=start.characters)
        if "characters" in free:
            best = self._better(best, words_alone)
            if best.characters and crosses_words:
                best = self._better(best, replace(best, characters="char"))
        return best

    def _better(self, holder: Recipe, challenger: Recipe) -> Recipe:
        if self._validation.supervisor.is_out_of_time:
            return holder
        held = self.run(holder)
        return challenger if self.run(challenger).beats(held, HURDLE) else holder

    def _best_c(self, start: Recipe) -> Recipe:
        best = start
        for factor in (2, 0.5):
            for _ in range(MOST_STEPS_IN_C):
                previous, best = best, self._better(best, replace(best, C=best.C * factor))
                if best is previous:
                    break
            if best is not start:
                break
        return best
