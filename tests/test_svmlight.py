import bz2
import gzip
import io
import lzma
import os
import signal
import subprocess
import sys
import threading
import tracemalloc
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays, from_dtype
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from softmargin.io import read_svmlight, read_svmlight_files, streams, write_svmlight
from softmargin.io.svmlight import writing

each = pytest.mark.parametrize
COMPRESSORS = {".gz": gzip, ".bz2": bz2, ".xz": lzma}
FINITE = {"allow_nan": False, "allow_infinity": False}


def read(text, **options):
    return read_svmlight(io.BytesIO(text), **options)


def written(X, y, **options):
    file = io.BytesIO()
    write_svmlight(X, y, file, **options)
    return file.getvalue()


def assert_same(X, expected):
    expected = sparse.csr_matrix(expected)
    assert type(X) is sparse.csr_matrix
    assert X.shape == expected.shape
    assert X.has_canonical_format
    assert (expected != X).nnz == 0


def random_problem(rows=300, columns=40):
    rng = np.random.default_rng(0)
    return sparse.random(rows, columns, 0.2, "csr", random_state=rng), rng.normal(size=rows)


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(streams, "BLOCK_BYTES", 257)
    monkeypatch.setattr(writing, "BLOCK_ENTRIES", 50)


@st.composite
def problems(draw):
    dtype = np.dtype(draw(st.sampled_from(["f8", "f4", "i4", "u1", "?"])))
    shape = draw(array_shapes(min_dims=2, max_dims=2, max_side=6))
    zero = st.just(dtype.type(0))
    X = draw(arrays(dtype, shape, elements=from_dtype(dtype, **FINITE), fill=zero))
    y = draw(arrays("f8", len(X), elements=FINITE))
    return X, y, draw(arrays("i8", len(X)))


LAYOUTS = [np.asarray, np.asfortranarray, sparse.csr_matrix, sparse.csc_array, sparse.coo_array]
LAYOUTS += [sparse.lil_matrix, sparse.dok_array, sparse.bsr_array, sparse.dia_array]


@given(problems(), st.sampled_from(LAYOUTS), st.booleans())
def test_round_trip_is_exact_here_and_in_scikit_learn(problem, layout, zero_based):
    X, y, query_ids = problem
    text = written(layout(X), y, query_id=query_ids, zero_based=zero_based)
    for reader in (read_svmlight, load_svmlight_file):
        X_read, y_read, ids_read = reader(io.BytesIO(text), query_id=True, zero_based=zero_based)
        assert_array_equal(X_read.toarray(), X.astype(float), strict=True)
        assert y_read.tobytes() == y.tobytes()
        assert_array_equal(ids_read, query_ids, strict=True)


@each("dtype", [np.float32, np.float64])
def test_values_keep_their_bits(dtype):
    values = np.frombuffer(np.random.default_rng(0).bytes(80_000), dtype)
    limits = np.finfo(dtype)
    edges = np.array([-0.0, limits.max, limits.min, limits.smallest_subnormal, 1e15], dtype)
    values = np.concatenate([edges, values[np.isfinite(values)]])
    X, _ = read(written(values[None], [1]), dtype=dtype)
    assert X.data.tobytes() == values.tobytes()


@given(st.lists(st.frozensets(st.integers(0, 4), max_size=3), min_size=1, max_size=4), st.data())
def test_label_sets_round_trip(sets, data):
    X = data.draw(arrays("?", (len(sets), 2)))
    indicators = np.array([[label in labels for label in range(5)] for labels in sets])
    for y in (sets, indicators, sparse.csc_array(indicators)):
        X_read, y_read = read(written(X, y))
        assert_same(X_read, X)
        assert y_read == [tuple(sorted(labels)) for labels in sets]
        _, theirs = load_svmlight_file(io.BytesIO(written(X, y)), multilabel=True)
        assert list(map(frozenset, theirs)) == sets


