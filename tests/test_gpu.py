"""device="cuda". Tests that take `requests` run on a stand-in, and on a GPU if there is one."""

import pickle
import signal
import subprocess
import sys
import threading
from functools import partial

import awkward
import numpy as np
import pytest
import test_awkward_kernel
from commands import rings, run
from gpus import StandIn, needs_gpu, spy_on
from numpy.testing import assert_allclose, assert_array_equal
from problems import FORMATS, blobs, curve, documents, each, each_storage
from reference import dense, kernel_matrix
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from test_kernel_solver import KERNELS, dual_of

from softmargin import SVC, SVR, NuSVC, NuSVR, OneClassSVM, cuda, load
from softmargin.selection import PathSearchCV

pytestmark = pytest.mark.large
CURVED_KERNELS = {name: kernel for name, kernel in KERNELS.items() if name != "linear"}
MACHINES = {
    "pairwise": SVC(probability=True),
    "one-against-all": SVC(multi_class="ovr"),
    "ranking": SVC(multi_class="crammer_singer"),
    "NuSVC": NuSVC(nu=0.4),
    "SVR": SVR(),
    "NuSVR": NuSVR(),
    "OneClassSVM": OneClassSVM(nu=0.2),
}


@pytest.fixture(params=["stand-in", pytest.param("gpu", marks=needs_gpu)])
def requests(request, monkeypatch):
    return spy_on(StandIn if request.param == "stand-in" else cuda.gpu_for, monkeypatch)


@pytest.fixture
def limit_memory():
    import cupy

    pool = cupy.get_default_memory_pool()
    pool.free_all_blocks()
    yield lambda size: pool.set_limit(size=pool.used_bytes() + size)
    pool.set_limit(size=0)


def scores_of(model, X):
    return getattr(model, "decision_function", model.predict)(X)


def assert_certified(model, X, y):
    problem, beta = dual_of(model, X, y)
    assert model.kkt_violation_ == pytest.approx(problem.violation(beta), abs=1e-8)
    assert model.kkt_violation_ <= model.tol
    expected = problem.K[:300] @ beta + model.intercept_
    assert_allclose(model.decision_function(X[:300]), expected, atol=model.tol)


@each("kernel", CURVED_KERNELS)
@each_storage
def test_violation_holds_in_float64(requests, kernel, storage):
    X, y = blobs(1500, 6, 2, spread=0.6)
    assert_certified(SVC(C=3, device="cuda", **kernel).fit(storage(X), y), storage(X), y)
    assert requests.keys() == {"float32", "float64"}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_wide_sparse_rows(requests, dtype):
    X, y = documents(1100, 2000, classes=2)
    X = X.astype(dtype)
    model = SVC(gamma=1, device="cuda").fit(X, y)
    assert_certified(model, X.astype(float), y)
    assert_allclose(
        model.decision_function(dense(X)[:50]), model.decision_function(X[:50]), 0, 1e-5
    )
    assert requests


@each_storage
def test_rows_far_from_the_origin(requests, storage):
    X, y = blobs(1200, 4, 2, spread=0.6)
    assert_certified(SVC(gamma=0.3, device="cuda").fit(storage(X + 1e7), y), storage(X + 1e7), y)
    assert requests


def test_a_few_far_rows_do_not_spoil_the_certificate(requests):
    random, y = np.random.default_rng(4), np.arange(3000) % 2
    X = 0.05 * random.normal(size=(3000, 2)) + 0.6 * y[:, None]
    X[-10:] = 0.4 * random.normal(size=(10, 2)) + 21
    assert_certified(SVC(C=10, gamma=1, device="cuda").fit(X, y), X, y)


