"""The journal behind `aiocl run --trace`: it must tell what a recorder in memory tells."""

import dataclasses
import errno
import os

import pytest

import aiocl
from aiocl._host.context import view_of
from aiocl._tools.trace.journal import JournalRecorder, read_journals


@pytest.mark.parametrize("count", [5, 20, 21, 40, 3013])
def test_a_journal_keeps_the_newest_and_the_unfinished_in_two_files(tmp_path, count):
    with aiocl.open_context(trace=True, trace_limit=20) as ctx:
        JournalRecorder(20, tmp_path, pytest.fail).attach(view_of(ctx))
        gate, queue = ctx.create_user_event("gate"), ctx.create_queue()
        for number in range(count):
            queue.enqueue_marker(label=str(number % 3))
        snapshot = read_journals(tmp_path, 20)
        assert sorted(snapshot.records.values(), key=lambda r: r.id) == ctx.trace.records
        assert snapshot.dropped == ctx.trace.dropped == max(0, count - 20)
        assert len(os.listdir(tmp_path)) <= 2
        gate.complete()


def test_a_journal_tells_commands_apart_by_their_memory_and_scope(tmp_path):
    with aiocl.open_context(trace=True) as ctx:
        JournalRecorder(100, tmp_path, pytest.fail).attach(view_of(ctx))
        buffers = [ctx.create_buffer(4, "int32") for _ in range(2)]
        for _ in range(2):
            with ctx.scope() as scope:
                queue = scope.create_queue(label="the same")
                for buffer in 3 * buffers:
                    queue.enqueue_fill(buffer, 1)
    written = [r for r in read_journals(tmp_path, 100).records.values() if r.kind == "command"]
    expected = [(r.id, r.writes, r.scope) for r in ctx.trace.records if r.kind == "command"]
    assert sorted((r.id, r.writes, r.scope) for r in written) == expected
    assert len({facts[1:] for facts in expected}) == 4


def test_a_full_disk_shortens_the_trace_and_spares_the_program(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    errors = []
    with aiocl.open_context() as ctx:
        JournalRecorder(10_000, tmp_path, errors.append).attach(view_of(ctx))
        queue = ctx.create_queue()
        queue.enqueue_marker()
        monkeypatch.setattr(os, "posix_fallocate", full)
        for _ in range(2000):
            queue.enqueue_marker()
    assert [error.errno for error in errors] == [errno.ENOSPC]
    assert 0 < len(read_journals(tmp_path, 10_000).records) < 2000


def test_findings_are_written_as_they_are_made(tmp_path):
    recorder = JournalRecorder(10, tmp_path, pytest.fail)
    recorder.add_findings([aiocl.Finding("hazard", "a and b", record_ids=(1, 2))])
    (first,) = read_journals(tmp_path, 10).findings
    assert (first.kind, first.message, first.record_ids) == ("hazard", "a and b", (1, 2))
    counted = dataclasses.replace(first, count=3)
    recorder.add_findings([counted])
    assert read_journals(tmp_path, 10).findings == [counted]
