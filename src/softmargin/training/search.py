"""A search that changes one setting at a time, and keeps what helps on validation rows."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple, Protocol, TypeVar

import numpy as np

from softmargin.training.corpus import TermChoice
from softmargin.training.validation import Outcome, Settings, Validation

MOST_STEPS = 5  # along one setting


class Choice(Protocol):
    """A frozen dataclass of settings."""

    __dataclass_fields__: ClassVar[dict[str, Any]]

    @property
    def terms(self) -> TermChoice | None: ...
    @property
    def class_weight(self) -> str | None: ...
    def machine(self, seed: int, *, is_trial: bool) -> Settings: ...
    def shown(self) -> dict[str, Any]: ...


C = TypeVar("C", bound=Choice)


class Trial(NamedTuple):
    settings: dict[str, Any]
    score: float


class Search:
    def __init__(
        self,
        validation: Validation[TermChoice | None],
        seed: int,
        on_trial: Callable[[Trial], None],
    ) -> None:
        self.validation, self._seed, self._on_trial = validation, seed, on_trial
        self.trials: list[Trial] = []
        self._outcomes: dict[Choice, Outcome] = {}

    def run(self, choice: Choice) -> Outcome:
        if choice not in self._outcomes:
            settings = choice.machine(self._seed, is_trial=True)
            outcome = self.validation.run(choice.terms, settings, choice.class_weight)
            self._outcomes[choice] = outcome
            self.trials.append(Trial(choice.shown(), outcome.verdict.score))
            self._on_trial(self.trials[-1])
        return self._outcomes[choice]

    def outcome_of(self, winner: Choice) -> Outcome:
        """With its outputs, even if it once lost."""
        if winner in self._outcomes and self._outcomes[winner].outputs.size == 0:
            del self._outcomes[winner]
        return self.run(winner)

    def better(self, holder: C, challenger: C, hurdle: float = 1) -> C:
        """The challenger must win by `hurdle` standard errors. Much less follows the noise."""
        if self.validation.supervisor.is_out_of_time:
            return holder
        held = self.run(holder)
        has_won = self.run(challenger).beats(held, hurdle)
        winner, loser = (challenger, holder) if has_won else (holder, challenger)
        # With many classes, the outputs of every trial would fill the memory.
        self._outcomes[loser] = self._outcomes[loser]._replace(outputs=np.zeros(0))
        return winner

    def climb(self, start: C, name: str, factor: float, hurdle: float = 1) -> C:
        """Multiply a setting by the factor while that helps, or else divide it."""
        best = start
        for step in (factor, 1 / factor):
            for _ in range(MOST_STEPS):
                challenger = replace(best, **{name: getattr(best, name) * step})
                if self.better(best, challenger, hurdle) is best:
                    break
                best = challenger
            if best is not start:
                break
        return best
