import itertools
import threading
import time

import pytest

from darknet_py.model.parallel import AHEAD, ordered_map, team_size


@pytest.mark.parametrize("threads", [1, 2, 5])
@pytest.mark.parametrize("count", [0, 1, 4, 40])
def test_results_keep_their_order(threads, count):
    def work(n):
        time.sleep(n * 7 % 3 / 1000)
        return -n

    assert list(ordered_map(work, range(count), threads)) == [-n for n in range(count)]


def test_each_thread_has_an_item_at_the_same_time():
    meeting = threading.Barrier(3, timeout=60)
    assert sorted(ordered_map(lambda _: meeting.wait(), range(3), 3)) == [0, 1, 2]


def test_too_few_items_get_every_core_in_turn():
    assert list(ordered_map(lambda _: team_size(), range(2), 3)) == [1, 1]
    assert list(ordered_map(lambda _: team_size(), range(3), 3)) == [3, 3, 3]


def test_endless_items_are_taken_only_a_few_ahead_and_no_thread_is_left():
    items = itertools.count()
    results = ordered_map(abs, items, 2)
    assert list(itertools.islice(results, 50)) == list(range(50))
    results.close()
    assert next(items) <= 50 + 2 * AHEAD
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("dnpy")]


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("good", [0, 1, 7])
@pytest.mark.parametrize("failing", ["work", "items"])
def test_an_error_comes_after_the_results_before_it(threads, good, failing):
    def fragile(n):
        return n + 0 // (n - good)

    work, items = (fragile, range(20)) if failing == "work" else (abs, map(fragile, range(20)))
    results = ordered_map(work, items, threads)
    assert list(itertools.islice(results, good)) == list(range(good))
    with pytest.raises(ZeroDivisionError):
        next(results)


def test_a_map_within_a_map_stays_in_its_thread():
    def work(_):
        return set(ordered_map(lambda _: threading.get_ident(), range(4), 2)), threading.get_ident()

    assert all(inner == {outer} for inner, outer in ordered_map(work, range(4), 2))
