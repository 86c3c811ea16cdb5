"""python -m benchmarks.soak RUN [OPTIONS]. Each run prints its invariants, and exits with 1 if one is violated."""

import argparse
import shutil
import signal
import sys
import tempfile
import time
from dataclasses import MISSING, fields
from pathlib import Path

from benchmarks.soak.crash_recovery import CrashRecoveryTest
from benchmarks.soak.faults import FaultInjectionTest
from benchmarks.soak.latency import WebhookLatencyTest
from benchmarks.soak.memory import MemoryTest
from benchmarks.soak.scale import ScaleOutTest

# Each dataclass field of a test is a command-line option.
TEST_CLASS_BY_COMMAND = {
    "kills": CrashRecoveryTest,
    "faults": FaultInjectionTest,
    "latency": WebhookLatencyTest,
    "memory": MemoryTest,
    "scale": ScaleOutTest,
}


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.soak", description=__doc__)
    subparsers = parser.add_subparsers(required=True)
    for command, test_class in TEST_CLASS_BY_COMMAND.items():
        subparser = subparsers.add_parser(command, help=test_class.__doc__, description=test_class.__doc__)
        subparser.set_defaults(test_class=test_class)
        for field in fields(test_class):
            flag = f"--{field.name.replace('_', '-')}"
            if field.default is MISSING:
                subparser.add_argument(flag, type=field.type, required=True)
            else:
                subparser.add_argument(flag, type=field.type, default=field.default, help="default %(default)r")
    return parser


def main() -> int:
    options = vars(build_parser().parse_args())
    test_class = options.pop("test_class")
    soak_test = test_class(**options)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # KeyboardInterrupt unwinds and stops the servers.

    directory = Path(tempfile.mkdtemp(prefix="soak-"))
    start_time = time.monotonic()
    public_options = {name: bool(value) if name == "postgres" else value for name, value in options.items()}
    print(f"{test_class.__name__} {public_options}")  # The PostgreSQL URL can contain a password.
    print(f"Logs and data are in {directory}, which is deleted only if the run passes.", flush=True)
    has_failed = False
    for invariant in soak_test.check_invariants(directory):
        print(invariant, flush=True)
        has_failed |= not invariant.holds
    print(f"{'Failed' if has_failed else 'Passed'} in {time.monotonic() - start_time:.0f} s.")
    if has_failed:
        return 1
    shutil.rmtree(directory)
    return 0


if __name__ == "__main__":
    sys.exit(main())