@given(
    st.from_regex(
        r"[+-]?([0-9]{1,25}\.?[0-9]{0,25}|\.[0-9]+)([eE][+-]?[0-9]{1,2})?", fullmatch=True
    )
)
def test_numbers_are_rounded_as_python_rounds_them(number):
    X, y = read(f"{number} 0:{number}".encode())
    assert X[0, 0] == y[0] == float(number)


@given(st.lists(st.sampled_from([*"019:,.-+e #\t\r\n\0", "qid:", "1:1", "\ufeff"])).map("".join))
def test_any_text_gives_a_sound_matrix_or_a_value_error(text):
    try:
        X, y = read(text.encode())
    except ValueError:
        return
    X.check_format(full_check=True)
    assert X.shape[0] == len(y)


def test_reads_what_scikit_learn_writes():
    X, y = random_problem()
    file = io.BytesIO()
    dump_svmlight_file(X, y, file, comment="a header")
    expected, labels = load_svmlight_file(io.BytesIO(file.getvalue()))
    X, y = read(file.getvalue())
    assert_same(X, expected)
    assert_array_equal(y, labels, strict=True)
    assert X.indices.dtype == X.indptr.dtype == np.int32
    assert all(array.flags.writeable for array in (X.data, X.indices, y))


def test_public_samples_read_as_in_scikit_learn(request):
    paths = sorted((request.config.getoption("--data") / "svmlight-samples").glob("*"))
    if not paths:
        pytest.skip("svmlight-samples is not in the data folder")
    for path in paths:
        query_id = b"qid:" in path.read_bytes()
        X, *targets = read_svmlight(path, query_id=query_id)
        expected, *theirs = load_svmlight_file(
            path, zero_based=True, multilabel="multilabel" in path.name, query_id=query_id
        )
        assert_same(X, expected)
        assert list(map(list, targets)) == list(map(list, theirs))


@each(
    "text",
    [
        b"1 0:0.5 2:3\n-1\n",
        b"1 0:0.5 2:3\n-1",
        b"1 0:0.5 2:3\r\n-1\r\n",
        b"1 0:0.5 2:3\r-1\r",
        b"\xef\xbb\xbf1 0:0.5 2:3\n\xef\xbb\xbf-1\n",
        b"# header \xff\n1 qid:7 0:0.5 2:3 # note 9:9\n-1#\n",
        b"\n \t\n +1\t0:+.5  +2:3e0 \n\n-1.0 \n\n",
        b"1 2:3 0:0.5\n-1 1:0\n",
        b"1 0:0.5 1:1e-999 2:3\n-1 0:0." + b"0" * 400 + b"1\n",
    ],
)
@each("block_bytes", [1, 5, 1000])
def test_dialects(text, block_bytes, monkeypatch):
    monkeypatch.setattr(streams, "BLOCK_BYTES", block_bytes)
    X, y = read(text)
    assert_same(X, [[0.5, 0, 3], [0, 0, 0]])
    assert X.nnz == 2
    assert y.tolist() == [1, -1]


@each("sign", ["", "-"])
@each("digits", ["9", "0." + "0" * 400 + "1", "1" + "0" * 400], ids=["usual", "small", "large"])
@each("exponent", ["", "e5", "e-5", "e+800", "E-800", "e-" + "9" * 400], ids=lambda text: text[:6])
def test_numbers_out_of_range_are_read_as_python_reads_them(sign, digits, exponent):
    word = sign + digits + exponent
    if np.isinf(float(word)):
        with pytest.raises(ValueError, match="is not finite"):
            read(f"{word} 0:1".encode())
    else:
        assert read(f"{word} 0:1".encode())[1].item().hex() == float(word).hex()


@each("text", [b"", b"\n", b"# nothing\n"])
def test_empty_file_has_no_rows(text):
    X, y, query_ids = read(text, n_features=3, query_id=True)
    assert (X.shape, y.shape, query_ids.shape) == ((0, 3), (0,), (0,))
    assert read(text)[0].shape == (0, 0)


