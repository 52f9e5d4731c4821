import os
import signal
from contextlib import chdir
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def seed_range(text):
    return range(*map(int, text.split(":")))


def pytest_addoption(parser):
    default = Path(__file__).parents[2] / "shared" / "data"
    parser.addoption("--data", type=Path, default=default, help="folder of public data sets")
    parser.addoption(
        "--awkward",
        type=seed_range,
        default="60",
        metavar="[FIRST:]STOP",
        help="seeds of the generated problems to run",
    )


def pytest_configure():
    # A shell starts its background jobs with Ctrl-C ignored, and their children would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_runtest_setup(item):
    if item.get_closest_marker("posix") and os.name != "posix":
        pytest.skip("needs POSIX's pipes, terminals, signals, links or paths")


def pytest_report_header():
    from softmargin._core import INSTRUCTION_SET

    return f"softmargin instruction set: {INSTRUCTION_SET}"


@pytest.fixture
def folder(tmp_path):
    """An empty working directory."""
    with chdir(tmp_path):
        yield tmp_path


@pytest.fixture
def trained(folder):
    """The command's result, with tickets.csv and tickets.model in the working directory."""
    from commands import run, table

    table().to_csv("tickets.csv", index=False)
    return run("train tickets.csv")


@pytest.fixture(scope="session")
def heart_scale(request):
    from sklearn.datasets import load_svmlight_file

    path = request.config.getoption("--data") / "svmlight-samples" / "heart_scale"
    if not path.exists():
        pytest.skip("heart_scale is not in the data folder")
    return load_svmlight_file(path)


@pytest.fixture
def seeds(request):
    """For `awkward.problem` and `awkward.ordinary`."""
    return request.config.getoption("--awkward")
