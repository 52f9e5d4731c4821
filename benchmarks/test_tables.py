"""The table estimators, tuning included, against a grid search over a scikit-learn pipeline."""

import pandas as pd
import pytest
from sklearn import svm
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from softmargin import TableClassifier, TableRegressor

TEXT = ["Title", "Review Text"]
NUMBERS = ["Age", "Positive Feedback Count"]
CATEGORIES = ["Division Name", "Department Name", "Class Name"]
# The label, and any other column that the models get.
CASES = {
    "recommended": ("Recommended IND", []),
    "recommended, given the rating": ("Recommended IND", ["Rating"]),
    "rating": ("Rating", []),
    "rating, given the recommendation": ("Rating", ["Recommended IND"]),
}


def tuned_peer(numbers, is_regression):
    columns = make_column_transformer(
        *((TfidfVectorizer(sublinear_tf=True, ngram_range=(1, 2)), name) for name in TEXT),
        (StandardScaler(), numbers),
        (OneHotEncoder(handle_unknown="ignore"), CATEGORIES),
    )
    model, name = (Ridge(), "alpha") if is_regression else (svm.LinearSVC(), "C")
    grid = {f"model__{name}": [0.03, 0.1, 0.3, 1, 3]}
    return GridSearchCV(Pipeline([("columns", columns), ("model", model)]), grid, n_jobs=2)


@pytest.mark.parametrize("case", CASES)
def test_reviews(race, request, case):
    path = request.config.getoption("--data") / "tables" / "womens_clothing_reviews.csv.xz"
    if not path.exists():
        pytest.skip(f"No {path}. docs/benchmarks.md says where the sets are from.")
    label, others = CASES[case]
    data = pd.read_csv(path).fillna(dict.fromkeys([*TEXT, *CATEGORIES], ""))
    train, test = train_test_split(data, test_size=0.2, random_state=0)
    make = TableRegressor if label == "Rating" else TableClassifier
    model = make(text=TEXT, features=NUMBERS + others + CATEGORIES)
    ours, _ = race.run(lambda: model.fit(train, train[label]))
    peer = tuned_peer(NUMBERS + others, is_regression=label == "Rating")
    theirs, _ = race.time(lambda: peer.fit(train, train[label]))
    scores = [f"{fitted.score(test, test[label]):.4f}" for fitted in (model, peer)]
    race.report(ours, {"GridSearchCV": theirs}, f"test score {scores[0]} against {scores[1]}")