@each(
    ("train", "test", "row"),
    [(b"1 0:1 2:1\n0 1:1", b"1 2:1", [0, 0, 1]), (b"1 1:1 2:1", b"1 0:1", [1, 0, 0])],
)
def test_test_file_does_not_shift(train, test, row):
    X, _ = read(train)
    assert X[0, 2] == 1
    assert_same(read(test, n_features=X.shape[1])[0], [row])


def test_values_past_the_width_are_dropped_with_a_warning():
    with pytest.warns(UserWarning, match="Dropped 2 of its 4 values, the first on line 3") as seen:
        X, _ = read(b"1 1:1\n\n1 3:4 4:5\n1 2:2", n_features=2, zero_based=False)
    assert seen[0].filename == __file__
    assert_same(X, [[1, 0], [0, 0], [0, 2]])
    assert_same(read(b"1 0:1 9:0", n_features=1)[0], [[1]])


def test_files_read_together_share_width_and_label_type():
    (X, y), (X_test, y_test) = read_svmlight_files(map(io.BytesIO, [b"2,1 0:1", b"1 2:1"]))
    assert X.shape == X_test.shape == (1, 3)
    assert (y, y_test) == ([(1, 2)], [(1,)])


def test_multilabel_can_be_demanded():
    assert read(b"1 0:1\n 1:1", multilabel=True)[1] == [(1,), ()]


def test_highest_index_costs_no_memory():
    X, y = read(b"1 2147483646:2")
    assert X.shape == (1, 2**31 - 1)
    assert written(X, y, zero_based=False) == b"1 2147483647:2\n"


BAD_LINES = [
    (b"cat 1:1", {}, "label 'cat' is not a number"),
    (b"+-1 1:1", {}, "label '\\+-1' is not a number"),
    (b"1, 1:1", {}, "label '1,' is not a number"),
    (b"nan 1:1", {}, "label 'nan' is not finite"),
    (b"1:1 2:1", {}, "no label.*multilabel=True"),
    (b"1,2 1:1", {"multilabel": False}, "several labels"),
    (b"1 7", {}, "'7' is not index:value"),
    (b"1 1.5:1", {}, "'1.5:1' is not index:value"),
    (b"1 {}\xff", {}, "'{}\ufffd' is not index:value"),
    (b"1 " + b"9" * 99 + b":1", {}, "'9{60}…' is not index:value"),
    (b"1 -1:1", {}, "is negative"),
    (b"1 0:1", {"zero_based": False}, "index 0, but zero_based=False"),
    (b"1 2147483647:1", {}, "past the limit"),
    (b"1 2:1 1:1 2:0", {}, "index '2' occurs twice"),
    (b"1 1:", {}, "value in '1:' is not a number"),
    (b"1 1:0,5", {}, "value in '1:0,5' is not a number"),
    (b"1 1:1:1", {}, "is not a number"),
    (b"1 1:NaN", {}, "is not finite"),
    (b"1 1:-inf", {}, "is not finite"),
    (b"1 1:1e999", {}, "is not finite"),
    (b"1 1:1e39", {"dtype": np.float32}, "too large for float32"),
    (b"1 qid:a 1:1", {}, "query id in 'qid:a'"),
    (b"1 1:1", {"query_id": True}, "no qid"),
]


@each(("line", "options", "cause"), BAD_LINES)
@each("ending", [b"\n", b"\r\n", b"\r"])
def test_first_bad_line_is_named(line, options, cause, ending, tmp_path, small_blocks):
    path = tmp_path / "bad.svm"
    path.write_bytes(ending.join([b"1 qid:1 1:1", b"", b"#"] * 100 + [line] * 100))
    with pytest.raises(ValueError, match=rf"bad\.svm, line 301: .*{cause}"):
        read_svmlight(path, n_jobs=3, **options)


