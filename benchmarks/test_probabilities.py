"""The cost and the log loss of probability=True."""

import pytest
from sklearn import svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics import log_loss

import softmargin

CASES = {"20news:1": ("LinearSVC", {}), "letter": ("SVC", {"C": 16, "gamma": 4})}


@pytest.mark.parametrize("name", CASES)
def test_probability(race, load, name):
    estimator, settings = CASES[name]
    X, y, X_test, y_test = load(name)
    make = getattr(softmargin, estimator)
    ours, model = race.run(lambda: make(probability=True, **settings).fit(X, y))
    plain, _ = race.time(lambda: make(**settings).fit(X, y))
    peer = CalibratedClassifierCV(getattr(svm, estimator)(**settings), n_jobs=-1)
    theirs, _ = race.time(lambda: peer.fit(X, y))
    losses = [log_loss(y_test, fitted.predict_proba(X_test)) for fitted in (model, peer)]
    note = f"{ours / plain:.1f} plain fits, log loss {losses[0]:.3f} against {losses[1]:.3f}"
    race.report(ours, {"CalibratedClassifierCV": theirs}, note)
