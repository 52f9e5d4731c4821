"""What `train` and `evaluate` found, for the terminal, for JSON and for the page."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from numpy.typing import NDArray

from softmargin._core.arguments import Floats
from softmargin.models.features import Term
from softmargin.selection.report import Report


class Case(NamedTuple):
    """A row worth a look."""

    place: str  # such as "line 12"
    excerpt: str
    label: Any  # a class, a list of them, a number, or None
    predicted: Any
    probability: float | None  # of what was predicted


class Answers(NamedTuple):
    """For each test row."""

    truth: NDArray[Any]
    predicted: NDArray[Any]
    confidence: Floats | None  # the predicted class's probability, with one class a row


@dataclass(frozen=True, eq=False)
class Findings:
    data: str = ""  # the file's name
    facts: dict[str, str] = field(default_factory=dict)  # such as "Label": "category"
    report: Report | None = None  # None if no row could be tested
    answers: Answers | None = None
    worst_errors: list[Case] = field(default_factory=list)
    top_terms: dict[Any, list[Term]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)
    aim: str = ""  # what the trials' scores are; higher is better
    trials: list[tuple[dict[str, Any], float]] = field(default_factory=list)
    suspects: list[Case] = field(default_factory=list)  # likely mislabelled
