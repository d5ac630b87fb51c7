# ruff: noqa: E501
"""Random kernels that read and write each kind of memory in many patterns, often with bugs."""

import random

import numpy as np
from check_support import build, found

import aiocl

DATA = np.arange(3 * 4096).astype(np.int8)
HEAD = """kernel void k{}(global char *x, global const char *in, global char *fresh, global long *out) {{
    local long tile[1024]; long own[8], sum = 0;
    local char *t = (local char *)tile; char *p = (char *)own;
    int lx = get_local_id(0), ly = get_local_id(1), n = get_local_size(0) * get_local_size(1);
    int l = ly * get_local_size(0) + lx, w = get_group_id(0), g = w * n + l;
"""
SPACES = {"x": "global", "in": "global const", "fresh": "global", "t": "local", "p": "private"}
GROUPS = [(64, 1), (16, 8), (8, 8), (12, 6), (5, 7), (37, 1), (3, 1), (1, 1)]
APART = ["g", "g", "l", "g + 1", "2 * g", "400 - g", "g + 990", "lx * 8 + ly", "ly * 17 + lx"]
SHARED = [
    "0",
    "w",
    "lx",
    "ly",
    "l / 8",
    "l / 16",
    "l % 4",
    "l * l % 61",
    "min(l, 20)",
    "ly + (l == 45)",
]
PRIVATE = ["0", "1", "2", "7", "l % 2", "l % 8"]
GUARDS = [
    "l < 20",
    "l > 2",
    "l >= 16",
    "l % 3",
    "l == 0",
    "l == 1",
    "l == n - 1",
    "l == n - 2",
    "ly == 1",
    "w == 1",
    "g == 2",
]
BETWEEN = [
    "barrier(CLK_LOCAL_MEM_FENCE);",
    "barrier(CLK_GLOBAL_MEM_FENCE);",
    "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);",
    "if (l % 2) mem_fence(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE); barrier(0);",
    "for (int i = l; i < 1024; i += n) tile[i] = i; barrier(CLK_LOCAL_MEM_FENCE);",
    "for (int i = 0; i < 7; i++) own[i] = i;",
    "if (l != 2) for (int i = 0; i < 8; i++) own[i] = i;",
]
RARE = [
    "sub_group_barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);",
    "async_work_group_copy(t, in, 64, 0);",
    "{ event_t e = async_work_group_copy(t, x, 64, 0); wait_group_events(1, &e); }",
    "sum += work_group_reduce_add(l);",
]


def access(rng, memory, usual_type):
    type_ = usual_type if rng.random() < 0.8 else rng.choice(["char", "short", "int", "long"])
    writes = memory != "in" and rng.random() < 0.45
    index = rng.choice(
        PRIVATE if memory == "p" else APART if rng.random() < 0.4 + writes / 2 else SHARED
    )
    start = f"({memory} + {rng.choice([1, 2, 4])})" if rng.random() < 0.04 else memory
    place = f"(({SPACES[memory]} {type_} *){start})[{index}]"
    if writes and memory != "p" and type_ == "int" and rng.random() < 0.3:
        statement = rng.choice(["atomic_inc(&{});", "sum += atomic_add(&{}, 2);"]).format(place)
    elif writes:
        statement = f"{place} = {rng.choice(['1', 'g', 'g', 'sum', 'l == 9 ? sum : 3'])};"
    else:
        statement = rng.choice(["sum += {};", "sum += {};", "if ({} == 77) out[g] = 0;"]).format(
            place
        )
    return f"if ({rng.choice(GUARDS)}) {statement}" if rng.random() < 0.4 else statement


def kernel(rng, number):
    memories = rng.sample([*SPACES, "x", "t"], 2)
    usual_type = rng.choice(["char", "int", "int", "int", "long"])
    lines = [line for line in BETWEEN[-3:] if rng.random() < 0.4]
    for _ in range(rng.randint(3, 9)):
        if (chance := rng.random()) < 0.3:
            lines.append(rng.choice(RARE if chance < 0.04 else BETWEEN))
        lines.append(access(rng, rng.choice(memories), usual_type))
    return (
        HEAD.format(number) + "".join(f"    {line}\n" for line in lines) + "    out[g] = sum;\n}\n"
    )


def outcome(seed, count):
    """The text of each finding in `count` kernels, and the bytes that each leaves in `x`."""
    rng, left = random.Random(seed), []
    source = "".join(kernel(rng, number) for number in range(count))

    def scenario(ctx):
        kernels = build(ctx, source, "-cl-std=CL2.0")
        queue, other = ctx.create_queue(), ctx.create_queue()
        for number in range(count):
            x, given, out = (ctx.create_buffer(a) for a in (DATA, DATA, DATA.view("i8")))
            fresh, (width, height) = ctx.create_buffer(DATA.size, np.int8), rng.choice(GROUPS)
            queue.enqueue_write(fresh, np.ones(rng.choice([30, 200, 5000]), np.int8))
            arguments = [x, given, fresh, out]
            queue.enqueue_kernel(
                kernels(f"k{number}"), (3 * width, height), (width, height), args=arguments
            )
            other.enqueue_write(given, DATA)  # The hazard says which bytes were read.
            aiocl.block_on(other.finish())
            left.append(aiocl.block_on(queue.read(x)).tobytes())

    findings = found(scenario, aiocl.Checks(keep_going=True), workers=1, seed=seed)
    return sorted(map(str, findings)), left
