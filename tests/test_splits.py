from datetime import UTC, date, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from softmargin.data.groups import group_numbers
from softmargin.data.splits import assign_parts
from softmargin.data.times import time_numbers

SHARES = [(0.8, 0.1, 0.1), (0.8, 0.2), (0.2,) * 5]


def table(parts, labels):
    return pd.crosstab(parts, labels).to_numpy()


@pytest.mark.parametrize("shares", SHARES)
@pytest.mark.parametrize("seed", range(5))
def test_each_class_and_the_total_get_their_shares(shares, seed):
    sizes = np.random.default_rng(seed).integers(5, 200, 30)
    labels = np.repeat(np.arange(30), sizes)
    counts = table(assign_parts(labels, shares, seed=seed), labels)
    assert_allclose(counts, np.outer(shares, sizes), atol=1.5)
    assert_allclose(counts.sum(axis=1), np.multiply(shares, len(labels)), atol=1)


@pytest.mark.parametrize("copies", [1, 3])
@pytest.mark.parametrize("sizes", [[2], [3], [1, 2, 3]])
@pytest.mark.parametrize("classes", [30, 600])
def test_tiny_classes_still_fill_every_part(sizes, copies, classes):
    labels = np.repeat(np.arange(classes), np.resize(sizes, classes) * copies)
    parts = assign_parts(labels, SHARES[0], groups=np.arange(len(labels)) // copies)
    assert_allclose(np.bincount(parts), np.multiply(SHARES[0], len(labels)), atol=copies)
    assert set(labels[parts == 0]) == set(labels)


def test_the_seed_decides_and_the_order_of_the_file_does_not():
    labels = np.zeros(50, int)
    runs = np.array([assign_parts(labels, (0.8, 0.2), seed=seed) for seed in range(300)])
    assert_allclose(runs.mean(axis=0), 0.2, atol=0.09)
    assert_array_equal(runs[7], assign_parts(labels, (0.8, 0.2), seed=7))


@pytest.mark.parametrize("shares", SHARES)
@pytest.mark.parametrize("group_count", [100, 3000])
def test_mixed_groups_are_stratified(shares, group_count):
    random = np.random.default_rng(0)
    groups = random.integers(group_count, size=10_000)
    labels = np.where(random.random(10_000) < 0.5, groups % 4, random.integers(4, size=10_000))
    counts = table(assign_parts(labels, shares, groups=groups), labels)
    assert_allclose(counts, np.outer(shares, np.bincount(labels)), rtol=0.25)


@pytest.mark.parametrize("seed", range(5))
def test_a_huge_group_goes_to_training(seed):
    groups = np.maximum(np.arange(1000), 600)
    parts = assign_parts(np.arange(1000) % 2, SHARES[0], groups=groups, seed=seed)
    assert_allclose(np.bincount(parts), [800, 100, 100], atol=2)


def test_the_rules_hold_on_random_problems():
    for seed in range(200):
        random = np.random.default_rng(seed)
        rows, shares = random.integers(1, 60), SHARES[seed % 3]
        labels, groups, times = random.integers(random.integers(1, 40, 3), size=(rows, 3)).T
        parts = assign_parts(labels, shares, groups=groups, seed=seed)
        assert set(labels[parts == 0]) == set(labels)
        assert parts.min() == 0
        assert len(set(zip(groups, parts, strict=True))) == len(set(groups))

        plain = assign_parts(labels, shares, times=times)
        assert_array_equal(np.unique(plain), np.arange(min(len(shares), len(set(times)))))
        assert (np.less.outer(plain, plain) <= np.less.outer(times, times)).all()
        is_late = [plain[row] > plain[groups == groups[row]].min() for row in range(rows)]
        both = assign_parts(labels, shares, times=times, groups=groups)
        assert_array_equal(both, np.where(is_late, -1, plain))


def test_a_handful_of_rows_leaves_no_part_empty():
    assert list(np.bincount(assign_parts(np.array([0, 0, 1, 1]), SHARES[0]))) == [2, 1, 1]


def test_cuts_in_time_follow_the_shares():
    times = np.random.default_rng(0).permutation(100)
    assert_array_equal(assign_parts(None, (8, 0, 2), times=times), 2 * (times >= 80))


DAYS = [datetime(2024, 10, 1), datetime(2023, 12, 31), datetime(2024, 9, 30)]


@pytest.mark.parametrize(
    "time",
    [
        [2**60 + 2, 2**60, 2**60 + 1],
        [10.5, -1, 9],
        DAYS,
        [day.date() for day in DAYS],
        [day - DAYS[0] for day in DAYS],
        np.array(DAYS, "datetime64[D]"),
        list(np.array(DAYS, "datetime64[ns]")),
        pd.Series(DAYS),
        pd.Series(DAYS).dt.tz_localize("Asia/Tokyo"),
        pd.Series([3, 1, 2], dtype="Int64"),
        pl.Series(DAYS).dt.replace_time_zone("UTC"),
        pl.Series(DAYS).dt.date(),
        pa.chunked_array([DAYS]),
        pl.Series(["2024-10", "2023", "20240930"]),
        ["2024-01-01T01:00-05:00", "2024-01-01T09:00+09:00", "2024-01-01 03:00Z"],
        [datetime(2024, 1, 1, tzinfo=timezone(timedelta(hours=hours))) for hours in (-5, 9, 0)],
    ],
)
def test_times_keep_their_order(time):
    numbers = time_numbers(time)
    assert numbers[1] < numbers[2] < numbers[0]


@pytest.mark.parametrize(
    "time",
    [
        [1, None],
        np.array([1, np.nan]),
        pd.Series([DAYS[0], None]),
        pl.Series([date(2024, 1, 1), None]),
        pa.array([1, None]),
        [DAYS[0], pd.NaT],
        ["2024-01-01", ""],
        ["2024-01-01", "03/04/2024"],
        ["2024-01-01", "1601011200000"],
        ["2024-01-01", 5],
        [DAYS[0], datetime(2024, 1, 1, tzinfo=UTC)],
    ],
)
def test_missing_and_ambiguous_times_are_refused_by_row(time):
    with pytest.raises(ValueError, match="row 1"):
        time_numbers(time)


@pytest.mark.parametrize("column", [list, pd.Series, pl.Series, pa.array])
def test_a_missing_key_is_a_group_of_its_own(column):
    assert list(group_numbers(column(["b", None, "a", "b", None]))) == [0, 1, 2, 0, 3]


def test_keys_may_be_of_any_hashable_kind():
    assert list(group_numbers([1, "1", (1, 2), np.nan, (1, 2), np.nan])) == [0, 1, 2, 3, 2, 4]
    assert list(group_numbers(np.array([7, np.nan, -1, np.nan, 7]))) == [0, 1, 2, 3, 0]


def test_rows_linked_through_any_column_are_one_group():
    numbers = group_numbers(np.array([0, 0, 1, 1, 2, 3]), ["a", "b", "b", "c", "d", "c"])
    assert list(numbers) == [0, 0, 0, 0, 1, 0]
