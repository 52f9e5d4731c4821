"""Threads, forks, interruption, time limits, progress and memory."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from problems import CLASSIFIERS, blobs, documents, each, each_classifier
from sklearn.exceptions import ConvergenceWarning

from softmargin import SVC, SVR, LinearSVC, LinearSVR, NuSVC, NuSVR, OneClassSVM
from softmargin.models import resources

DATA = {
    "text": documents(1600, classes=20, length=110),
    "binary_text": documents(4000, classes=2, length=120),
    "tall": blobs(9000, 12, 2, spread=1),
}


def scores_of(name, data, n_jobs):
    X, y = DATA[data]
    return CLASSIFIERS[name](n_jobs=n_jobs).fit(X, y).decision_function(X[:600])


def run_python(code, **environment):
    return subprocess.run(
        [sys.executable, "-c", code],
        capture_output=True,
        text=True,
        cwd=Path(__file__).parent,
        env=os.environ | environment,
        check=False,
    )


@pytest.mark.parametrize("name", CLASSIFIERS)
@pytest.mark.parametrize("data", DATA)
def test_any_number_of_threads_gives_the_same_bits(name, data):
    alone = scores_of(name, data, 1)
    for n_jobs in (2, 5):
        assert_array_equal(scores_of(name, data, n_jobs), alone)


@pytest.mark.parametrize(
    "model", [LinearSVR(), LinearSVC(penalty="l1"), NuSVC(), SVR(), NuSVR(), OneClassSVM()], ids=str
)
@pytest.mark.parametrize(
    "data", [documents(1500, length=120), blobs(3000, 12, 2, 0.5)], ids=["text", "tall"]
)
def test_threads_change_no_bit_in_the_rest_of_the_family(model, data):
    score = getattr(model, "decision_function", model.predict)
    scores = [model.set_params(n_jobs=n_jobs).fit(*data) and score(data[0]) for n_jobs in (1, 3)]
    assert_array_equal(*scores)


@pytest.mark.parametrize("name", ["ovr", "ranking", "rbf"])
def test_concurrent_fits_equal_a_lone_one(name):
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda _: scores_of(name, "text", 2), range(8)))
    assert_array_equal(results, [scores_of(name, "text", 1)] * 8)


@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")
@pytest.mark.parametrize("name", ["ovr", "rbf"])
def test_children_can_fit_after_a_fork(name):
    parent = scores_of(name, "text", 2)
    with multiprocessing.get_context("fork").Pool(2) as pool:
        children = pool.starmap_async(scores_of, [(name, "text", 2)] * 2).get(timeout=120)
    assert_array_equal(children, [parent] * 2)


def slow_fit(make, **more):
    """A model and data that take minutes."""
    X, y = blobs(6000, 500, 6, spread=0.02)
    return make(C=1e4, tol=1e-13, **more), 100 * X, y


SLOW = {name: CLASSIFIERS[name] for name in ("hinge", "ranking", "linear_kernel")}


@each("make", SLOW)
@pytest.mark.parametrize("n_jobs", [1, 3])
def test_ctrl_c_stops_a_fit(make, n_jobs):
    model, X, y = slow_fit(make, n_jobs=n_jobs)
    timer = threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT))
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer.start()
    started = time.monotonic()
    try:
        with pytest.raises(KeyboardInterrupt):
            model.fit(X, y)
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, previous)
    assert time.monotonic() - started < 5  # Far below the fit's length, even on a busy machine.
    assert not hasattr(model, "classes_")
    assert make().fit(*blobs()).converged_


@each("make", SLOW)
def test_max_time_returns_the_model_so_far(make):
    model, X, y = slow_fit(make, max_time=0.3)
    with pytest.warns(ConvergenceWarning, match=r"is [\d.e+-]+, above tol.*max_time ran out"):
        model.fit(X, y)
    assert not model.converged_
    assert np.isfinite(model.decision_function(X)).all()


@each_classifier
def test_no_machine_is_left_untrained_when_time_is_short(make):
    X, y = documents(2000, classes=40)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model = make(max_time=1e-9, tol=1e-10).fit(X, y)
    assert np.isfinite(model.margin_).all()
    assert model.score(X, y) > 0.5


@pytest.mark.parametrize("make", [LinearSVC, SVC])
def test_progress_bar_is_shown_only_on_request(make, capfd):
    make().fit(*blobs())
    assert capfd.readouterr() == ("", "")
    make(verbose=True).fit(*blobs())
    out, err = capfd.readouterr()
    assert not out
    assert "100%" in err


def test_progress_is_reported_during_a_fit(monkeypatch):
    from rich.progress import Progress

    shares = []
    monkeypatch.setattr(Progress, "update", lambda *_, completed, **__: shares.append(completed))
    model, X, y = slow_fit(CLASSIFIERS["hinge"], max_time=0.5, verbose=True, multi_class="ovo")
    with pytest.warns(ConvergenceWarning):
        model.fit(X, y)
    assert shares == sorted(shares)
    assert any(0 < share < 1 for share in shares)


@pytest.fixture
def large_host(tmp_path, monkeypatch):
    """Sixty-four cores, and control-group files that the test writes."""
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(resources, "MEMBERSHIPS", tmp_path / "self")
    monkeypatch.setattr(resources, "CONTROL_GROUPS", tmp_path)

    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        resources.cpu_quota.cache_clear()
        resources.memory_limit.cache_clear()

    yield write
    write({})


@pytest.mark.parametrize(
    ("files", "threads"),
    [
        ({}, 64),
        ({"self": "0::/", "cpu.max": "max 100000"}, 64),
        ({"self": "0::/", "cpu.max": "100000 100000"}, 1),
        ({"self": "0::/a/b", "a/cpu.max": "250000 100000", "a/b/cpu.max": "max 100000"}, 3),
        (
            {"self": "2:cpu,cpuacct:/x", "cpu/cpu.cfs_quota_us": "5", "cpu/cpu.cfs_period_us": "9"},
            1,
        ),
        ({"self": "2:cpu:/", "cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "9"}, 64),
    ],
)
def test_container_quota_limits_the_threads(large_host, files, threads):
    large_host(files)
    assert resources.thread_count(None) == threads


def test_other_limits_on_threads_and_memory(large_host, monkeypatch):
    large_host({"self": "0::/a", "a/memory.max": "123456", "memory.max": "max"})
    assert resources.memory_limit() == 123456
    assert [resources.thread_count(n_jobs) for n_jobs in (-1, -2, -99, 3)] == [64, 63, 1, 3]
    monkeypatch.setenv("OMP_NUM_THREADS", "4,2")
    assert resources.thread_count(None) == 4


def extra_megabytes(setup, also="0"):
    """The peak that fitting `model` on X and y adds in a new process, and the value of `also`."""
    result = run_python(f"""
