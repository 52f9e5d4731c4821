"""Saving and loading 300 MB of weights. Unlike ours, the peers neither sync nor check a file."""

import pickle

import joblib
import numpy as np
import pytest
from scipy import sparse

import softmargin

each_size = pytest.mark.parametrize("classes", [72])


@pytest.fixture
def model(classes):
    rows = sparse.csr_array(sparse.eye_array(classes, 2**20))
    model = softmargin.LinearSVC().fit(rows, np.arange(classes))
    model.coef_ = np.random.default_rng(0).random((2**20, classes), np.float32).T
    return model


def dump_pickle(model, path):
    with open(path, "wb") as file:
        pickle.dump(model, file, protocol=5)


def load_pickle(path):
    with open(path, "rb") as file:
        return pickle.load(file)


PEERS = {"pickle": (dump_pickle, load_pickle), "joblib": (joblib.dump, joblib.load)}


@each_size
def test_save(race, model, tmp_path):
    ours, _ = race.run(lambda: model.save(tmp_path / "ours"))
    peers = {
        name: race.time(lambda dump=dump: dump(model, tmp_path / "theirs"))[0]
        for name, (dump, _) in PEERS.items()
    }
    race.report(ours, peers)


@each_size
def test_load(race, model, tmp_path):
    path, peers = tmp_path / "model", {}
    for name, (dump, load) in PEERS.items():
        dump(model, path)
        peers[name], _ = race.time(lambda load=load: load(path))
    model.save(path)
    ours, loaded = race.run(lambda: softmargin.load(path))
    assert np.array_equal(loaded.coef_, model.coef_)
    race.report(ours, peers)
