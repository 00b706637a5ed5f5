import multiprocessing
import os
import threading

import pytest

from classifiers.runtime.threads import thread_count, thread_map, thread_ranges


def test_results_keep_their_order_also_when_calls_nest():
    rows = thread_map(lambda i: thread_map(lambda j: 100 * i + j, range(50), 40), range(50), 40)
    assert rows == [[100 * i + j for j in range(50)] for i in range(50)]


def test_two_threads_really_run_at_once():
    barrier = threading.Barrier(2, timeout=20)
    assert sorted(thread_map(lambda _: barrier.wait(), range(2), 2)) == [0, 1]


def test_an_error_on_any_thread_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        thread_map(lambda i: 1 / (i - 7), range(20), 3)


@pytest.mark.parametrize(("length", "grain", "n_parts"), [(0, 1, 1), (10, 1, 3), (10, 5, 2), (10, 11, 1)])
def test_ranges_cover_the_length_once(length, grain, n_parts):
    parts = thread_ranges(range, length, 3, grain)
    assert len(parts) == n_parts
    assert [i for part in parts for i in part] == list(range(length))


@pytest.mark.parametrize("threads", [0, -1, 1.5, "2"])
def test_a_bad_thread_count_is_refused(threads):
    with pytest.raises(ValueError, match="threads"):
        thread_count(threads)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_threads_work_after_a_fork():
    test_two_threads_really_run_at_once()
    child = multiprocessing.get_context("fork").Process(target=test_two_threads_really_run_at_once)
    child.start()
    child.join(30)
    assert child.exitcode == 0
