"""What is to be learnt (a label, several, or a number), how to train for it, and how to judge."""

from softmargin.tuning.tasks.base import NO_ISSUES, LabelIssues, Truth, Verdict
from softmargin.tuning.tasks.choice import Task, task_for
from softmargin.tuning.tasks.classification import Classification
from softmargin.tuning.tasks.multilabel import MultiLabel
from softmargin.tuning.tasks.regression import REGRESSION_LOSS, Regression

__all__ = [
    "NO_ISSUES",
    "REGRESSION_LOSS",
    "Classification",
    "LabelIssues",
    "MultiLabel",
    "Regression",
    "Task",
    "Truth",
    "Verdict",
    "task_for",
]