@each("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_wide_encodings_are_named(encoding):
    with pytest.raises(ValueError, match="UTF-16"):
        read("1 1:1\n".encode(encoding))


@each("options", [{"zero_based": "auto"}, {"dtype": int}, {"n_features": -1}])
def test_bad_options_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        read(b"1 1:1", **options)


def test_text_mode_is_refused():
    with pytest.raises(TypeError, match="binary mode"):
        read_svmlight(io.StringIO("1 1:1"))


@each("suffix", COMPRESSORS)
def test_compression(suffix, tmp_path):
    X, y = random_problem()
    path = tmp_path / f"data{suffix}"
    write_svmlight(X, y, path)
    packed = path.read_bytes()
    assert COMPRESSORS[suffix].decompress(packed) == written(X, y)
    assert_same(read(packed * 2)[0], sparse.vstack([X, X]))
    for damaged in (packed[:-20], packed[:30] + bytes(50) + packed[80:]):
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match=f"data{suffix} is truncated or damaged"):
            read_svmlight(path)


def test_threads_and_blocks_change_nothing(request):
    X, y = random_problem()
    text = written(X, y, query_id=range(300), n_jobs=1)
    request.getfixturevalue("small_blocks")
    for n_jobs in (1, 2, 5):
        assert written(X, y, query_id=range(300), n_jobs=n_jobs) == text
        assert_same(read(text, n_jobs=n_jobs)[0], X)


def test_reading_holds_little_more_than_its_result(monkeypatch):
    monkeypatch.setattr(streams, "BLOCK_BYTES", 1 << 15)
    text = written(*random_problem(2000, 500))
    tracemalloc.start()
    X, _ = read(text, n_jobs=2)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 1.5 * (X.data.nbytes + X.indices.nbytes)


def test_ctrl_c_stops_reading_and_leaves_no_threads():
    class Endless:
        reads = 0

        def read(self, size):
            self.reads += 1
            if self.reads == 5:
                signal.default_int_handler(signal.SIGINT, None)
            return b"1 1:1\n" * (size // 6)

    threads = threading.active_count()
    with pytest.raises(KeyboardInterrupt):
        read_svmlight(Endless(), n_jobs=3)
    assert threading.active_count() == threads


@pytest.mark.posix
def test_pipe_to_redirected_output_without_scikit_learn(tmp_path):
    code = """
import sys
from softmargin.io import read_svmlight, write_svmlight
write_svmlight(*read_svmlight(sys.stdin.buffer), "/dev/stdout")
assert "sklearn" not in sys.modules
"""
    path = tmp_path / "out"
    path.write_bytes(b"kept\n")
    with path.open("ab") as out:
        piped = gzip.compress(b"+1 3:2.50")
        subprocess.run([sys.executable, "-c", code], input=piped, stdout=out, check=True)
    assert path.read_bytes() == b"kept\n1 3:2.5\n"


def test_written_text_suits_libsvm():
    X = [[0.1, 0, 0], [0, 0, 0], [1e-7, -2, 0]]
    expected = b"100000 1:0.1 3:0\n0\n-1.5 1:1e-07 2:-2\n"
    assert written(X, [100000, 0, -1.5], zero_based=False) == expected
    assert written(X, np.array([[100000], [0], [-1.5]]), zero_based=False) == expected


@each("index_type", [np.int32, np.int64])
def test_odd_csr_is_written_sorted_and_left_alone(index_type):
    X = sparse.csr_array(([1.0, 2, 3, 4], [2, 0, 2, 1], [0, 3, 4]))
    X.indices, X.indptr = X.indices.astype(index_type), X.indptr.astype(index_type)
    for array in (X.data, X.indices, X.indptr):
        array.flags.writeable = False
    assert written(X, [1, 2]) == b"1 0:2 2:4\n2 1:4\n"


@each(("array", "broken"), [("indices", [0, 2]), ("indices", [-1, 1]), ("indptr", [0, 3, 2])])
def test_broken_csr_is_refused(array, broken):
    X = sparse.csr_array(np.eye(2))
    getattr(X, array)[:] = broken
    with pytest.raises(ValueError, match="malformed"):
        written(X, [1, 2])


@each(
    ("X", "y", "query_id", "cause"),
    [
        ([[1], [np.nan]], [1, 2], None, "X contains NaN"),
        ([[1], [2**53 + 1]], [1, 2], None, "X holds 9007199254740993"),
        ([1, 2], [1, 2], None, "Expected 2D"),
        ([[1], [2]], [1], None, "2 rows, but y has 1"),
        ([[1], [2]], ["a", "b"], None, "only numbers"),
        ([[1], [2]], [1, np.inf], None, "Row 1 of y is missing or infinite"),
        ([[1], [2]], [(1, 2), 3], None, "Row 1 of y is 3"),
        ([[1], [2]], [[(1, 2)], [(3, 4)]], None, "only strings or only numbers"),
        ([[1], [2]], np.ones((2, 1, 2)), None, "y must be a column"),
        ([[1], [2]], np.array([[1, 2], [3, 4]]), None, "matrix of zeros and ones"),
        ([[1], [2]], [1, 2], [1], "query_id has shape"),
        ([[1], [2]], [1, 2], [1, 1.5], "query_id holds 1.5"),
        ([[1], [2]], [1, 2], np.array([1, 2**63], "u8"), "query_id holds"),
    ],
)
def test_failed_write_leaves_the_old_file(X, y, query_id, cause, tmp_path):
    path = tmp_path / "data.svm"
    path.write_bytes(b"old")
    with pytest.raises(ValueError, match=cause):
        write_svmlight(X, y, path, query_id=query_id)
    assert path.read_bytes() == b"old"
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.posix
def test_writing_respects_links_and_permissions(tmp_path):
    path, link, plain = tmp_path / "data", tmp_path / "link", tmp_path / "plain"
    link.symlink_to(path)
    plain.touch()
    write_svmlight([[1]], [1], link)
    assert path.stat().st_mode == plain.stat().st_mode
    path.chmod(0o640)
    write_svmlight([[2]], [1], link)
    assert link.is_symlink()
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"1 0:2\n", 0o640)


