"""Renaming every identifier of a program changes none of its results."""

import random
import re

import numpy as np
import pytest
from awkward_names import ALL_NAMES, NAMES
from compare_with_host import COMMON, MODES, disagreement, run_on_host
from kernel_generator import generate

import aiocl

# Each identifier of this program ends in an underscore.
HEADER = """
typedef struct inner_ { short low_[3]; float3 vector_; } inner_t_;
struct outer_ { char tag_; inner_t_ part_; union { long whole_; uint halves_[2]; } pun_; };
struct step_ { int factor_; char shift_; };
enum colour_ { red_ = 2, green_ };
inline int twice_(int n_) { return 2 * n_; }
struct outer_ make_(int seed_);
__attribute__((overloadable)) long weigh_(struct outer_ value_);
kernel void reverse_(global long *restrict cells_, local long *spare_);
extern constant int primes_[4];
extern global int *global cursor_;
"""
MAIN = """
static int pick_(int *first_, int *second_, int choice_) { return *(choice_ ? first_ : second_); }
kernel void start_(global long *out_, struct step_ how_, local long *scratch_) {
    local int tile_[8], other_[8];
    local int *both_[] = {tile_, other_};
    constant char word_[] = "tile @x";
    int id_ = get_global_id(0), lane_ = get_local_id(0), own_[4] = {id_, red_, green_};
    tile_[lane_] = id_ * how_.factor_++, other_[lane_] = word_[lane_];
    barrier(CLK_LOCAL_MEM_FENCE);
    long sum_ = both_[id_ & 1][7 - lane_] + (&tile_[5] - tile_) + *cursor_;
again_:
    switch (lane_ % 3) {
    case 0: sum_ += weigh_(make_(id_)) / (lane_ + 1); break;
    case 1: sum_ ^= id_ * 6364136223846793005ULL >> 60; goto done_;
    default: sum_ += pick_(own_, own_ + 2, id_ & 4) + (int)(id_ * 0.75f);
    }
    if (own_[3]++ < primes_[lane_ & 3]) goto again_;
done_:
    out_[id_] = twice_(sum_) << how_.shift_;
    reverse_(out_, scratch_);
}
"""
OTHER = """
constant int primes_[4] = {2, 3, 5, 7};
static global int pool_[3] = {11, 12, 13};
global int *global cursor_ = &pool_[1];
struct outer_ make_(int seed_) {
    struct outer_ made_ = {seed_, {{1, 2, 3}, (float3)seed_}, {twice_(seed_)}};
    made_.part_.low_[seed_ % 3] = seed_;
    return made_;
}
__attribute__((overloadable)) long weigh_(struct outer_ value_) {
    return value_.tag_ + value_.part_.low_[1] + (int)value_.part_.vector_.z
        + value_.pun_.halves_[0];
}
kernel void reverse_(global long *restrict cells_, local long *spare_) {
    spare_[get_local_id(0)] = cells_[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    cells_[get_global_id(0)] += 1000 * spare_[7 - get_local_id(0)];
}
"""
IDENTIFIER = r"\b[a-z][a-z_]*_\b"

# In a generated kernel, these words are not the program's to rename.
NOT_ITS_OWN = re.compile(
    r"""[A-Z_].* | u?(char|short|int|long)\d* | float\d* | double | size_t | void | struct | union
    | kernel | global | local | constant | const | static | inline | noinline | sizeof
    | if | else | for | while | do | switch | case | default | break | continue | goto | return
    | (get|atomic|convert|as|divide)_\w* | barrier | fabs | floor | sqrt | min | max | rotate | abs
    | mul_hi | add_sat | sub_sat | hadd | popcount | clz
    | define | ifdef | endif | pragma | line | s""",
    re.VERBOSE,
)


def new_names(old_names, kind, seed):
    """A different name for each old one: all those of `kind` that fit, then variations of them."""
    rng = random.Random(f"{kind} {seed}")
    pool = list(NAMES.get(kind, ALL_NAMES))
    pool += [f"{rng.choice(pool)}_{n}" for n in range(len(old_names) - len(pool))]
    return dict(zip(old_names, rng.sample(pool, len(old_names)), strict=True))


def renamed(text, names):
    return re.sub(r"\b[a-zA-Z_]\w*", lambda word: names.get(word[0], word[0]), text)


async def results(names, options="", check=False, is_linked=False):
    header, main, other = (renamed(text, names) for text in (HEADER, MAIN, OTHER))
    options += " -cl-std=CL2.0"
    async with aiocl.open_context(check=check) as ctx:
        if is_linked:
            units = [await ctx.compile_program(header + s, options=options) for s in (main, other)]
            program = await ctx.link_program(units)
        else:
            program = await ctx.build_program(header + main + other, options=options)
        fields = [(renamed("factor_", names), "i4"), (renamed("shift_", names), "i1")]
        step = np.array((3, 2), np.dtype(fields, align=True))[()]
        kernel = program.create_kernel(renamed("start_", names))
        queue, out = ctx.create_queue(), ctx.create_buffer(np.zeros(256, np.int64))
        await queue.enqueue_kernel(kernel, (256,), (8,), args=[out, step, aiocl.Local(64)])
        return (await queue.read(out)).tolist()


@pytest.mark.parametrize(
    "way",
    [{}, {"options": "-cl-opt-disable"}, {"is_linked": True}, {"is_linked": True, "check": True}],
    ids=["optimised", "unoptimised", "linked", "linked and checked"],
)
@pytest.mark.parametrize("kind", [*NAMES, "any"])
async def test_a_program_of_many_features(kind, way):
    expected = await results({})
    assert len(set(expected)) > 200
    identifiers = sorted(set(re.findall(IDENTIFIER, HEADER + MAIN + OTHER)))
    names = new_names(identifiers, kind, seed=way)
    assert await results(names, **way) == expected


@pytest.mark.parametrize("seed", range(3))
async def test_a_generated_kernel(seed):
    case = generate(seed)
    code = re.sub(r"//.*", "", COMMON + case.source)
    words = sorted(set(re.findall(r"\b[a-zA-Z_]\w*", code)))
    names = new_names([word for word in words if not NOT_ITS_OWN.fullmatch(word)], "any", seed)
    expected = run_on_host(case)
    for mode in MODES:
        assert await disagreement(case, mode, expected, lambda text: renamed(text, names)) is None
