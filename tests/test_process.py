"""The package and its process: cores, memory, signals and instruction set."""

import os
from pathlib import Path

import pytest
from processes import run_python

from softmargin.system import resources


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
        resources.system_memory_limit.cache_clear()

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


@pytest.mark.parametrize(
    "files",
    [
        {"self": "0::/a", "a/memory.max": "123456", "a/memory.high": "max", "memory.max": "max"},
        {"self": "0::/a", "a/memory.max": "999999", "a/memory.high": "123456"},
        {"self": "0::/a/b", "a/b/memory.high": "max", "a/memory.high": "123456"},
        {"self": "3:memory:/a", "memory/a/memory.limit_in_bytes": "123456"},
    ],
)
def test_the_lowest_limit_of_a_container_is_its_memory(large_host, files):
    large_host(files)
    assert resources.memory_limit() == 123456


def test_other_limits_on_threads(large_host, monkeypatch):
    large_host({})
    assert [resources.thread_count(n_jobs) for n_jobs in (-1, -2, -99, 3)] == [64, 63, 1, 3]
    monkeypatch.setenv("OMP_NUM_THREADS", "4,2")
    assert resources.thread_count(None) == 4


def test_import_is_lazy_and_models_need_no_scikit_learn():
    code = "import sys, softmargin, softmargin.models.model; print('sklearn' in sys.modules)"
    assert run_python(code).stdout == "False\n"


def test_instruction_set_can_be_chosen():
    from softmargin._core import INSTRUCTION_SETS

    code = "from softmargin._core import linear; print(linear.__file__)"
    for name in INSTRUCTION_SETS:
        assert Path(run_python(code, SOFTMARGIN_ISA=name).stdout).parent.name == name
    assert "runs only" in run_python(code, SOFTMARGIN_ISA="mmx").stderr


CTRL_C_DURING_IMPORT = """
import runpy, signal, sys

class Keyboard:
    def find_spec(self, name, *_):
        if name == {module!r}:
            try:
                signal.raise_signal(signal.SIGINT)
            except {disguised}:
                raise ImportError("initialization failed")

signal.signal(signal.SIGINT, signal.{handler})
sys.meta_path.insert(0, Keyboard())
sys.argv[1:] = ["inspect", "absent.model"]
runpy.run_module("softmargin", run_name="__main__")
"""


@pytest.mark.parametrize("disguised", ["()", "KeyboardInterrupt"])
@pytest.mark.parametrize("module", ["cyclopts", "numpy.linalg"])
def test_ctrl_c_during_the_command_s_imports_is_quiet(module, disguised):
    code = CTRL_C_DURING_IMPORT.format(
        module=module, disguised=disguised, handler="default_int_handler"
    )
    done = run_python(code)
    assert (done.returncode, done.stderr) == (130, "softmargin: interrupted\n")


def test_the_command_ignores_ctrl_c_as_a_background_job():
    code = CTRL_C_DURING_IMPORT.format(module="cyclopts", disguised="()", handler="SIG_IGN")
    assert "absent.model: No such file" in run_python(code).stderr
