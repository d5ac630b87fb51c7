"""The native code: an interpreter for kernels, and the threads that it runs on.

Each package below is an interface of its own, and this one imports none of them, so that a program
loads only the parts that it uses. A package depends only on those in the rows below its own.

    launch, shadow    run a kernel's bytecode; watch its memory accesses for bugs
    taps              beside those two: records what a kernel that is built for debugging tells
    handlers          carry out each instruction
    machine           the registers and lanes that instructions work on
    bytecode, pool    the instruction set, in pure Python; jobs and worker threads
    order             clocks for the order of commands, and the search for hazards
    host              closes pages of the host's memory, and tells who touches them
    blocks            memory by its address
    ranges            sets of bytes
    stacks            recognises the Python stacks that calls come from
    signals           holds signal handlers back while the scheduler changes its state

The Cython sources are in the repository's top-level `_core`, in folders of the same names. Here are
the compiled modules, and their `.pyi` stubs, which document what Python can call.
docs/architecture.md explains how the interpreter works.
"""
