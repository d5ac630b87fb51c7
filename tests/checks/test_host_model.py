"""Valid programs, made at random, get the same data with the checks as without, and no finding."""

import numpy as np
from check_support import found
from hypothesis import given, settings
from hypothesis import strategies as st

import aiocl
from aiocl._devices import bytes_at
from aiocl._host import mapped_address

SIZE = 5 * 4096
PLACES = st.sampled_from([0, 1, 100, 4096, 5000, 8192, 12288, 16000, SIZE - 1, SIZE])
STEPS = [
    *("read", "write", "read_rows", "write_rows", "write_strided", "fill", "function", "gate"),
    *("wait", "finish", "map", "read_into_map", "write_from_map", "fetch_lent", "refill_lent"),
    *("svm_in", "svm_out", "copy_on_host", "blocking_read", "copy_into_lent"),
]


class Program:
    """One in-order queue. The host touches its memory only after a finish, or in a function."""

    def __init__(self, ctx):
        self.ctx, self.queue = ctx, ctx.create_queue()
        noise = np.random.default_rng(1).integers(0, 256, (5, SIZE), np.uint8)
        self.arrays, self.lent = [noise[0].copy(), noise[1].copy()], noise[2].copy()
        self.buffers = [ctx.create_buffer(noise[3]), ctx.create_buffer(self.lent, copy=False)]
        self.pinned, self.svm = ctx.create_buffer(noise[4]), ctx.svm_alloc(SIZE)
        self.queue.enqueue_svm_fill(self.svm, 3)
        self.gates, self.events, self.seen = [], [], []

    def take(self, step, which, start, end):
        self.array, self.buffer = self.arrays[which % 2], self.buffers[which // 2]
        self.start, self.size = min(start, end, SIZE - 1), max(abs(end - start), 1)
        self.part = self.array[self.start :][: self.size]
        if event := getattr(self, step)():
            self.events.append(event)

    def read(self):
        return self.queue.enqueue_read(self.buffer, self.part, SIZE - self.size)

    def write(self):
        return self.queue.enqueue_write(self.buffer, self.part)

    def rows(self):
        rect = aiocl.Rect((self.start % 1000, 0, 0), 6000)
        return (min(self.size, 5000), 3), rect

    def read_rows(self):
        region, rect = self.rows()
        return self.queue.enqueue_copy_rect(self.array, self.buffer, region, target_rect=rect)

    def write_rows(self):
        region, rect = self.rows()
        return self.queue.enqueue_copy_rect(self.buffer, self.array, region, source_rect=rect)

    def write_strided(self):
        return self.queue.enqueue_write(self.buffer, self.part[::-3])

    def fill(self):
        return self.queue.enqueue_fill(self.buffer, len(self.events), self.start, self.size)

    def function(self):
        return self.queue.enqueue_function(np.add, self.part, 1, self.part)

    def gate(self):
        self.gates.append(self.ctx.create_user_event())
        return self.queue.enqueue_barrier(wait_for=self.gates[-1:])

    def open_gates(self):
        while self.gates:
            self.gates.pop().complete()

    def wait(self):
        self.open_gates()
        aiocl.block_on(self.ctx.wait(self.events[len(self.events) // 2 :][:1]))

    def finish(self):
        self.open_gates()
        aiocl.block_on(self.queue.finish())
        self.seen += [array.tobytes() for array in self.arrays]
        self.array[::7] += 1

    def blocking_read(self):
        self.open_gates()
        self.seen.append(aiocl.block_on(self.queue.read(self.buffer)).tobytes())

    def map(self):
        self.open_gates()
        memory = self.buffer if self.start % 2 else self.svm
        with self.queue.map(memory, offset=self.start, size=self.size) as view:
            self.seen.append(view.tobytes())
            view[::5] += 1

    def through_a_map(self, transfer):
        mapped = self.queue.map(self.pinned, offset=self.start, size=self.size)
        transfer(self.buffer, bytes_at(mapped_address(mapped), self.size, None))
        return self.queue.enqueue_unmap(mapped)

    def read_into_map(self):
        return self.through_a_map(self.queue.enqueue_read)

    def write_from_map(self):
        return self.through_a_map(self.queue.enqueue_write)

    def fetch_lent(self):
        return self.queue.enqueue_read(self.buffers[1], self.lent)

    def refill_lent(self):
        self.queue.enqueue_read(self.buffers[0], self.lent)
        return self.queue.enqueue_write(self.buffers[1], self.lent)

    def copy_into_lent(self):
        return self.queue.enqueue_copy(self.buffers[1], self.buffers[0], self.size)

    def svm_in(self):
        return self.queue.enqueue_svm_copy(self.svm, self.part)

    def svm_out(self):
        return self.queue.enqueue_svm_copy(self.part, self.svm, self.size)

    def copy_on_host(self):
        return self.queue.enqueue_svm_copy(
            self.arrays[0][: self.size], self.arrays[1][-self.size :]
        )

    def everything(self):
        self.fetch_lent()
        self.finish()
        self.queue.enqueue_svm_copy(self.array, self.svm)
        contents = [aiocl.block_on(self.queue.read(x)) for x in (*self.buffers, self.pinned)]
        return [*self.seen, *(array.tobytes() for array in (*contents, self.lent, self.array))]


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(
    st.lists(
        st.tuples(st.sampled_from(STEPS), st.integers(0, 3), PLACES, PLACES),
        min_size=1,
        max_size=14,
    )
)
def test_the_checks_change_nothing(steps):
    results = []

    def scenario(ctx):
        program = Program(ctx)
        for step in steps:
            program.take(*step)
        results.append(program.everything())

    assert found(scenario, check=False) == found(scenario) == []
    assert [plain == checked for plain, checked in zip(*results, strict=True)].count(False) == 0
