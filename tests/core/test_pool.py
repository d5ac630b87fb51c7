import os
import select

import numpy as np
import pytest

from aiocl._core.pool import Copy, Fill, Pool


def address(array):
    return array.ctypes.data


def finish(pool, job):
    pool.submit(job)
    select.select([pool], [], [], 30)
    assert pool.take_finished() == [job]


@pytest.fixture
def pool():
    pool = Pool(2)
    yield pool
    pool.close()


def test_a_paused_copy_resumes_on_the_workers(pool):
    source = np.arange(3_000_001, dtype=np.int32)
    target = np.zeros_like(source)
    job = Copy(address(target), address(source), source.nbytes)
    assert not job.fits(1000)
    assert not job.run(1000)
    assert target[1] == 1
    assert target[-1] == 0
    finish(pool, job)
    assert np.array_equal(source, target)
    assert 0 < job.started_ns <= job.ended_ns
    assert not job.stopped


def test_a_rectangular_copy_touches_only_its_box():
    source = np.arange(4 * 5 * 6, dtype=np.uint8).reshape(4, 5, 6)
    target, expected = np.zeros((2, 3, 4, 7), np.uint8)
    expected[:2, :3, :4] = source[:2, :3, :4]
    assert Copy(address(target), address(source), 4, 3, 2, (7, 28), (6, 30)).run(10**6)
    assert np.array_equal(target, expected)


@pytest.mark.parametrize("repeats", [0, 1, 5, 1_000_003])
def test_fill_repeats_its_pattern(pool, repeats):
    target = np.zeros(3 * repeats + 1, np.uint8)
    finish(pool, Fill(address(target), b"abc", 3 * repeats))
    assert target.tobytes() == b"abc" * repeats + b"\0"


def test_a_cancelled_job_comes_back_stopped(pool):
    target = np.zeros(16, np.uint8)
    job = Fill(address(target), b"a", 16)
    job.cancel()
    finish(pool, job)
    assert job.stopped
    assert not target.any()


def test_a_job_runs_once(pool):
    job = Copy(0, 0, 0)
    finish(pool, job)
    with pytest.raises(RuntimeError, match="has ended"):
        pool.submit(job)


def test_wake_is_readable_until_taken(pool):
    pool.wake()
    assert select.select([pool], [], [], 0)[0]
    assert pool.take_finished() == []
    assert not select.select([pool], [], [], 0)[0]


def test_close_hands_back_jobs_and_frees_the_descriptor():
    pool, job = Pool(2), Copy(0, 0, 0)
    pool.submit(job)
    assert pool.close() == [job]
    with pytest.raises(OSError, match="Bad file descriptor"):
        os.fstat(pool.fileno())
