import linecache

import numpy as np

import aiocl


def found(scenario, check=True, **options):
    """The findings of `scenario(ctx)`, a plain function."""
    try:
        with aiocl.open_context(check=check, **options) as ctx:
            scenario(ctx)
    except aiocl.CheckError as error:
        return error.findings
    return []


def kinds(findings):
    return sorted(finding.kind for finding in findings)


def build(ctx, source, options=""):
    program = aiocl.block_on(ctx.build_program(source, options))
    return lambda name: program.create_kernel(name)


def zeros(ctx, count=256, **options):
    return ctx.create_buffer(np.zeros(count, np.int32), **options)


def marked(finding):
    """The comments that end the lines which a finding names."""
    lines = (linecache.getline(file, line) for file, line in finding.locations)
    return [line.rpartition("# ")[2].strip() for line in lines if "  # " in line]
