"""The cache, on items that are plain numbers."""

import numpy as np
import pytest

from mammo_io import InputError
from mammo_io.errors import UnreachableFileError
from mammo_io.parallel import Work
from mammo_io.storage import ArrayProducer, Cache
from mammo_io.storage.cache.findings import Failure
from mammo_io.storage.cache.producers import FindingsProducer


def producer(kind, compute, version=1):
    return kind("test", version, lambda number: [number], compute, Work(""))


def test_arrays_are_computed_only_if_absent_damaged_or_of_another_version(tmp_path):
    computed = []

    def squares(number):
        computed.append(number)
        return np.arange(number) ** 2

    first = Cache(tmp_path).results(producer(ArrayProducer, squares), [3, 1, 2])
    assert [array.open().tolist() for array in first] == [[0, 1, 4], [0], [0, 1]]
    with (tmp_path / first[0].file).open("r+b") as file:
        file.seek(-6, 2)
        file.write(b"!")
    computed.clear()
    again = Cache(tmp_path).results(producer(ArrayProducer, squares), [1, 3, 4])
    assert sorted(computed) == [3, 4] and again[1].open().tolist() == [0, 1, 4]
    Cache(tmp_path).results(producer(ArrayProducer, squares, version=2), [1])
    assert computed[-1] == 1


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        (UnreachableFileError("no such file"), {"number": 7}),
        (PermissionError(13, "Permission denied"), {"number": 7}),
        (InputError("its comment says: no such file"), Failure("its comment says: no such file", False)),
    ],
)
def test_only_a_file_that_a_worker_could_not_reach_is_tried_again(tmp_path, error, expected):
    errors = [error]

    def failing_once(number):
        if errors:
            raise errors.pop()
        return {"number": number}

    cache = Cache(tmp_path)
    assert list(cache.results(producer(FindingsProducer, failing_once), [7])) == [expected]
    cache.save()
    kept = Cache(tmp_path).results(producer(FindingsProducer, lambda _: {"number": 0}), [7])
    assert list(kept) == [{"number": 0} if isinstance(expected, Failure) else expected]
