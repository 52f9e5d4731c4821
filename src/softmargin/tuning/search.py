"""A search that changes one setting at a time, and keeps what helps on validation rows."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from softmargin._core.arguments import Floats
from softmargin.training.supervision import Supervisor
from softmargin.tuning.tasks import Verdict

MAX_STEPS = 5  # along one setting


class Candidate(Protocol):
    """A frozen dataclass of settings."""

    __dataclass_fields__: ClassVar[dict[str, Any]]

    def shown(self) -> dict[str, Any]: ...


class Trial(NamedTuple):
    settings: dict[str, Any]
    score: float


class Outcome(NamedTuple):
    outputs: Floats  # of the held-out rows
    verdict: Verdict
    least_weight: float = 0  # of the machines, if they were pruned
    prune: Callable[[], Outcome] | None = None  # if they are large enough for that


class Search:
    def __init__(
        self,
        validate: Callable[[Any], Outcome],
        supervisor: Supervisor,
        on_trial: Callable[[Trial], None],
    ) -> None:
        self._validate, self._supervisor, self._on_trial = validate, supervisor, on_trial
        self.trials: list[Trial] = []
        self._outcomes: dict[Candidate, Outcome] = {}

    def record(self, candidate: Candidate, outcome: Outcome) -> None:
        self._outcomes[candidate] = outcome
        self.trials.append(Trial(candidate.shown(), outcome.verdict.score))
        self._on_trial(self.trials[-1])

    def _run(self, candidate: Candidate) -> Outcome:
        if candidate not in self._outcomes:
            self.record(candidate, self._validate(candidate))
        return self._outcomes[candidate]

    def outcome_of(self, winner: Candidate) -> Outcome:
        """With its outputs, even if it once lost, and after any pruning."""
        if winner in self._outcomes and self._outcomes[winner].outputs.size == 0:
            del self._outcomes[winner]
        outcome = self._run(winner)
        return outcome.prune() if outcome.prune else outcome

    def better[C: Candidate](self, holder: C, challenger: C, hurdle: float = 1) -> C:
        """The challenger must win by `hurdle` standard errors. Much less follows the noise."""
        if self._supervisor.is_out_of_time:
            return holder
        held = self._run(holder)
        has_won = self._run(challenger).verdict.beats(held.verdict, hurdle)
        winner, loser = (challenger, holder) if has_won else (holder, challenger)
        # With many classes, the outputs of every trial would fill the memory.
        self._outcomes[loser] = self._outcomes[loser]._replace(outputs=np.zeros(0), prune=None)
        return winner

    def climb[C: Candidate](self, start: C, name: str, factor: float, hurdle: float = 1) -> C:
        """Multiply a setting by the factor while that helps, or else divide it."""
        best = start
        for step in (factor, 1 / factor):
            for _ in range(MAX_STEPS):
                challenger = replace(best, **{name: getattr(best, name) * step})
                if self.better(best, challenger, hurdle) is best:
                    break
                best = challenger
            if best is not start:
                break
        return best
