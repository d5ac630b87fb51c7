"""Runs an example twice under the checks: with its bug, and with the fix."""

import trio

import aiocl


async def findings_of(example, fixed, check):
    try:
        async with aiocl.open_context(check=check) as ctx:
            await example(ctx, fixed)
    except aiocl.CheckError as error:
        return error.findings
    return []


def compare(example, **settings):
    for fixed in (False, True):
        findings = trio.run(findings_of, example, fixed, aiocl.Checks(**settings))
        print("With the fix:" if fixed else "With the bug:")
        print(*findings or ["no findings"], sep="\n", end="\n\n")
