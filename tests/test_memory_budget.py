"""Training stays within the memory that it is given, however many classes there are."""

import json
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import COMMAND, run
from processes import controls_memory
from scipy import sparse

from softmargin._core import base
from softmargin._core.arguments import Matrix, Supervision
from softmargin.io.tables import read_batches
from softmargin.system import resources
from softmargin.system.budget import MemoryBudget
from softmargin.training.data import TrainingRows
from softmargin.training.linear import fit_linear
from softmargin.training.linear_fit import LinearSettings
from softmargin.training.supervision import Supervisor
from softmargin.training.thinning import ThinnedRows

pytestmark = pytest.mark.usefixtures("folder")

# A child's ru_maxrss would start from its parent's.
MEASURED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, ({addresses}, {addresses}))
from softmargin.cli import main
code = main(sys.argv[1:])
print(open("/proc/self/status").read(), file=sys.stderr)
sys.exit(code)
"""


def measured(line, addresses=-1):
    """The command's result, and its peak in bytes."""
    script = MEASURED.format(addresses=addresses)
    command = [sys.executable, "-c", script, *line.split(), "--threads=2"]
    child = subprocess.run(command, capture_output=True, text=True, check=False)
    return child, 1024 * int(re.search(r"VmHWM:\s*(\d+)", child.stderr)[1])


def labelled_words(rows, classes, tags):
    """Each label shows itself by a word, among others that mean nothing."""
    rng = np.random.default_rng(0)
    labels = np.array([rng.choice(classes, tags, replace=False) for _ in range(rows)])
    noise = classes + rng.integers(40_000, size=(rows, 20))
    return labels, np.hstack([labels, labels + classes + 40_000, noise])


def write(name, rows, classes, tags):
    lines = [] if name.endswith("svm") else ["label\ttext"]
    for labels, words in zip(*labelled_words(rows, classes, tags), strict=True):
        if name.endswith("svm"):
            entries = (f"{word + 1}:0.2" for word in np.unique(words))
            lines.append(" ".join([",".join(map(str, labels)), *entries]))
        else:
            text = " ".join(f"w{word}" for word in words)
            lines.append("|".join(f"c{label}" for label in labels) + "\t" + text)
    Path(name).write_text("\n".join(lines) + "\n")


@controls_memory
@pytest.mark.parametrize(
    ("name", "rows", "tags", "options"),
    [
        ("in_memory.tsv", 4000, 2, "--characters none"),
        ("from_disk.tsv", 7000, 1, "--characters none"),
        ("wide.svm", 5000, 2, ""),
    ],
)
def test_the_limit_holds_with_many_labels(name, rows, tags, options):
    write(name, rows, 600, tags)
    child, peak = measured(f"train {name} --memory 250M -C 1 --json {options}")
    assert child.returncode == 0, child.stderr
    assert peak < 250e6
    assert ("temporary matrix" in child.stderr) == ("disk" in name)
    assert json.loads(child.stdout)["report"]["loss"] < 0.5


@controls_memory
def test_a_limit_on_addresses_is_refused_with_one_that_works():
    write("t.tsv", 3000, 600, 1)
    line = "train t.tsv -C 1 --characters none"
    child, _ = measured(line, 500_000_000)
    enough = re.search(r"ulimit -v to ([\d,]+) MB", child.stderr)[1].replace(",", "")
    child, _ = measured(line, (int(enough) + 5) * 10**6)
    assert child.returncode == 0, child.stderr


def test_too_little_memory_is_refused_before_the_file_is_read():
    Path("t.tsv").write_bytes(b"\0")
    command = [*COMMAND, "train", "t.tsv", "--memory", "100M"]
    child = subprocess.run(command, capture_output=True, text=True, check=False)
    assert "Raise --memory to 240M" in child.stderr


def test_machines_that_train_in_turns_are_the_same():
    labels, words = labelled_words(1000, 150, 1)
    offsets = np.arange(1001) * words.shape[1]
    X = sparse.csr_array((np.full(words.size, 0.2, np.float32), words.ravel(), offsets))
    X.sum_duplicates()
    x, classes = Matrix.of(X), np.arange(150)
    survey = base.survey(x, False, Supervision())
    data = TrainingRows(
        x, survey, np.ones(1000), labels[:, 0].astype(np.int32), classes, np.ones(150)
    )
    settings = LinearSettings(1, "squared_hinge", 0.01)
    budget = MemoryBudget(*[1e9] * 6)._replace(solver=1)
    whole, in_turns = (
        fit_linear(data, own, Supervisor(2)) for own in (settings, replace(settings, budget=budget))
    )
    np.testing.assert_array_equal(in_turns.machines.coefficients(), whole.machines.coefficients())
    np.testing.assert_array_equal(in_turns.machines.intercepts, whole.machines.intercepts)
    np.testing.assert_array_equal(in_turns.duals.array().toarray(), whole.duals.array().toarray())


def test_thinning_keeps_the_entries_that_move_a_score_most():
    rng = np.random.default_rng(0)
    weights, scales = rng.normal(size=(40, 50)), 10 ** rng.uniform(-3, 3, 50)
    rows = ThinnedRows(weights.shape, weights.dtype, 12 * 300, lambda: scales)
    for at, row in enumerate(weights):
        rows.put(at, row)
    sizes = np.abs(weights) * scales
    expected = np.where(sizes >= np.sort(sizes, axis=None)[-300], weights, 0)
    np.testing.assert_array_equal(rows.take().toarray(), expected)
    assert rows.dropped == pytest.approx(0.85)


@pytest.mark.parametrize("method", ["ovo", "crammer_singer"])
def test_methods_that_cannot_take_turns_are_refused_with_one_that_can(method):
    write("t.tsv", 600, 300, 1)
    line = "train t.tsv --memory 20M -C 1 --characters char --multi-class"
    refusal = run(line, method).err
    assert "classes needs more than 20 MB of memory. Pass --multi-class ovr" in refusal
    assert run(line, "ovr").code == 0


def test_long_parquet_rows_come_in_smaller_batches(monkeypatch):
    monkeypatch.setattr(resources, "memory_limit", lambda: 250e6)
    pd.DataFrame({"text": [f"{row} " * 2000 for row in range(1000)]}).to_parquet("t.parquet")
    sizes = [len(batch) for batch in read_batches("t.parquet")]
    assert sum(sizes) == 1000
    assert max(sizes) < 600
