"""Fast support vector machines with scikit-learn's interface."""

from importlib import import_module
from typing import TYPE_CHECKING

from softmargin.migration import register_removed_modules

if TYPE_CHECKING:
    from softmargin.estimators import (
        SVC,
        SVR,
        LinearSVC,
        LinearSVR,
        NuSVC,
        NuSVR,
        OneClassSVM,
        TableClassifier,
        TableRegressor,
        TextClassifier,
        l1_min_c,
    )
    from softmargin.loading import load

__all__ = [
    "SVC",
    "SVR",
    "LinearSVC",
    "LinearSVR",
    "NuSVC",
    "NuSVR",
    "OneClassSVM",
    "TableClassifier",
    "TableRegressor",
    "TextClassifier",
    "l1_min_c",
    "load",
]

register_removed_modules()


def __getattr__(name: str) -> object:
    # The estimators need scikit-learn, which takes a second to import.
    if name == "load":
        return import_module("softmargin.loading").load
    if name in __all__:
        return getattr(import_module("softmargin.estimators"), name)
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*globals(), *__all__])