import os
os.environ["OMP_NUM_THREADS"] = "2"
import re, pathlib, problems, softmargin
def megabytes(field):
    return int(re.search(field + r":\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1000
{setup}
pathlib.Path("/proc/self/clear_refs").write_text("5")
before = megabytes("VmRSS")
model.fit(X, y)
print(megabytes("VmHWM") - before, {also})
""")
    return [float(word) for word in result.stdout.split()]


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("multi_class", ["ovr", "crammer_singer"])
def test_extra_memory_of_a_linear_fit_is_bounded(multi_class):
    extra, bound = extra_megabytes(
        "X, y = problems.documents(20_000, 1_000_000, 32, 300)\n"
        f"model = softmargin.LinearSVC(multi_class={multi_class!r})",
        also="(12 * X.nnz + 4 * 32 * sum(X.shape)) / 1e6",
    )
    assert bound / 2 < extra < bound


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_cache_size_bounds_the_memory_of_a_kernel_fit():
    setup = "X, y = problems.blobs(9000, 128, 3, 0.05); model = softmargin.SVC(cache_size={})"
    bounded, roomy = (extra_megabytes(setup.format(size))[0] for size in (30, None))
    assert bounded < 30 + 50 < roomy


def test_import_is_lazy_and_models_need_no_scikit_learn():
    code = "import sys, softmargin, softmargin.models.classifier; print('sklearn' in sys.modules)"
    assert run_python(code).stdout == "False\n"


def test_instruction_set_can_be_chosen():
    from softmargin._core import INSTRUCTION_SETS

    code = "from softmargin._core import linear; print(linear.__file__)"
    for name in INSTRUCTION_SETS:
        assert Path(run_python(code, SOFTMARGIN_ISA=name).stdout).parent.name == name
    assert "runs only" in run_python(code, SOFTMARGIN_ISA="mmx").stderr
