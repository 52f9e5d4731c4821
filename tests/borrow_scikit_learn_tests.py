"""A pytest plugin that puts softmargin's classes in the place of scikit-learn's."""

import sklearn.feature_extraction.text
import sklearn.svm

import softmargin.text

for theirs, ours in [(sklearn.svm, softmargin), (sklearn.feature_extraction.text, softmargin.text)]:
    for name in set(theirs.__all__) & set(ours.__all__):
        setattr(theirs, name, getattr(ours, name))
