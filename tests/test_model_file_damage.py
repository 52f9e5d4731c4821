"""A bad model file gets a clear error. Files are read and forged here from the documents alone."""

import gzip
import json
import pickle
import random
import struct
import tracemalloc
import zlib
from contextlib import suppress

import numpy as np
import pytest
from saved_models import FOLDER, RECIPES, visible

import softmargin

MAGIC = b"\x89SMGN\r\n\x1a"


def parsed(name):
    """A kept file's header, with the arrays in their places."""
    contents = (FOLDER / f"{name}.model").read_bytes()
    start = 24 + struct.unpack_from("<Q", contents, 16)[0]

    def with_array(fields):
        if "array" not in fields:
            return fields
        count, offset = np.prod(fields["shape"]), start + fields["offset"]
        return np.frombuffer(contents, fields["array"], count, offset).reshape(fields["shape"])

    return json.loads(contents[24:start], object_hook=with_array)


def framed(header, arrays=(), version=1):
    header += b" " * (-(24 + len(header)) % 64)
    preamble = MAGIC + struct.pack("<IIQ", version, zlib.crc32(header), len(header))
    checksums = [struct.pack("<I", zlib.crc32(array)) for array in arrays if array]
    return b"".join([preamble, header, *arrays, *checksums])


def forged(fields):
    """A file with sound checksums, whose arrays must each fit in one block."""
    arrays = []

    def describe(array):
        offset = sum(map(len, arrays))
        arrays.append(array.tobytes() + bytes(-array.nbytes % 64))
        return {"array": array.dtype.str, "shape": array.shape, "offset": offset}

    return framed(json.dumps(fields, default=describe).encode(), arrays)


@pytest.fixture
def load(tmp_path):
    def from_bytes(contents):
        path = tmp_path / "bad.model"
        path.unlink(missing_ok=True)
        path.write_bytes(contents)
        return softmargin.load(path)

    return from_bytes


@pytest.mark.parametrize("name", RECIPES)
def test_the_layout_is_as_documented(name):
    assert forged(parsed(name)) == (FOLDER / f"{name}.model").read_bytes()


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
        (framed(b"{}", version=2), "format version 2.*Upgrade"),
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
        ("TfidfVectorizer", "idf", lambda a: a[1:], "idf has shape"),
        ("HashingVectorizer", "tokenizer.version", 2, "tokenizer version 2.*Upgrade"),
        ("HashingVectorizer", "parameters.dtype", "nonsense", "'dtype' parameter"),
    ],
)
def test_an_inconsistent_or_newer_model_is_refused(name, place, change, message, load):
    holder = fields = parsed(name)
    *parents, key = place.split(".")
    for parent in parents:
        holder = holder[parent]
    holder[key] = change(holder[key]) if callable(change) else change
    with pytest.raises(ValueError, match=message):
        load(forged(fields))


def test_a_parameter_that_a_file_lacks_takes_its_default(load):
    fields = parsed("OneClassSVM")
    del fields["parameters"]["tol"]
    assert repr(load(forged(fields))) == "OneClassSVM(nu=0.3)"


def places(holder):
    for key, value in holder.items() if isinstance(holder, dict) else enumerate(holder):
        yield holder, key
        if isinstance(value, dict | list):
            yield from places(value)


def mutated(array, rng):
    if array.size == 0 or rng.random() < 0.5:
        other = rng.choice(["i4", "i8", "f4", "u1", "U2"])
        retyped = np.zeros(array.shape, other)
        return rng.choice([array[1:], array[:0], array[::-1], array.T, array.ravel(), retyped])
    contents = bytearray(array.tobytes())
    contents[rng.randrange(len(contents))] = rng.choice([0, 1, 2, 0x7F, 0x80, 0xFF])
    return np.frombuffer(contents, array.dtype).reshape(array.shape)


@pytest.mark.parametrize("name", RECIPES)
def test_a_mutated_model_is_refused_or_works(name, load):
    rng, refused, rounds = random.Random(name), 0, 100
    oddities = [None, True, -1, 0, 1, 2, 2**31, 10**400, 0.5, np.nan, "", "csr", "ovo", [], {}]
    for _ in range(rounds):
        fields = parsed(name)
        holder, key = rng.choice(list(places(fields)))
        if isinstance(holder[key], np.ndarray) and rng.random() < 0.9:
            holder[key] = mutated(holder[key], rng)
        elif rng.random() < 0.2:
            del holder[key]
        else:
            other, its_key = rng.choice(list(places(parsed(name))))
            holder[key] = rng.choice([other[its_key], rng.choice(oddities)])
        model = None
        with suppress(ValueError):
            model = load(forged(fields))
        refused += model is None
        if model is not None:
            # It may be a sound model of other rows, which it refuses as any model would.
            with suppress(ValueError, UserWarning), np.errstate(all="ignore"):
                visible(model, RECIPES[name][1])
    assert 0 < refused < rounds
