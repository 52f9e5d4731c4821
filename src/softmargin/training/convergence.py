"""What a fit's outcomes mean to the user."""

import math
from dataclasses import dataclass
from functools import cached_property

from softmargin._core.arguments import Outcomes, Stop

NO_HARD_MARGIN = {
    Stop.INSEPARABLE: "any margin is narrower than 1e-6 of the data's radius",
    Stop.NO_SEPARATOR: "a bounded search found no separator",
}
SHORTFALLS = {
    Stop.OUT_OF_TIME: "max_time ran out. Allow more time.",
    Stop.OUT_OF_ITERATIONS: (
        "the limit on iterations was reached. The likely cause is a large C or features of very "
        "different scales. Scale the features, lower C or raise max_iter."
    ),
    Stop.STALLED: (
        "rounding error hides further progress. The likely cause is huge feature or kernel "
        "values, a huge C or a tiny tol. Scale the features, lower C or raise tol."
    ),
}


def meaningful_tol(tol: float, C: float) -> float:
    """A hard margin needs a separator, which an error of 1 or more does not promise."""
    return min(tol, 0.5) if math.isinf(C) else tol


@dataclass(frozen=True, eq=False)
class Convergence:
    """Raises on creation if a hard margin was sought and not found."""

    outcomes: Outcomes
    measure: str  # what tol bounds
    tol: float

    def __post_init__(self) -> None:
        for stop, reason in NO_HARD_MARGIN.items():
            if stop in self._stops:
                raise ValueError(
                    f"C=inf asks for a hard margin, but the data is not separable: {reason}. "
                    "Use a finite C."
                )

    @cached_property
    def _stops(self) -> set[int]:
        return set(self.outcomes.stops.tolist())

    @property
    def converged(self) -> bool:
        return self._stops <= {Stop.CONVERGED}

    @property
    def worst_error(self) -> float:
        return float(self.outcomes.errors.max())

    def shortfall(self) -> str:
        """How far an unconverged fit is from its tolerance, and why."""
        unfinished = self.outcomes.stops != Stop.CONVERGED
        stop = Stop(self.outcomes.stops[unfinished][self.outcomes.errors[unfinished].argmax()])
        if Stop.NO_MARGIN in self._stops:
            return (
                "The fit did not converge to a margin that can be told from zero, because nu is "
                "too small for classes that overlap so much, or the features are badly scaled. "
                "Raise nu, or scale the features."
            )
        cause, bound = SHORTFALLS[stop], " at most" * (stop == Stop.STALLED)
        return (
            f"The fit did not converge: its {self.measure} is {self.worst_error:.3g}{bound}, "
            f"above tol={self.tol:g}, because {cause}"
        )
