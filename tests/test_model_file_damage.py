"""A bad model file gets a clear error."""

import gzip
import json
import pickle
import random
import struct
import tracemalloc

import numpy as np
import pytest
from forgery import MAGIC, fields_of, forged, framed, mutate
from model_trials import is_working_model
from saved_models import FOLDER, KEPT, kept_id

import softmargin


def parsed(name):
    """Of the newest kept file of that recipe."""
    return fields_of(max(path for path in KEPT if path.stem == name).read_bytes())


@pytest.fixture
def load(tmp_path):
    def from_bytes(contents):
        path = tmp_path / "bad.model"
        path.unlink(missing_ok=True)
        path.write_bytes(contents)
        return softmargin.load(path)

    return from_bytes


@pytest.mark.parametrize("path", KEPT, ids=kept_id)
def test_the_layout_is_as_documented(path):
    assert forged(fields_of(path.read_bytes())) == path.read_bytes()


def test_every_changed_byte_and_every_truncation_is_noticed(load):
    contents = (FOLDER / "TfidfVectorizer.model").read_bytes()
    for at in range(len(contents)):
        changed = bytearray(contents)
        changed[at] ^= 1 << at % 8
        with pytest.raises(ValueError, match=r"bad.model' (is damaged|is not a|has format)"):
            load(changed)
        with pytest.raises(ValueError, match="truncated" if at else "empty"):
            load(contents[:at])
    with pytest.raises(ValueError, match="should end after"):
        load(contents + b"\0")


def claim(dtype, shape, offset=0):
    array = {"array": dtype, "shape": shape, "offset": offset}
    return framed(json.dumps({"kind": "SVC", "classes": array}).encode())


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (pickle.dumps([1]), "It is a pickle"),
        (gzip.compress(b"model"), "It is a compressed file"),
        (b"svm_type c_svc\n", "It is a LIBSVM model"),
        (b"text,label\nlate,1\n", "It is a text file"),
        (bytes(100), "It is some other kind"),
        (framed(b"{}").replace(b"\r\n", b"\n"), "copied as text"),
        (framed(b"{}", version=4), "format version 4.*Upgrade"),
        (framed(b"{"), "malformed"),
        (framed(b"\xff"), "malformed"),
        (framed(b"[" * 10**5), "malformed"),
        (framed(b"[]"), "must be an object"),
        (framed(b"{}"), "kind is missing"),
        (MAGIC + struct.pack("<IIQ", 1, 0, 2**33), "truncated"),
        (claim("<f8", [2**30]), "truncated"),
        (claim("<f8", [2**40, 2**40]), "truncated"),
        (claim("<U99999999", [9]), "truncated"),
        (claim("<f8", [-1]), "shape"),
        (claim("<f8", [0], offset=64), "does not start where"),
        (claim("|O", [0]), "type"),
        (claim(">f8", [0]), "type"),
        (claim("<M8[0s]", [0]), "type"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_foreign_or_malformed_file_is_named_and_takes_no_memory(contents, message, load):
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=message):
            load(contents)
        assert tracemalloc.get_traced_memory()[1] < 10**7
    finally:
        tracemalloc.stop()


A_TIME_SPAN = {"type": "numpy_scalar", "values": np.ones(1, "m8[us]")}
HASHES = "text.blocks.0.vocabulary.hashes"
A_SURROGATE = {"form": "each", "values": ["\ud800"]}


def with_item(value, at=0):
    def change(array):
        array = array.copy()
        array.flat[at] = value
        return array

    return change


def utf8(contents):
    return np.frombuffer(contents, np.uint8)


