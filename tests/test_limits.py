"""The limits of docs/limits.md, and tiny inputs that claim to be huge."""

import bz2
import json
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
from commands import run
from forgery import fields_of, forged, framed
from processes import controls_memory, run_python
from saved_models import FOLDER
from scipy import sparse

from softmargin import SVC, LinearSVC
from softmargin._core import base
from softmargin._core.arguments import Matrix, Supervision
from softmargin.io import read_svmlight, read_table, streams
from softmargin.system import resources
from softmargin.text import HashingVectorizer

WIDEST = 2**31 - 1
TOO_WIDE = "2,147,483,647 columns, which need"
# What each line ends in, in a process that is capped at 1 GB more than its imports take.
OUTCOMES = {
    "read_svmlight('wide.svm')[0].shape": f"(40, {WIDEST})",
    "read_svmlight('wide.svm.bz2')[0].nnz": "80",
    "read_svmlight('wider.svm')": "is past the limit of 2,147,483,647 columns",
    "run('train wide.svm')": f"wide.svm has {TOO_WIDE}",
    "run('train wide.svm.bz2 --kernel rbf')": f"wide.svm.bz2 has {TOO_WIDE}",
    "run('train wide.svm --memory 1k')": f"wide.svm has {TOO_WIDE}",
    "run('split wide.svm')": "code=0",
    "run('train narrow.svm --test wide.svm')": "Dropped 40 of its 80 values",
    "run('predict narrow.model wide.svm')": "Dropped 40 of its 80 values",
    "run('evaluate narrow.model wide.svm')": "Dropped 40 of its 80 values",
    "LinearSVC().fit(X, y)": TOO_WIDE,
    "LinearSVC(penalty='l1').fit(X, y)": TOO_WIDE,
    "LinearSVR().fit(X, y)": TOO_WIDE,
    "SVC().fit(X, y)": TOO_WIDE,
    "SVR(kernel='linear').fit(X, y)": TOO_WIDE,
    "OneClassSVM().fit(X)": TOO_WIDE,
    "PathSearchCV(LinearSVC(), {'C': [1, 2]}).fit(X, y)": TOO_WIDE,
    "PathSearchCV(SVC(), {'C': [1, 2]}).fit(X, y)": TOO_WIDE,
    "disk = DiskMatrix(); disk.append(X); LinearSVC().fit(disk, y)": "2,147,483,647 features",
    "load('array.model')": "it is truncated",
    "load('wide.model').predict(X)": f"The model has {TOO_WIDE}",
    "run('predict wide.model narrow.svm --first-index 0')": f"The model has {TOO_WIDE}",
    "run('inspect wide.model')": "code=0",
    "load('tall.model').support_[-1]": str(WIDEST - 1),
}
CAPPED = """
import json, os, resource
from commands import run
from softmargin import *
from softmargin.io import DiskMatrix, read_svmlight
from softmargin.selection import PathSearchCV

os.chdir({folder!r})
cap = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize() + 10**9
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
X, y = read_svmlight("wide.svm")

def outcome(line):
    *steps, last = line.split("; ")
    try:
        exec("; ".join(steps), globals())
        return str(eval(last))
    except (ValueError, MemoryError) as error:
        return str(error)

print(json.dumps({{line: outcome(line) for line in {lines!r}}}))
"""


def write_tiny_files(folder):
    for name, last in {"narrow": 3, "wide": WIDEST - 1, "wider": 2**40}.items():
        text = "".join(f"{row % 2} {row % 2}:1 {last}:1\n" for row in range(40))
        (folder / f"{name}.svm").write_text(text)
    (folder / "wide.svm.bz2").write_bytes(bz2.compress((folder / "wide.svm").read_bytes()))
    array = {"array": "<f8", "shape": [2**40], "offset": 0}
    (folder / "array.model").write_bytes(framed(json.dumps({"classes": array}).encode()))

    fields = fields_of((FOLDER / "NuSVC.model").read_bytes())
    fields["machines"]["support_vectors"]["columns"] = WIDEST
    (folder / "wide.model").write_bytes(forged(fields))
    fields = fields_of((FOLDER / "LinearSVR.model").read_bytes())
    duals = fields["training"]["duals"]
    duals |= {"columns": WIDEST, "indices": np.full_like(duals["indices"], WIDEST - 1)}
    (folder / "tall.model").write_bytes(forged(fields))


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    write_tiny_files(folder := tmp_path_factory.mktemp("tiny"))
    code = CAPPED.format(folder=str(folder), lines=list(OUTCOMES))
    result = run_python(code, OMP_NUM_THREADS="2")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


@controls_memory
@pytest.mark.parametrize("line", OUTCOMES)
def test_a_huge_claim_is_refused_or_costs_nothing(line, outcomes):
    assert OUTCOMES[line] in outcomes[line]


@pytest.mark.parametrize("model", [LinearSVC(), SVC()])
@pytest.mark.parametrize("width", [WIDEST + 1, 2**40])
def test_too_many_columns_are_refused(model, width):
    with pytest.raises(ValueError, match="neither may pass 2,147,483,647"):
        model.fit(sparse.csr_array(([1.0, 1.0], [0, width - 1], [0, 1, 2])), [0, 1])


def test_too_many_pairs_are_refused_however_large_the_memory(monkeypatch):
    monkeypatch.setattr(resources, "memory_limit", lambda: 10**18)
    labels = np.arange(2**16 + 1)
    with pytest.raises(ValueError, match="at most 65,536 classes, not 65,537"):
        SVC().fit(labels[:, None], labels)


@pytest.mark.parametrize(("columns", "repeats"), [([9, 0, 9], True), ([9, 0, 5], False)])
def test_a_repeated_column_is_found_among_very_many(columns, repeats):
    X = sparse.csr_array((np.ones(3), columns, [0, 3]), shape=(1, WIDEST))
    assert base.survey(Matrix.of(X), True, Supervision()).has_duplicates == repeats


def test_the_widest_hash_and_the_longest_ngrams_work():
    vectorizer = HashingVectorizer(n_features=WIDEST, ngram_range=(1, 2**62))
    assert vectorizer.transform(["a b c d"]).nnz == 4 + 3 + 2 + 1


@pytest.mark.parametrize("end", [b"\n", b"\r"])
def test_an_endless_line_is_refused(end, folder, monkeypatch):
    monkeypatch.setattr(streams, "BLOCK_BYTES", 100)
    monkeypatch.setattr(streams, "LONGEST_LINE", 1000)
    assert read_svmlight(BytesIO(20 * (b"1 0:1".ljust(1000) + end)))[0].shape == (20, 1)
    Path("bomb").write_bytes(bz2.compress(b"1" * 10**6))
    for read in (read_svmlight, read_table):
        with pytest.raises(ValueError, match="bomb has a line that is over"):
            read("bomb")
    assert "bomb has a line that is over" in run("train bomb").err
