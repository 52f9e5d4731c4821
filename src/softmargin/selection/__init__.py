"""Splitting data, choosing settings and judging the result."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from softmargin.selection.evaluation import evaluate as evaluate
    from softmargin.selection.plots import plot_boundary as plot_boundary
    from softmargin.selection.plots import plot_confusion as plot_confusion
    from softmargin.selection.plots import plot_learning_curve as plot_learning_curve
    from softmargin.selection.plots import plot_validation_curve as plot_validation_curve
    from softmargin.selection.report import Report as Report
    from softmargin.selection.scoring import evaluate_predictions as evaluate_predictions
    from softmargin.selection.search import PathSearchCV as PathSearchCV
    from softmargin.selection.splitting import Split as Split
    from softmargin.selection.splitting import split as split

# Each name is imported on first use, since scikit-learn takes a second to load.
_MODULES = {
    "PathSearchCV": "search",
    "Report": "report",
    "Split": "splitting",
    "evaluate": "evaluation",
    "evaluate_predictions": "scoring",
    "plot_boundary": "plots",
    "plot_confusion": "plots",
    "plot_learning_curve": "plots",
    "plot_validation_curve": "plots",
    "split": "splitting",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> object:
    if name in _MODULES:
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
