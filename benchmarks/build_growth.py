"""Measures how the cost of a build grows, for shapes of source that could make it grow too fast.

Each shape is built at one size and at four times that size, in a process of its own and with no
cache. The time is processor time, and includes Clang's and the lowering's child processes.
"""

import argparse
import os
import resource
import subprocess
import sys
from collections.abc import Callable

from aiocl._compiler import BuildFailure, Source, build, compile_source, link, parse_options
from aiocl._model import Scrutiny, Stage, Target

Shape = Callable[[int], str | list[str]]
SHAPES: dict[str, tuple[Shape, int]] = {}


def shape(size: int) -> Callable[[Shape], Shape]:
    def register(make: Shape) -> Shape:
        SHAPES[make.__name__] = make, size
        return make

    return register


def repeat(count: int, template: str, between: str = "\n") -> str:
    """`template` for each number, with `@` standing for that number and `^` for the next."""
    return between.join(
        template.replace("@", str(n)).replace("^", str(n + 1)) for n in range(count)
    )


def kernel(body: str, name: str = "k") -> str:
    start = "size_t i = get_global_id(0); float v = x[i];"
    return f"\nkernel void {name}(global float *x) {{ {start}\n{body}\nx[i] = v; }}"


def chain(count: int, body: str) -> str:
    return "float f0(float v) { return v; }\n" + repeat(count, f"float f^(float v) {{ {body} }}")


@shape(1000)
def call_chain(n: int) -> str:
    return chain(n, "return f@(v) * v + @;") + kernel(f"v = f{n}(v);")


@shape(500)
def call_chain_with_branches(n: int) -> str:
    return chain(n, "if (v > @) v = f@(v * 0.5f); return v + 1;") + kernel(f"v = f{n}(v);")


@shape(500)
def call_chain_of_built_ins(n: int) -> str:
    return chain(n, "return f@(clamp(v, 0.f, @.f)) + sin(v);") + kernel(f"v = f{n}(v);")


@shape(250)
def call_chain_with_arrays(n: int) -> str:
    body = "float a[2] = {v, @}, *p = a; return f@(p[v > 1]) + v;"
    return chain(n, body) + kernel(f"v = f{n}(v);")


@shape(250)
def call_chain_with_early_returns(n: int) -> str:
    return chain(n, "if (v > @) return v; return f@(v * v) + v;") + kernel(f"v = f{n}(v);")


@shape(100)
def call_chain_with_loops(n: int) -> str:
    return chain(n, "while (v < @) v += f@(v); return v;") + kernel(f"v = f{n}(v);")


@shape(250)
def chain_of_pointers(n: int) -> str:
    nodes = "struct S { struct S *up; float v; } s0 = {0, v};"
    nodes += repeat(n, "struct S s^ = {&s@, v};")
    return kernel(f"{nodes} struct S *p = &s{n}; {repeat(n, 'v += p->v; p = p->up;')}")


@shape(1000)
def unused_call_chain(n: int) -> str:
    return chain(n, "return f@(v) * v + @;") + kernel("")


@shape(250)
def call_chain_of_kernels(n: int) -> str:
    return "kernel void k0(global float *x) {}" + repeat(n, kernel("k@(x);", "k^"))


@shape(25)
def call_chain_across_units(n: int) -> list[str]:
    steps = repeat(20, "v = v * v + @;")
    units = [
        f"float f{m}(float); float f{m + 1}(float v) {{ {steps} return f{m}(v); }}"
        for m in range(n)
    ]
    return [chain(0, ""), *units, f"float f{n}(float);" + kernel(f"v = f{n}(v);")]


@shape(500)
def call_chain_between_two_units(n: int) -> list[str]:
    links = [
        f"float f{m}(float); float f{m + 1}(float v) {{ return f{m}(v) * v; }}" for m in range(n)
    ]
    first = chain(0, "") + "\n".join(links[1::2])
    return [first, "\n".join(links[::2]) + f"float f{n}(float);" + kernel(f"v = f{n}(v);")]


@shape(1000)
def wide_call_tree(n: int) -> str:
    functions = repeat(n, "float f@(float v) { return v * v + @; }")
    return functions + kernel(repeat(n, "v = f@(v);"))


@shape(1000)
def many_calls_of_one_built_in(n: int) -> str:
    return kernel(repeat(n, "v = clamp(v * v, 1.f, @.f);"))


