"""What `train` and `evaluate` found, for the terminal, for JSON and for the page."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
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


class Ranking(NamedTuple):
    """How sure the model is of each of some cases, and which of them are true."""

    sureness: Floats
    is_true: NDArray[np.bool_]


class Answers(NamedTuple):
    """For each test row."""

    truth: NDArray[Any]
    predicted: NDArray[Any]
    confidence: Floats | None  # the predicted class's probability, with one class a row
    top_labels: Ranking | None = None  # each row's few most probable, with several labels a row
    rare_classes: Mapping[Any, Ranking] = MappingProxyType({})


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
