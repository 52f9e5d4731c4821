"""Pickles of every release open, and those of this one name nothing private."""

import pickle
import subprocess
import sys

import pytest
from saved_models import PICKLES, RECIPES, visible
from test_model_file import assert_same

import softmargin


@pytest.mark.parametrize("name", RECIPES)
def test_a_released_pickle_has_all_that_a_model_file_holds(name, tmp_path):
    model, rows = pickle.loads((PICKLES / f"{name}.pickle").read_bytes()), RECIPES[name][1]
    model.save(tmp_path / "model")
    assert_same(visible(softmargin.load(tmp_path / "model"), rows), visible(model, rows))


@pytest.mark.parametrize("load", ["pickle.load", "joblib.load"])
def test_a_released_pickle_opens_before_softmargin_is_imported(load):
    code = f"import sys, joblib, pickle; print({load}(open(sys.argv[1], 'rb')).predict(['猫']))"
    command = [sys.executable, "-X", "utf8", "-c", code, PICKLES / "TextClassifier.pickle"]
    expected = pickle.loads(command[-1].read_bytes()).predict(["猫"])
    assert subprocess.check_output(command, encoding="utf-8", timeout=120) == f"{expected}\n"