@shape(250)
def many_kernels(n: int) -> str:
    return repeat(n, kernel("v += @;", "k@"))


@shape(250)
def many_kernels_with_variables(n: int) -> str:
    body = "local float a[4]; a[i & 3] = t@[i & 1]; v += a[0];"
    return repeat(n, "constant float t@[] = {1, @};" + kernel(body, "k@"))


@shape(100)
def many_kernels_sharing_a_function(n: int) -> str:
    function = f"float f(float v) {{ {repeat(n, 'v = v * v + @;')} return v; }}"
    return function + repeat(n, kernel("v = f(v + @);", "k@"))


@shape(25)
def many_units(n: int) -> list[str]:
    return [kernel(f"v += {m};", f"k{m}") for m in range(n)]


@shape(50_000)
def long_constant_initialiser(n: int) -> str:
    return f"constant float t[] = {{{repeat(n, '@', ',')}}};" + kernel("v = t[i];")


@shape(10_000)
def long_initialiser_of_structs(n: int) -> str:
    table = f"constant struct {{ char c; float f; }} t[] = {{{repeat(n, '{1, @}', ',')}}};"
    return table + kernel("v = t[i].f;")


@shape(2000)
def long_initialiser_of_addresses(n: int) -> str:
    table = f"constant float *constant t[] = {{{repeat(n, '&c@', ',')}}};"
    return repeat(n, "constant float c@ = @;") + table + kernel("v = *t[i];")


@shape(10_000)
def long_private_initialiser(n: int) -> str:
    return kernel(f"float a[] = {{{repeat(n, '@', ',')}}}; a[i] = 1; v = a[(int)v];")


@shape(1000)
def long_computed_initialiser(n: int) -> str:
    return kernel(f"float a[] = {{{repeat(n, 'v + @', ',')}}}; v = a[i];")


@shape(25_000)
def huge_private_variable(n: int) -> str:
    return kernel(f"float a[{n}] = {{0}}; a[7] = v; v = a[i];")


@shape(8000)
def huge_struct_copied(n: int) -> str:
    types = f"typedef struct {{ float a[{n}]; }} S; S f(S s) {{ s.a[1]++; return s; }}"
    return types + kernel("global S *p = (global S *)x; p[1] = f(p[0]);")


@shape(100_000)
def huge_struct_parameter(n: int) -> str:
    body = "s.a[*x] = 1; *x = s.a[x[1]];"
    return f"typedef struct {{ char a[{n}]; }} S; kernel void k(S s, global int *x) {{ {body} }}"


@shape(50_000_000)
def huge_blank_constant(n: int) -> str:
    return f"constant char t[{n}] = {{1}};" + kernel("v = t[i];")


@shape(5_000_000)
def huge_sparse_constant(n: int) -> str:
    return f"constant char t[{n}] = {{[{n - 1}] = 1}};" + kernel("v = t[i];")


@shape(50_000_000)
def huge_program_variable(n: int) -> str:
    return f"global struct {{ char a[{n}]; int last; }} t = {{.last = 1}};" + kernel(
        "v = t.a[i]++;"
    )


@shape(500)
def many_private_arrays(n: int) -> str:
    return kernel(repeat(n, "float a@[2] = {v, @}; v += a@[i];"))


@shape(500)
def many_live_values(n: int) -> str:
    return kernel(repeat(n, "float a@ = x[i + @];") + "x[0] = 0;" + repeat(n, "v = v * v + a@;"))


@shape(500)
def many_branches(n: int) -> str:
    return kernel(repeat(n, "if (v > @) v = v * x[@];"))


@shape(500)
def many_early_returns(n: int) -> str:
    return kernel(repeat(n, "if (v > x[i + @]) return; v *= v;"))


@shape(500)
def many_stores(n: int) -> str:
    return kernel(repeat(n, "x[i + @] += v;"))


@shape(100)
def many_loops(n: int) -> str:
    return kernel(repeat(n, "for (int j = 0; j < i; j++) v += x[j + @];"))


@shape(15)
def nested_loops(n: int) -> str:
    return kernel(repeat(n, "for (int j@ = 0; j@ < x[@]; j@++)") + "v += x[i];")


