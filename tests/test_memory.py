"""How much memory a job takes, that it gives all of it back, and that it may be refused any."""

import json

import pytest
from jobs import JOBS
from processes import controls_memory, run_python

pytestmark = controls_memory

# The C library then keeps nothing back, so that every large allocation and every thread's stack
# counts against the cap.
NO_RESERVES = {
    "GLIBC_TUNABLES": "glibc.malloc.arena_max=1:glibc.malloc.mmap_threshold=16384:"
    "glibc.malloc.trim_threshold=0:glibc.malloc.top_pad=0:glibc.malloc.tcache_count=0:"
    "glibc.pthread.stack_cache_size=0",
    "OPENBLAS_NUM_THREADS": "1",
}


def findings_of(trial, jobs):
    code = f"from jobs import JOBS; from memory_trials import *; report({trial}, {jobs})"
    result = run_python(code, **NO_RESERVES)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


@pytest.fixture(scope="module")
def outcomes():
    return findings_of("outcomes_under_caps", "JOBS")


@pytest.fixture(scope="module")
def leaks():
    return findings_of("leaks", "JOBS | MISHAPS")


@pytest.mark.parametrize("name", JOBS)
def test_refused_memory_is_a_memory_error_and_does_no_harm(outcomes, name):
    assert set(outcomes[name]) == {"MemoryError", "the same result"}
    assert outcomes[name][-1] == "the same result"


@pytest.mark.parametrize("name", [*JOBS, "failing", "interrupted"])
def test_repeated_calls_leak_nothing(leaks, name):
    assert leaks[name] == {}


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


@pytest.mark.parametrize("multi_class", ["ovr", "crammer_singer"])
def test_extra_memory_of_a_linear_fit_is_bounded(multi_class):
    extra, bound = extra_megabytes(
        "X, y = problems.documents(20_000, 1_000_000, 32, 300)\n"
        f"model = softmargin.LinearSVC(multi_class={multi_class!r})",
        also="(12 * X.nnz + 4 * 32 * sum(X.shape)) / 1e6",
    )
    assert bound / 2 < extra < bound


def test_many_threads_keep_to_the_memory_of_a_few_jobs():
    setup = """
import contextlib
from softmargin.training.plan import forcing
X, y = problems.blobs(20_000, 200, 16, 0.5)
model = softmargin.LinearSVC(penalty="l1", tol=0.5, n_jobs=16)
stack = contextlib.ExitStack()
stack.enter_context(forcing(memory={}))
"""
    cramped, roomy = (extra_megabytes(setup.format(room))[0] for room in (100e6, 100e9))
    assert cramped < 200 < roomy


def test_cache_size_bounds_the_memory_of_a_kernel_fit():
    setup = "X, y = problems.blobs(9000, 128, 3, 0.05); model = softmargin.SVC(cache_size={})"
    bounded, roomy = (extra_megabytes(setup.format(size))[0] for size in (30, None))
    assert bounded < 30 + 50 < roomy