@each("machine", MACHINES)
def test_every_machine_agrees_with_the_cpu(requests, machine):
    X, y = curve(1100) if "SVR" in repr(machine) else blobs(1800, spread=0.8)
    weights = np.arange(len(y)) % 7 / 3
    machine = clone(machine).set_params(tol=1e-6)
    if (
        hasattr(machine, "decision_function_shape")
        and getattr(machine, "multi_class", "ovo") == "ovo"
    ):
        machine.decision_function_shape = "ovo"
    expected = scores_of(clone(machine).fit(X, y, weights), X[:200])
    assert not requests
    model = machine.set_params(device="cuda").fit(X, y, weights)
    in_training = requests.total()
    assert_allclose(scores_of(model, X[:200]), expected, atol=1e-4)
    assert 0 < in_training < requests.total()


def test_result_does_not_depend_on_threads(requests):
    X, y = blobs(1600, classes=4)
    one, many = (SVC(device="cuda", n_jobs=n).fit(X, y) for n in (1, 6))
    assert_array_equal(one.dual_coef_, many.dual_coef_)


def test_fit_out_of_time_reports_its_true_violation(requests):
    X, y = blobs(1500, 6, 2, spread=0.3)
    with pytest.warns(ConvergenceWarning):
        model = SVC(gamma=0.3, device="cuda", max_time=1e-9).fit(X, y)
    problem, beta = dual_of(model, X, y)
    assert model.kkt_violation_ == pytest.approx(problem.violation(beta), abs=1e-8)


@pytest.mark.parametrize(
    "settings", [{"kernel": "linear"}, {"gamma": 1e6}, {"kernel": kernel_matrix}]
)
def test_what_a_gpu_does_not_serve_stays_on_the_cpu(requests, settings):
    X, y = blobs(200)
    on_cpu, asked = (SVC(device=device, **settings).fit(X, y) for device in ("cpu", "cuda"))
    assert_array_equal(asked.decision_function(X), on_cpu.decision_function(X))
    assert not requests


