"""scikit-learn's interface over `training` and `models`."""

from softmargin.estimators.linear import LinearSVC
from softmargin.estimators.svc import SVC

__all__ = ["SVC", "LinearSVC"]
