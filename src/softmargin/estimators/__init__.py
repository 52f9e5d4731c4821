"""scikit-learn's interface over `training` and `models`."""

from softmargin.estimators.l1_bound import l1_min_c
from softmargin.estimators.linear_svc import LinearSVC
from softmargin.estimators.linear_svr import LinearSVR
from softmargin.estimators.one_class import OneClassSVM
from softmargin.estimators.svc import SVC, NuSVC
from softmargin.estimators.svr import SVR, NuSVR
from softmargin.estimators.tables import TableClassifier, TableRegressor
from softmargin.estimators.text_classifier import TextClassifier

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
]

# A pickle names a class by its __module__, and only the public one is sure to stay.
for _name in __all__:
    globals()[_name].__module__ = "softmargin"