def test_model_predicts_where_there_is_no_gpu(requests, monkeypatch, tmp_path):
    X, y = blobs(300)
    model = SVC(device="cuda", probability=True).fit(X, y)
    expected = model.predict_proba(X)
    model.save(tmp_path / "model")
    requests.clear()
    monkeypatch.setattr(cuda, "has_gpu", lambda: False)
    for copy in (load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert copy.device == "cuda"
        assert_allclose(copy.predict_proba(X), expected, atol=1e-9)
    assert not requests


def test_device_can_change_after_the_fit(requests):
    X, y = blobs(300)
    model = SVC().fit(X, y)
    expected = model.decision_function(X)
    assert_allclose(model.set_params(device="cuda").decision_function(X), expected, atol=1e-9)
    assert requests.total() == 1
    model.set_params(device="cpu").predict(X)
    assert requests.total() == 1


def test_search(requests):
    X, y = blobs(300, 130)
    on_cpu = PathSearchCV(SVC(), {"C": [0.01, 1, 100]}, refit=False).fit(X, y)
    on_gpu = PathSearchCV(SVC(device="cuda"), {"C": [0.01, 1, 100]}, refit=False).fit(X, y)
    assert_allclose(*(search.cv_results_["mean_test_score"] for search in (on_cpu, on_gpu)), 0.01)
    assert requests


def test_command(requests, folder):
    rings().to_csv("rings.csv", index=False)
    assert run("train rings.csv --device cuda --json").json["settings"]["kernel"] == "rbf"
    for command in ("predict", "evaluate"):
        assert requests
        requests.clear()
        expected = run(f"{command} rings.model rings.csv")
        assert not requests
        assert run(f"{command} rings.model rings.csv --device cuda") == expected


@pytest.mark.parametrize("error", [MemoryError("full"), KeyboardInterrupt()])
@pytest.mark.parametrize("step", ["open", "block", "products"])
def test_error_on_any_thread_reaches_the_caller(monkeypatch, error, step):
    def fail(*arguments):
        raise error

    monkeypatch.setattr(StandIn, step, fail)
    spy_on(StandIn, monkeypatch)
    model = SVC(device="cuda", n_jobs=4)
    with pytest.raises(type(error)) as raised:
        model.fit(*blobs(2400, classes=4))
    assert raised.value is error
    assert not hasattr(model, "classes_")


def test_without_cupy(monkeypatch, folder):
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(ImportError, match='Install softmargin with its "cuda" extra'):
        SVC(device="cuda").fit(*blobs())
    result = run("train unread.csv --device cuda")
    assert result.code == 2
    assert "--device cuda needs CuPy" in result.err


@needs_gpu
def test_without_a_gpu(monkeypatch, tmp_path):
    X, y = blobs(3000, 100)
    SVC(device="cuda").fit(X, y).save(tmp_path / "model")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    code = (
        "import sys, softmargin; model = softmargin.load(sys.argv[1]); X = model.support_vectors_;"
        "y = model.predict(X); print('predicted'); model.fit(X, y)"
    )
    result = subprocess.run([sys.executable, "-c", code, tmp_path / "model"], capture_output=True)
    assert b"predicted" in result.stdout
    assert b'RuntimeError: `device="cuda"` needs an NVIDIA GPU' in result.stderr


@needs_gpu
@pytest.mark.parametrize("machine", test_awkward_kernel.MACHINES)
def test_awkward_problems_end_honestly(machine, seeds, monkeypatch):
    requests, make = spy_on(cuda.gpu_for, monkeypatch), test_awkward_kernel.MACHINES[machine]
    monkeypatch.setitem(
        test_awkward_kernel.MACHINES, machine, lambda C, nu: make(C, nu).set_params(device="cuda")
    )
    outcomes = test_awkward_kernel.outcomes_of(machine, map(awkward.problem, seeds))
    assert outcomes["converged"] >= 0.6 * len(seeds)
    assert requests


@needs_gpu
@each("convert", FORMATS)
def test_formats(convert, monkeypatch):
    requests = spy_on(cuda.gpu_for, monkeypatch)
    X, y = blobs(100)
    X = X.round()
    expected = SVC(tol=1e-8).fit(X, y).decision_function(X)
    model = SVC(tol=1e-8, device="cuda").fit(convert(X), y)
    assert_allclose(model.decision_function(convert(X)), expected, atol=1e-5)
    assert requests


@needs_gpu
@pytest.mark.parametrize("is_sparse", [False, True])
def test_cupy_input(is_sparse):
    import cupy
    import cupyx.scipy.sparse

    X, y = blobs(3000, 100, spread=0.2)
    X, weights = sparse.csr_matrix(X) if is_sparse else X, np.arange(3000) % 3
    rows = cupyx.scipy.sparse.csr_matrix(X) if is_sparse else cupy.asarray(X)
    labels, on_gpu = cupy.asarray(y), cupy.asarray(weights)
    for make in (partial(SVC, device="cuda"), partial(SVR, device="cuda"), SVC):
        expected, model = make().fit(X, y, weights), make().fit(rows, labels, on_gpu)
        assert_array_equal(model.predict(rows), expected.predict(X))
        assert model.score(rows, labels, on_gpu) == expected.score(X, y, weights)


@needs_gpu
@pytest.mark.parametrize("is_sparse", [False, True])
def test_data_larger_than_the_memory_is_tiled(limit_memory, is_sparse):
    X, y = documents(2500, 4000, 2, length=400) if is_sparse else blobs(2500, 500, 2, spread=0.1)
    limit_memory(size := 6_000_000)
    assert (1.5 * X.data.nbytes if is_sparse else X.nbytes) > size
    assert_certified(SVC(gamma=1 if is_sparse else 0.002, device="cuda").fit(X, y), X, y)


@needs_gpu
def test_too_little_memory(limit_memory):
    limit_memory(10_000)
    with pytest.raises(MemoryError, match="with 0 MB free"):
        SVC(device="cuda").fit(*blobs(3000, 100))


@needs_gpu
def test_ctrl_c_leaves_the_gpu_usable():
    X, y = blobs(90_000, 200, spread=0.01)
    threading.Timer(0.5, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        SVC(C=1e4, tol=1e-12, device="cuda").fit(X, y)
    assert SVC(device="cuda").fit(X[:3000], y[:3000]).converged_
