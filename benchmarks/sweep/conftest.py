"""The sweep: every public estimator and function against its fastest peer, in one table."""

import csv
from pathlib import Path

import pytest
from timing import best_time

TABLE = Path(__file__).parents[2] / "docs" / "sweep.csv"
COLUMNS = ["subject", "call", "case", "seconds", "peer", "peer_seconds", "ratio", "note"]
ROWS = []


class Sweep:
    @staticmethod
    def time(call):
        return best_time(call, patience=1.0)

    def race(self, subject, call, case, ours, peers, note=""):
        """Time `ours` and each of the named `peers`, and return what each gave."""
        seconds, result = self.time(ours)
        timed = {name: self.time(peer) for name, peer in peers.items()}
        self.add(subject, call, case, seconds, {name: run[0] for name, run in timed.items()}, note)
        return result, {name: run[1] for name, run in timed.items()}

    def add(self, subject, call, case, seconds, peers, note=""):
        """`peers` maps each name to its seconds."""
        peer = min(peers, key=peers.get)
        figures = [f"{seconds:.3g}", peer, f"{peers[peer]:.3g}", f"{peers[peer] / seconds:.1f}"]
        ROWS.append([subject, call, case, *figures, note])


@pytest.fixture
def sweep():
    return Sweep()


def worst_first(rows):
    return sorted(rows, key=lambda row: float(row[COLUMNS.index("ratio")]))


def record():
    """Replace the rows of the table that this run measured."""
    with TABLE.open(encoding="utf-8", newline="") as file:
        _, *kept = csv.reader(file)
    rows = {tuple(row[:3]): row for row in kept + ROWS}
    with TABLE.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([COLUMNS, *sorted(rows.values())])


def pytest_terminal_summary(terminalreporter, config):
    if ROWS:
        terminalreporter.section(" | ".join(COLUMNS))
    for row in worst_first(ROWS):
        terminalreporter.line(" | ".join(row))
    if config.getoption("--record"):
        record()
