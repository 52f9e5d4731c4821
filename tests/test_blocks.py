"""Dual steps on blocks of rows, against objectives recomputed in NumPy."""

import numpy as np
import pytest
from scipy import sparse

from softmargin import LinearSVC
from softmargin._core import base
from softmargin._core.arguments import Matrix, Supervision
from softmargin.training.blockwise.blocks import Iterate, RowBlock, choose_rho
from softmargin.training.linear_fit import LinearSettings

ROWS, FEATURES = 240, 30


@pytest.mark.parametrize("scale", [1, 2])
@pytest.mark.parametrize(("classes", "dtype"), [(3, np.float64), (20, np.float32)])
@pytest.mark.parametrize("intercept", [{}, {"fit_intercept": False}, {"intercept_scaling": 0.5}])
@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_blocks_reach_the_gap_that_they_certify(loss, intercept, classes, dtype, scale):
    random = np.random.default_rng(0)
    x = sparse.csr_array(random.normal(size=(ROWS, FEATURES)) * (random.random((ROWS, 1)) / 5))
    y = random.integers(classes, size=ROWS, dtype=np.int32)
    costs = random.choice([0, 0.5, 2], ROWS)
    settings = LinearSettings(1, loss, 1e-3, **intercept)
    rho = choose_rho(settings, base.survey(Matrix.of(x), False, Supervision()), costs)
    positives = Matrix.of(sparse.csr_array(np.eye(classes)))
    shards = [slice(*ends) for ends in zip([0, 70, 160], [70, 160, ROWS], strict=True)]
    blocks = [RowBlock(Matrix.of(x[s]), y[s], costs[s], positives, loss != "hinge") for s in shards]

    def objectives(w, b):
        shortfall = np.maximum(0, 1 - (2 * np.eye(classes)[y] - 1) * (x @ w + b))
        penalty = (w**2).sum(axis=0) + (b / intercept.get("intercept_scaling", np.inf)) ** 2
        return penalty / 2 + costs @ shortfall ** (1 if loss == "hinge" else 2)

    exact = LinearSVC(loss=loss, tol=1e-8, **intercept).fit(x, y, sample_weight=costs)
    best = objectives(exact.coef_.T, exact.intercept_)
    w, b = np.zeros((FEATURES, classes), dtype), np.zeros(classes)
    duals = np.zeros((ROWS, classes), dtype)
    for seed in range(1000):
        for block, shard in zip(blocks, shards, strict=True):
            own = Iterate(w, b, duals[shard])
            block.step(own, Supervision(), rho=rho, seed=seed, curvature_scale=scale)
        parts = [
            block.gap_sums(Iterate(w, b, duals[shard]), Supervision())[0]
            for block, shard in zip(blocks, shards, strict=True)
        ]
        sums = sum(parts[1:], parts[0])
        gaps = sums.gaps(w, b, settings).values
        assert (1 - best / objectives(w, b) <= gaps).all()
        if gaps.max() <= settings.tol:
            break
        b += (settings.intercept == "free") * rho * sums.imbalance
    assert gaps.max() <= settings.tol
    np.testing.assert_allclose(w, x.T @ duals, atol=1e-4)
    assert not duals[costs == 0].any()
