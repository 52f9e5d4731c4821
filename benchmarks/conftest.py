"""Races: softmargin is timed by pytest-benchmark, and its peers beside it in the same run."""

from pathlib import Path

import corpora
import pytest
from timing import PATIENCE, RESULTS, best_time


def pytest_addoption(parser):
    parser.addoption("--data", type=Path, default=Path("data"), help="folder of public data sets")
    parser.addoption("--peers", help="a Python that has libpecos and omikuji")
    parser.addoption("--record", action="store_true", help="rewrite the CSV files in docs")


@pytest.fixture
def load(request):
    def load_or_skip(name):
        try:
            return corpora.load(request.config.getoption("--data"), name)
        except FileNotFoundError as error:
            pytest.skip(f"No {error.filename}. docs/benchmarks.md says where the sets are from.")

    return load_or_skip


class Race:
    def __init__(self, benchmark, name):
        self.benchmark, self.name = benchmark, name

    time = staticmethod(best_time)

    def run(self, call):
        """As `time`, with the first run also recorded by pytest-benchmark."""
        result = self.benchmark.pedantic(call)
        first = self.benchmark.stats["min"]
        return first if first > PATIENCE else min(first, best_time(call)[0]), result

    def report(self, ours, peers, note="", part=""):
        """`peers` maps each name to its seconds."""
        peer = min(peers, key=peers.get)
        self.benchmark.extra_info[f"peers{part}"] = peers
        cells = [self.name + part, f"{ours:.3f}", f"{peer} {peers[peer]:.3f}"]
        RESULTS.append([*cells, f"{peers[peer] / ours:.1f}×", note])


@pytest.fixture
def race(benchmark, request):
    return Race(benchmark, f"{request.node.originalname[5:]} {request.node.callspec.id}")


def pytest_terminal_summary(terminalreporter):
    if RESULTS:
        terminalreporter.section("case | softmargin, s | fastest peer, s | ratio | note")
    for cells in RESULTS:
        terminalreporter.line(" | ".join(cells))
    for skipped in terminalreporter.stats.get("skipped", [])[:1]:
        terminalreporter.line(skipped.longrepr[2])
