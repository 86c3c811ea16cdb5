"""The `referee` command. Each subcommand is a module of the same name with a `run_command`, imported on demand."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from handlers.cli.arguments import build_parser
lazy from bot.domain.errors import RefereeError
lazy from bot.report.conclusion import ExitStatus
lazy from bot.storage.database import describe_storage_failure
lazy from handlers.cli.output import print_error
lazy from handlers.cli.workflow_commands import escape_workflow_commands

INTERRUPTED_EXIT_STATUS = 130  # 128 + SIGINT
GC_ALLOCATION_THRESHOLD = 100_000


def main(argv: Sequence[str] | None = None) -> int:
    options = vars(build_parser().parse_args(argv))
    command_name = options.pop("command")
    if isinstance(sys.stdout, io.TextIOWrapper):  # An ASCII locale cannot encode the text of skills and evals.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    if os.environ.get("GITHUB_ACTIONS") == "true":
        escape_workflow_commands()
    if command_name != "serve":
        _reduce_garbage_collection()
    try:
        command_module = import_module(f"handlers.cli.{command_name}")
        return int(command_module.run_command(**options))
    except KeyboardInterrupt:
        return INTERRUPTED_EXIT_STATUS
    except BrokenPipeError:
        # Python flushes stdout at exit, which would raise the error again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (RefereeError, OSError) as error:
        print_error(str(error))
    except Exception as error:  # An uncaught exception would exit with 1, which is ExitStatus.BLOCK.
        if message := describe_storage_failure(error):
            print_error(message)
        else:
            sys.excepthook(*sys.exc_info())
    return ExitStatus.COULD_NOT_RUN


def _reduce_garbage_collection() -> None:
    """Avoid most collections during imports and at exit, which otherwise take a quarter of a short review's time."""
    gc.set_threshold(GC_ALLOCATION_THRESHOLD)
    atexit.register(gc.freeze)
