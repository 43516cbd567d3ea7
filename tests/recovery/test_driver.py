"""Columns carry their own keys, and the driver works each key out once."""

from typing import NamedTuple

import numpy as np
import pytest

from jshadow import devices
from jshadow.recovery.columns import derive, listed, shared
from jshadow.recovery.driver import Driver, Photos, batch_length
from jshadow.recovery.store import MemoryStore


class Total(NamedTuple):
    value: np.ndarray


def repeated(number, *, times):
    return np.full(times, number, np.float32)


def add_up(row, offset):
    return Total(row.sum() + offset)


add_batch, double_batch = devices.batched(add_up), devices.batched(lambda row: 2 * row)


@pytest.fixture
def worked():
    return []


@pytest.fixture
def driver(worked):
    def track(items, description, total=None):
        worked.append(total)
        return items

    return Driver(Photos(range(10), *[None] * 4), MemoryStore(), track, batch=4)


def totals(driver, numbers=range(10), times=3, offset=100):
    column = driver.map(
        "", Total, add_batch, derive(repeated, listed(numbers), times=times), shared(np.float32(offset))
    )
    return [float(each.value) for each in driver.collect(Total, column)]


def test_each_photo_gets_its_own_result_from_padded_batches(driver):
    assert totals(driver) == [3 * index + 100 for index in range(10)]


def test_only_what_has_changed_is_worked_out_again(driver, worked):
    assert totals(driver) == totals(driver) and worked == [10]
    assert totals(driver, [50, *range(1, 10)])[0] == 250 and worked == [10, 1]
    assert totals(driver, times=2)[1] == 102 and totals(driver, offset=7)[1] == 10


def test_sums_leave_the_padding_out(driver):
    groups = [np.array([0, 2, 3, 4, 9]), np.array([7])]
    sums = driver.sum("", double_batch, derive(repeated, listed(range(10)), times=2), groups, (2,))
    assert sums.tolist() == [[36, 36], [14, 14]]


def test_a_record_of_the_set_follows_every_photo(driver):
    calls = []

    def compute(driver, column):
        calls.append(column)
        return Total(np.sum([column.read(index) for index in driver.own]))

    found = [driver.once(Total, compute, listed([last] * 10)).value.value for last in (1, 1, 2)]
    assert found == [10, 10, 20] and len(calls) == 2


def test_a_gpus_batch_lengths_come_from_a_ladder_and_fit_its_memory(monkeypatch):
    monkeypatch.setattr(devices, "is_cpu", lambda: False)
    monkeypatch.setattr(devices, "working_bytes", lambda: 50 << 30)
    assert {batch_length(photos, 48 << 20) for photos in range(1, 500)} == {1, 4, 16, 64}
    monkeypatch.setattr(devices, "working_bytes", lambda: 3 << 30)
    assert [batch_length(4085, megabytes << 20) for megabytes in (48, 400, 4000)] == [16, 1, 1]
