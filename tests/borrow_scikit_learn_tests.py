"""A pytest plugin that puts softmargin's estimators in the place of scikit-learn's."""

import sklearn.svm

import softmargin

for name in softmargin.__all__:
    setattr(sklearn.svm, name, getattr(softmargin, name))
