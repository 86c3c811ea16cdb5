"""Runs a script under CPU load, under which a timing-dependent script changes its grade."""

import os
import random
import shlex
from dataclasses import replace

from bot.domain.tasks import Assertion
from bot.sandbox import Sandbox
from bot.sandbox.bubblewrap import BubblewrapSandbox

BUSY_PROCESS_COUNT = 3


def add_cpu_load(assertion: Assertion, sandbox: Sandbox) -> Assertion:
    """Return the script `assertion`, rewritten to share one core with BUSY_PROCESS_COUNT busy loops.

    The loops run in the script's own sandbox and end with it, so they occupy at most one core of the host, and only
    while the script runs. A virtual shell has no processes, so for it `assertion` is returned unchanged.
    """
    if not isinstance(sandbox, BubblewrapSandbox):
        return assertion
    core_index = random.choice(list(os.sched_getaffinity(0)))
    lines = [
        f"taskset --cpu-list --pid {core_index} $$ >/dev/null",
        *["while :; do :; done </dev/null >/dev/null 2>&1 &"] * BUSY_PROCESS_COUNT,
        f"(eval {shlex.quote(assertion.value)})",  # In a subshell, the script's `wait` ignores the loops.
    ]
    return replace(assertion, value="\n".join(lines))