@pytest.mark.parametrize(
    ("name", "place", "change", "message"),
    [
        ("SVC", "kind", "Forest", "kind 'Forest'.*Upgrade"),
        ("SVC", "parameters.depth", 3, "parameter 'depth'.*Upgrade"),
        ("SVC", "parameters.C", {"type": "decimal"}, "type 'decimal'.*Upgrade"),
        ("SVC", "parameters.n_jobs", "many", "'n_jobs' parameter"),
        ("SVC", "parameters.n_jobs", A_TIME_SPAN, "'n_jobs' parameter"),
        ("SVC", "parameters.degree", A_TIME_SPAN, "'degree' parameter"),
        ("SVC", "parameters.C", A_TIME_SPAN, "'C' parameter"),
        ("SVC", "parameters.kernel", {"type": "python_type", "name": "int"}, "not be a type"),
        ("SVC", "classes", {"form": "strings", "items": A_SURROGATE}, "valid Unicode"),
        ("SVC", "pairwise", False, "method does not match"),
        ("SVC", "machines.kernel.gamma", float("nan"), "gamma must be a finite"),
        ("SVC", "machines.kernel.name", "precomputed", "name must be 'rbf'"),
        ("SVC", "machines.intercepts", lambda a: a[:2], r"shape \(2,\), not \(3,\)"),
        ("SVC", "machines.intercepts", lambda a: a.astype("f4"), "type float32"),
        ("SVC", "machines.support_vectors.values", with_item(np.nan), "NaN"),
        ("SVC", "machines.support_vectors.values", with_item(1e200), "too large"),
        ("SVC", "machines.duals.indices", with_item(3), "indices holds a value out of range"),
        ("SVC", "machines.duals.indices", with_item(-1), "indices holds a value out of range"),
        ("SVC", "machines.duals.offsets", with_item(1), "start at 0"),
        ("SVC", "machines.duals.offsets", with_item(10**6, 1), "never fall"),
        ("SVC", "machines.duals.offsets", with_item(2**40, -1), "indices has shape"),
        ("SVC", "training.support", with_item(18), "support holds"),
        ("SVC", "training.support_counts", with_item(0), "must add up"),
        ("SVC", "training.support_counts", lambda a: np.int32([a.sum(), 0, 0]), "pairs"),
        ("SVC", "calibration.is_possible", np.zeros(3, bool), "must allow a class"),
        ("SVC", "calibration.is_possible", utf8(b"\1\2\1").view(bool), "out of range"),
        ("NuSVC", "machines.support_vectors.indices", np.zeros_like, "repeat a column"),
        ("LinearSVC", "classes.values", np.array(["a", "b", "a"]), "distinct"),
        ("LinearSVC", "classes.values", np.uint32([1, 2, 2**30]).view("U1"), "out of range"),
        ("LinearSVC", "feature_names.items.values", ["a"], "1 items, not 3"),
        ("LinearSVC", "machines.weights.values", with_item(np.inf), "infinity"),
        ("LinearSVC", "machines.weights.rows", 4, r"not \(4, 3\)"),
        ("LinearSVC", "training.duals.columns", 2, "indices holds"),
        ("LinearSVR", "parameters.random_state.position", 625, "from 0 to 624"),
        ("CountVectorizer", "vocabulary.utf8", utf8(b"a\xffb"), "end in 0xFF"),
        ("CountVectorizer", "vocabulary.utf8", utf8(b"a\xffa\xff"), "term twice"),
        ("CountVectorizer", "vocabulary.utf8", utf8(b"a\xc3\xff"), "not UTF-8"),
        ("CountVectorizer", "vocabulary.utf8", utf8(b""), "is empty"),
        ("CountVectorizer", "parameters.encoding", "\ud800", "'encoding' parameter"),
        ("TextClassifier", "text.blocks.0.length", 1e300, "length must be .* to 1e"),
        ("TextClassifier", HASHES, np.zeros_like, "term twice"),
        ("TextClassifier", HASHES, lambda a: a[1:], "factors has shape"),
        ("TextClassifier", HASHES, lambda a: a.view("i8"), "type int64"),
        ("CountVectorizer", "vocabulary.hashes", np.ones(1, "u8"), "only for a tuned model"),
        ("TableModel", "columns.3.mark", 1e300, "mark must be .* to 1e"),
        ("TfidfVectorizer", "idf", lambda a: a[1:], "idf has shape"),
        ("HashingVectorizer", "tokenizer.version", 2, "tokenizer version 2.*Upgrade"),
        ("HashingVectorizer", "parameters.dtype", "nonsense", "'dtype' parameter"),
    ],
)
def test_an_inconsistent_or_newer_model_is_refused(name, place, change, message, load):
    holder = fields = parsed(name)
    *parents, key = place.split(".")
    for parent in parents:
        holder = holder[int(parent) if parent.isdigit() else parent]
    holder[key] = change(holder[key]) if callable(change) else change
    with pytest.raises(ValueError, match=message):
        load(forged(fields))


@pytest.mark.parametrize("name", ["encoding", "token_pattern"])
def test_a_parameter_that_fails_only_in_use_is_named(name, load):
    fields = parsed("CountVectorizer")
    fields["parameters"][name] = "("
    with pytest.raises(ValueError, match=name):
        load(forged(fields)).transform([b"parcel"])


def test_a_parameter_that_a_file_lacks_takes_its_default(load):
    fields = parsed("OneClassSVM")
    del fields["parameters"]["tol"]
    assert repr(load(forged(fields))) == "OneClassSVM(nu=0.3)"


@pytest.mark.parametrize("kept", KEPT, ids=kept_id)
def test_a_mutated_model_is_refused_or_works(kept, tmp_path):
    rng = random.Random(kept.stem)
    outcomes = set()
    for number in range(40):
        fields = fields_of(kept.read_bytes())
        mutate(fields, fields_of(rng.choice([kept, *KEPT]).read_bytes()), rng)
        (path := tmp_path / f"{number}.model").write_bytes(forged(fields))
        outcomes.add(is_working_model(path))
    assert outcomes == {False, True}
