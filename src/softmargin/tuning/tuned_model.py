"""A model, with what its tuning found."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from softmargin.models.decisions import Estimate
from softmargin.models.model import Model
from softmargin.tuning.pins import kernel_among
from softmargin.tuning.search import Trial
from softmargin.tuning.tasks import LabelIssues


class Suspect(NamedTuple):
    """A training row whose label the other rows contradict.

    Attributes
    ----------
    row : int
        Its position in training.
    label, suggested : object
        What it has, and what is likelier. With lists of labels, one of the two is None: a label
        is either spurious or lacking.
    margin : float
        By which its label wins without the row's own help, less a penalty if its words are unlike
        its class's. It is below zero.
    """

    row: int
    label: Any
    suggested: Any
    margin: float


@dataclass(frozen=True, eq=False)
class TunedModel:
    model: Model
    settings: dict[str, Any]
    trials: list[Trial]
    score: float | None  # on validation rows
    notes: list[str]
    label_issues: LabelIssues  # the most doubtful first
    shortfall: str | None  # if the last fit did not converge
    sketch: NDArray[np.uint32] | None = None  # of the training rows, to recognise them by
    aim: str | None = None  # Format version 1 does not record it.

    def pins_for(self, pinned: dict[str, Any], *, is_multilabel: bool) -> dict[str, Any]:
        """The settings that train a model like this without a search, but for those `pinned`."""
        pins = dict(self.settings)
        needs_ovr = is_multilabel or pinned.get("n_trees")
        kernel = kernel_among(pinned if needs_ovr or "loss" in pinned else pins | pinned)
        if kernel != kernel_among(pins):
            return pinned
        if is_multilabel and self.model.decision.task != "multilabel":
            # Ranking or balancing, chosen for one label a row, cannot serve several.
            pins |= {"loss": "squared_hinge", "class_weight": None}
        if pinned.get("n_trees") and pins.get("loss") == "ranking":
            pins["loss"] = "squared_hinge"
        if needs_ovr or pinned.get("loss") == "ranking":
            pins.pop("multi_class", None)
        if pinned.get("loss") == "ranking" or pinned.get("multi_class", "ovr") != "ovr":
            pins.pop("n_trees", None)
        elif not isinstance(self.model.decision, Estimate):
            pins.setdefault("n_trees", 0)
        return pins | pinned

    def suspects(self, count: int) -> list[Suspect]:
        decision = self.model.decision
        labels = [] if isinstance(decision, Estimate) else [*decision.classes.tolist(), None]
        rows = zip(*(column[:count].tolist() for column in self.label_issues), strict=True)
        return [
            Suspect(row, labels[own], labels[other], margin) for row, own, other, margin in rows
        ]