@shape(500)
def long_switch(n: int) -> str:
    return kernel(f"switch (i) {{ {repeat(n, 'case @: v = v * x[@] + @; break;')} }}")


@shape(250)
def long_else_if(n: int) -> str:
    return kernel(repeat(n, "if (v < @) v = v * x[@]; else") + ";")


@shape(25)
def many_gotos(n: int) -> str:
    steps = (f"l{m}: v += x[{m}]; if (v > {m}) goto l{(m * 7 + 3) % n};" for m in range(n))
    return kernel("\n".join(steps))


@shape(250)
def many_barriers(n: int) -> str:
    step = "a[i] = v; barrier(CLK_LOCAL_MEM_FENCE); v += a[i + @];"
    return kernel(f"local float a[{n + 64}];" + repeat(n, step))


@shape(500)
def many_printfs(n: int) -> str:
    return kernel(repeat(n, 'printf("@ %f", v);'))


@shape(2000)
def long_expression(n: int) -> str:
    return kernel(f"v = {repeat(n, 'x[@]', ' + ')};")


def doubling_structs(count: int) -> str:
    return "typedef struct { char c; } S0;" + repeat(count, "typedef struct { S@ a, b; } S^;")


@shape(6)
def nested_struct_parameter(n: int) -> str:
    return doubling_structs(n) + f"kernel void k(S{n} s, global S{n} *x) {{ *x = s; }}"


@shape(6)
def nested_struct_variables(n: int) -> str:
    body = f"S{n} s = x[0], blank = {{0}}; x[0] = c; x[1] = s; x[2] = blank;"
    return (
        doubling_structs(n) + f"constant S{n} c = {{1}}; kernel void k(global S{n} *x) {{ {body} }}"
    )


@shape(6)
def doubling_calls(n: int) -> str:
    return chain(n, "return f@(v) * f@(v + 1);") + kernel(f"v = f{n}(v);")


def build_once(sources: str | list[str], checked: bool) -> None:
    target, scrutiny = Target(), Scrutiny.CHECKED if checked else Scrutiny.PLAIN
    options = parse_options("-cl-std=CL2.0", Stage.BUILD, [target])
    if isinstance(sources, str):
        build(Source(sources.encode()), options, target, scrutiny=scrutiny)
    else:
        units = [compile_source(Source(text.encode()), options, target) for text in sources]
        link(units, parse_options("", Stage.LINK, [target]), target, scrutiny=scrutiny)


def usage() -> tuple[float, int]:
    """The seconds that this process and its children have used, and the most memory of any."""
    both = [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
    return sum(one.ru_utime + one.ru_stime for one in both), max(one.ru_maxrss for one in both)


def measure(name: str, size: int, checked: bool) -> str:
    sources, outcome = SHAPES[name][0](size), ""
    build_once(kernel(""), checked)  # loads the compiler's modules
    before, _ = usage()
    try:
        build_once(sources, checked)
    except BuildFailure as failure:
        outcome = f"refused: {failure.log.partition('error: ')[2].splitlines()[0]}"
    seconds, kibibytes = usage()
    return f"{seconds - before} {kibibytes >> 10} {outcome}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", default=list(SHAPES))
    parser.add_argument("--checked", action="store_true", help="build as a checked context does")
    parser.add_argument("--size", type=int, help="measure one shape at this size, in this process")
    arguments = parser.parse_args()
    os.environ["AIOCL_CACHE"] = "0"
    if arguments.size:
        print(measure(arguments.shapes[0], arguments.size, arguments.checked))
        return
    print(f"{'shape':34}{'size':>10}{'s':>7}{'MiB':>6}{'4x: s':>8}{'MiB':>6}{'ratio':>7}")
    for name in arguments.shapes:
        size = SHAPES[name][1]
        command = [sys.executable, __file__, name, *["--checked"] * arguments.checked, "--size"]
        (small, small_memory, _), (large, large_memory, outcome) = (
            subprocess.check_output([*command, str(n)], text=True).split(" ", 2)
            for n in (size, 4 * size)
        )
        print(
            f"{name:34}{size:10}{float(small):7.2f}{small_memory:>6}{float(large):8.2f}"
            f"{large_memory:>6}{float(large) / float(small):7.1f}  {outcome.strip()}",
            flush=True,
        )


if __name__ == "__main__":
    main()
