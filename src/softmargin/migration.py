"""Opens the pickles of release 0.1.0, which name private classes by their modules of that time.

A class that such a pickle names may gain fields that have defaults. If it moves, or changes in
another way, it gets an entry in MOVED. The kept pickles in tests/saved/ show when one is missing.

Every `import softmargin` runs this module, so it imports a class only when a pickle asks for it.
"""

import sys
from collections.abc import Callable
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

# By old module and old name: today's class, or one below that turns itself into today's.
MOVED = {
    "softmargin.estimators.tuned": {"TableModel": "softmargin.migration:TableModel"},
    "softmargin.models.decisions": {
        name: f"softmargin.models.operating_points:{name}"
        for name in ("Abstention", "PrecisionCurve")
    },
    "softmargin.training.goals": {"Doubts": "softmargin.tuning.tasks:LabelIssues"},
    "softmargin.training.learning": {
        "Learnt": "softmargin.migration:Learnt",
        "Suspect": "softmargin.tuning.tuned_model:Suspect",
    },
    "softmargin.training.search": {"Trial": "softmargin.tuning.search:Trial"},
}
# Those that still exist set `__getattr__ = moved_from(__name__)` themselves.
REMOVED_MODULES = [f"softmargin.training.{name}" for name in ("goals", "learning", "search")]


class Learnt:
    def __setstate__(self, state: dict[str, Any]) -> None:
        state["label_issues"] = state.pop("doubts")
        _become(self, resolve_name("softmargin.tuning.tuned_model:TunedModel")(**state))


class TableModel:
    def __setstate__(self, state: dict[str, Any]) -> None:
        is_estimate = "_fit" in state and state["_fit"].model.decision.task == "regression"
        kind = "TableRegressor" if is_estimate else "TableClassifier"
        new = resolve_name(f"softmargin:{kind}")()
        vars(new).update(state)
        _become(self, new)


def _become(old: object, new: object) -> None:
    """In place, because the unpickler already holds the old object."""
    old.__dict__.update(vars(new))
    old.__class__ = type(new)


def moved_from(module: str) -> Callable[[str], Any]:
    """A module's `__getattr__`, which finds the classes that have left it."""

    def find(name: str) -> Any:
        if name not in MOVED[module]:
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        return resolve_name(MOVED[module][name])

    return find


def register_removed_modules() -> None:
    for name in REMOVED_MODULES:
        sys.modules[name] = module = ModuleType(name)
        vars(module)["__getattr__"] = moved_from(name)