@pytest.mark.posix
def test_named_pipe_is_written_not_replaced(tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    writer = threading.Thread(target=write_svmlight, args=([[2]], [1], path))
    writer.start()
    assert_same(read_svmlight(path)[0], [[2]])
    writer.join()
    assert path.is_fifo()


def test_missing_folder_is_reported_by_the_given_path(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent\W+data\.svm"):
        write_svmlight([[1]], [1], tmp_path / "absent" / "data.svm")


@each("module", COMPRESSORS.values())
def test_every_stream_of_a_compressed_file_is_read_or_refused(module):
    stream = module.compress(b"".join(b"1 %d:1\n" % column for column in range(10)))
    assert read(stream + bytes(4) + stream + bytes(4))[0].shape == (20, 10)
    damaged = bytearray(stream)
    damaged[len(stream) // 2] ^= 0xFF
    with pytest.raises(ValueError, match=r"damaged|line"):
        read(stream + damaged + stream)


def test_indicators_in_lists_are_not_taken_for_labels():
    assert written(np.eye(2), [[1, 0, 1], [0, 1, 0]]) == b"0,2 0:1\n1 1:1\n"


def test_csv_is_not_taken_for_labels():
    with pytest.raises(ValueError, match="looks like CSV"):
        read(b"1,0.5,3\n0,0.25,7\n")


def test_gzip_of_many_pieces_is_one_stream_whatever_the_threads(tmp_path):
    X, y = np.random.default_rng(0).random((1000, 40)), np.arange(1000)
    for name, n_jobs in {"plain": 1, "one.gz": 1, "three.gz": 3}.items():
        write_svmlight(X, y, tmp_path / name, n_jobs=n_jobs)
    content = (tmp_path / "three.gz").read_bytes()
    assert content == (tmp_path / "one.gz").read_bytes()
    assert zlib.decompress(content, wbits=31) == (tmp_path / "plain").read_bytes()
